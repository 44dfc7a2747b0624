//! The semantic half of a segment: an int8 vector and the model's token ids for each unit.

use anyhow::{Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use tantivy::directory::OwnedBytes;

use super::blob::Blob;
use super::graph::Graph;

/// The dot product of two quantised unit vectors that point the same way.
pub const UNIT: f32 = 127.0 * 127.0;

pub fn quantise(vector: &[f32]) -> impl Iterator<Item = u8> {
    vector.iter().map(|&value| (value * 127.0 + 0.5f32.copysign(value)) as i8 as u8)
}

/// The bytes are signed.
pub fn dot(a: &[u8], b: &[u8]) -> i32 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { dot_avx2(a, b) };
    }
    dot_portable(a, b)
}

/// `dot` of `a` with each of `rows`, without a call and a check of the processor for each.
#[inline]
pub fn dots(a: &[u8], rows: &[u8], mut visit: impl FnMut(usize, i32)) {
    let rows = rows.chunks_exact(a.len()).enumerate();
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn fast<'a>(
            a: &[u8],
            rows: impl Iterator<Item = (usize, &'a [u8])>,
            mut visit: impl FnMut(usize, i32),
        ) {
            for (index, row) in rows {
                visit(index, dot_avx2(a, row));
            }
        }
        // SAFETY: the processor has AVX2.
        return unsafe { fast(a, rows, visit) };
    }
    rows.for_each(|(index, row)| visit(index, dot_portable(a, row)));
}

fn dot_portable(a: &[u8], b: &[u8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a as i8) * i32::from(b as i8)).sum()
}

/// No value is -128, so moving a sign across cannot overflow, nor can a pair of products.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn dot_avx2(a: &[u8], b: &[u8]) -> i32 {
    use std::arch::x86_64::*;
    use std::mem::transmute;
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut sums = _mm256_setzero_si256();
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        // SAFETY: any 32 bytes are a valid vector.
        let (a, b) =
            unsafe { (transmute::<[u8; 32], __m256i>(*a), transmute::<[u8; 32], __m256i>(*b)) };
        let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a));
        sums = _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    }
    // SAFETY: any vector is eight valid integers.
    let lanes = unsafe { transmute::<__m256i, [i32; 8]>(sums) };
    lanes.iter().sum::<i32>() + if a_rest.is_empty() { 0 } else { dot_portable(a_rest, b_rest) }
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
struct Header {
    model: String,
    dimensions: usize,
    /// Where each unit's token ids end. A unit without tokens has no meaningful vector.
    token_ends: Vec<u32>,
    has_graph: bool,
}

enum Rows {
    /// Scanned exactly. For a small segment that is faster than a graph, and costs no build.
    Flat(OwnedBytes),
    Graph(Graph),
}

pub struct Vectors {
    pub blob: Blob,
    header: Header,
    tokens: OwnedBytes,
    rows: Rows,
}

impl Vectors {
    pub fn open(blob: Blob) -> Result<Self> {
        let mut rest = blob.bytes.as_slice();
        let header = Header::deserialize(&mut rest)?;
        let tokens_start = blob.bytes.len() - rest.len();
        let tokens_end = tokens_start + header.token_ends.last().map_or(0, |&end| end as usize);
        let rows_start = tokens_end.next_multiple_of(64);
        ensure!(rows_start <= blob.bytes.len(), "wrong size");
        let rows = blob.bytes.slice(rows_start..blob.bytes.len());
        let rows = if header.has_graph {
            Rows::Graph(Graph::view(rows, header.dimensions)?)
        } else {
            Rows::Flat(rows)
        };
        Ok(Self { tokens: blob.bytes.slice(tokens_start..tokens_end), header, rows, blob })
    }

    fn assemble(
        header: &Header,
        tokens: &[u8],
        rows: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let mut bytes = borsh::to_vec(header)?;
        let rows_start = (bytes.len() + tokens.len()).next_multiple_of(64);
        bytes.reserve_exact(rows_start + rows - bytes.len());
        bytes.extend_from_slice(tokens);
        bytes.resize(rows_start + rows, 0);
        fill(&mut bytes[rows_start..])?;
        Self::open(Blob::new(OwnedBytes::new(bytes)))
    }

    /// The same vectors, moved into an HNSW graph.
    pub fn with_graph(&self) -> Result<Self> {
        let mut row = Vec::new();
        let graph = Graph::build(self.dimensions(), self.header.token_ends.len(), |add| {
            let docs = (0..self.header.token_ends.len() as u32).filter(|&doc| self.has(doc));
            docs.into_iter().try_for_each(|doc| add(doc, self.row(doc, &mut row)))
        })?;
        let header = Header { has_graph: true, ..self.header.clone() };
        Self::assemble(&header, &self.tokens, graph.serialized_length(), move |bytes| {
            Ok(graph.save_to_buffer(bytes)?)
        })
    }

