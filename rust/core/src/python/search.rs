//! `_core.search` and what it takes and returns.

use anyhow::{Result, ensure};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::shard::{File, Shard};
use crate::dates::Day;
use crate::index::vectors::quantise;
use crate::markdown::prose;
use crate::rules::normalise_tag;
use crate::search::corpus::Filter;
use crate::search::meaning::Reading;
use crate::search::{Plan, Quotas};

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

    #[getter]
    fn has_exclusions(&self) -> bool {
        !self.0.exclusions.is_empty()
    }
}

#[pyclass(frozen)]
pub struct TokenTable(crate::search::meaning::TokenTable);

#[pymethods]
impl TokenTable {
    #[new]
    fn new(
        py: Python,
        model: String,
        rows: PyBackedBytes,
        weights: PyBuffer<f32>,
    ) -> PyResult<Self> {
        Ok(Self(crate::search::meaning::TokenTable::new(model, rows, weights.to_vec(py)?)))
    }
}

#[pyclass(frozen)]
pub struct Candidates(crate::search::candidates::Candidates);

/// Index, shard, file, text, heading, first, last and best line, and copies.
type Picked = (usize, usize, File, String, String, u32, u32, u32, usize);

#[pymethods]
impl Candidates {
    fn __len__(&self) -> usize {
        self.0.list.len()
    }

    fn signals<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(
            py,
            &self.0.signals.iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<_>>(),
        )
    }

    fn vectors<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.vectors)
    }

    fn hearsay(&self, indices: Vec<usize>) -> Result<Vec<f32>> {
        self.0.hearsay(&indices)
    }

    #[getter]
    fn familiar_share(&self) -> f32 {
        self.0.familiar_share
    }

    fn below(&self, shard: usize, prefix: &str) -> Vec<bool> {
        self.0.list.iter().map(|c| c.shard == shard && c.file.path.starts_with(prefix)).collect()
    }

    fn pick(
        &self,
        py: Python,
        scores: PyBuffer<f32>,
        floor: f32,
        limit: usize,
        one_per_file: bool,
    ) -> Result<Vec<Picked>> {
        let scores = scores.to_vec(py)?;
        ensure!(scores.len() == self.0.list.len(), "one score per candidate");
        let picks = self.0.pick(&self.0.order(&scores, floor), limit, one_per_file)?;
        let picked = picks.into_iter().map(|pick| {
            let candidate = &self.0.list[pick.shown];
            let (unit, file) = (candidate.unit(), File(candidate.file.clone()));
            (
                pick.index,
                candidate.shard,
                file,
                pick.text.text,
                pick.text.heading,
                unit.start_line,
                unit.end_line,
                pick.best_line,
                pick.copies,
            )
        });
        Ok(picked.collect())
    }

    fn prose(&self, index: usize) -> Result<(usize, u64, String)> {
        let candidate = &self.0.list[index];
        let unit = candidate.text()?;
        Ok((candidate.shard, candidate.hash(), prose(&unit.heading, &unit.text)))
    }
}

#[derive(FromPyObject)]
pub struct FilterArguments {
    prefixes: Vec<Option<String>>,
    days: Option<(Day, Day)>,
    tags: Vec<String>,
    cold: Option<bool>,
    hot_since: Day,
}

/// The tokens of the whole query and then of each word, with where each one's start.
type ReadingArguments<'py> = (Bound<'py, TokenTable>, (f32, f32), PyBuffer<i32>, PyBuffer<i64>);

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn search(
    py: Python,
    shards: Vec<Bound<Shard>>,
    query: &Query,
    filter: FilterArguments,
    quotas: (usize, usize, usize, usize),
    reading: Option<ReadingArguments>,
    deep_vector: Option<PyBuffer<f32>>,
    periods: Vec<(Day, Day)>,
    forgive_typos: bool,
    exact_vectors: bool,
) -> Result<Candidates> {
    let FilterArguments { prefixes, days, tags, cold, hot_since } = filter;
    ensure!(prefixes.len() == shards.len(), "one prefix per shard");
    let tags = tags.iter().map(|tag| normalise_tag(tag)).collect();
    let quantised = |buffer: &PyBuffer<f32>| {
        buffer.to_vec(py).map(|vector| quantise(&vector).collect::<Vec<u8>>())
    };
    let reading = match &reading {
        None => None,
        Some((table, scale, tokens, offsets)) => {
            let (tokens, offsets) = (tokens.to_vec(py)?, offsets.to_vec(py)?);
            ensure!(offsets.len() == query.0.terms.len() + 2, "tokens for the query and each word");
            let mut texts = offsets.windows(2).map(|ends| {
                tokens[ends[0] as usize..ends[1] as usize].iter().map(|&t| t as u32).collect()
            });
            let sentence = texts.next().unwrap_or_default();
            Some(Reading { table: &table.get().0, scale: *scale, sentence, words: texts.collect() })
        }
    };
    let (passages, files, vectors, deep) = quotas;
    let plan = Plan {
        query: &query.0,
        filter: Filter { prefixes, days, periods: Vec::new(), tags, cold, hot_since },
        quotas: Quotas { passages, files, vectors, deep },
        reading,
        deep_vector: deep_vector.as_ref().map(quantised).transpose()?,
        periods,
        forgive_typos,
        exact_vectors,
    };
    let shards: Vec<_> = shards.iter().map(|shard| &shard.get().0).collect();
    py.detach(|| crate::search::search(&shards, &plan)).map(Candidates)
}
