//! What training adds to the environment's reward.

use grid_world::EpisodeMap;
use plan_verify::State;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::config::GroundingConfig;
use crate::knowledge::Knowledge;
use crate::task::TimeStep;

/// One step's reward, by its source.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Rewards {
    pub task: f32,
    /// The change in the domain's potential, if that is known at both ends of the step.
    potential: Option<f32>,
    /// The bonus for cells that are new to the episode's map.
    discovery: f32,
    /// The user's, in the task's units. An episode's first step and a recorded step have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub intrinsic: Vec<f32>,
}

impl Rewards {
    pub fn total(&self) -> f32 {
        self.task + self.intrinsic.iter().sum::<f32>() + self.shaping()
    }

    pub fn shaping(&self) -> f32 {
        self.potential.unwrap_or(0.0) + self.discovery
    }

    /// The shaping in `rows` and the `intrinsic` rewards, as named streams for a replay. Those that are all zero are
    /// left out.
    pub fn streams(rows: &[Self], intrinsic: &[String]) -> Vec<(String, Vec<f32>)> {
        let potential: Vec<f32> = rows.iter().map(|rewards| rewards.potential.unwrap_or(f32::NAN)).collect();
        let mut streams =
            vec![("potential".into(), potential), ("discovery".into(), rows.iter().map(|row| row.discovery).collect())];
        for (at, name) in intrinsic.iter().enumerate() {
            let rewards = rows.iter().map(|row| row.intrinsic.get(at).copied().unwrap_or(0.0));
            streams.push((format!("intrinsic/{name}"), rewards.collect()));
        }
        streams.retain(|(_, rewards)| rewards.iter().any(|&reward| reward != 0.0));
        streams
    }
}

/// The shaped rewards of a batch of episodes.
#[derive(Clone)]
pub(crate) struct Shaping {
    /// With the default, nothing is added.
    pub weights: GroundingConfig,
    /// Of each row's latest step.
    pub rewards: Vec<Rewards>,
    /// The potential after it, if that is known.
    pub potentials: Vec<Option<f32>>,
}

impl Shaping {
    pub fn new(weights: GroundingConfig, rows: usize) -> Self {
        Self { weights, rewards: vec![Rewards::default(); rows], potentials: vec![None; rows] }
    }

    /// `Φ = vital_reward * Σ √level - item_reward * Σ max(0, needed - held)`, over the vitals and the items that
    /// unreached goals still need. Without rules or a guide it is zero, and `state` is not asked for.
    ///
    /// A step's reward is `Φ(s') - Φ(s)`. That sums to zero around any cycle of states, so it cannot be farmed.
    pub fn potential(&self, knowledge: &Knowledge, state: impl FnOnce() -> Option<State>) -> Option<f32> {
        let GroundingConfig { item_reward, vital_reward, .. } = self.weights;
        let is_on = knowledge.vocabulary.is_some() && item_reward + vital_reward > 0.0;
        let Some(domain) = knowledge.domain().filter(|_| is_on) else { return Some(0.0) };
        let state = state()?;
        let lacking: u32 = domain
            .still_needed(&state)
            .iter()
            .map(|(item, needed)| needed.saturating_sub(state.count(item)))
            .fold(0, u32::saturating_add);
        let vitality: f32 = domain.vitals().map(|(vital, _)| (state.count(vital) as f32).sqrt()).sum();
        Some(vital_reward * vitality - item_reward * lacking as f32)
    }

    /// The potential in each step's scene.
    pub fn potentials_of(&self, knowledge: &Knowledge, steps: &[Option<TimeStep>]) -> Vec<Option<f32>> {
        let of = |step: &Option<TimeStep>| self.potential(knowledge, || Some(step.as_ref()?.scene.as_ref()?.state()));
        if self.weights.item_reward + self.weights.vital_reward > 0.0 {
            steps.par_iter().map(of).collect()
        } else {
            steps.iter().map(of).collect()
        }
    }

    /// Works out the rewards of each row that has a step, given the `potentials` and the `maps` there.
    pub fn observe(&mut self, steps: &[Option<TimeStep>], potentials: &[Option<f32>], maps: &[EpisodeMap]) {
        for (row, (step, &now)) in steps.iter().zip(potentials).enumerate() {
            let Some(step) = step else { continue };
            let before = std::mem::replace(&mut self.potentials[row], now);
            self.rewards[row] = match &step.outcome {
                None => Rewards { potential: Some(0.0), ..Rewards::default() },
                Some(outcome) => Rewards {
                    task: outcome.reward as f32,
                    potential: now.zip(before).map(|(now, before)| now - before),
                    discovery: maps.get(row).map_or(0.0, |map| self.weights.discovery_reward * map.discovered() as f32),
                    intrinsic: step.intrinsic.clone(),
                },
            };
        }
    }
}
