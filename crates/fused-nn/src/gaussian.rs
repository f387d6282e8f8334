//! Diagonal Gaussians over continuous actions.

use std::f64::consts::{E, TAU};

use candle_core::Tensor;

use crate::kernels::{math, vectorized};
use crate::{Error, Noise, Pass, Result, host};

const MIN_STD: f64 = 0.1;
const MAX_STD: f64 = 1.0;

/// DreamerV3's bounded normal: the mean lies in (-1, 1) and the standard deviation in (0.1, 1).
///
/// Samples are not clipped, so that their log-probabilities are exact. Clip them before use.
pub struct Gaussian {
    dims: usize,
}

impl Gaussian {
    /// Distributions over 1 to 4096 `dims`.
    pub fn new(dims: usize) -> Result<Self> {
        Error::require((1..=4096).contains(&dims), || format!("dimensions ({dims}) must be 1 to 4096"))?;
        Ok(Self { dims })
    }

    /// The means and then the standard deviations, `[N, 2 * dims]`, from a network's `outputs` of that shape.
    pub fn moments(&self, outputs: &Tensor, pass: &Pass) -> Result<Tensor> {
        // The deviation follows sigmoid(x + 2), which starts wide. That is a tanh too: of x / 2 + 1.
        let half = (MAX_STD - MIN_STD) / 2.0;
        let (mean, std) = self.split(outputs)?;
        if !pass.fused() {
            return Ok(Tensor::cat(&[mean.tanh()?, std.affine(0.5, 1.0)?.tanh()?.affine(half, MIN_STD + half)?], 1)?);
        }
        let (outputs, rows, _) = host::runs_of("a Gaussian's outputs", outputs, 2 * self.dims)?;
        let [half, middle] = [half as f32, (MIN_STD + half) as f32];
        let is_std = [vec![false; self.dims], vec![true; self.dims]].concat().repeat(rows);
        let mut moments = host::to_vec::<f32>(&outputs)?;
        let mut slopes = moments.clone();
        vectorized!(for ((x, slope), &is_std) in moments.iter_mut().zip(&mut slopes).zip(&is_std) {
            let y = math::tanh(if is_std { x.mul_add(0.5, 1.0) } else { *x });
            *x = if is_std { y.mul_add(half, middle) } else { y };
            *slope = y.mul_add(-y, 1.0) * if is_std { 0.5 * half } else { 1.0 };
        });
        let kept = outputs.clone();
        pass.derive(moments, rows, &[&outputs], move |grad, sink| {
            slopes.iter_mut().zip(grad).for_each(|(slope, grad)| *slope *= grad);
            sink.input(&kept, slopes);
            Ok(())
        })
    }

    fn split(&self, moments: &Tensor) -> Result<(Tensor, Tensor)> {
        Error::same_shape("a Gaussian's moments", moments.dims(), &[moments.dim(0)?, 2 * self.dims])?;
        Ok((moments.narrow(1, 0, self.dims)?, moments.narrow(1, self.dims, self.dims)?))
    }

    /// Samples `[N, dims]`, using two draws of `noise` for each number (Box-Muller).
    pub fn sample(&self, moments: &Tensor, noise: &Noise) -> Result<Tensor> {
        let (mean, std) = self.split(moments)?;
        let radius = (noise.take(mean.elem_count())?.affine(-1.0, 1.0)?.log()? * -2.0)?.sqrt()?;
        let angle = (noise.take(mean.elem_count())? * TAU)?;
        let standard = (radius * angle.cos()?)?.reshape(mean.shape())?;
        Ok((mean + (std * standard)?)?)
    }

    /// The log-density of each row of `values`, as `[N, 1]`.
    pub fn log_prob(&self, moments: &Tensor, values: &Tensor) -> Result<Tensor> {
        let (mean, std) = self.split(moments)?;
        let exponent = ((values - mean)? / &std)?.sqr()?.affine(-0.5, -0.5 * TAU.ln())?;
        Ok((exponent - std.log()?)?.sum_keepdim(1)?)
    }

    /// The entropy of each row, as `[N, 1]`.
    pub fn entropy(&self, moments: &Tensor) -> Result<Tensor> {
        Ok((self.split(moments)?.1.log()? + 0.5 * (TAU * E).ln())?.sum_keepdim(1)?)
    }

    /// The least and the most entropy that a row can have.
    pub fn entropy_range(&self) -> [f32; 2] {
        [MIN_STD, MAX_STD].map(|std| (self.dims as f64 * (std.ln() + 0.5 * (TAU * E).ln())) as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backend, generator, to_vec};

    #[test]
    fn samples_have_the_moments_and_the_entropy_of_their_density() -> Result<()> {
        let backend = Backend::fused();
        let gaussian = Gaussian::new(1)?;
        let count = 20_000;
        let moments = backend.matrix([0.5f32, 0.25].repeat(count), count)?;
        let samples = gaussian.sample(&moments, &Noise::new(2 * count, &mut generator(0, "normal"), &backend)?)?;
        let mean = |values: &Tensor| -> Result<f32> { Ok(to_vec::<f32>(&values.mean_all()?)?[0]) };
        assert!((mean(&samples)? - 0.5).abs() < 0.01);
        assert!((mean(&(&samples - 0.5)?.sqr()?)?.sqrt() - 0.25).abs() < 0.01);
        let surprise = -mean(&gaussian.log_prob(&moments, &samples)?)?;
        assert!((surprise - mean(&gaussian.entropy(&moments)?)?).abs() < 0.02);
        Ok(())
    }
}
