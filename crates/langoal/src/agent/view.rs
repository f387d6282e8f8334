//! Between an agent's state and its policy, alike on real steps and in imagination.

use candle_core::Tensor;
use fused_nn::{Inputs, Pass, to_vec};
use grid_world::{EpisodeMap, ViewOptions};
use hier_policy::hindsight::{self, Windows};
use hier_policy::{Step, View};

use super::{Agent, PolicyInput};
use crate::prior::{ActionPrior, Percept, Query};
use crate::{Action, Result};

/// The input gain of the state to a head that reads the observation too.
const STATE_GAIN: f32 = 0.1;

impl Agent {
    /// Whatever advises the worker's action.
    fn priors(&self) -> impl Iterator<Item = &dyn ActionPrior> {
        let grounding = self.grounding.iter().map(|own| own as &dyn ActionPrior);
        grounding.chain(self.networks.values.iter().map(|own| own as _)).chain(self.names.iter().map(|own| own as _))
    }

    /// Whether any prior advises the worker.
    pub(crate) fn has_priors(&self) -> bool {
        self.priors().next().is_some()
    }

    /// What the worker reads. `guide` embeds each row's goal, and `goals` holds the caption that it counts as.
    pub(crate) fn worker_view(&self, percept: Percept, guide: Option<Tensor>, goals: &[u16]) -> Result<View> {
        let mut view = self.view(percept, guide, None)?;
        view.action_mask = percept.action_mask.cloned();
        let value_inputs = self.networks.values.as_ref().map(|_| self.standardized(&self.value_inputs(percept)?));
        let value_inputs = value_inputs.transpose()?;
        let query = Query { percept, goals, value_inputs, knowledge: &self.knowledge, backend: self.backend() };
        self.priors().try_for_each(|prior| prior.advise(&query, &mut view))?;
        Ok(view)
    }

    /// What the skill manager reads.
    pub(crate) fn chooser_view(&self, percept: Percept, guide: Option<Tensor>) -> Result<View> {
        self.view(percept, guide, self.grounding.as_ref().map(|own| own.without_pointer()))
    }

    fn view(&self, percept: Percept, guide: Option<Tensor>, options: Option<ViewOptions>) -> Result<View> {
        let observation = self.standardized(&self.observation(percept, options)?)?;
        let mut view = View::default();
        view.observation = observation.with(percept.recall.as_slice(), &Pass::inference(self.backend()))?;
        view.state = percept.state.map(|state| state.deter.clone());
        view.guide = guide;
        Ok(view)
    }

    /// What the hindsight values read, before it is [standardised](Self::standardized). It can be kept for replay.
    pub(crate) fn value_inputs(&self, percept: Percept) -> Result<Inputs> {
        self.percept_inputs(Percept { recall: None, ..percept }, self.config.hindsight.state_scale)
    }

    /// What the heads for goals and masks read.
    pub(crate) fn head_inputs(&self, percept: Percept) -> Result<Inputs> {
        let reads_latents = self.architecture.policy_input != PolicyInput::Observation;
        self.standardized(&self.percept_inputs(percept, if reads_latents { 1.0 } else { STATE_GAIN })?)
    }

    /// The observation, the recall, and the state times `gain` unless that is zero.
    fn percept_inputs(&self, percept: Percept, gain: f32) -> Result<Inputs> {
        let observation = self.observation(percept, self.grounding.as_ref().map(|own| own.view_only()))?;
        let state = percept.state.filter(|_| gain > 0.0).map(|state| &state.deter * f64::from(gain)).transpose()?;
        let more: Vec<&Tensor> = percept.recall.into_iter().chain(&state).collect();
        Ok(observation.with(&more, &Pass::inference(self.backend()))?)
    }

    /// The observation or the latents. With `options`, a grid's ids are those of its view.
    fn observation(&self, percept: Percept, options: Option<ViewOptions>) -> Result<Inputs> {
        let latents = percept.state.map(|state| state.stoch.clone());
        let mut inputs = match self.architecture.policy_input {
            PolicyInput::Observation => percept.observation.clone(),
            PolicyInput::IdsAndLatents => Inputs::new(percept.observation.codes.clone(), latents, None),
            PolicyInput::Latents => Inputs::new(None, latents, None),
        };
        if let Some((grounding, options)) = self.grounding.as_ref().zip(options) {
            inputs.codes = Some(self.backend().matrix(grounding.inputs(percept.maps, options), percept.maps.len())?);
        }
        Ok(inputs)
    }

    /// `inputs`, which begin with the observation or the latents, with the observation's numbers standardised.
    pub(crate) fn standardized(&self, inputs: &Inputs) -> Result<Inputs> {
        let scaler =
            self.networks.scaler.as_ref().filter(|_| self.architecture.policy_input == PolicyInput::Observation);
        Ok(scaler.map_or_else(|| Ok(inputs.clone()), |scaler| scaler.standardize(inputs))?)
    }

    /// Swaps left and right in every other of `windows`, if `hindsight.mirror` asks for it and the view allows it.
    pub(crate) fn mirror(&self, windows: &mut Windows) -> Result<()> {
        let Some(grounding) = self.grounding.as_ref().filter(|_| self.config.hindsight.mirror) else { return Ok(()) };
        let moves = grounding.navigator.sideways_moves(grounding.options);
        let (Some([left, right]), Some(codes)) = (moves, &windows.inputs.codes) else { return Ok(()) };
        let (rows, width) = codes.dims2()?;
        let batch = rows - windows.actions.len();
        let mut codes: Vec<u8> = to_vec(codes)?;
        for row in (0..rows).filter(|row| row % batch % 2 == 1) {
            grounding.navigator.mirror(&mut codes[row * width..][..width]);
            if !windows.action_masks.is_empty() {
                windows.action_masks[row * self.spec.actions..].swap(left, right);
            }
            match windows.actions.get_mut(row) {
                Some(hindsight::Action::Discrete(action)) if *action == left => *action = right,
                Some(hindsight::Action::Discrete(action)) if *action == right => *action = left,
                _ => {}
            }
        }
        windows.inputs.codes = Some(self.backend().matrix(codes, rows)?);
        Ok(())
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
