//! A dense layer in int8. Each token has its own scale, so no result depends on its neighbours.

use anyhow::{Result, ensure};
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_vecmath::MinMax;

use crate::Tensors;

type Kernel = GemmExecutor<u8, i8, i32>;

pub struct Linear {
    weights: PackedBMatrix<i8>,
    scales: Vec<f32>,
    /// Of each output's weights. rten 0.24 mixes up per-row zero points, so we subtract them.
    sums: Vec<i32>,
    bias: Vec<f32>,
}

impl Linear {
    pub fn load(tensors: Tensors, name: &str, inputs: usize) -> Result<Self> {
        let (weights, bias) =
            (tensors(&format!("{name}.weight"))?, tensors(&format!("{name}.bias"))?);
        let outputs = bias.len();
        ensure!(outputs > 0 && weights.len() == outputs * inputs, "{name} has the wrong shape");
        let kernel = Kernel::new();
        // x86 without VNNI adds pairs of products in 16 bits, which seven-bit weights cannot fill.
        let largest = if kernel.may_saturate() { 64.0 } else { 127.0 };
        let (mut quantised, mut scales) = (Vec::with_capacity(weights.len()), Vec::new());
        for row in weights.chunks_exact(inputs) {
            let (low, high) = MinMax::new(row).dispatch();
            let scale = (high.max(-low) / largest).max(f32::MIN_POSITIVE);
            quantised.extend(row.iter().map(|weight| rounded_byte(weight / scale) as i8));
            scales.push(scale);
        }
        let sum = |row: &[i8]| row.iter().map(|&weight| i32::from(weight)).sum();
        let sums = quantised.chunks_exact(inputs).map(sum).collect();
        let matrix = NdTensorView::from_data([outputs, inputs], &quantised[..]);
        Ok(Self { weights: kernel.prepack_b(matrix.transposed()), scales, sums, bias })
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    pub fn apply(&self, states: &[f32]) -> Vec<f32> {
        let inputs = self.weights.rows();
        let tokens = states.len() / inputs;
        let mut quantised = Vec::with_capacity(states.len());
        let (mut token_scales, mut zero_points) = (Vec::new(), Vec::new());
        for row in states.chunks_exact(inputs) {
            let (low, high) = MinMax::new(row).dispatch();
            let (low, high) = (low.min(0.0), high.max(0.0));
            // One step is spare, for the rounding of the zero point.
            let scale = ((high - low) / 254.0).max(f32::MIN_POSITIVE);
            let zero_point = (-low / scale).round() as u8;
            let (factor, offset) = (scale.recip(), f32::from(zero_point));
            quantised.extend(row.iter().map(|state| rounded_byte(state * factor + offset)));
            token_scales.push(scale);
            zero_points.push(i32::from(zero_point));
        }
        let mut products = Vec::with_capacity(tokens * self.outputs());
        let products = Kernel::new()
            .gemm_uninit(
                &mut products.spare_capacity_mut()[..tokens * self.outputs()],
                GemmInputA::Unpacked(NdTensorView::from_data([tokens, inputs], &quantised[..])),
                GemmInputB::Packed(&self.weights),
                GemmUninitOptions::default(),
            )
            .expect("the shapes were checked at load");
        let mut result = Vec::with_capacity(products.len());
        let tokens = token_scales.into_iter().zip(zero_points);
        for (row, (token_scale, zero_point)) in products.chunks_exact(self.outputs()).zip(tokens) {
            let columns = row.iter().zip(&self.sums).zip(&self.scales).zip(&self.bias);
            result.extend(columns.map(|(((product, sum), scale), bias)| {
                (product - zero_point * sum) as f32 * scale * token_scale + bias
            }));
        }
        result
    }
}

/// The low byte of the nearest integer. Unlike `round`, this compiles to vector instructions.
fn rounded_byte(value: f32) -> u8 {
    // A float of this size has no bits left for a fraction.
    const SHIFT: f32 = 1.5 * (1 << 23) as f32;
    (value + SHIFT).to_bits() as u8
}
