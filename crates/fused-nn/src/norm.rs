//! RMS normalisation followed by SiLU.

use std::sync::Arc;

use candle_core::Tensor;

use crate::{
    Params, Pass, Result, host,
    kernels::{math, vectorized},
    params::{Init, Param},
    pass::{Part, Sink},
};

const EPSILON: f32 = 1e-4;
/// The runs that stay in the first-level cache from one stage to the next.
const BLOCK: usize = 16;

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

/// What the backward needs of a forward: the inputs, and each run's inverse RMS.
pub(crate) struct Normalized {
    values: Vec<f32>,
    inverses: Vec<f32>,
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
        let (y, normalized) = self.apply(host::read(&x)?.to_vec(), pass)?;
        let (layer, kept) = (self.clone(), x.clone());
        pass.record(y, rows, &[&x], move |mut grad, sink| {
            layer.reverse(&normalized, &mut grad, sink)?;
            sink.input(&kept, grad);
            Ok(())
        })
    }

    /// The fused forward, in the memory of `values`.
    pub(crate) fn apply(&self, mut values: Vec<f32>, pass: &Pass) -> Result<(Vec<f32>, Normalized)> {
        let gain: &[f32] = &host::read(&self.gain.var)?;
        let mut inverses = vec![0.0; values.len() / self.width];
        let kept = if pass.learns() { values.clone() } else { Vec::new() };
        vectorized!(forward(&mut values, gain, &mut inverses));
        Ok((values, Normalized { values: kept, inverses }))
    }

    /// Turns `grad` from the output's gradient into the input's, and leaves the gain's in `sink`.
    pub(crate) fn reverse(&self, normalized: &Normalized, grad: &mut [f32], sink: &mut Sink) -> Result<()> {
        let gain: &[f32] = &host::read(&self.gain.var)?;
        let mut gain_grad = vec![0.0; self.width];
        vectorized!(backward(grad, &normalized.values, &normalized.inverses, gain, &mut gain_grad));
        sink.param(&self.gain, Part::Values(gain_grad));
        Ok(())
    }
}

/// Each stage is a loop of its own over a block of runs. One loop would wait on each run's sum, root and division.
#[inline(always)]
fn forward(values: &mut [f32], gain: &[f32], inverses: &mut [f32]) {
    let width = gain.len();
    for (values, inverses) in values.chunks_mut(BLOCK * width).zip(inverses.chunks_mut(BLOCK)) {
        for (inverse, x) in inverses.iter_mut().zip(values.chunks_exact(width)) {
            *inverse = math::dot(x, x);
        }
        for inverse in inverses.iter_mut() {
            *inverse = 1.0 / (*inverse / width as f32 + EPSILON).sqrt();
        }
        for (run, inverse) in values.chunks_exact_mut(width).zip(&*inverses) {
            for (x, gain) in run.iter_mut().zip(gain) {
                *x = *x * inverse * gain;
            }
        }
        for z in values {
            *z /= 1.0 + math::exp(-*z);
        }
    }
}

#[inline(always)]
fn backward(grad: &mut [f32], values: &[f32], inverses: &[f32], gain: &[f32], gain_grad: &mut [f32]) {
    let width = gain.len();
    let mut scaled = vec![0.0; BLOCK.min(inverses.len()) * width];
    let mut alongs = [0.0; BLOCK];
    let blocks = grad.chunks_mut(BLOCK * width).zip(values.chunks(BLOCK * width)).zip(inverses.chunks(BLOCK));
    for ((grad, values), inverses) in blocks {
        let runs = || values.chunks_exact(width).zip(inverses);
        for (scaled, (x, inverse)) in scaled.chunks_exact_mut(width).zip(runs()) {
            for ((z, x), gain) in scaled.iter_mut().zip(x).zip(gain) {
                *z = x * inverse * gain;
            }
        }
        for (grad, &z) in grad.iter_mut().zip(&scaled) {
            let gate = math::sigmoid(z);
            *grad = *grad * gate * z.mul_add(1.0 - gate, 1.0);
        }
        for (grad, (x, &inverse)) in grad.chunks_exact_mut(width).zip(runs()) {
            through_gain(grad, x, inverse, gain, gain_grad);
        }
        for ((grad, (x, inverse)), along) in grad.chunks_exact(width).zip(runs()).zip(&mut alongs) {
            *along = math::dot(grad, x) * inverse * inverse / width as f32;
        }
        for ((grad, (x, inverse)), along) in grad.chunks_exact_mut(width).zip(runs()).zip(alongs) {
            for (grad, x) in grad.iter_mut().zip(x) {
                *grad = x.mul_add(-along, *grad) * inverse;
            }
        }
    }
}

#[inline(always)]
fn through_gain(grad: &mut [f32], x: &[f32], inverse: f32, gain: &[f32], gain_grad: &mut [f32]) {
    for (((grad, x), gain), gain_grad) in grad.iter_mut().zip(x).zip(gain).zip(gain_grad) {
        *gain_grad = grad.mul_add(x * inverse, *gain_grad);
        *grad *= gain;
    }
}
