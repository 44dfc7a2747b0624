//! `_core.Shard` and what it returns.

use std::path::PathBuf;
use std::sync::Arc;

use ahash::AHashSet;
use anyhow::Result;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::Globs;
use super::search::TokenTable;
use super::watch::Watches;
use crate::disk::gitignore::Gitignores;
use crate::disk::rules::{Rules, Skip};
use crate::index::persist::SegmentFiles;
use crate::index::record::FileRecord;
use crate::paths::below;
use crate::text::dates::Day;
use crate::text::names::{NameKey, name_key, target_key};

#[pyclass(frozen)]
pub struct File(pub Arc<FileRecord>);

#[pymethods]
impl File {
    #[getter]
    fn path(&self) -> &str {
        &self.0.path
    }

    #[getter]
    fn docid(&self) -> String {
        self.0.docid()
    }

    #[getter]
    fn title(&self) -> &str {
        &self.0.title
    }

    #[getter]
    fn aliases(&self) -> Vec<String> {
        self.0.aliases.clone()
    }

    #[getter]
    fn tags(&self) -> Vec<String> {
        self.0.tags.clone()
    }

    #[getter]
    fn audience(&self) -> String {
        self.0.audience.to_string()
    }

    #[getter]
    fn size(&self) -> u64 {
        self.0.stamp.size
    }

    #[getter]
    fn modified(&self) -> f64 {
        self.0.stamp.modified as f64 / 1e9
    }

    #[getter]
    fn day(&self) -> Day {
        self.0.day()
    }

    #[getter]
    fn lines(&self) -> u32 {
        self.0.lines
    }
}

#[pyclass(frozen, get_all)]
pub struct Counts {
    documents: usize,
    passages: usize,
    vectors: usize,
    unembedded: usize,
    newest: f64,
}

#[pyclass]
pub struct Embedding(crate::index::Embedding);

#[pymethods]
impl Embedding {
    fn texts(&self, py: Python, most: usize) -> Result<Vec<String>> {
        py.detach(|| self.0.texts(most))
    }

    fn extend(
        &mut self,
        py: Python,
        table: &TokenTable,
        tokens: PyBuffer<i32>,
        offsets: PyBuffer<i64>,
    ) -> Result<()> {
        let tokens: Vec<u32> = tokens.to_vec(py)?.into_iter().map(|token| token as u32).collect();
        let offsets = offsets.to_vec(py)?;
        py.detach(|| self.0.extend(&tokens, &offsets, |tokens| table.0.embed(tokens)));
        Ok(())
    }
}

#[pyclass(frozen)]
#[derive(Default)]
pub struct MappedFiles(crate::index::blob::MappedFiles);

#[pymethods]
impl MappedFiles {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn are_intact(&self, py: Python) -> bool {
        py.detach(|| self.0.are_intact())
    }
}

