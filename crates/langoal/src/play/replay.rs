//! A player's steps as the world model's replay takes them.

use rssm::{Frame, Replay, State, Transition};

use super::Player;
use crate::grounded::Rewards;
use crate::{Error, Result};

/// One step of every row. Its transitions hold the environment's reward, and the shaping is kept apart.
pub(crate) struct ReplayStep {
    transitions: Vec<Transition>,
    streams: Vec<(String, Vec<f32>)>,
    frames: Vec<Frame>,
    state: State,
}

impl ReplayStep {
    pub fn store(&self, replay: &mut Replay) -> Result<()> {
        self.streams.iter().try_for_each(|(name, rewards)| replay.set_stream(name, rewards))?;
        Ok(replay.push(&self.transitions, &self.frames, &self.state)?)
    }
}

impl Player {
    /// The latest step, if a world model has observed it.
    pub(crate) fn replay_step(&self) -> Option<ReplayStep> {
        let state = self.perception.belief()?.state.clone();
        let streams = Rewards::streams(&self.shaping.rewards, &self.agent.functions.rewards);
        Some(ReplayStep {
            transitions: self.task_transitions(),
            streams,
            frames: self.perception.frames.clone(),
            state,
        })
    }

    /// The latest transitions with the environment's own rewards.
    pub(crate) fn task_transitions(&self) -> Vec<Transition> {
        let mut transitions = self.transitions.clone();
        transitions.iter_mut().zip(&self.shaping.rewards).for_each(|(own, rewards)| own.reward = rewards.task);
        transitions
    }

    /// Adds the latest step to `replay`, which must be the [agent's own](crate::Agent::replay).
    pub fn store(&self, replay: &mut Replay) -> Result<()> {
        let step = self.replay_step();
        step.ok_or_else(|| Error::Config("only what a world model has observed can be stored".into()))?.store(replay)
    }
}
