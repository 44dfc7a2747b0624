//! `_core.search` and what it takes and returns.

use std::sync::Arc;

use anyhow::{Result, ensure};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyString};

use super::shard::{File, Shard};
use crate::search::corpus::{FileKinds, Filter};
use crate::search::meaning::{Reading, Scales};
use crate::search::relative::agreement;
use crate::search::{Plan, Quotas};
use crate::text::dates::Day;
use crate::text::markdown::split_heading;
use crate::text::normalise_tag;

#[pyclass(frozen)]
pub struct Query(crate::search::query::Query);

#[pymethods]
impl Query {
    #[new]
    fn new(text: &str, literal: bool) -> Self {
        Self(crate::search::query::Query::parse(text, literal))
    }

    #[getter]
    fn text(&self) -> &str {
        self.0.text.trim_end()
    }

    #[getter]
    fn words(&self) -> Vec<&str> {
        self.0.terms.iter().map(|term| term.word.as_str()).collect()
    }

    fn matches(&self, py: Python, text: &str) -> Vec<(usize, usize)> {
        super::detached_if_long(py, text.len(), || {
            let (mut counted, mut characters) = (0, 0);
            let mut in_characters = |offset: usize| {
                characters += text[std::mem::replace(&mut counted, offset)..offset].chars().count();
                characters
            };
            let found = crate::search::matches::matches(&self.0, text).into_iter();
            found.map(|bytes| (in_characters(bytes.start), in_characters(bytes.end))).collect()
        })
    }

    #[getter]
    fn exclusions(&self) -> Vec<String> {
        self.0.written_exclusions.clone()
    }
}

#[pyclass(frozen)]
pub struct TokenTable(pub crate::search::meaning::TokenTable);

#[pymethods]
impl TokenTable {
    #[new]
    fn new(
        py: Python,
        model: String,
        rows: PyBackedBytes,
        weights: PyBuffer<f32>,
        knows_grams: bool,
    ) -> PyResult<Self> {
        let weights = weights.to_vec(py)?;
        Ok(Self(crate::search::meaning::TokenTable::new(model, rows, weights, knows_grams)))
    }

    fn embed<'py>(
        &self,
        py: Python<'py>,
        tokens: PyBuffer<i32>,
        offsets: PyBuffer<i64>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let texts = split_tokens(py, &tokens, &offsets)?;
        let values = Vec::from_iter(texts.iter().flat_map(|text| self.0.embed(text)));
        Ok(PyBytes::new(py, &recalld_bert::to_bytes(&values)))
    }
}

/// A regular expression over bytes. On cues that are mostly absent it is far faster than Python's.
#[pyclass(frozen)]
pub struct Pattern(Arc<regex::bytes::Regex>);

#[pymethods]
impl Pattern {
    #[new]
    fn new(pattern: &str) -> Result<Self> {
        Ok(Self(regex::bytes::RegexBuilder::new(pattern).unicode(false).build()?.into()))
    }

    fn is_in(&self, text: &Bound<PyString>) -> bool {
        self.0.is_match(text.to_string_lossy().as_bytes())
    }
}

/// Each text's tokens, from the tokenizer's one list and the offsets into it.
fn split_tokens(
    py: Python,
    tokens: &PyBuffer<i32>,
    offsets: &PyBuffer<i64>,
) -> PyResult<Vec<Vec<u32>>> {
    let (tokens, offsets) = (tokens.to_vec(py)?, offsets.to_vec(py)?);
    let texts = offsets.windows(2).map(|ends| &tokens[ends[0] as usize..ends[1] as usize]);
    Ok(texts.map(|text| text.iter().map(|&token| token as u32).collect()).collect())
}

#[pyclass(frozen)]
pub struct Candidates(crate::search::candidates::Candidates);

#[pyclass(frozen, get_all)]
pub struct Pick {
    index: usize,
    shard: usize,
    file: Py<File>,
    text: String,
    heading: String,
    table_header: Option<String>,
    start_line: u32,
    end_line: u32,
    best_line: u32,
    copies: usize,
}

#[pymethods]
impl Candidates {
    fn __len__(&self) -> usize {
        self.0.list.len()
    }

    fn signal(&self, name: &str) -> Option<&[f32]> {
        self.0.signals.get(name)
    }

