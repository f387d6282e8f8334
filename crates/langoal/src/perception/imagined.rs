//! What an agent keeps of its imagined observations.

use candle_core::Tensor;
use fused_nn::Inputs;
use grid_world::EpisodeMap;
use hier_policy::Step;
use rssm::{State, WorldModel};

use crate::agent::{Agent, PolicyInput};
use crate::prior::Percept;
use crate::{Action, Result};

/// The counterpart of [`Perception`](super::Perception) inside the world model.
pub(crate) struct ImaginedPerception<'a> {
    agent: &'a Agent,
    /// They begin with the first view, as the real episode's map is not replayed.
    maps: Vec<EpisodeMap>,
}

impl<'a> ImaginedPerception<'a> {
    pub fn new(agent: &'a Agent, rows: usize) -> Self {
        Self { agent, maps: vec![EpisodeMap::default(); if agent.grounding.is_some() { rows } else { 0 }] }
    }

    /// Takes in `state`, which the policy's step `before` led to, and returns it with any observation that the policy
    /// needs. Only a copying model has decoded that already.
    pub fn observe(&mut self, model: &WorldModel, state: &State, before: Option<&Step>) -> Result<State> {
        let mut state = state.clone();
        if !self.agent.config.model.copy && self.agent.architecture.policy_input == PolicyInput::Observation {
            state.observation = model.decode(&state, &Inputs::default())?;
        }
        let (Some(grounding), Some(codes)) = (&self.agent.grounding, &state.observation.codes) else {
            return Ok(state);
        };
        let actions = before.map(|step| self.agent.actions(step, &self.maps)).transpose()?.unwrap_or_default();
        let remember = self.agent.config.grounding.memory;
        for (row, (map, codes)) in self.maps.iter_mut().zip(codes.to_vec2::<u8>()?).enumerate() {
            let action = if let Some(Action::Discrete(action)) = actions.get(row) { Some(*action) } else { None };
            grounding.navigator.observe(map, &codes, action, remember)?;
        }
        Ok(state)
    }

    pub fn percept<'b>(&'b self, state: &'b State, recall: Option<&'b Tensor>) -> Percept<'b> {
        Percept {
            observation: &state.observation,
            state: Some(state),
            recall,
            maps: &self.maps,
            directions: &[],
            action_mask: None,
            reported: &[],
        }
    }

    /// The actions that the agent expects to be allowed, if it has learned masks. The likeliest always is.
    pub fn action_mask(&self, percept: Percept) -> Result<Option<Tensor>> {
        let Some(head) = &self.agent.networks.mask_head else { return Ok(None) };
        let inputs = self.agent.head_inputs(percept)?;
        let chances: Vec<f32> = head.probabilities(&inputs)?.into_iter().skip(1).step_by(2).collect();
        let flags = chances.chunks(self.agent.spec.actions).flat_map(|row| {
            let least = row.iter().copied().fold(0.0, f32::max).min(0.5);
            row.iter().map(move |&chance| f32::from(chance >= least))
        });
        Ok(Some(self.agent.backend().matrix(flags.collect(), inputs.rows())?))
    }

    pub fn is_asleep(&self, row: usize) -> bool {
        self.agent.grounding.as_ref().is_some_and(|grounding| grounding.navigator.is_dormant(&self.maps[row]))
    }

    /// The actions of `step` as the world model reads them.
    pub fn action_inputs(&self, step: &Step) -> Result<Tensor> {
        self.agent.action_inputs(step, &self.maps)
    }
}
