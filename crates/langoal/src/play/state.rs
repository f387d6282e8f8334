//! A player's state between an observation and the next action, as a checkpoint holds it.

use fused_nn::{Generator, NamedTensors};
use grid_world::EpisodeMap;
use rssm::{Belief, Frame, State, Transition};
use serde::{Deserialize, Serialize};

use super::Player;
use super::errands::ErrandState;
use super::rewards::Rewards;
use super::skills::Offer;
use super::trials::TrialState;
use crate::agent::Bearing;
use crate::goals::TrackerState;
use crate::{Error, Result};

/// All of it but its tensors.
#[derive(Serialize, Deserialize)]
pub(crate) struct PlayerState {
    pub frames: Vec<Frame>,
    pub maps: Vec<EpisodeMap>,
    pub goals: TrackerState,
    pub transitions: Vec<Transition>,
    #[serde(default)]
    pub rewards: Vec<Rewards>,
    pub potentials: Vec<Option<f32>>,
    #[serde(default)]
    pub offer: Option<Offer>,
    #[serde(default)]
    pub trials: Vec<TrialState>,
    #[serde(default)]
    pub allowed: Vec<Vec<bool>>,
    #[serde(default)]
    pub errands: Vec<(ErrandState, Bearing)>,
    pub rng: Generator,
}

impl Player {
    pub(crate) fn state(&self) -> PlayerState {
        PlayerState {
            frames: self.perception.frames.clone(),
            maps: self.perception.maps.clone(),
            goals: self.goals.state.clone(),
            transitions: self.transitions.clone(),
            rewards: self.rewards.clone(),
            potentials: self.potentials.clone(),
            offer: self.offer.clone(),
            trials: self.trial_states.clone(),
            allowed: self.allowed.clone(),
            errands: self.errands.iter().cloned().zip(self.bearings.iter().copied()).collect(),
            rng: self.rng.clone(),
        }
    }

    pub(crate) fn tensors(&self) -> NamedTensors {
        let belief = self.perception.belief();
        let parts = [
            ("player.deter", belief.map(|belief| &belief.state.deter)),
            ("player.stoch", belief.map(|belief| &belief.state.stoch)),
            ("player.recall", belief.and_then(|belief| belief.recall.as_ref())),
            ("player.goal", self.manager_goal.as_ref()),
        ];
        parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?.clone()))).collect()
    }

    pub(crate) fn restore(&mut self, state: PlayerState, tensors: &NamedTensors) -> Result<()> {
        let rows = [state.frames.len(), state.goals.rows.len(), state.transitions.len(), state.potentials.len()];
        let optional = [state.maps.len(), state.trials.len(), state.errands.len()];
        Error::require(
            rows == [self.rows(); 4]
                && optional == [self.perception.maps.len(), self.trial_states.len(), self.errands.len()],
            || "the checkpoint's state does not fit its settings".into(),
        )?;
        let backend = self.agent.backend();
        let part = |name: &str| tensors.get(name).map(|tensor| tensor.to_device(backend.device())).transpose();
        let inputs = Frame::batch(&state.frames, backend)?;
        self.perception.belief = match (part("player.deter")?, part("player.stoch")?) {
            (Some(deter), Some(stoch)) => {
                Some(Belief::new(State::new(deter, stoch, inputs.clone()), part("player.recall")?))
            }
            _ => None,
        };
        self.manager_goal = part("player.goal")?;
        self.perception.inputs = inputs;
        self.perception.frames = state.frames;
        self.perception.maps = state.maps;
        self.goals.state = state.goals;
        self.transitions = state.transitions;
        self.rewards = state.rewards;
        self.rewards.resize(self.transitions.len(), Rewards::default());
        self.potentials = state.potentials;
        self.offer = state.offer;
        self.trial_states = state.trials;
        self.allowed = state.allowed;
        self.allowed.resize(self.transitions.len(), Vec::new());
        self.bearings = state.errands.iter().map(|(_, bearing)| *bearing).collect();
        self.errands = state.errands.into_iter().map(|(errand, _)| errand).collect();
        self.rng = state.rng;
        Ok(())
    }
}
