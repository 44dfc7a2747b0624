//! Late interaction: each query token is matched with the most similar token of a passage.

use ahash::AHashMap;

use super::corpus::Place;
use crate::index::vectors::dot;

/// Similarities are compared this many query tokens at a time; the lightest of any more are left out.
const LANES: usize = 16;

/// The model's int8 vector of every token.
pub struct TokenTable {
    pub model: String,
    pub dimensions: usize,
    rows: Vec<u8>,
    inverse_norms: Vec<f32>,
}

impl TokenTable {
    pub fn new(model: String, rows: Vec<u8>, dimensions: usize) -> Self {
        let norms =
            rows.chunks_exact(dimensions).map(|row| (dot(row, row).max(1) as f32).sqrt().recip());
        Self { inverse_norms: norms.collect(), model, dimensions, rows }
    }

    fn row(&self, token: u32) -> (&[u8], f32) {
        (
            &self.rows[token as usize * self.dimensions..][..self.dimensions],
            self.inverse_norms[token as usize],
        )
    }

    /// For each place, the weighted mean of its best cosine with each of `tokens`.
    pub fn interaction(&self, mut tokens: Vec<(u32, f32)>, places: &[Place]) -> Vec<f32> {
        tokens.sort_by(|a, b| b.1.total_cmp(&a.1));
        tokens.truncate(LANES);
        let total = tokens.iter().map(|(_, weight)| weight).sum::<f32>().max(f32::MIN_POSITIVE);
        let asked: Vec<_> = tokens.iter().map(|&(token, _)| self.row(token)).collect();
        let mut known = AHashMap::<u32, [f32; LANES]>::with_capacity(places.len() * 16);
        let similarities = |token| {
            let (row, scale) = self.row(token);
            let mut lanes = [0.0; LANES];
            for (lane, (other, other_scale)) in lanes.iter_mut().zip(&asked) {
                *lane = dot(row, other) as f32 * scale * other_scale;
            }
            lanes
        };
        let score = |place: &Place| {
            let Some(vectors) = place.part.segment.vectors_of(&self.model) else { return f32::NAN };
            let mut best = [0.0f32; LANES];
            vectors.for_each_token(place.doc, |token| {
                let lanes = known.entry(token).or_insert_with(|| similarities(token));
                for (best, &lane) in best.iter_mut().zip(&*lanes) {
                    *best = if lane > *best { lane } else { *best };
                }
            });
            best.iter().zip(&tokens).map(|(best, (_, weight))| best * weight).sum::<f32>() / total
        };
        places.iter().map(score).collect()
    }
}
