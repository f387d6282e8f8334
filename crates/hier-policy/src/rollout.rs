//! A batch of trajectories, imagined or real.

use std::collections::BTreeMap;

use candle_core::Tensor;
use fused_nn::{Generator, Noise};

use crate::{ActOptions, Error, Policy, Renew, Result, Step, View};

/// Where a rollout's steps come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// An environment. Each transition counts in full, and rows go on after an episode's end.
    Real,
    /// A world model. A transition is weighted by the probability that its episode has lasted so long.
    Imagined,
}

/// `T` transitions in each of `B` rows. The lists hold `T * B` entries, time first: entry `t * B + b` is for the
/// transition from step `t` to step `t + 1` in row `b`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rollout {
    /// `T + 1` steps; the last only supplies the values to bootstrap from.
    pub steps: Vec<Step>,
    /// The environment's reward: the stream `task`.
    pub rewards: Vec<f32>,
    /// r_LLM, if there is a guide: the stream `guidance`.
    pub guidance: Vec<f32>,
    /// The rewards of each of [`PolicyShape::streams`](crate::PolicyShape::streams), by name.
    pub streams: BTreeMap<String, Vec<f32>>,
    /// The probability that the episode did not terminate. At a time limit it is one.
    pub continues: Vec<f32>,
    /// For real steps: the transition is only the reset after an episode's last observation, and is not learned
    /// from. It may be empty if no episode ends.
    pub resets: Vec<bool>,
    /// Where the steps come from.
    pub source: Source,
}

impl Rollout {
    /// An empty rollout from `source`.
    pub fn new(source: Source) -> Self {
        Self {
            steps: Vec::new(),
            rewards: Vec::new(),
            guidance: Vec::new(),
            streams: BTreeMap::new(),
            continues: Vec::new(),
            resets: Vec::new(),
            source,
        }
    }

    /// Adds `policy`'s step on `view` and returns its actions. A manager sets new goals every `interval` steps,
    /// and in the rows where the latest of [`resets`](Self::resets) says that an episode begins.
    pub fn act(&mut self, policy: &Policy, view: &View, interval: usize, rng: &mut Generator) -> Result<Tensor> {
        Error::within("interval", interval, 1, usize::MAX)?;
        let rows = view.rows()?;
        let latest = self.steps.len().saturating_sub(1) * rows;
        let begins: Vec<f32> = (latest..latest + rows).map(|index| f32::from(self.is_reset(index))).collect();
        let begins = begins.contains(&1.0).then(|| policy.params.backend().matrix(begins, rows)).transpose()?;
        let renew = match &begins {
            _ if self.steps.len().is_multiple_of(interval) => Renew::All,
            Some(rows) => Renew::Rows(rows),
            None => Renew::Keep,
        };
        let options = ActOptions { goal: self.steps.last().and_then(Step::goal), renew, ..ActOptions::default() };
        let step = policy.step(view, options, &Noise::new(rows * policy.draws(), rng, policy.params.backend())?)?;
        let action = step.action().clone();
        self.steps.push(step);
        Ok(action)
    }

    /// Whether the transition at `index` is only a reset.
    pub(crate) fn is_reset(&self, index: usize) -> bool {
        self.resets.get(index) == Some(&true)
    }

    /// Checks `continues` and `resets` against the rewards, and returns each transition's weight in the loss.
    pub(crate) fn weights(&self, batch: usize) -> Result<Vec<f32>> {
        let count = self.rewards.len();
        Error::same_shape("the rollout's continues", &[self.continues.len()], &[count])?;
        match self.source {
            Source::Real => {
                if !self.resets.is_empty() {
                    Error::same_shape("the rollout's resets", &[self.resets.len()], &[count])?;
                }
                Ok((0..count).map(|index| f32::from(!self.is_reset(index))).collect())
            }
            Source::Imagined => {
                Error::require(self.resets.is_empty(), || "an imagined rollout has no resets".into())?;
                let mut weights = vec![1.0; count];
                for index in batch..count {
                    weights[index] = weights[index - batch] * self.continues[index - batch];
                }
                Ok(weights)
            }
        }
    }
}
