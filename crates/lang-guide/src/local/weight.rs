//! The weight of a linear layer, laid out for its device.

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{DType, Device, Module, Result, Tensor};
use fused_nn::{CompactMatrix, Matrix};
use rayon::prelude::*;

use crate::files::Stored;

/// The outputs that one thread computes together.
const BLOCK: usize = 96;
/// The same in fewer bits. An allocator would waste a sixth on smaller blocks.
const COMPACT_BLOCK: usize = 384;

pub(super) enum Weight {
    /// For a CPU: blocks of outputs, packed once. candle's own quantised product is several times slower on many rows.
    Packed(Vec<Block>),
    OnGpu(QMatMul),
}

pub(super) enum Block {
    Full(Matrix),
    Compact(CompactMatrix),
}

impl Block {
    fn multiply(&self, rows: &[f32]) -> Vec<f32> {
        match self {
            Self::Full(matrix) => matrix.multiply(rows),
            Self::Compact(matrix) => matrix.multiply(rows),
        }
    }
}

/// The bits that `weight` is held in: those of its GGUF file, though at least 8, or else those that are `asked` for.
pub(super) fn bits_of(weight: &Stored, asked: u8) -> u8 {
    match weight.in_gguf {
        None => asked,
        Some(GgmlDType::F32) => 32,
        Some(GgmlDType::F16 | GgmlDType::BF16) => 16,
        Some(_) => 8,
    }
}

/// `weight` as candle holds it, which suits a GPU and an embedding. It has no smaller form in 16 `bits`.
pub(super) fn on_device(weight: &Tensor, bits: u8, device: &Device) -> Result<QMatMul> {
    let weight = &weight.to_dtype(DType::F32)?;
    if bits == 8 && weight.dim(1)?.is_multiple_of(GgmlDType::Q8_0.block_size()) {
        return QMatMul::from_qtensor(QTensor::quantize_onto(weight, GgmlDType::Q8_0, device)?);
    }
    Ok(QMatMul::Tensor(weight.to_device(device)?))
}

impl Weight {
    /// From `[outputs, inputs]` on the CPU. Only a block at a time is widened to f32.
    pub fn new(weight: Tensor, bits: u8, device: &Device) -> Result<Self> {
        if !device.is_cpu() {
            return Ok(Self::OnGpu(on_device(&weight, bits, device)?));
        }
        let (outputs, inputs) = weight.dims2()?;
        let size = if bits == 32 { BLOCK } else { COMPACT_BLOCK };
        let block = |first: usize| {
            let rows = weight.narrow(0, first, size.min(outputs - first))?;
            let values = rows.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?;
            let matrix = Matrix::from_columns(&values, inputs);
            Ok(if bits == 32 { Block::Full(matrix) } else { Block::Compact(CompactMatrix::new(&matrix, bits)) })
        };
        Ok(Self::Packed((0..outputs).into_par_iter().step_by(size).map(block).collect::<Result<_>>()?))
    }

    /// `rows · weightᵀ`. On a CPU, a row's result depends on neither the other rows nor the threads.
    pub fn apply(&self, rows: &Tensor) -> Result<Tensor> {
        match self {
            Self::Packed(blocks) => by_blocks(rows, blocks.len(), |block, values| blocks[block].multiply(values)),
            Self::OnGpu(weight) => weight.forward(rows),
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
