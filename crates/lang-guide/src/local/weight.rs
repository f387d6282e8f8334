//! The weight of a linear layer, laid out for its device.

use candle_core::quantized::{GgmlDType, QMatMul, QTensor, QuantizedType};
use candle_core::{Device, Module, Result, Tensor};
use fused_nn::Matrix;
use rayon::prelude::*;

use crate::files::Stored;

/// The outputs that one thread computes together.
const BLOCK: usize = 96;

pub(super) enum Weight {
    /// For a CPU, in 32 bits: blocks of outputs, packed once.
    Packed(Vec<Matrix>),
    /// For a CPU, in fewer, with the number of outputs. A [`QMatMul`] would keep a second copy on some processors.
    Compact(Box<dyn QuantizedType>, usize),
    OnGpu(QMatMul),
}

/// `weight` in 16 or 8 `bits`, unless it is to have 32 or its file has chosen.
pub(super) fn reduced(weight: Stored, bits: u8) -> Result<Stored> {
    let Stored::Float(tensor) = &weight else { return Ok(weight) };
    let dtype = match bits {
        32 => return Ok(weight),
        8 if tensor.dim(1)?.is_multiple_of(GgmlDType::Q8_0.block_size()) => GgmlDType::Q8_0,
        _ => GgmlDType::F16,
    };
    Ok(Stored::Quantized(QTensor::quantize(tensor, dtype)?))
}

/// `weight` as candle holds it, which suits a GPU and an embedding.
pub(super) fn on_device(weight: &Stored, device: &Device) -> Result<QMatMul> {
    match weight {
        Stored::Float(tensor) => Ok(QMatMul::Tensor(Stored::Float(tensor.clone()).into_f32(device)?)),
        Stored::Quantized(tensor) => {
            let storage = candle_core::quantized::QStorage::from_data(tensor.data()?, device, tensor.dtype())?;
            QMatMul::from_qtensor(QTensor::new(storage, tensor.shape())?)
        }
    }
}

impl Weight {
    /// From `[outputs, inputs]`.
    pub fn new(weight: Stored, device: &Device) -> Result<Self> {
        match &weight {
            _ if !device.is_cpu() => Ok(Self::OnGpu(on_device(&weight, device)?)),
            Stored::Quantized(tensor) if tensor.dtype() != GgmlDType::F32 => {
                Ok(Self::Compact(tensor.dtype().from_data(tensor.data()?), weight.dims()[0]))
            }
            _ => {
                let inputs = weight.dims()[1].max(1);
                let values = weight.into_f32(device)?.flatten_all()?.to_vec1::<f32>()?;
                let blocks = values.par_chunks(BLOCK * inputs).map(|block| Matrix::from_columns(block, inputs));
                Ok(Self::Packed(blocks.collect()))
            }
        }
    }

    /// `rows · weightᵀ`. On a CPU, a row's result depends on neither the other rows nor the threads.
    pub fn apply(&self, rows: &Tensor) -> Result<Tensor> {
        match self {
            Self::Packed(blocks) => by_blocks(rows, blocks.len(), |block, values| blocks[block].multiply(values)),
            Self::Compact(weight, outputs) => {
                let (count, inputs) = rows.dims2()?;
                let mut products = vec![0.0; count * outputs];
                weight.matmul_t((count, inputs, *outputs), &rows.flatten_all()?.to_vec1()?, &mut products)?;
                Tensor::from_vec(products, (count, *outputs), &Device::Cpu)
            }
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
