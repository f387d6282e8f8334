//! What training adds to the environment's reward.

use rayon::prelude::*;
use rssm::{Frame, Replay, State, Transition};
use serde::{Deserialize, Serialize};

use super::Player;
use crate::Result;
use crate::task::TimeStep;

/// One step's reward, by its source.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Rewards {
    task: f32,
    /// The change in the domain's potential.
    potential: f32,
    /// The bonus for cells that are new to the episode's map.
    discovery: f32,
}

impl Rewards {
    pub(super) fn total(self) -> f32 {
        self.task + (self.potential + self.discovery)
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
        let potential: Vec<f32> = self.rewards.iter().map(|rewards| rewards.potential).collect();
        let discovery: Vec<f32> = self.rewards.iter().map(|rewards| rewards.discovery).collect();
        let mut streams = vec![("potential", &potential[..]), ("discovery", &discovery[..])];
        streams.retain(|(_, rewards)| rewards.iter().any(|&reward| reward != 0.0));
        Ok(replay.push_with_streams(&self.transitions, &self.frames, &self.state, &streams)?)
    }
}

impl Player {
    /// Works out the rewards of each row that has a step.
    pub(super) fn pay(&mut self, steps: &[Option<TimeStep>]) {
        let Self { agent, perception, rewards, potentials, shapes_rewards, .. } = self;
        let config = &agent.config.grounding;
        let knowledge = Some(&agent.knowledge).filter(|_| *shapes_rewards && agent.shapes_rewards());
        let potential =
            |step: &Option<TimeStep>| Some(knowledge?.potential(&step.as_ref()?.scene.as_ref()?.state(), config));
        let now: Vec<Option<f32>> =
            if knowledge.is_some() { steps.par_iter().map(potential).collect() } else { vec![None; steps.len()] };
        for (row, step) in steps.iter().enumerate() {
            let Some(step) = step else { continue };
            let before = std::mem::replace(&mut potentials[row], now[row]);
            let map = perception.maps.get(row).filter(|_| *shapes_rewards);
            rewards[row] = step.outcome.as_ref().map_or_else(Rewards::default, |outcome| Rewards {
                task: outcome.reward as f32,
                potential: now[row].zip(before).map_or(0.0, |(now, before)| now - before),
                discovery: map.map_or(0.0, |map| config.discovery_reward * map.discovered() as f32),
            });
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
