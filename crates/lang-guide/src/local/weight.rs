//! The weight of a linear layer, laid out for its device.

use candle_core::{Device, Result, Tensor};
use fused_nn::Matrix;
use rayon::prelude::*;

/// The outputs that one thread computes together.
const BLOCK: usize = 96;

pub(super) enum Weight {
    /// For a CPU: blocks of outputs, packed once.
    Packed(Vec<Matrix>),
    Plain(Tensor),
}

impl Weight {
    /// From `[outputs, inputs]`.
    pub fn new(weight: Tensor) -> Result<Self> {
        if !weight.device().is_cpu() {
            return Ok(Self::Plain(weight));
        }
        let inputs = weight.dim(1)?.max(1);
        let values = weight.flatten_all()?.to_vec1::<f32>()?;
        Ok(Self::Packed(values.par_chunks(BLOCK * inputs).map(|block| Matrix::from_columns(block, inputs)).collect()))
    }

    /// `rows · weightᵀ`. On a CPU, a row's result depends on neither the other rows nor the threads.
    pub fn apply(&self, rows: &Tensor) -> Result<Tensor> {
        match self {
            Self::Packed(blocks) => by_blocks(rows, blocks.len(), |block, values| blocks[block].multiply(values)),
            Self::Plain(weight) => rows.matmul(&weight.t()?),
        }
    }

    /// SwiGLU: `silu(rows · gateᵀ) * (rows · upᵀ)`.
    pub fn gated(gate: &Self, up: &Self, rows: &Tensor) -> Result<Tensor> {
        let (Self::Packed(gate), Self::Packed(up)) = (gate, up) else {
            return gate.apply(rows)?.silu()? * up.apply(rows)?;
        };
        by_blocks(rows, gate.len(), |block, values| {
            let mut hidden = up[block].multiply(values);
            for (hidden, gate) in hidden.iter_mut().zip(gate[block].multiply(values)) {
                *hidden *= gate / (1.0 + (-gate).exp());
            }
            hidden
        })
    }
}

/// Has threads compute each block of outputs from the values of `rows`, and sets the blocks side by side.
fn by_blocks(rows: &Tensor, blocks: usize, compute: impl Fn(usize, &[f32]) -> Vec<f32> + Sync) -> Result<Tensor> {
    let count = rows.dim(0)?;
    let values = rows.flatten_all()?.to_vec1::<f32>()?;
    let products: Vec<Vec<f32>> = (0..blocks).into_par_iter().map(|block| compute(block, &values)).collect();
    let mut outputs = Vec::with_capacity(products.iter().map(Vec::len).sum());
    for row in 0..count {
        for product in &products {
            let width = product.len() / count;
            outputs.extend_from_slice(&product[row * width..][..width]);
        }
    }
    Tensor::from_vec(outputs, (count, ()), &Device::Cpu)
}
