//! One level's rows to learn from.

use candle_core::Tensor;
use fused_nn::to_vec;

use crate::Result;
use crate::actor_critic::{ActorInputs, Decision, select_rows};

/// Decisions one above the other.
pub(crate) struct Decisions {
    pub inputs: ActorInputs,
    pub actions: Tensor,
    pub log_probs: Vec<f32>,
}

impl Decisions {
    pub fn stack(decisions: &[&Decision]) -> Result<Self> {
        Ok(Self {
            inputs: ActorInputs::stack(&decisions.iter().map(|decision| &decision.inputs).collect::<Vec<_>>())?,
            actions: stack(decisions, |decision| &decision.action)?,
            log_probs: to_vec(&stack(decisions, |decision| &decision.log_prob)?)?,
        })
    }

    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        Ok(Self {
            inputs: self.inputs.select(rows)?,
            actions: select_rows(&self.actions, rows)?,
            log_probs: rows.iter().map(|&row| self.log_probs[row as usize]).collect(),
        })
    }
}

pub(crate) fn stack(decisions: &[&Decision], part: fn(&Decision) -> &Tensor) -> Result<Tensor> {
    Ok(Tensor::cat(&decisions.iter().map(|decision| part(decision)).collect::<Vec<_>>(), 0)?)
}

pub(crate) struct Samples {
    pub decisions: Decisions,
    /// For each value head, a number for each row.
    pub values: Vec<Vec<f32>>,
    pub returns: Vec<Vec<f32>>,
    /// Each row's weight in the loss.
    pub weights: Vec<f32>,
    /// The weighted mean of each reward stream.
    pub mean_rewards: Vec<f32>,
}

/// The mean of each of `streams` under `weights`.
pub(crate) fn weighted_means(streams: &[Vec<f32>], weights: &[f32]) -> Vec<f32> {
    let total = weights.iter().sum::<f32>().max(1e-6);
    streams.iter().map(|rewards| rewards.iter().zip(weights).map(|(r, w)| r * w).sum::<f32>() / total).collect()
}
