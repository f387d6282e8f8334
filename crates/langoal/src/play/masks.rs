//! The actions that an environment allows at each step.

use candle_core::Tensor;
use rand::seq::IndexedRandom;

use super::Player;
use crate::task::TimeStep;
use crate::{Action, Error, Result};

impl Player {
    /// Takes in each step's mask. One that allows nothing, as at an episode's end, is read as allowing everything.
    pub(super) fn observe_masks(&mut self, steps: &[Option<TimeStep>]) -> Result<()> {
        let actions = if self.agent.spec.is_continuous() { 0 } else { self.agent.spec.actions };
        for (own, step) in self.allowed.iter_mut().zip(steps) {
            match step.as_ref().map(|step| &step.allowed) {
                Some(Some(mask)) if mask.len() != actions => {
                    let flags = mask.len();
                    return Err(Error::env(format!("its mask has {flags} flags for {actions} discrete actions")));
                }
                Some(Some(mask)) if mask.contains(&true) => own.clone_from(mask),
                // The steps of a rollout are learned from together, so a row keeps a mask once it has had one.
                Some(_) => own.fill(true),
                None => {}
            }
        }
        Ok(())
    }

    /// The masks in the policy's frame of reference, if there are any.
    pub(super) fn mask_inputs(&self) -> Result<Option<Tensor>> {
        if self.allowed.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let flag = |row: usize, action: usize| {
            let action = self.agent.grounding.as_ref().map_or(action, |grounding| {
                grounding.navigator.world_action(&self.perception.maps[row], action, grounding.options)
            });
            f32::from(self.allowed[row].get(action) != Some(&false))
        };
        let flags = (0..self.rows()).flat_map(|row| (0..self.agent.spec.actions).map(move |action| flag(row, action)));
        Ok(Some(self.agent.backend().matrix(flags.collect(), self.rows())?))
    }

    /// Any of the actions that `row`'s mask allows, if it has one.
    pub(super) fn random_allowed(&mut self, row: usize) -> Option<Action> {
        let allowed: Vec<usize> = (0..self.allowed[row].len()).filter(|&action| self.allowed[row][action]).collect();
        allowed.choose(&mut self.rng).copied().map(Action::Discrete)
    }
}
