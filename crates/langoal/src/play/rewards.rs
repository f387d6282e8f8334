//! What training adds to the environment's reward.

use rayon::prelude::*;
use rssm::{Frame, Replay, State, Transition};
use serde::{Deserialize, Serialize};

use super::Player;
use crate::Result;
use crate::agent::Agent;
use crate::task::TimeStep;

/// One step's reward, by its source.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Rewards {
    task: f32,
    /// The change in the domain's potential, if that is known at both ends of the step.
    potential: Option<f32>,
    /// The bonus for cells that are new to the episode's map.
    discovery: f32,
}

impl Rewards {
    pub(super) fn total(self) -> f32 {
        self.task + (self.potential.unwrap_or(0.0) + self.discovery)
    }
}

/// One step of every row, as a replay takes it.
pub(super) struct ReplayStep {
    transitions: Vec<Transition>,
    rewards: Vec<Rewards>,
    frames: Vec<Frame>,
    state: State,
}

impl ReplayStep {
    pub fn store(&self, replay: &mut Replay) -> Result<()> {
        let potential: Vec<f32> = self.rewards.iter().map(|rewards| rewards.potential.unwrap_or(f32::NAN)).collect();
        let discovery: Vec<f32> = self.rewards.iter().map(|rewards| rewards.discovery).collect();
        let mut streams = vec![("potential", &potential[..]), ("discovery", &discovery[..])];
        streams.retain(|(_, rewards)| rewards.iter().any(|&reward| reward != 0.0));
        Ok(replay.push_with_streams(&self.transitions, &self.frames, &self.state, &streams)?)
    }
}

impl Player {
    /// The shaping potential in the state that `state` gives, which is not asked for unless rewards are shaped.
    pub(crate) fn potential(agent: &Agent, state: impl FnOnce() -> Option<plan_verify::State>) -> Option<f32> {
        if agent.shapes_rewards() {
            Some(agent.knowledge.potential(&state()?, &agent.config.grounding))
        } else {
            Some(0.0)
        }
    }

    /// The potential in each step's scene.
    pub(super) fn potentials_of(&self, steps: &[Option<TimeStep>]) -> Vec<Option<f32>> {
        let agent = &self.agent;
        if !(self.shapes_rewards && agent.shapes_rewards()) {
            return vec![Some(0.0); steps.len()];
        }
        steps.par_iter().map(|step| Self::potential(agent, || Some(step.as_ref()?.scene.as_ref()?.state()))).collect()
    }

    /// Works out the rewards of each row that has a step, given the `potentials` there.
    pub(super) fn pay(&mut self, steps: &[Option<TimeStep>], potentials: &[Option<f32>]) {
        let discovery_reward = if self.shapes_rewards { self.agent.config.grounding.discovery_reward } else { 0.0 };
        for (row, (step, &now)) in steps.iter().zip(potentials).enumerate() {
            let Some(step) = step else { continue };
            let before = std::mem::replace(&mut self.potentials[row], now);
            self.rewards[row] = match &step.outcome {
                None => Rewards { potential: Some(0.0), ..Rewards::default() },
                Some(outcome) => Rewards {
                    task: outcome.reward as f32,
                    potential: now.zip(before).map(|(now, before)| now - before),
                    discovery: self
                        .perception
                        .maps
                        .get(row)
                        .map_or(0.0, |map| discovery_reward * map.discovered() as f32),
                },
            };
        }
    }

    /// The latest step, if a world model has observed it.
    pub(super) fn replay_step(&self) -> Option<ReplayStep> {
        let state = self.perception.belief()?.state.clone();
        let mut transitions = self.transitions.clone();
        transitions.iter_mut().zip(&self.rewards).for_each(|(transition, rewards)| transition.reward = rewards.task);
        Some(ReplayStep { transitions, rewards: self.rewards.clone(), frames: self.perception.frames.clone(), state })
    }
}