    pub fn model(&self) -> &str {
        &self.header.model
    }

    pub fn dimensions(&self) -> usize {
        self.header.dimensions
    }

    pub fn graph(&self) -> Option<&Graph> {
        if let Rows::Graph(graph) = &self.rows { Some(graph) } else { None }
    }

    pub fn has(&self, doc: u32) -> bool {
        !self.token_bytes(doc).is_empty()
    }

    pub fn row<'a>(&'a self, doc: u32, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        match &self.rows {
            Rows::Flat(rows) => &rows[doc as usize * self.dimensions()..][..self.dimensions()],
            Rows::Graph(graph) => graph.row(doc, buffer),
        }
    }

    /// Each document with its cosine, unless they are in a graph.
    pub fn scan(&self, query: &[u8], mut visit: impl FnMut(u32, f32)) {
        if let Rows::Flat(rows) = &self.rows {
            dots(query, rows, |doc, product| visit(doc as u32, product as f32 / UNIT));
        }
    }

    fn token_bytes(&self, doc: u32) -> &[u8] {
        let ends = &self.header.token_ends;
        let start = doc.checked_sub(1).map_or(0, |before| ends[before as usize]);
        &self.tokens[start as usize..ends[doc as usize] as usize]
    }

    /// Appends the unit's distinct token ids, which are stored as ascending
    /// variable-length gaps.
    pub fn read_tokens(&self, doc: u32, tokens: &mut Vec<u32>) {
        let bytes = self.token_bytes(doc);
        let (mut token, mut shift, mut count) = (0, 0, tokens.len());
        tokens.resize(count + bytes.len(), 0);
        // Without a branch, since the lengths of gaps cannot be predicted.
        for &byte in bytes {
            token += u32::from(byte & 0x7F) << shift;
            shift = (shift + 7) * u32::from(byte >> 7);
            tokens[count] = token;
            count += usize::from(byte < 0x80);
        }
        tokens.truncate(count);
    }
}

pub struct VectorsBuilder {
    header: Header,
    tokens: Vec<u8>,
    rows: Vec<u8>,
}

impl VectorsBuilder {
    pub fn new(model: &str, dimensions: usize, units: usize) -> Self {
        let header = Header { model: model.to_owned(), dimensions, ..Default::default() };
        Self { header, tokens: Vec::new(), rows: Vec::with_capacity(units * dimensions) }
    }

    pub fn count(&self) -> usize {
        self.header.token_ends.len()
    }

    /// `vector` has unit length.
    pub fn push(&mut self, vector: &[f32], tokens: &[u32]) {
        assert_eq!(vector.len(), self.header.dimensions);
        self.rows.extend(quantise(vector));
        let mut distinct = tokens.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let mut before = 0;
        for token in distinct {
            let mut gap = token - std::mem::replace(&mut before, token);
            while gap >= 0x80 {
                self.tokens.push(gap as u8 | 0x80);
                gap >>= 7;
            }
            self.tokens.push(gap as u8);
        }
        self.header.token_ends.push(self.tokens.len() as u32);
    }

    pub fn copy(&mut self, from: &Vectors, docs: &[u32]) {
        let mut row = Vec::new();
        for &doc in docs {
            self.rows.extend_from_slice(from.row(doc, &mut row));
            self.tokens.extend_from_slice(from.token_bytes(doc));
            self.header.token_ends.push(self.tokens.len() as u32);
        }
    }

    pub fn finish(&self) -> Result<Vectors> {
        Vectors::assemble(&self.header, &self.tokens, self.rows.len(), |bytes| {
            bytes.copy_from_slice(&self.rows);
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_dot_product_equals_the_plain_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [0, 7, 32, 100, 256, 384] {
            let mut vector = || (0..length).map(|_| random.i8(-127..) as u8).collect::<Vec<_>>();
            let (a, b) = (vector(), vector());
            assert_eq!(dot(&a, &b), dot_portable(&a, &b));
        }
        assert_eq!(dot(&[-127i8 as u8; 64], &[-127i8 as u8; 64]), 64 * 127 * 127);
    }

    #[test]
    fn tokens_come_back_sorted_and_distinct() {
        let mut builder = VectorsBuilder::new("m", 1, 2);
        builder.push(&[0.0], &[]);
        builder.push(&[1.0], &[500_000, 0, 130, 130]);
        let vectors = builder.finish().unwrap();
        let mut tokens = Vec::new();
        vectors.read_tokens(1, &mut tokens);
        assert_eq!((vectors.has(0), tokens), (false, vec![0, 130, 500_000]));
    }
}
