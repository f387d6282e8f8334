//! Between an agent's state and its policy, alike on real steps and in imagination.

use candle_core::Tensor;
use fused_nn::{Inputs, Pass, to_vec};
use grid_world::EpisodeMap;
use hier_policy::{Step, View};

use super::{Agent, PolicyInput};
use crate::prior::{ActionPrior, Percept, Query};
use crate::{Action, Result};

impl Agent {
    /// Whatever advises the worker's action.
    fn priors(&self) -> impl Iterator<Item = &dyn ActionPrior> {
        self.grounding.iter().map(|grounding| grounding as _)
    }

    /// Whether any prior advises the worker.
    pub(crate) fn has_priors(&self) -> bool {
        self.priors().next().is_some()
    }

    /// What the worker reads. `guide` embeds each row's goal, and `goals` holds the caption that it counts as.
    pub(crate) fn worker_view(&self, percept: Percept, guide: Option<Tensor>, goals: &[u16]) -> Result<View> {
        let mut view = self.plain_view(percept, guide)?;
        let query = Query { percept, goals, knowledge: &self.knowledge, backend: self.backend() };
        self.priors().try_for_each(|prior| prior.advise(&query, &mut view))?;
        Ok(view)
    }

    /// What a network reads that has yet to choose the goal.
    pub(crate) fn chooser_view(&self, percept: Percept, guide: Option<Tensor>) -> Result<View> {
        let mut view = self.plain_view(percept, guide)?;
        if let Some(grounding) = &self.grounding {
            view.observation.codes = Some(self.backend().matrix(grounding.inputs(percept.maps), percept.maps.len())?);
        }
        Ok(view)
    }

    fn plain_view(&self, percept: Percept, guide: Option<Tensor>) -> Result<View> {
        let latents = percept.state.map(|state| state.stoch.clone());
        let inputs = match self.architecture.policy_input {
            PolicyInput::Observation => percept.observation.clone(),
            PolicyInput::IdsAndLatents => Inputs::new(percept.observation.codes.clone(), latents, None),
            PolicyInput::Latents => Inputs::new(None, latents, None),
        };
        let mut view = View::default();
        view.observation = inputs.with(percept.recall.as_slice(), &Pass::inference(self.backend()))?;
        view.state = percept.state.map(|state| state.deter.clone());
        view.guide = guide;
        Ok(view)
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