type Reason = (&'static str, String);
type Scanned = (usize, Vec<String>, usize);
type Saved = (Vec<SegmentFiles>, Vec<(String, Option<Vec<u8>>)>, u64);

fn reason(skip: &Skip) -> Reason {
    (skip.code(), skip.detail().to_owned())
}

#[pyclass(frozen)]
pub struct Shard(pub crate::index::Shard);

impl Shard {
    fn files_with(&self, keys: fn(&FileRecord) -> &[NameKey], names: &[String]) -> Vec<File> {
        let wanted: AHashSet<NameKey> =
            names.iter().flat_map(|name| [name_key(name), target_key(name)]).collect();
        let state = self.0.state.read();
        let files = state.files.iter().flatten();
        let mut found: Vec<_> =
            files.filter(|file| keys(file).iter().any(|key| wanted.contains(key))).collect();
        found.sort_unstable_by_key(|file| &file.path);
        found.into_iter().cloned().map(File).collect()
    }
}

#[pymethods]
impl Shard {
    #[new]
    #[pyo3(signature = (
        root, include, ignore, archived, ageing, follow_links, fence, largest_file,
        gitignore_but=None,
    ))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        root: PathBuf,
        include: &Globs,
        ignore: &Globs,
        archived: &Globs,
        ageing: &Globs,
        follow_links: bool,
        fence: Option<PathBuf>,
        largest_file: u64,
        gitignore_but: Option<&Globs>,
    ) -> Self {
        let [include, ignore, archived, ageing] =
            [include, ignore, archived, ageing].map(|globs| globs.0.clone());
        Self(crate::index::Shard::new(Rules {
            root,
            include,
            ignore,
            archived,
            ageing,
            follow_links,
            fence,
            largest_file,
            gitignores: gitignore_but.map(|kept| Gitignores::new(kept.0.clone())),
        }))
    }

    #[pyo3(signature = (paths, watches=None))]
    fn scan(&self, py: Python, paths: Vec<String>, watches: Option<&Watches>) -> PyResult<Scanned> {
        let scan = py.detach(|| self.0.scan(&paths, watches.map(|watches| &watches.0)))?;
        Ok((scan.folders, scan.linked, scan.queued))
    }

    fn differing(&self, py: Python, files: Vec<String>) -> PyResult<Vec<String>> {
        Ok(py.detach(|| self.0.differing(files))?)
    }

    fn unread(&self, py: Python) -> Vec<String> {
        py.detach(|| self.0.unread())
    }

    fn absorb(&self, py: Python, budget: u64) -> Result<(usize, usize, usize, usize, usize)> {
        let changes = py.detach(|| self.0.absorb(budget))?;
        Ok((changes.new, changes.updated, changes.removed, changes.remaining, changes.segments))
    }

    fn begin_embedding(
        &self,
        py: Python,
        model: &str,
        dimensions: usize,
        largest: usize,
    ) -> Option<Embedding> {
        py.detach(|| self.0.begin_embedding(model, dimensions, largest)).map(Embedding)
    }

    fn end_embedding(&self, py: Python, embedding: &Embedding) -> Result<usize> {
        py.detach(|| self.0.end_embedding(&embedding.0))
    }

    fn segment_count(&self, py: Python) -> usize {
        py.detach(|| self.0.state.read().segments.len())
    }

    fn has_dead_units(&self, py: Python) -> bool {
        py.detach(|| self.0.state.read().segments.iter().any(|s| s.live < s.words.len()))
    }

    fn drop_vectors(&self, py: Python) {
        py.detach(|| self.0.drop_vectors());
    }

    fn merge(&self, py: Python, largest: usize, thorough: bool) -> Result<bool> {
        py.detach(|| self.0.merge(largest, thorough))
    }

    fn build_graph(&self, py: Python, smallest: usize) -> Result<bool> {
        py.detach(|| self.0.build_graph(smallest))
    }

    fn save(
        &self,
        py: Python,
        folder: PathBuf,
        all: bool,
        mapped: &MappedFiles,
    ) -> PyResult<Saved> {
        let snapshot = py.detach(|| self.0.save(&folder, all, &mapped.0))?;
        Ok((snapshot.segments, snapshot.records, snapshot.checksum))
    }

    fn load(
        &self,
        py: Python,
        folder: PathBuf,
        segments: Vec<SegmentFiles>,
        records: Vec<PyBackedBytes>,
        checksum: u64,
        mapped: &MappedFiles,
    ) -> Result<Vec<String>> {
        let records: Vec<&[u8]> = records.iter().map(|record| &**record).collect();
        py.detach(|| self.0.load(&folder, &segments, &records, checksum, &mapped.0))
    }

    fn counts(&self, py: Python, model: &str) -> Counts {
        py.detach(|| {
            let state = self.0.state.read();
            let files = || state.files.iter().flatten();
            let mut unembedded = 0;
            for segment in
                state.segments.iter().filter(|segment| segment.vectors_of(model).is_none())
            {
                unembedded += segment.live_docs().filter(|&doc| !segment.is_label(doc)).count();
            }
            Counts {
                documents: state.slots.len(),
                passages: state.passages(),
                vectors: state.passages() - unembedded,
                unembedded,
                newest: files().map(|file| file.stamp.modified).max().unwrap_or(0) as f64 / 1e9,
            }
        })
    }

    fn file(&self, py: Python, path: &str) -> Option<File> {
        py.detach(|| self.0.state.read().get(path).cloned().map(File))
    }

    fn files(&self, py: Python, folder: &str) -> Vec<File> {
        py.detach(|| {
            let state = self.0.state.read();
            below(&state.slots, folder).map(|(_, &slot)| File(state.file(slot).clone())).collect()
        })
    }

    fn has_chats(&self, py: Python) -> bool {
        py.detach(|| self.0.state.read().chats > 0)
    }

    fn may_have_name(&self, py: Python, name: &str) -> bool {
        py.detach(|| self.0.state.read().may_have_name(name))
    }

    fn only(&self, py: Python, files: Vec<Py<File>>) -> Self {
        py.detach(|| Self(self.0.only(files.iter().map(|file| &*file.get().0))))
    }

    fn files_named(&self, py: Python, names: Vec<String>) -> Vec<File> {
        py.detach(|| self.files_with(|file| &file.names, &names))
    }

    fn files_linking_to(&self, py: Python, names: Vec<String>) -> Vec<File> {
        py.detach(|| self.files_with(|file| &file.links, &names))
    }

    fn skipped(&self, py: Python) -> Vec<(String, Reason)> {
        py.detach(|| {
            self.0
                .state
                .read()
                .skipped
                .iter()
                .map(|(path, why)| (path.clone(), reason(why)))
                .collect()
        })
    }

    fn why_skipped(&self, py: Python, path: &str) -> Option<Reason> {
        py.detach(|| {
            let state = self.0.state.read();
            let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
            let noted = ends.into_iter().find_map(|end| state.skipped.get(&path[..end]).cloned());
            let rules = &self.0.rules;
            noted
                .or_else(|| rules.ancestors(path).and_then(|()| rules.file(path)).err())
                .as_ref()
                .map(reason)
        })
    }
}
