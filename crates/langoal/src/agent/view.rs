//! Between an agent's state and its policy, alike on real steps and in imagination.

use candle_core::Tensor;
use fused_nn::{Inputs, Pass, to_vec};
use grid_world::{EpisodeMap, Pointer};
use hier_policy::{Step, View};
use rssm::State;

use super::{Agent, PolicyInput};
use crate::{Action, Result};

/// Where a row's goal is, and the action that the prior favours.
pub(crate) type Bearing = (Option<Pointer>, Option<usize>);

/// What an agent knows in a batch of rows.
#[derive(Clone, Copy)]
pub(crate) struct Percept<'a> {
    pub observation: &'a Inputs,
    pub state: Option<&'a State>,
    pub recall: Option<&'a Tensor>,
    pub maps: &'a [EpisodeMap],
    /// For goals that are about one thing. Without them, each goal is about the nearest of its objects.
    pub bearings: &'a [Bearing],
}

impl Agent {
    /// What a policy reads. `guide` embeds each row's goal, and `captions` holds the caption that it counts as.
    /// A skill manager, which has yet to choose the goal, gives no `captions`.
    pub(crate) fn view(&self, percept: Percept, guide: Option<Tensor>, captions: Option<&[u16]>) -> Result<View> {
        let backend = self.backend();
        let mut view = View::default();
        let mut inputs = percept.observation.clone();
        if let Some(grounding) = &self.grounding {
            let mut options = grounding.options;
            options.pointer &= captions.is_some();
            let mut codes = Vec::new();
            let mut favoured = Vec::new();
            for (row, map) in percept.maps.iter().enumerate() {
                let skill = captions.and_then(|captions| self.knowledge.skills.get(usize::from(*captions.get(row)?)));
                let (pointer, action) = percept.bearings.get(row).copied().unwrap_or_else(|| {
                    let pointer = skill.and_then(|skill| grounding.pointer(map, skill));
                    (pointer, skill.and_then(|skill| grounding.favoured(map, skill, pointer)))
                });
                grounding.navigator.write_pointed_inputs(map, pointer, options, &mut codes);
                favoured.push(action);
            }
            inputs.codes = Some(backend.matrix(codes, percept.maps.len())?);
            if captions.is_some() && self.action_prior() > 0.0 {
                view.action_priors = vec![self.one_hot(favoured.into_iter(), self.spec.actions)?];
            }
        }
        let latents = percept.state.map(|state| state.stoch.clone());
        let inputs = match self.architecture.policy_input {
            PolicyInput::Observation => inputs,
            PolicyInput::IdsAndLatents => Inputs::new(inputs.codes, latents, None),
            PolicyInput::Latents => Inputs::new(None, latents, None),
        };
        view.observation = inputs.with(percept.recall.as_slice(), &Pass::inference(backend))?;
        view.state = percept.state.map(|state| state.deter.clone());
        view.guide = guide;
        Ok(view)
    }

    /// A row of `width` for each of `ids`, with a one at the id, if there is one.
    pub(crate) fn one_hot(&self, ids: impl ExactSizeIterator<Item = Option<usize>>, width: usize) -> Result<Tensor> {
        let rows = ids.len();
        let values = ids.flat_map(|id| (0..width).map(move |at| f32::from(id == Some(at))));
        Ok(self.backend().matrix(values.collect(), rows)?)
    }

    /// A column that is one where `flags` holds.
    pub(crate) fn column(&self, flags: impl ExactSizeIterator<Item = bool>) -> Result<Tensor> {
        let rows = flags.len();
        Ok(self.backend().matrix(flags.map(f32::from).collect(), rows)?)
    }

    /// The actions of `step` in the world's frame of reference, with continuous ones clipped to `[-1, 1]`.
    pub(crate) fn actions(&self, step: &Step, maps: &[EpisodeMap]) -> Result<Vec<Action>> {
        if self.spec.is_continuous() {
            let clipped = |row: &[f32]| Action::Continuous(row.iter().map(|x| x.clamp(-1.0, 1.0)).collect());
            return Ok(to_vec::<f32>(step.action())?.chunks(self.spec.actions).map(clipped).collect());
        }
        let in_world = |(row, action): (usize, u32)| match &self.grounding {
            Some(grounding) => grounding.navigator.world_action(&maps[row], action as usize, grounding.options),
            None => action as usize,
        };
        Ok(step.action().argmax(1)?.to_vec1()?.into_iter().enumerate().map(in_world).map(Action::Discrete).collect())
    }

    /// The same as the world model reads them. They leave the device only if they must be turned.
    pub(crate) fn action_inputs(&self, step: &Step, maps: &[EpisodeMap]) -> Result<Tensor> {
        match &self.networks.model {
            Some(model) if self.grounding.is_some() => Ok(model.action_inputs(self.actions(step, maps)?.iter())?),
            _ if self.spec.is_continuous() => Ok(step.action().clamp(-1f32, 1f32)?),
            _ => Ok(step.action().clone()),
        }
    }

    /// The inverse of [`scaled`](Self::scaled).
    pub(crate) fn normalized(&self, action: &Action) -> Action {
        let Action::Continuous(values) = action else { return action.clone() };
        let normalize = |(x, &[low, high]): (&f32, &[f32; 2])| 2.0 * (x - low) / (high - low) - 1.0;
        Action::Continuous(values.iter().zip(&self.spec.bounds).map(normalize).collect())
    }

    /// An action as the environment takes it: a continuous one is scaled from `[-1, 1]` to its bounds.
    pub(crate) fn scaled(&self, action: &Action) -> Action {
        let Action::Continuous(values) = action else { return action.clone() };
        let scale = |(x, &[low, high]): (&f32, &[f32; 2])| (low + 0.5 * (x + 1.0) * (high - low)).clamp(low, high);
        Action::Continuous(values.iter().zip(&self.spec.bounds).map(scale).collect())
    }
}
