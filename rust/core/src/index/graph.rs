//! A usearch HNSW graph that holds a large segment's vectors.
//!
//! It is built once and only read afterwards. Removal is a filter, so churn cannot wear it out.

use std::ops::RangeInclusive;

use anyhow::Result;
use parking_lot::Mutex;
use tantivy::directory::OwnedBytes;
use usearch::{Index, IndexOptions, MetricKind, ScalarKind};

use super::vectors::{UNIT, dot};

const CONNECTIVITY: usize = 12;
const EXPANSION_ADD: usize = 128;
/// A search keeps this many times as many nodes in view as it is asked for.
const EXPANSION_PER_HIT: usize = 8;
const EXPANSION_SEARCH: RangeInclusive<usize> = 256..=1024;

pub struct Graph {
    // Declared, and so dropped, before the bytes that it points into.
    index: Index,
    dimensions: usize,
    /// usearch fails a search, rather than waiting, when its few search slots are taken.
    turn: Mutex<()>,
    _bytes: OwnedBytes,
}

type Add<'a> = &'a mut dyn FnMut(u32, &[u8]) -> Result<()>;

impl Graph {
    pub fn build(
        dimensions: usize,
        capacity: usize,
        fill: impl FnOnce(Add) -> Result<()>,
    ) -> Result<Index> {
        let mut index = empty(dimensions)?;
        use_our_metric(&mut index, dimensions);
        // One thread: concurrent insertion can leave nodes unreachable.
        index.reserve_capacity_and_threads(capacity, 1)?;
        fill(&mut |doc, row| Ok(index.add(doc.into(), signed(row))?))?;
        Ok(index)
    }

    pub fn view(bytes: OwnedBytes, dimensions: usize) -> Result<Self> {
        let mut index = empty(dimensions)?;
        // SAFETY: the bytes never move or change, and outlive the index.
        unsafe { index.view_from_buffer(&bytes)? };
        use_our_metric(&mut index, dimensions);
        Ok(Self { index, dimensions, turn: Mutex::new(()), _bytes: bytes })
    }

    /// Zeros for a unit that has no vector.
    pub fn row<'a>(&self, doc: u32, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        buffer.clear();
        buffer.resize(self.dimensions, 0);
        // SAFETY: `u8` and `i8` have the same layout.
        let row = unsafe {
            std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast::<i8>(), buffer.len())
        };
        let _ = self.index.get(doc.into(), row);
        buffer
    }

    /// Documents and their cosines.
    pub fn search(
        &self,
        query: &[u8],
        count: usize,
        wanted: impl Fn(u32) -> bool,
    ) -> Result<Vec<(u32, f32)>> {
        let _turn = self.turn.lock();
        let (least, most) = EXPANSION_SEARCH.into_inner();
        self.index.change_expansion_search((EXPANSION_PER_HIT * count).clamp(least, most));
        let found = self.index.filtered_search(signed(query), count, |key| wanted(key as u32))?;
        Ok(found.keys.iter().zip(found.distances).map(|(&key, d)| (key as u32, 1.0 - d)).collect())
    }
}

fn empty(dimensions: usize) -> Result<Index> {
    Ok(Index::new(&IndexOptions {
        dimensions,
        metric: MetricKind::IP,
        quantization: ScalarKind::I8,
        connectivity: CONNECTIVITY,
        expansion_add: EXPANSION_ADD,
        expansion_search: *EXPANSION_SEARCH.start(),
        multi: false,
    })?)
}

/// The same kernel as the exact scan, so that both give a passage the same cosine.
fn use_our_metric(index: &mut Index, dimensions: usize) {
    // SAFETY: usearch passes pointers to vectors of this index, which have that many bytes.
    let row = move |start: *const i8| unsafe {
        std::slice::from_raw_parts(start.cast::<u8>(), dimensions)
    };
    index.change_metric::<i8>(Box::new(move |a, b| 1.0 - dot(row(a), row(b)) as f32 / UNIT));
}

fn signed(row: &[u8]) -> &[i8] {
    // SAFETY: `u8` and `i8` have the same layout.
    unsafe { std::slice::from_raw_parts(row.as_ptr().cast(), row.len()) }
}
