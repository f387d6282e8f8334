//! Groups of categorical distributions: latents, actions and goal codes.

use candle_core::{DType, Tensor};

use crate::{
    Backend, Error, Noise, Pass, Result, host,
    kernels::{math, vectorized},
};

/// Added to a probability before its logarithm.
const FLOOR: f32 = 1e-12;

/// Distributions over `classes`, any number to a row, with a fraction of the uniform one mixed in.
pub struct Categorical {
    classes: usize,
    unimix: f32,
    /// `[classes, classes]`: multiplying by it gives the probability below each class.
    below: Tensor,
    /// `1, 2, .., classes`.
    ranks: Tensor,
}

/// The log-softmax of each run of `classes` columns, as `[runs, classes]`.
pub(crate) fn composed_log_softmax(logits: &Tensor, classes: usize) -> Result<Tensor> {
    let logits = logits.reshape(((), classes))?;
    let shifted = logits.broadcast_sub(&logits.detach().max_keepdim(1)?)?;
    Ok(shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(1)?.log()?)?)
}

impl Categorical {
    /// Distributions over 1 to 4096 `classes`.
    pub fn new(classes: usize, unimix: f32, backend: &Backend) -> Result<Self> {
        Error::require((1..=4096).contains(&classes), || format!("classes ({classes}) must be 1 to 4096"))?;
        Error::require((0.0..1.0).contains(&unimix), || format!("unimix ({unimix}) must be in [0, 1)"))?;
        let below = (0..classes * classes).map(|at| f32::from(at / classes < at % classes)).collect();
        let ranks = backend.matrix((1..=classes).map(|rank| rank as f32).collect(), 1)?;
        Ok(Self { classes, unimix, below: backend.matrix::<f32>(below, classes)?, ranks })
    }

    /// Probabilities, in the shape of `logits`.
    pub fn probs(&self, logits: &Tensor, pass: &Pass) -> Result<Tensor> {
        let classes = self.classes;
        let (logits, rows, _) = host::runs_of("logits", logits, classes)?;
        let kept_share = 1.0 - self.unimix;
        let uniform = self.unimix / classes as f32;
        if !pass.fused() {
            let pure = composed_log_softmax(&logits, classes)?.exp()?;
            return Ok(pure.affine(kept_share.into(), uniform.into())?.reshape(logits.shape())?);
        }
        let mut pure = host::read::<f32>(&logits)?.to_vec();
        vectorized!(math::softmax(&mut pure, classes));
        let mixed = pure.iter().map(|p| p * kept_share + uniform).collect();
        let kept = logits.clone();
        pass.derive(mixed, rows, &[&logits], move |mut grad, sink| {
            vectorized!(for (grad, pure) in grad.chunks_exact_mut(classes).zip(pure.chunks_exact(classes)) {
                let mean = math::dot(grad, pure);
                grad.iter_mut().zip(pure).for_each(|(grad, p)| *grad = kept_share * p * (*grad - mean));
            });
            sink.input(&kept, grad);
            Ok(())
        })
    }

    /// One-hot samples, using one draw of `noise` each. Gradients pass straight through to `probs`.
    pub fn sample(&self, probs: &Tensor, noise: &Noise, pass: &Pass) -> Result<Tensor> {
        let (probs, rows, groups) = host::runs_of("probabilities", probs, self.classes)?;
        let draws = noise.take(rows * groups)?;
        if !pass.fused() {
            let below = probs.detach().reshape(((), self.classes))?.matmul(&self.below)?;
            let rank = below.broadcast_le(&draws.unsqueeze(1)?)?.to_dtype(DType::F32)?.sum_keepdim(1)?;
            let one_hot = rank.broadcast_eq(&self.ranks)?.to_dtype(DType::F32)?.reshape(probs.shape())?;
            return Ok(if probs.track_op() { (one_hot + (&probs - probs.detach())?)? } else { one_hot });
        }
        let values: &[f32] = &host::read(&probs)?;
        let draws: &[f32] = &host::read(&draws)?;
        let mut one_hot = vec![0.0; values.len()];
        for (group, (probs, draw)) in values.chunks_exact(self.classes).zip(draws).enumerate() {
            let mut below = 0.0;
            let mut class = 0;
            for p in &probs[..self.classes - 1] {
                below += p;
                class += usize::from(below <= *draw);
            }
            one_hot[group * self.classes + class] = 1.0;
        }
        let kept = probs.clone();
        pass.derive(one_hot, rows, &[&probs], move |grad, sink| {
            sink.input(&kept, grad);
            Ok(())
        })
    }

    /// `Σ weights * ln(probs)` over each row, as `[N, 1]`: the log-probability of one-hot `weights`.
    pub fn log_prob(&self, probs: &Tensor, weights: &Tensor, pass: &Pass) -> Result<Tensor> {
        Error::same_shape("the weights of log-probabilities", weights.dims(), probs.dims())?;
        let (probs, rows, groups) = host::runs_of("probabilities", probs, self.classes)?;
        if !pass.fused() {
            return Ok(((probs + f64::from(FLOOR))?.log()? * weights)?.sum_keepdim(1)?);
        }
        let weights = weights.contiguous()?;
        let width = groups * self.classes;
        let mut logs: Vec<f32> = host::to_vec(&probs)?;
        let values: &[f32] = &host::read(&weights)?;
        let mut sums = vec![0.0; rows];
        vectorized!({
            for value in &mut logs {
                *value = math::ln(*value + FLOOR);
            }
            for ((sum, logs), weights) in sums.iter_mut().zip(logs.chunks_exact(width)).zip(values.chunks_exact(width))
            {
                *sum = math::dot(logs, weights);
            }
        });
        let kept = (probs.clone(), weights.clone());
        pass.derive(sums, rows, &[&probs, &weights], move |grad, sink| {
            if let Some(total) = sink.total(&kept.0) {
                let probs: &[f32] = &host::read(&kept.0)?;
                let weights: &[f32] = &host::read(&kept.1)?;
                let rows =
                    total.chunks_exact_mut(width).zip(probs.chunks_exact(width)).zip(weights.chunks_exact(width));
                vectorized!(for (((total, probs), weights), grad) in rows.zip(&grad) {
                    for ((total, p), weight) in total.iter_mut().zip(probs).zip(weights) {
                        *total += grad * weight / (p + FLOOR);
                    }
                });
            }
            if kept.1.track_op() {
                logs.chunks_exact_mut(width).zip(&grad).for_each(|(logs, grad)| math::scale(logs, *grad));
                sink.input(&kept.1, logs);
            }
            Ok(())
        })
    }

    /// The entropy summed over each row's groups, as `[N, 1]`.
    pub fn entropy(&self, probs: &Tensor, pass: &Pass) -> Result<Tensor> {
        Ok(self.log_prob(probs, probs, pass)?.neg()?)
    }

    /// `KL(p ‖ q)` summed over each row's groups, as `[N, 1]`.
    pub fn kl(&self, p: &Tensor, q: &Tensor, pass: &Pass) -> Result<Tensor> {
        Ok((self.log_prob(p, p, pass)? - self.log_prob(q, p, pass)?)?)
    }
}
