//! Vectors from the transformer, kept by content hash so that they survive edits and moves.

use std::cmp::Reverse;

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

/// Segment and document of every prose passage, newest first.
fn newest_first(state: &State) -> impl Iterator<Item = (usize, usize)> {
    let mut units = Vec::with_capacity(state.units);
    for file in state.files.iter().flatten() {
        let prose = file.units.iter().filter(|unit| unit.kind == Kind::Prose);
        units.extend(prose.map(|unit| Reverse((file.day_of(unit), file.stamp.modified, unit.id))));
    }
    units.sort_unstable();
    units.into_iter().filter_map(|unit| state.locate(unit.0.2))
}

impl Shard {
    /// Plans a cache of the `most` newest passages, and of a tenth as many older ones that queries
    /// have paid for. Returns the unit ids that lack a vector, newest first, and the hashes that
    /// were dropped.
    pub fn plan_deep(&self, most: usize) -> (Vec<u64>, Vec<u64>) {
        let state = self.state.read();
        let deep = self.deep.read();
        let (mut wanted, mut missing) = (AHashSet::new(), Vec::new());
        for (segment, doc) in newest_first(&state) {
            let columns = &state.segments[segment].words.columns;
            let is_cached = deep.get(columns.hashes[doc]).is_some();
            let room = if is_cached { most + most / 10 } else { most };
            if wanted.len() < room && wanted.insert(columns.hashes[doc]) && !is_cached {
                missing.push(columns.ids[doc]);
            }
        }
        drop(deep);
        let mut deep = self.deep.write();
        let dropped = deep.0.extract_if(|hash, _| !wanted.contains(hash));
        (missing, dropped.map(|(hash, _)| hash).collect())
    }

    /// The hash and the prose of a unit, if it still exists and still lacks a vector.
    pub fn deep_text(&self, id: u64) -> Result<Option<(u64, String)>> {
        let state = self.state.read();
        let Some((segment, doc)) = state.locate(id) else { return Ok(None) };
        let words = &state.segments[segment].words;
        let hash = words.columns.hashes[doc];
        if self.deep.read().get(hash).is_some() {
            return Ok(None);
        }
        let unit = words.text(doc as u32)?;
        Ok(Some((hash, prose(&unit.heading, &unit.text))))
    }
}
