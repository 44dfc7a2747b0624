//! Multi-head attention, in float32.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::SimdOp;
use rten_tensor::prelude::*;
use rten_tensor::{Matrix, NdTensorView};
use rten_vecmath::Softmax;

/// Each text has `length` keys and values, and an equal share of the queries.
pub fn attend(
    queries: &[f32],
    keys: &[f32],
    values: &[f32],
    length: usize,
    width: usize,
    heads: usize,
) -> Vec<f32> {
    let texts = keys.len() / width / length;
    let (asking, size) = (queries.len() / width / texts, width / heads);
    let queries = NdTensorView::from_data([texts, asking, heads, size], queries);
    let keys = NdTensorView::from_data([texts, length, heads, size], keys);
    let values = NdTensorView::from_data([texts, length, heads, size], values);
    let kernel = GemmExecutor::<f32>::new();
    let multiply = |product: &mut [f32], left: Matrix, right: Matrix, alpha| {
        let options = GemmOptions { alpha, ..Default::default() };
        kernel
            .gemm(product, GemmInputA::Unpacked(left), GemmInputB::Unpacked(right), options)
            .expect("the shapes agree");
    };
    let (mut shares, mut mixed) = (vec![0.0; asking * length], vec![0.0; asking * size]);
    let mut result = vec![0.0; queries.len()];
    for (text, rows) in result.chunks_exact_mut(asking * width).enumerate() {
        for head in 0..heads {
            let part = (text, .., head, ..);
            let scale = (size as f32).sqrt().recip();
            multiply(&mut shares, queries.slice(part), keys.slice(part).transposed(), scale);
            for row in shares.chunks_exact_mut(length) {
                Softmax::new_mut(row).dispatch();
            }
            let shares = NdTensorView::from_data([asking, length], &shares[..]);
            multiply(&mut mixed, shares, values.slice(part), 1.0);
            for (row, mixed) in rows.chunks_exact_mut(width).zip(mixed.chunks_exact(size)) {
                row[head * size..][..size].copy_from_slice(mixed);
            }
        }
    }
    result
}
