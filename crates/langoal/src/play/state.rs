//! A player's state between an observation and the next action, as a checkpoint holds it.

use fused_nn::{Generator, NamedTensors};
use grid_world::EpisodeMap;
use rssm::{Belief, Frame, State, Transition};
use serde::{Deserialize, Serialize};

use super::Player;
use super::trials::TrialState;
use crate::goals::{Offer, TrackerState};
use crate::grounded::Rewards;
use crate::missions::MissionState;
use crate::prior::GoalDirection;
use crate::{Error, Result};

/// All of it but its tensors.
#[derive(Serialize, Deserialize)]
pub(crate) struct PlayerState {
    frames: Vec<Frame>,
    maps: Vec<EpisodeMap>,
    goals: TrackerState,
    transitions: Vec<Transition>,
    #[serde(default)]
    rewards: Vec<Rewards>,
    potentials: Vec<Option<f32>>,
    #[serde(default)]
    offer: Option<Offer>,
    #[serde(default)]
    trials: Vec<TrialState>,
    #[serde(default)]
    allowed: Vec<Vec<bool>>,
    #[serde(default, rename = "errands")]
    missions: Vec<(MissionState, GoalDirection)>,
    rng: Generator,
}

impl Player {
    pub(crate) fn state(&self) -> PlayerState {
        let missions = &self.sources.missions;
        PlayerState {
            frames: self.perception.frames.clone(),
            maps: self.perception.maps.clone(),
            goals: self.tracker.state.clone(),
            transitions: self.transitions.clone(),
            rewards: self.shaping.rewards.clone(),
            potentials: self.shaping.potentials.clone(),
            offer: self.sources.skills.offer.clone(),
            trials: self.trials.rows.clone(),
            allowed: self.perception.masks.clone(),
            missions: missions.rows.iter().cloned().zip(missions.directions.iter().copied()).collect(),
            rng: self.rng.clone(),
        }
    }

    pub(crate) fn tensors(&self) -> NamedTensors {
        let belief = self.perception.belief();
        let parts = [
            ("player.deter", belief.map(|belief| &belief.state.deter)),
            ("player.stoch", belief.map(|belief| &belief.state.stoch)),
            ("player.recall", belief.and_then(|belief| belief.recall.as_ref())),
            ("player.goal", self.last.manager_goal.as_ref()),
        ];
        parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?.clone()))).collect()
    }

    pub(crate) fn restore(&mut self, state: PlayerState, tensors: &NamedTensors) -> Result<()> {
        let rows = [state.frames.len(), state.goals.rows.len(), state.transitions.len(), state.potentials.len()];
        let optional = [state.maps.len(), state.trials.len(), state.missions.len()];
        Error::require(
            rows == [self.rows(); 4]
                && optional == [self.perception.maps.len(), self.trials.rows.len(), self.sources.missions.rows.len()],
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
        self.last.manager_goal = part("player.goal")?;
        self.perception.inputs = inputs;
        self.perception.frames = state.frames;
        self.perception.maps = state.maps;
        self.tracker.state = state.goals;
        self.transitions = state.transitions;
        self.shaping.rewards = state.rewards;
        self.shaping.rewards.resize(self.transitions.len(), Rewards::default());
        self.shaping.potentials = state.potentials;
        self.sources.skills.offer = state.offer;
        self.trials.rows = state.trials;
        self.perception.masks = state.allowed;
        self.perception.masks.resize(self.transitions.len(), Vec::new());
        self.sources.missions.directions = state.missions.iter().map(|(_, direction)| *direction).collect();
        self.sources.missions.rows = state.missions.into_iter().map(|(mission, _)| mission).collect();
        self.rng = state.rng;
        Ok(())
    }
}
