//! From logits to a token.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use sha2::{Digest, Sha256};

/// Draws one reply's tokens. Its generator is seeded by the prompt too, so a reply depends on no other question.
pub(super) struct Sampler {
    temperature: f64,
    rng: Pcg64,
}

impl Sampler {
    pub fn new(temperature: f64, seed: u64, prompt: &[u32]) -> Self {
        let mut hash = Sha256::new_with_prefix(seed.to_le_bytes());
        prompt.iter().for_each(|token| hash.update(token.to_le_bytes()));
        Self { temperature, rng: Pcg64::from_seed(hash.finalize().into()) }
    }

    pub fn draw(&mut self, logits: &[f32]) -> u32 {
        let best = (0..logits.len()).fold(0, |best, i| if logits[i] > logits[best] { i } else { best });
        if self.temperature == 0.0 {
            return best as u32;
        }
        let weight = |&logit: &f32| (f64::from(logit - logits[best]) / self.temperature).exp();
        let weights: Vec<f64> = logits.iter().map(weight).collect();
        let mut left = self.rng.random::<f64>() * weights.iter().sum::<f64>();
        let drawn = weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        });
        drawn.unwrap_or(best) as u32
    }
}

pub(super) fn log_probability(logits: &[f32], token: u32) -> f64 {
    let max = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f64 = logits.iter().map(|logit| f64::from((logit - max).exp())).sum();
    logits.get(token as usize).map_or(f64::NEG_INFINITY, |logit| f64::from(logit - max) - total.ln())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_softmax_at_the_temperature() {
        // At temperature 0.5 odds of 1:2 become 1:4.
        let logits = [0.0, 2f32.ln(), f32::NEG_INFINITY];
        let mut sampler = Sampler::new(0.5, 1, &[7]);
        let mut counts = [0; 3];
        (0..5000).for_each(|_| counts[sampler.draw(&logits) as usize] += 1);
        assert!((3900..4100).contains(&counts[1]) && counts[2] == 0, "{counts:?}");
        assert!((log_probability(&logits, 1) - (2.0f64 / 3.0).ln()).abs() < 1e-6);
    }
}
