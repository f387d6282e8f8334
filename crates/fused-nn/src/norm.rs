//! RMS normalisation followed by SiLU.

use std::sync::Arc;

use candle_core::Tensor;

use crate::{
    Params, Pass, Result, host,
    kernels::{math, vectorized},
    params::{Init, Param},
    pass::Part,
};

const EPSILON: f32 = 1e-4;

/// `silu(gain * x / rms(x))`, over each run of `width` columns.
#[derive(Clone)]
pub struct NormSilu {
    gain: Arc<Param>,
    width: usize,
}

/// The logistic function through `tanh`, whose gradient stays finite where `1 / (1 + exp(-x))` overflows.
pub(crate) fn composed_sigmoid(x: &Tensor) -> Result<Tensor> {
    Ok(x.affine(0.5, 0.0)?.tanh()?.affine(0.5, 0.5)?)
}

#[inline(always)]
fn inverse_rms(x: &[f32]) -> f32 {
    1.0 / (math::dot(x, x) / x.len() as f32 + EPSILON).sqrt()
}

impl NormSilu {
    /// A layer whose gains start at one.
    pub fn new(params: &Params, width: usize) -> Result<Self> {
        Ok(Self { gain: params.create("gain", &[width], Init::Constant(1.0))?, width })
    }

    /// Keeps the shape.
    pub fn forward(&self, x: &Tensor, pass: &Pass) -> Result<Tensor> {
        let width = self.width;
        let (x, rows, _) = host::runs_of(&self.gain.name, x, width)?;
        if !pass.fused() {
            let runs = x.reshape(((), width))?;
            let rms = (runs.sqr()?.mean_keepdim(1)? + f64::from(EPSILON))?.sqrt()?;
            return Ok(runs.broadcast_div(&rms)?.broadcast_mul(&self.gain.tensor(pass))?.silu()?.reshape(x.shape())?);
        }
        let values: &[f32] = &host::read(&x)?;
        let gain: &[f32] = &host::read(&self.gain.var)?;
        let mut y = vec![0.0; values.len()];
        vectorized!({
            for (y, x) in y.chunks_exact_mut(width).zip(values.chunks_exact(width)) {
                let inverse = inverse_rms(x);
                for ((y, x), gain) in y.iter_mut().zip(x).zip(gain) {
                    let z = x * inverse * gain;
                    *y = z / (1.0 + math::exp(-z));
                }
            }
        });
        let param = self.gain.clone();
        let kept = x.clone();
        pass.record(y, rows, &[&x], move |mut grad, sink| {
            let values: &[f32] = &host::read(&kept)?;
            let gain: &[f32] = &host::read(&param.var)?;
            let mut gain_grad = vec![0.0; width];
            vectorized!(for (grad, x) in grad.chunks_exact_mut(width).zip(values.chunks_exact(width)) {
                backward_run(grad, x, gain, &mut gain_grad);
            });
            sink.input(&kept, grad);
            sink.param(&param, Part::Values(gain_grad));
            Ok(())
        })
    }
}

/// Turns `grad` from the output's gradient into the input's.
#[inline(always)]
fn backward_run(grad: &mut [f32], x: &[f32], gain: &[f32], gain_grad: &mut [f32]) {
    let inverse = inverse_rms(x);
    for (((grad, x), gain), gain_grad) in grad.iter_mut().zip(x).zip(gain).zip(gain_grad) {
        let normed = x * inverse;
        let z = normed * gain;
        let gate = math::sigmoid(z);
        let dz = *grad * gate * z.mul_add(1.0 - gate, 1.0);
        *gain_grad = dz.mul_add(normed, *gain_grad);
        *grad = dz * gain;
    }
    let along = math::dot(grad, x) * inverse * inverse / x.len() as f32;
    for (grad, x) in grad.iter_mut().zip(x) {
        *grad = x.mul_add(-along, *grad) * inverse;
    }
}
