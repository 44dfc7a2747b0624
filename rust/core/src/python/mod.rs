//! The `_core` extension, typed by `_core.pyi`. Nothing here waits while holding the GIL.

mod bert;
mod dates;
mod json5;
mod links;
mod page;
mod search;
mod shard;
mod text;
mod watch;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use unicode_normalization::UnicodeNormalization;

use crate::text::dates::Day;
use crate::text::markdown::turns::Voice;
use crate::text::markdown::{Kind, split_heading};

/// Shorter text takes less time than getting the GIL back may.
const LONG_TEXT: usize = 16 << 10;

fn detached_if_long<T: Send>(py: Python, length: usize, work: impl FnOnce() -> T + Send) -> T {
    if length > LONG_TEXT { py.detach(work) } else { work() }
}

#[pyclass(frozen)]
struct Globs(crate::disk::globs::Globs);

#[pymethods]
impl Globs {
    #[new]
    fn new(patterns: Vec<String>) -> PyResult<Self> {
        crate::disk::globs::Globs::new(&patterns)
            .map(Self)
            .map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn matches(&self, path: &str) -> bool {
        self.0.matches(path)
    }
}

#[pyclass(frozen, get_all)]
#[derive(Clone)]
struct Passage {
    text: String,
    start_line: u32,
    end_line: u32,
    heading: String,
    table_header: Option<String>,
    day: Option<Day>,
    is_frontmatter: bool,
    is_bare: bool,
    is_assistants: bool,
}

#[pyclass(frozen, get_all)]
struct Note {
    title: Option<String>,
    day: Option<Day>,
    tags: Vec<String>,
    inline_tags: Vec<String>,
    aliases: Vec<String>,
    passages: Vec<Passage>,
}

#[pyfunction]
fn chunk(py: Python, text: &str) -> Note {
    py.detach(|| {
        let note = crate::text::markdown::chunk(text, Default::default());
        let passages = note.passages.into_iter().map(|passage| Passage {
            text: text[passage.bytes].to_owned(),
            start_line: passage.start_line,
            end_line: passage.end_line,
            heading: split_heading(&passage.heading).0.to_owned(),
            table_header: split_heading(&passage.heading).1.map(str::to_owned),
            day: passage.day,
            is_frontmatter: passage.kind == Kind::Frontmatter,
            is_bare: passage.kind == Kind::Bare,
            is_assistants: passage.voice == Voice::Assistant,
        });
        Note {
            title: note.title,
            day: note.day,
            tags: note.tags,
            inline_tags: note.inline_tags.into_iter().collect(),
            aliases: note.aliases,
            passages: passages.collect(),
        }
    })
}

#[pyfunction]
fn is_never_entered(folder_name: &Bound<PyString>) -> bool {
    crate::disk::rules::is_never_entered(&folder_name.to_string_lossy())
}

/// Python's `stat` has no time of birth on Linux.
#[pyfunction]
fn inode_and_birth(path: PathBuf) -> Option<(u64, u128)> {
    let found = path.metadata().ok()?;
    let birth = found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Some((found.ino(), birth.unwrap_or_default().as_nanos()))
}

#[pyfunction]
fn nfkc(py: Python, text: &Bound<PyString>) -> String {
    let text = text.to_string_lossy();
    detached_if_long(py, text.len(), || text.nfkc().collect())
}

#[pyfunction]
fn terms(py: Python, text: &str) -> Vec<String> {
    detached_if_long(py, text.len(), || {
        let mut terms = Vec::new();
        crate::text::analyzer::Analyzer::default().analyze(text, |token| {
            if !crate::text::language::is_stop_word(token.word) {
                terms.push(token.term.to_owned());
            }
        });
        terms
    })
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
unsafe extern "C" {
    safe fn malloc_trim(pad: usize) -> i32;
    safe fn mallopt(parameter: i32, value: i32) -> i32;
}

/// glibc keeps freed memory for reuse, which after a large build is most of the process.
#[pyfunction]
fn release_memory(py: Python) {
    py.detach(|| {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        malloc_trim(0);
    });
}

/// Left alone, glibc comes to keep up to 64 MB for each thread, which no trim returns.
#[pyfunction]
fn limit_spare_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const M_TRIM_THRESHOLD: i32 = -1;
        const M_MMAP_THRESHOLD: i32 = -3;
        mallopt(M_TRIM_THRESHOLD, 2 << 20);
        // tantivy asks for several zeroed mebibytes for each save, and touches few of their pages.
        mallopt(M_MMAP_THRESHOLD, 1 << 20);
    }
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Globs>()?;
    module.add_class::<Note>()?;
    module.add_class::<Passage>()?;
    module.add_class::<page::Outline>()?;
    module.add_class::<shard::Counts>()?;
    module.add_class::<shard::Embedding>()?;
    module.add_class::<shard::File>()?;
    module.add_class::<shard::MappedFiles>()?;
    module.add_class::<shard::Shard>()?;
    module.add_class::<search::Candidates>()?;
    module.add_class::<search::Pattern>()?;
    module.add_class::<search::Pick>()?;
    module.add_class::<search::Query>()?;
    module.add_class::<search::TokenTable>()?;
    module.add_class::<watch::Watcher>()?;
    module.add_class::<watch::Watches>()?;
    module.add_function(wrap_pyfunction!(chunk, module)?)?;
    bert::register(module)?;
    text::register(module)?;
    dates::register(module)?;
    json5::register(module)?;
    links::register(module)?;
    module.add_function(wrap_pyfunction!(inode_and_birth, module)?)?;
    module.add_function(wrap_pyfunction!(is_never_entered, module)?)?;
    module.add_function(wrap_pyfunction!(limit_spare_memory, module)?)?;
    module.add_function(wrap_pyfunction!(nfkc, module)?)?;
    module.add_function(wrap_pyfunction!(page::audience_of, module)?)?;
    module.add_function(wrap_pyfunction!(page::outline, module)?)?;
    module.add_function(wrap_pyfunction!(release_memory, module)?)?;
    module.add_function(wrap_pyfunction!(search::search, module)?)?;
    module.add_function(wrap_pyfunction!(terms, module)?)
}
