//! The bytes of half a segment: on the heap while new or small, and mapped from their file after.
//!
//! A file is named by its checksum, which is verified when it is opened. Whoever reads a mapped one
//! calls `verify` afterwards, since another program may have written to it meanwhile.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use memmap2::MmapOptions;
use parking_lot::Mutex;
use tantivy::directory::OwnedBytes;
use xxhash_rust::xxh3::xxh3_64;

/// A mapped file costs a descriptor, and a system call for each request.
const SMALLEST_MAPPED_BYTES: usize = 1 << 20;
/// A new file is dated this far back, so that even a write in the same clock tick changes its date.
const BACKDATING: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Blob {
    pub bytes: OwnedBytes,
    checksum: Arc<OnceLock<u64>>,
    mapping: Option<Arc<Mapping>>,
}

struct Mapping {
    file: File,
    bytes: OwnedBytes,
    checksum: u64,
    verified: Mutex<Metadata>,
}

/// Every file that is mapped now, of any shard.
#[derive(Default)]
pub struct MappedFiles(Mutex<Vec<Weak<Mapping>>>);

impl MappedFiles {
    pub fn are_intact(&self) -> bool {
        let mappings: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        mappings.iter().all(|mapping| mapping.is_intact())
    }

    fn add(&self, mapping: &Arc<Mapping>) {
        let mut mappings = self.0.lock();
        mappings.retain(|mapping| mapping.strong_count() > 0);
        mappings.push(Arc::downgrade(mapping));
    }
}

impl Mapping {
    fn is_intact(&self) -> bool {
        let Ok(now) = self.file.metadata() else { return false };
        let mut verified = self.verified.lock();
        let written = |found: &Metadata| (found.len(), found.mtime(), found.mtime_nsec());
        let touched = |found: &Metadata| (found.ctime(), found.ctime_nsec());
        // Deleting the file or changing its mode does no harm, but looks like a write whose date
        // was put back.
        let is_intact = written(&now) == written(&verified)
            && (touched(&now) == touched(&verified) || xxh3_64(&self.bytes) == self.checksum);
        if is_intact {
            *verified = now;
        }
        is_intact
    }
}

impl Blob {
    pub fn new(bytes: OwnedBytes) -> Self {
        Self { bytes, checksum: Default::default(), mapping: None }
    }

    pub fn verify(&self) -> Result<()> {
        let is_intact = self.mapping.as_ref().is_none_or(|mapping| mapping.is_intact());
        ensure!(is_intact, "an index file was changed while in use");
        Ok(())
    }

    pub(super) fn wants_mapping(&self) -> bool {
        self.mapping.is_none() && self.bytes.len() >= SMALLEST_MAPPED_BYTES
    }

    fn checksum(&self) -> u64 {
        *self.checksum.get_or_init(|| xxh3_64(&self.bytes))
    }

    fn name(&self, extension: &str) -> String {
        format!("{:016x}.{extension}", self.checksum())
    }

    pub(super) fn open(folder: &Path, name: &str, mapped: &MappedFiles) -> Result<Self> {
        let blob = Self::map_or_read(&folder.join(name)).context(name.to_owned())?;
        let extension = name.rsplit('.').next().unwrap_or_default();
        ensure!(blob.name(extension) == name, "{name}: wrong checksum");
        blob.mapping.as_ref().inspect(|mapping| mapped.add(mapping));
        Ok(blob)
    }

    fn map_or_read(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let found = file.metadata()?;
        if found.len() < SMALLEST_MAPPED_BYTES as u64 {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(Self::new(OwnedBytes::new(bytes)));
        }
        // SAFETY: we never write to a file that exists. If another program does, `verify` keeps
        // the result from being used, and the daemon starts again.
        let blob = Self::new(OwnedBytes::new(unsafe { MmapOptions::new().populate().map(&file)? }));
        let (bytes, checksum) = (blob.bytes.clone(), blob.checksum());
        let mapping = Mapping { file, bytes, checksum, verified: found.into() };
        Ok(Self { mapping: Some(Arc::new(mapping)), ..blob })
    }

    /// No fsync: a file that a crash cut short fails its checksum, and is rebuilt.
    pub(super) fn write(&self, folder: &Path, extension: &str) -> io::Result<String> {
        let name = self.name(extension);
        let path = folder.join(&name);
        if !path.metadata().is_ok_and(|found| found.len() == self.bytes.len() as u64) {
            let _ = fs::remove_file(&path);
            let mut file =
                OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
            file.write_all(&self.bytes).inspect_err(|_| drop(fs::remove_file(&path)))?;
            file.set_modified(SystemTime::now() - BACKDATING)?;
        }
        Ok(name)
    }
}
