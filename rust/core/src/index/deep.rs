//! Vectors from the transformer, kept by content hash so that they survive edits and moves.

use ahash::{AHashMap, AHashSet};
use anyhow::Result;

use super::Shard;
use super::state::State;
use crate::markdown::{Kind, prose};

#[derive(Default)]
pub struct DeepVectors(AHashMap<u64, Box<[u8]>>);

impl DeepVectors {
    pub fn get(&self, hash: u64) -> Option<&[u8]> {
        self.0.get(&hash).map(|row| &**row)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn insert(&mut self, hash: u64, row: &[u8]) {
        self.0.insert(hash, row.into());
    }
}

/// Segment and document of the `most` newest prose passages, newest first.
fn newest(state: &State, most: usize) -> Vec<(usize, usize)> {
    let mut units = Vec::with_capacity(state.units);
    for file in state.files.iter().flatten() {
        let prose = file.units.iter().filter(|unit| unit.kind == Kind::Prose);
        units.extend(prose.map(|unit| std::cmp::Reverse((file.day_of(unit), unit.id))));
    }
    units.sort_unstable();
    units.iter().take(most).filter_map(|unit| state.locate(unit.0.1)).collect()
}

impl Shard {
    /// Plans a cache of the `most` newest passages. Returns the unit ids that lack a vector, newest
    /// first, and the hashes that were dropped to keep within `most`.
    pub fn plan_deep(&self, most: usize) -> (Vec<u64>, Vec<u64>) {
        let state = self.state.read();
        let mut wanted = AHashSet::new();
        let mut deep = self.deep.write();
        let mut missing = Vec::new();
        for (segment, doc) in newest(&state, most) {
            let columns = &state.segments[segment].words.columns;
            if wanted.insert(columns.hashes[doc]) && deep.get(columns.hashes[doc]).is_none() {
                missing.push(columns.ids[doc]);
            }
        }
        let dropped =
            deep.0.extract_if(|hash, _| !wanted.contains(hash)).map(|(hash, _)| hash).collect();
        (missing, dropped)
    }

    /// The hash and the prose of those of `ids` that still exist and still lack a vector.
    pub fn deep_texts(&self, ids: &[u64]) -> Result<Vec<(u64, String)>> {
        let state = self.state.read();
        let mut texts = Vec::new();
        for (segment, doc) in ids.iter().filter_map(|&id| state.locate(id)) {
            let words = &state.segments[segment].words;
            if self.deep.read().get(words.columns.hashes[doc]).is_none() {
                let unit = words.text(doc as u32)?;
                texts.push((words.columns.hashes[doc], prose(&unit.heading, &unit.text)));
            }
        }
        Ok(texts)
    }
}
