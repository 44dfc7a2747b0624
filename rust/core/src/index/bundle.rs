//! A finished tantivy index as one run of bytes: one file to write and one checksum to verify.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    Directory, DirectoryLock, FileHandle, Lock, OwnedBytes, RamDirectory, WatchCallback,
    WatchHandle, WritePtr,
};
use tantivy::{HasLen, Index};

#[derive(Clone, Debug)]
pub struct Bundle(Arc<Vec<(String, OwnedBytes)>>);

/// `header`, then every file of `index`, which was built in `directory`.
pub fn pack(
    header: &impl BorshSerialize,
    index: &Index,
    directory: &RamDirectory,
) -> Result<OwnedBytes> {
    let mut names: Vec<_> = index.directory().list_managed_files().into_iter().collect();
    names.push("meta.json".into());
    names.sort();
    names.dedup();
    let files: Vec<_> =
        names.iter().filter_map(|name| Some((name, directory.open_read(name).ok()?))).collect();
    let contents: Vec<_> =
        files.iter().map(|(name, file)| (name.to_string_lossy(), file.len())).collect();
    let mut bytes = borsh::to_vec(&(header, &contents))?;
    bytes.reserve_exact(directory.total_mem_usage());
    for (_, file) in files {
        bytes.extend_from_slice(&file.read_bytes()?);
    }
    Ok(OwnedBytes::new(bytes))
}

pub fn unpack<Header: BorshDeserialize>(bytes: &OwnedBytes) -> Result<(Header, Bundle)> {
    let mut rest = bytes.as_slice();
    let (header, contents): (Header, Vec<(String, usize)>) =
        BorshDeserialize::deserialize(&mut rest)?;
    ensure!(contents.iter().map(|(_, length)| length).sum::<usize>() == rest.len(), "wrong size");
    let mut end = bytes.len() - rest.len();
    let files = contents.into_iter().map(|(name, length)| {
        end += length;
        (name, bytes.slice(end - length..end))
    });
    Ok((header, Bundle(Arc::new(files.collect()))))
}

impl Bundle {
    fn file(&self, path: &Path) -> Result<&OwnedBytes, OpenReadError> {
        let found = self.0.iter().find(|(name, _)| Path::new(name) == path);
        found.map(|(_, bytes)| bytes).ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))
    }
}

impl Directory for Bundle {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        Ok(Arc::new(self.file(path)?.clone()))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        Ok(self.file(path)?.to_vec())
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.file(path).is_ok())
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        Err(DeleteError::FileDoesNotExist(path.into()))
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Err(OpenWriteError::wrap_io_error(io::ErrorKind::ReadOnlyFilesystem.into(), path.into()))
    }

    fn atomic_write(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn acquire_lock(&self, _: &Lock) -> Result<DirectoryLock, LockError> {
        Ok(DirectoryLock::from(Box::new(())))
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}
