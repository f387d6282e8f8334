//! The actions that an environment allows at each step.

use candle_core::Tensor;

use super::Perception;
use crate::agent::Agent;
use crate::task::{Spec, TimeStep};
use crate::{Error, Result};

impl Perception {
    /// Takes in each step's mask. One that allows nothing, as at an episode's end, is read as allowing everything.
    pub(super) fn observe_masks(&mut self, spec: &Spec, steps: &[Option<TimeStep>]) -> Result<()> {
        let actions = if spec.is_continuous() { 0 } else { spec.actions };
        for (own, step) in self.masks.iter_mut().zip(steps) {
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
    pub(crate) fn mask_inputs(&self, agent: &Agent) -> Result<Option<Tensor>> {
        if self.masks.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let flag = |row: usize, action: usize| {
            let action = agent.grounding.as_ref().map_or(action, |grounding| {
                grounding.navigator.world_action(&self.maps[row], action, grounding.options)
            });
            f32::from(self.masks[row].get(action) != Some(&false))
        };
        let flags = (0..self.masks.len()).flat_map(|row| (0..agent.spec.actions).map(move |action| flag(row, action)));
        Ok(Some(agent.backend().matrix(flags.collect(), self.masks.len())?))
    }
}
