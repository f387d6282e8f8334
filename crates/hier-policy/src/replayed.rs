//! DreamerV3's critic loss on replayed sequences.

use candle_core::Tensor;
use fused_nn::{Grads, Pass};

use crate::maths::{Transition, lambda_returns};
use crate::{Error, Policy, PolicyTrainer, Result, View};

/// `B` replayed sequences of `T` steps. The lists hold `T * B` entries, time first, each for what led to a step.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Replayed {
    /// What the critic reads at each step. The loss's gradient flows back into it.
    pub view: View,
    /// `B`.
    pub sequences: usize,
    /// The reward on arriving at the step.
    pub rewards: Vec<f32>,
    /// Whether the episode ended there for good.
    pub terminal: Vec<bool>,
    /// Whether the step begins an episode, and so does not follow from the one before.
    pub first: Vec<bool>,
    /// The [return that was imagined](crate::Experience::start_returns) from the step.
    pub imagined_returns: Vec<f32>,
}

impl Replayed {
    /// Each step's λ-return, and whether it has one: a sequence's last step does not, nor
    /// does an episode's.
    fn returns(&self, gamma: f32, lambda: f32) -> (Vec<f32>, Vec<bool>) {
        let values = &self.imagined_returns;
        let batch = self.sequences;
        let goes_on = |at: usize| self.first.get(at + batch) == Some(&false);
        let mut returns = vec![0.0; values.len()];
        for row in 0..batch {
            let transition = |next: usize| Transition {
                reward: self.rewards[next],
                discount: if self.terminal[next] { 0.0 } else { gamma },
                next_value: values[next],
                cut: !goes_on(next),
            };
            let transitions: Vec<Transition> = (row + batch..values.len()).step_by(batch).map(transition).collect();
            for (t, value) in lambda_returns(&transitions, lambda).into_iter().enumerate() {
                returns[t * batch + row] = value;
            }
        }
        (returns, (0..values.len()).map(goes_on).collect())
    }
}

impl PolicyTrainer {
    /// The mean loss of the worker's critic on λ-returns of real rewards that bootstrap from imagined returns, for a
    /// policy whose only stream is the task's.
    ///
    /// Add it to the world model's loss in `pass`, and hand the gradients to [`add_gradients`](Self::add_gradients).
    pub fn replay_loss(&self, policy: &Policy, replayed: &Replayed, lambda: f32, pass: &Pass) -> Result<Tensor> {
        let level = &policy.worker;
        Error::require(level.streams.named.len() == 1, || {
            "the critic learns from replay only in a policy with no guide, no manager and no other streams".into()
        })?;
        policy.shape.check(&replayed.view)?;
        let features = replayed.view.inputs(&policy.config, None, None, pass)?;
        let logits = level.value_logits(&features, pass)?;
        let rows = logits.dim(0)?;
        let lengths =
            [replayed.rewards.len(), replayed.terminal.len(), replayed.first.len(), replayed.imagined_returns.len()];
        Error::same_shape("the replayed rewards, flags and returns", &lengths, &[rows; 4])?;
        let (returns, is_known) = replayed.returns(policy.config.discount, lambda);
        let loss =
            level.bins.cross_entropy(&logits, &self.worker.value_targets(level, &features, &returns, rows)?, pass)?;
        Ok((loss * pass.backend().matrix(is_known.into_iter().map(f32::from).collect(), rows)?)?.mean_all()?)
    }

    /// Adds `grads` to those of the worker's next step, in place of any that were added before.
    pub fn add_gradients(&mut self, grads: Vec<Grads>) {
        self.worker.added = grads;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The episode is cut short at step 2, and the next one ends for good at step 4.
    #[test]
    fn returns_bootstrap_at_a_time_limit_and_never_cross_an_episode() {
        let replayed = Replayed {
            sequences: 1,
            rewards: vec![9.0, 1.0, 2.0, 0.0, 4.0],
            terminal: vec![false, false, false, false, true],
            first: vec![false, false, false, true, false],
            imagined_returns: vec![10.0, 20.0, 30.0, 40.0, 50.0],
            ..Replayed::default()
        };
        let (returns, is_known) = replayed.returns(0.5, 1.0);
        assert_eq!(is_known, [true, true, false, true, false]);
        assert_eq!([returns[0], returns[1], returns[3]], [1.0 + 0.5 * 17.0, 2.0 + 0.5 * 30.0, 4.0]);
    }
}
