//! What an agent carries from one step to the next, for a batch of episodes.

use candle_core::{DType, Tensor};
use fused_nn::{Generator, Inputs, NamedTensors, Noise, Pass};
use hier_policy::{Control, Policy, Renew, Step};
use rssm::State;

use super::Agent;
use crate::Result;

/// What is asked of the policy in a step.
pub(crate) struct Orders<'a> {
    /// The embeddings of the guide's goals.
    pub goal: Option<Tensor>,
    /// The rows in which the manager sets a new goal.
    pub renew: &'a [bool],
    pub guidance_scale: f32,
}

/// Each part is absent until its first use, or if the agent lacks it.
#[derive(Clone, Default)]
pub(crate) struct Mind {
    pub seen: Inputs,
    pub state: Option<State>,
    /// A one for each deed that v_inv has named in this episode.
    pub recall: Option<Tensor>,
    action: Option<Tensor>,
    /// The manager's goal state.
    pub goal: Option<Tensor>,
}

impl Mind {
    /// Takes in the observations that the last actions led to. Rows marked `first` forget the past.
    pub fn perceive(&mut self, agent: &Agent, seen: Inputs, first: &[bool], rng: &mut Generator) -> Result<()> {
        let (backend, rows) = (agent.backend(), first.len());
        if let Some(model) = &agent.model {
            let zeros = |width| Tensor::zeros((rows, width), DType::F32, backend.device());
            let before = self.state.take().map_or_else(|| model.initial(&seen), Ok)?;
            let action = self.action.clone().map_or_else(|| zeros(agent.spec.actions), Ok)?;
            let noise = Noise::new(rows * agent.config.model.latents, rng, backend)?;
            let state = model.observe(&before, &action, &seen, first, &noise)?;
            if agent.recalls() {
                let recall = self.recall.take().map_or_else(|| zeros(agent.spec.deeds.len()), Ok)?;
                let recall = agent.remember(&recall, &model.reached(&before, &state)?)?;
                let keep = backend.matrix(first.iter().map(|first| f32::from(!first)).collect(), rows)?;
                self.recall = Some(Pass::inference(backend).scale_rows(&recall, &keep)?);
            }
            self.state = Some(state);
        }
        self.seen = seen;
        Ok(())
    }

    /// What `policy` would do now. Nothing changes until it is [committed](Self::commit).
    pub fn decide(&self, agent: &Agent, policy: &Policy, orders: Orders, rng: &mut Generator) -> Result<Step> {
        let (backend, Orders { goal, renew, guidance_scale }) = (agent.backend(), orders);
        let view = agent.view(&self.seen, self.state.as_ref(), self.recall.as_ref(), goal)?;
        let mask = backend.matrix(renew.iter().map(|&renew| f32::from(renew)).collect(), renew.len())?;
        let mut control = Control::default();
        (control.goal, control.guidance_scale) = (self.goal.as_ref(), guidance_scale);
        control.renew = match (renew.contains(&true), renew.contains(&false)) {
            (true, true) => Renew::Rows(&mask),
            (true, false) => Renew::All,
            (false, _) => Renew::Keep,
        };
        Ok(policy.step(&view, control, &Noise::new(renew.len() * policy.draws(), rng, backend)?)?)
    }

    /// Takes `step`, and returns its actions.
    pub fn commit(&mut self, step: &Step) -> Result<Vec<u32>> {
        (self.action, self.goal) = (Some(step.action().clone()), step.goal().cloned());
        Ok(step.action().argmax(1)?.to_vec1()?)
    }

    pub fn tensors(&self) -> NamedTensors {
        let state = self.state.as_ref();
        let parts = [
            ("codes", self.seen.codes.as_ref()),
            ("dense", self.seen.dense.as_ref()),
            ("image", self.seen.image.as_ref()),
            ("deter", state.map(|state| &state.deter)),
            ("stoch", state.map(|state| &state.stoch)),
            ("recall", self.recall.as_ref()),
            ("action", self.action.as_ref()),
            ("goal", self.goal.as_ref()),
        ];
        parts.into_iter().filter_map(|(name, part)| Some((format!("mind.{name}"), part?.clone()))).collect()
    }

    pub fn from_tensors(saved: &NamedTensors) -> Self {
        let part = |name: &str| saved.get(&format!("mind.{name}")).cloned();
        let seen = Inputs::new(part("codes"), part("dense"), part("image"));
        let state = part("deter").zip(part("stoch")).map(|(deter, stoch)| State::new(deter, stoch, seen.clone()));
        Self { seen, state, recall: part("recall"), action: part("action"), goal: part("goal") }
    }
}