    fn points(&self, weights: Bound<PyDict>, added: Bound<PyDict>) -> PyResult<Vec<f32>> {
        let mut points = vec![0.0; self.0.list.len()];
        for (name, weight) in weights {
            let own: Option<Vec<f32>> =
                added.get_item(&name)?.map(|it| it.extract()).transpose()?;
            let values = own.as_deref().or(self.0.signals.get(name.extract()?));
            let weight: f32 = weight.extract()?;
            let pairs = points.iter_mut().zip(values.unwrap_or_default());
            pairs.for_each(|(sum, value)| *sum += weight * value);
        }
        Ok(points)
    }

    fn newness(&self, points: Vec<f32>, by: &str) -> Vec<f32> {
        self.0.signals.newness(&points, by)
    }

    fn agreement(&self, points: Vec<f32>) -> Vec<f32> {
        agreement(self.0.likeness.as_ref(), &points)
    }

    #[getter]
    fn unknown_share(&self) -> f32 {
        self.0.unknown_share
    }

    fn below(&self, shard: usize, prefix: &str) -> Vec<bool> {
        self.0.list.iter().map(|c| c.shard == shard && c.file.path.starts_with(prefix)).collect()
    }

    fn pick(&self, py: Python, scores: Vec<f32>, limit: usize) -> Result<Vec<Pick>> {
        ensure!(scores.len() == self.0.list.len(), "one score per candidate");
        let picked = self.0.pick(&scores, limit).into_iter().map(|pick| {
            let candidate = &self.0.list[pick.index];
            let (unit, text) = (candidate.unit(), &candidate.text);
            let (heading, table_header) = split_heading(&text.heading);
            Ok(Pick {
                index: pick.index,
                shard: candidate.shard,
                file: Py::new(py, File(candidate.file.clone()))?,
                text: text.text.clone(),
                heading: heading.to_owned(),
                table_header: table_header.map(str::to_owned),
                start_line: unit.start_line,
                end_line: unit.end_line,
                best_line: pick.best_line,
                copies: pick.copies,
            })
        });
        picked.collect()
    }

    #[pyo3(signature = (index, room=usize::MAX))]
    fn prose(&self, index: usize, room: usize) -> String {
        self.0.prose(index, room)
    }
}

#[derive(FromPyObject)]
pub struct FilterArguments<'py> {
    prefixes: Vec<Option<String>>,
    days: Option<(Day, Day)>,
    tags: Vec<String>,
    cold: Option<bool>,
    hot_since: Day,
    kinds: Vec<Option<[Bound<'py, Pattern>; 3]>>,
}

/// The tokens of the whole query and then of each word, with where each one's start.
type ReadingArguments<'py> = (Bound<'py, TokenTable>, Scales, PyBuffer<i32>, PyBuffer<i64>);

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn search(
    py: Python,
    shards: Vec<Bound<Shard>>,
    query: &Query,
    filter: FilterArguments,
    quotas: (usize, usize, usize),
    reading: Option<ReadingArguments>,
    periods: Vec<(Day, Day)>,
    answer: Option<&Pattern>,
    forgive_typos: bool,
    exact_vectors: bool,
) -> Result<Candidates> {
    let FilterArguments { prefixes, days, tags, cold, hot_since, kinds } = filter;
    ensure!(prefixes.len() == shards.len(), "one prefix per shard");
    let of_patterns = |patterns: [Bound<Pattern>; 3]| {
        let [own, record, long_term] = patterns.map(|pattern| pattern.get().0.clone());
        FileKinds { own, record, long_term }
    };
    let kinds = kinds.into_iter().map(|patterns| patterns.map(of_patterns)).collect();
    let tags = tags.iter().map(|tag| normalise_tag(tag)).collect();
    let reading = match &reading {
        None => None,
        Some((table, scales, tokens, offsets)) => {
            let mut texts = split_tokens(py, tokens, offsets)?.into_iter();
            ensure!(texts.len() == query.0.terms.len() + 1, "tokens for the query and each word");
            let sentence = texts.next().unwrap_or_default();
            Some(Reading {
                table: &table.get().0,
                scales: *scales,
                sentence,
                words: texts.collect(),
            })
        }
    };
    let (passages, files, vectors) = quotas;
    let plan = Plan {
        query: &query.0,
        filter: Filter { prefixes, days, tags, cold, hot_since, kinds, ..Default::default() },
        quotas: Quotas { passages, files, vectors },
        reading,
        periods,
        answer: answer.map(|pattern| &*pattern.0),
        forgive_typos,
        exact_vectors,
    };
    let shards: Vec<_> = shards.iter().map(|shard| &shard.get().0).collect();
    py.detach(|| crate::search::search(&shards, &plan)).map(Candidates)
}
