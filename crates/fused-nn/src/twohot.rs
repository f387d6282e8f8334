//! Scalars predicted as distributions over bins.

use candle_core::Tensor;

use crate::{
    Backend, Categorical, Error, Pass, Result, host,
    kernels::{math, vectorized},
};

/// Bins spaced evenly in symlog space; a value is shared between its two neighbours in proportion, in raw space.
pub struct TwoHot {
    bins: Vec<f32>,
    distribution: Categorical,
    backend: Backend,
}

impl TwoHot {
    /// An odd number of `bins` from `-symexp(range)` to `symexp(range)`.
    pub fn new(bins: usize, range: f32, backend: &Backend) -> Result<Self> {
        Self::check(bins, range)?;
        let distribution = Categorical::new(bins, 0.0, backend)?;
        let half = (bins / 2) as f32;
        let symexp = |x: f32| (math::exp(x.abs()) - 1.0).copysign(x);
        let bins = (0..bins).map(|i| symexp((i as f32 - half) / half * range)).collect();
        Ok(Self { bins, distribution, backend: backend.clone() })
    }

    /// Checks the settings `bins` and `bin_range`, with an error that begins with the key at fault.
    pub fn check(bins: usize, range: f32) -> Result<()> {
        Error::within("bins", bins, 3, 4095)?;
        Error::require(bins % 2 == 1, || format!("bins ({bins}) must be odd"))?;
        Error::within("bin_range", range, 0.01, 30.0)
    }

    /// The fraction of `values` that lie beyond the outermost bins, where [`encode`](Self::encode) clips them.
    pub fn clipped_share(&self, values: &[f32]) -> f32 {
        let limit = self.bins[self.bins.len() - 1];
        values.iter().filter(|value| value.abs() > limit).count() as f32 / values.len().max(1) as f32
    }

    /// The weights on the bins for each of `values`, which are held within the outermost bins.
    pub fn encode(&self, values: &[f32]) -> Vec<f32> {
        let count = self.bins.len();
        let mut weights = vec![0.0; values.len() * count];
        for (weights, value) in weights.chunks_exact_mut(count).zip(values) {
            let above = self.bins.partition_point(|bin| bin <= value).clamp(1, count - 1);
            let share = ((value - self.bins[above - 1]) / (self.bins[above] - self.bins[above - 1])).clamp(0.0, 1.0);
            weights[above - 1] = 1.0 - share;
            weights[above] = share;
        }
        weights
    }

    /// As [`encode`](Self::encode), as `rows` rows on the device. The composed path sends only `values` there.
    pub fn targets(&self, values: &[f32], rows: usize) -> Result<Tensor> {
        if self.backend.is_fused() {
            return self.backend.matrix(self.encode(values), rows);
        }
        let count = self.bins.len();
        let lower = self.backend.matrix(self.bins[..count - 1].to_vec(), 1)?;
        let gaps = self.backend.matrix(self.bins.windows(2).map(|pair| pair[1] - pair[0]).collect(), 1)?;
        let values = self.backend.matrix(values.to_vec(), values.len())?;
        // How much of each gap lies below the value. A bin's weight is that of the gap before it, less the one after.
        let passed = values.broadcast_sub(&lower)?.broadcast_div(&gaps)?.clamp(0f32, 1f32)?;
        let before = Tensor::cat(&[&values.ones_like()?, &passed], 1)?;
        let after = Tensor::cat(&[&passed, &values.zeros_like()?], 1)?;
        Ok((before - after)?.reshape((rows, ()))?)
    }

    /// The expected value of each run of bins in `logits`. The composed path reads only these back from the device.
    pub fn means(&self, logits: &Tensor) -> Result<Vec<f32>> {
        let count = self.bins.len();
        let logits = host::runs_of("two-hot logits", logits, count)?.0;
        if !self.backend.is_fused() {
            let logits = logits.detach().reshape(((), count))?;
            let weights = logits.broadcast_sub(&logits.max_keepdim(1)?)?.exp()?;
            let mirrored = Tensor::from_iter((count / 2 + 1..count).rev().map(|i| i as u32), logits.device())?;
            let paired = (weights.narrow(1, 0, count / 2)? - weights.index_select(&mirrored, 1)?)?;
            let bins = self.backend.matrix(self.bins[..count / 2].to_vec(), 1)?;
            return Ok((paired.broadcast_mul(&bins)?.sum(1)? / weights.sum(1)?)?.to_vec1()?);
        }
        let mut probs = host::to_vec::<f32>(&logits)?;
        vectorized!(math::softmax(&mut probs, count));
        // Pairing opposite bins makes a symmetric prediction exactly zero, however large the outer bins are.
        let mean = |p: &[f32]| (0..count / 2).map(|i| (p[i] - p[count - 1 - i]) * self.bins[i]).sum();
        Ok(probs.chunks_exact(count).map(mean).collect())
    }

    /// The cross-entropy against [`targets`](Self::targets), summed over each row, as `[N, 1]`.
    pub fn cross_entropy(&self, logits: &Tensor, targets: &Tensor, pass: &Pass) -> Result<Tensor> {
        Ok(self.distribution.log_prob(&self.distribution.probs(logits, pass)?, targets, pass)?.neg()?)
    }
}
