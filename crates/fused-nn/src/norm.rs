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

/// Each run's inverse RMS, and the normalised values times `gain`.
///
/// Every stage is a loop of its own over all runs. One loop over the runs would wait on each one's sum, root and division.
#[inline(always)]
fn normalize(values: &[f32], gain: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let width = gain.len();
    let mut inverses = vec![0.0; values.len() / width];
    for (inverse, x) in inverses.iter_mut().zip(values.chunks_exact(width)) {
        *inverse = math::dot(x, x);
    }
    for inverse in &mut inverses {
        *inverse = 1.0 / (*inverse / width as f32 + EPSILON).sqrt();
    }
    let mut scaled = values.to_vec();
    for (run, inverse) in scaled.chunks_exact_mut(width).zip(&inverses) {
        for (x, gain) in run.iter_mut().zip(gain) {
            *x = *x * inverse * gain;
        }
    }
    (inverses, scaled)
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
        let y = vectorized!({
            let (_, mut y) = normalize(values, gain);
            for z in &mut y {
                *z /= 1.0 + math::exp(-*z);
            }
            y
        });
        let param = self.gain.clone();
        let kept = x.clone();
        pass.record(y, rows, &[&x], move |mut grad, sink| {
            let values: &[f32] = &host::read(&kept)?;
            let gain: &[f32] = &host::read(&param.var)?;
            let gain_grad = vectorized!(backward(&mut grad, values, gain));
            sink.input(&kept, grad);
            sink.param(&param, Part::Values(gain_grad));
            Ok(())
        })
    }
}

/// Turns `grad` from the output's gradient into the input's, and returns the gain's.
#[inline(always)]
fn backward(grad: &mut [f32], values: &[f32], gain: &[f32]) -> Vec<f32> {
    let width = gain.len();
    let (inverses, scaled) = normalize(values, gain);
    for (grad, z) in grad.iter_mut().zip(scaled) {
        let gate = math::sigmoid(z);
        *grad = *grad * gate * z.mul_add(1.0 - gate, 1.0);
    }
    let mut gain_grad = vec![0.0; width];
    for ((grad, x), inverse) in grad.chunks_exact_mut(width).zip(values.chunks_exact(width)).zip(&inverses) {
        for (((grad, x), gain), gain_grad) in grad.iter_mut().zip(x).zip(gain).zip(&mut gain_grad) {
            *gain_grad = grad.mul_add(x * inverse, *gain_grad);
            *grad *= gain;
        }
    }
    for ((grad, x), inverse) in grad.chunks_exact_mut(width).zip(values.chunks_exact(width)).zip(&inverses) {
        let along = math::dot(grad, x) * inverse * inverse / width as f32;
        for (grad, x) in grad.iter_mut().zip(x) {
            *grad = x.mul_add(-along, *grad) * inverse;
        }
    }
    gain_grad
}
