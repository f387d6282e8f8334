//! Settings and sizes.

use std::ops::Range;

use fused_nn::{InputShape, OptimizerConfig};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Settings of the hindsight values. The defaults suit a small task that is solved in tens of thousands of steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HindsightConfig {
    /// Width of the hidden layers.
    pub hidden: usize,
    /// Number of hidden layers.
    pub layers: usize,
    /// The evenly spaced levels of each dimension of a continuous action. Advantages are interpolated between them.
    pub action_levels: usize,
    /// γ: each further step to a goal multiplies its value by this.
    pub discount: f32,
    /// λ of Q(λ).
    pub lambda: f32,
    /// Transitions in a replayed window.
    pub window: usize,
    /// Windows in a batch.
    pub batch: usize,
    /// Transitions replayed for each step of the environment.
    pub ratio: f32,
    /// The fraction of windows that lead up to a reached goal, with each goal as likely as any other.
    pub goal_share: f32,
    /// Decoupled weight decay, as in AdamW. Without it the network memorises a small task's few episodes.
    pub weight_decay: f32,
    /// The most megabytes that the replay keeps. The oldest steps go first.
    pub capacity_mb: f32,
    /// The optimizer.
    pub optimizer: OptimizerConfig,
}

impl Default for HindsightConfig {
    fn default() -> Self {
        Self {
            hidden: 96,
            layers: 2,
            action_levels: 3,
            discount: 0.8,
            lambda: 0.3,
            window: 2,
            batch: 64,
            ratio: 48.0,
            goal_share: 0.4,
            weight_decay: 0.05,
            capacity_mb: 400.0,
            optimizer: OptimizerConfig { rate: 4e-3, ..OptimizerConfig::default() },
        }
    }
}

impl HindsightConfig {
    /// Checks the ranges, with an error that begins with the key at fault.
    pub fn check(&self) -> Result<()> {
        Error::within("hidden", self.hidden, 1, 1 << 14)?;
        Error::within("layers", self.layers, 1, 64)?;
        Error::within("action_levels", self.action_levels, 2, 64)?;
        Error::within("discount", self.discount, 0.01, 0.999)?;
        Error::within("lambda", self.lambda, 0.0, 1.0)?;
        Error::within("window", self.window, 1, 256)?;
        Error::within("batch", self.batch, 1, 1 << 16)?;
        Error::within("ratio", self.ratio, 0.0, 1e4)?;
        Error::within("goal_share", self.goal_share, 0.0, 1.0)?;
        Error::within("weight_decay", self.weight_decay, 0.0, 100.0)?;
        Error::within("capacity_mb", self.capacity_mb, 0.001, 1e6)?;
        self.optimizer.check().map_err(|error| error.in_table("optimizer"))
    }

    /// How many updates the replay ratio calls for while a run's count of environment steps passes through `steps`.
    pub fn updates(&self, steps: Range<u64>) -> u64 {
        let until = |step: u64| (step as f64 * f64::from(self.ratio) / (self.batch * self.window) as f64) as u64;
        until(steps.end).saturating_sub(until(steps.start))
    }
}

/// What the values read, and what they are values of.
#[derive(Clone, Debug, Default)]
pub struct HindsightShape {
    /// The observation.
    pub inputs: InputShape,
    /// The number of goals, from 1 to 256.
    pub goals: usize,
    /// The number of discrete actions, or the dimensions of a continuous one; from 1 to 1024.
    pub actions: usize,
    /// Each dimension of an action lies in `[-1, 1]`.
    pub continuous: bool,
}

impl HindsightShape {
    /// The width of [`Advice::inputs`](super::Advice::inputs).
    pub fn advice_width(&self) -> usize {
        self.actions + 2
    }
}
