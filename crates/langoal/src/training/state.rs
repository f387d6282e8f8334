//! Taking a trainer's state, and going back to it.

use std::time::Instant;

use candle_core::Tensor;
use fused_nn::{Generator, NamedTensors};
use serde::{Deserialize, Serialize};

use super::{MetricMeans, Pace, RuleLearner, Trainer};
use crate::Result;
use crate::method::Collected;
use crate::play::PlayerState;
use crate::task::vec_env::VecEnvState;

/// The prefix of the names of the weights that an overlapped rollout is played with.
const ACTING: &str = "acting.";

/// All of a trainer but its agent, its tensors, its guide and its replay's steps.
#[derive(Serialize, Deserialize)]
pub(crate) struct TrainerState {
    envs: VecEnvState,
    player: PlayerState,
    updates: u64,
    learner_rng: Generator,
    #[serde(rename = "tally")]
    means: MetricMeans,
    #[serde(default)]
    rules: Option<RuleLearner>,
    #[serde(default)]
    values_rng: Option<Generator>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    owes_evaluation: bool,
}

impl Trainer {
    /// A rollout that is cut short is taken back, so that a run which is stopped and resumed loses nothing.
    pub(super) fn or_rewind(&mut self, collect: impl FnOnce(&mut Self) -> Result<Collected>) -> Result<Collected> {
        let envs = self.envs.state.clone();
        let player = self.player.clone();
        let guide = self.guide_state();
        self.rules.iter().try_for_each(|rules| rules.begin_rollout(&mut self.player))?;
        collect(self).or_else(|error| {
            self.player = player;
            self.envs.rewind(envs);
            self.restore_guide(&guide)?;
            Err(error)
        })
    }

    pub(crate) fn guide_state(&self) -> Vec<u8> {
        self.player.guide().map(|guide| guide.lock().save()).unwrap_or_default()
    }

    pub(crate) fn restore_guide(&self, state: &[u8]) -> Result<()> {
        Ok(self.player.guide().iter().try_for_each(|guide| guide.lock().restore(state))?)
    }

    /// What the guide and its language model have said since the last call.
    pub fn take_exchanges(&mut self) -> Vec<crate::guide::Exchange> {
        self.player.guide().map(|guide| guide.lock().take_exchanges()).unwrap_or_default()
    }

    /// How many requests the guide has made of a language model.
    pub(crate) fn guide_requests(&self) -> u64 {
        let counts = self.player.guide().map(|guide| guide.lock().counts()).unwrap_or_default();
        counts.get("budget_used").map_or(0, |&requests| requests as u64)
    }

    pub(crate) fn state(&self) -> TrainerState {
        TrainerState {
            envs: self.envs.state.clone(),
            player: self.player.state(),
            updates: self.learner.updates,
            learner_rng: self.learner.rng.clone(),
            means: self.means.clone(),
            rules: self.rules.clone(),
            values_rng: self.learner.values.as_ref().map(|values| values.rng.clone()),
            owes_evaluation: self.owes_evaluation,
        }
    }

    /// The learner's, the player's and the replay's tensors.
    pub(crate) fn tensors(&self) -> Result<NamedTensors> {
        let mut tensors = self.learner.tensors()?;
        tensors.extend(self.player.tensors());
        // After a stop, the agent's own weights may be some updates ahead of these.
        let acting = self.acting.iter().flat_map(|acting| acting.params.tensors());
        tensors.extend(acting.map(|(name, tensor)| (format!("{ACTING}{name}"), tensor)));
        tensors.extend(self.replay.as_ref().map(|replay| replay.tensors()).transpose()?.unwrap_or_default());
        tensors.extend(self.learner.values.as_ref().map(|own| own.replay.tensors()).transpose()?.unwrap_or_default());
        Ok(tensors)
    }

    /// Makes a new trainer around a stored agent the one that was saved, but for its guide and its replay.
    pub(crate) fn restore(&mut self, state: TrainerState, tensors: &NamedTensors) -> Result<()> {
        self.learner.load(tensors)?;
        if let Some(acting) = &self.acting {
            let own = |(name, tensor): (&String, &Tensor)| Some((name.strip_prefix(ACTING)?.into(), tensor.clone()));
            acting.params.load(&tensors.iter().filter_map(own).collect())?;
        }
        self.learner.updates = state.updates;
        self.learner.rng = state.learner_rng;
        self.player.restore(state.player, tensors)?;
        let dropped = self.pool.install(|| self.envs.restore(state.envs))?;
        if dropped > 0 {
            self.warnings.push(format!(
                "{dropped} episode(s) under way went otherwise when played again, and begin anew: the environment has \
                 changed, or depends on more than its seed and the actions"
            ));
        }
        self.means = state.means;
        self.owes_evaluation = state.owes_evaluation;
        self.rules = state.rules;
        if let Some((values, rng)) = self.learner.values.as_mut().zip(state.values_rng) {
            values.rng = rng;
        }
        self.began = Instant::now();
        self.pace = Pace::from_now(self.step(), self.guide_requests());
        Ok(())
    }
}
