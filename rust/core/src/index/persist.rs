//! Handing a shard to the catalog, and taking it back.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tantivy::directory::OwnedBytes;
use xxhash_rust::xxh3::xxh3_64;

use super::Shard;
use super::state::{Segment, State};
use super::vectors::Vectors;
use super::words::Words;

/// Half a segment. It is held in memory, not mapped, so nothing that happens to its file can
/// crash or hang a search. The file is named by its checksum.
#[derive(Clone)]
pub struct Blob {
    pub bytes: OwnedBytes,
    checksum: std::sync::Arc<OnceLock<u64>>,
}

impl Blob {
    pub fn new(bytes: OwnedBytes) -> Self {
        Self { bytes, checksum: Default::default() }
    }

    fn name(&self, extension: &str) -> String {
        format!("{:016x}.{extension}", self.checksum.get_or_init(|| xxh3_64(&self.bytes)))
    }

    fn read(folder: &Path, name: &str) -> Result<Self> {
        let blob =
            Self::new(OwnedBytes::new(std::fs::read(folder.join(name)).context(name.to_owned())?));
        let extension = name.rsplit('.').next().unwrap_or_default();
        ensure!(blob.name(extension) == name, "{name}: wrong checksum");
        Ok(blob)
    }

    /// No fsync: a file that a crash cut short fails its checksum, and is rebuilt.
    fn write(&self, folder: &Path, extension: &str) -> std::io::Result<String> {
        let name = self.name(extension);
        let path = folder.join(&name);
        if !path.metadata().is_ok_and(|found| found.len() == self.bytes.len() as u64) {
            let mut options = OpenOptions::new();
            let mut file =
                options.write(true).create(true).truncate(true).mode(0o600).open(&path)?;
            file.write_all(&self.bytes).inspect_err(|_| drop(std::fs::remove_file(&path)))?;
        }
        Ok(name)
    }
}

/// The names of a segment's words file and vectors file.
pub type SegmentFiles = (String, Option<String>);

pub struct Snapshot {
    pub segments: Vec<SegmentFiles>,
    /// Paths, each with its record, or with none if it was removed.
    pub records: Vec<(String, Option<Vec<u8>>)>,
    pub checksum: u64,
}

impl Shard {
    /// Writes the segments that `folder` lacks. The records are all of them, or only those that
    /// changed since the last call; after a failure, ask for all.
    pub fn save(&self, folder: &Path, all: bool) -> std::io::Result<Snapshot> {
        let mut writer = self.writer.lock();
        let state = self.state.read();
        let unsaved = std::mem::take(&mut writer.unsaved);
        let paths: Vec<String> =
            if all { state.slots.keys().cloned().collect() } else { unsaved.into_iter().collect() };
        let files: Vec<_> =
            paths.into_iter().map(|path| (state.get(&path).cloned(), path)).collect();
        let parts: Vec<_> =
            state.segments.iter().map(|s| (s.words.clone(), s.vectors.clone())).collect();
        let checksum = state.checksum;
        drop((state, writer));

        let segments = parts.iter().map(|(words, vectors)| {
            let vectors = vectors.as_ref().map(|vectors| vectors.blob.write(folder, "vectors"));
            Ok((words.blob.write(folder, "words")?, vectors.transpose()?))
        });
        Ok(Snapshot {
            segments: segments.collect::<std::io::Result<_>>()?,
            records: files
                .into_iter()
                .map(|(record, path)| (path, record.map(|r| r.to_bytes())))
                .collect(),
            checksum,
        })
    }

    /// Fills an empty shard, or fails and leaves it empty. Damaged vectors alone are no failure:
    /// they are left out, to be made again, and the result says what was wrong with them.
    pub fn load(
        &self,
        folder: &Path,
        segments: &[SegmentFiles],
        records: &[&[u8]],
        checksum: u64,
    ) -> Result<Vec<String>> {
        let open = |(words, vectors): &SegmentFiles| {
            let words = || Words::open(Blob::read(folder, words)?);
            let vectors = || vectors.as_ref().map(|name| Vectors::open(Blob::read(folder, name)?));
            rayon::join(words, vectors)
        };
        let mut state = State::default();
        let mut faults = Vec::new();
        for (words, vectors) in segments.par_iter().map(open).collect::<Vec<_>>() {
            let vectors =
                vectors.and_then(|v| v.map_err(|fault| faults.push(format!("{fault:#}"))).ok());
            state.segments.push(Segment::new(words?, vectors));
        }
        ensure!(
            records.iter().fold(0, |sum, record| sum ^ xxh3_64(record)) == checksum,
            "the catalog is damaged"
        );
        for record in records {
            state
                .insert(borsh::from_slice(record)?)
                .context("the catalog names a missing passage")?;
        }
        let mut writer = self.writer.lock();
        state.segments.iter().for_each(|segment| writer.adopt_spares(segment));
        writer.next_id =
            state.segments.last().and_then(|s| s.words.columns.ids.last()).map_or(0, |id| id + 1);
        *self.state.write() = state;
        Ok(faults)
    }
}
