//! An agent's networks, with all that is needed to act.

mod actor;
mod mind;
mod senses;
mod stored;

use candle_core::Tensor;
use fused_nn::{Backend, Inputs, Params, Pass};
use hier_policy::{Policy, PolicyShape, View};
use rssm::{Language, State, WorldModel};

use crate::{Config, Error, Result, Spec};
pub use actor::Actor;
pub(crate) use mind::{Mind, Orders};
pub(crate) use senses::Senses;
pub(crate) use stored::{DESCRIPTION, WEIGHTS};

/// One input among hundreds must be large to be noticed.
const NEW_DEED_SCALE: f64 = 4.0;

/// A trained or training agent: a policy, and the world model that it reads if it has one.
pub struct Agent {
    pub(crate) config: Config,
    pub(crate) spec: Spec,
    pub(crate) senses: Senses,
    pub(crate) params: Params,
    pub(crate) model: Option<WorldModel>,
    /// The `random` agent has none.
    pub(crate) policy: Option<Policy>,
}

impl Agent {
    /// An untrained agent with its parameters in `params`.
    pub(crate) fn new(config: &Config, spec: Spec, senses: Senses, params: Params) -> Result<Self> {
        let (space, words) = (senses.space(&spec), senses.words.as_ref());
        let recall = if config.recalls() { spec.deeds.len() } else { 0 };
        let mut model = None;
        if config.agent.has_world_model() {
            let language = words.map(|words| params.backend().matrix(words.caption_table(), words.captions()));
            let mut language = language.transpose()?.map(Language::new);
            language.iter_mut().for_each(|language| language.context = recall + usize::from(recall > 0));
            let built = WorldModel::new(&params.scope("model"), &config.model, &space, spec.actions, language.as_ref());
            model = Some(built.map_err(Error::in_table("model"))?);
        }
        let mut shape = PolicyShape::new(spec.actions);
        // Only a copying model decodes as it imagines. The policy of any other reads the latents instead.
        if model.is_none() || config.model.copy {
            shape.observation = space.encoding(config.model.egocentric, config.model.conv_depth)?;
        } else {
            shape.observation.dense = config.model.stoch();
        }
        shape.observation.dense += recall;
        shape.state = if model.is_some() { config.model.deter } else { 0 };
        shape.no_goal = words.map(|words| words.summary(&[])).unwrap_or_default();
        let policy = || Policy::new(&params.scope("policy"), &config.policy, &shape).map_err(Error::in_table("policy"));
        let policy = (config.agent != crate::AgentKind::Random).then(policy).transpose()?;
        Ok(Self { config: config.clone(), spec, senses, params, model, policy })
    }

    /// The settings that it was trained with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The environment that it is for.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The number of its parameters.
    pub fn parameters(&self) -> usize {
        self.params.count()
    }

    pub(crate) fn backend(&self) -> &Backend {
        self.params.backend()
    }

    /// What the policy reads.
    pub(crate) fn view(
        &self,
        seen: &Inputs,
        state: Option<&State>,
        recall: Option<&Tensor>,
        goal: Option<Tensor>,
    ) -> Result<View> {
        let latents =
            state.filter(|_| !self.config.model.copy).map(|state| Inputs::new(None, Some(state.stoch.clone()), None));
        let mut view = View::default();
        view.observation =
            latents.as_ref().unwrap_or(seen).with(recall.as_slice(), &Pass::inference(self.backend()))?;
        (view.state, view.guide) = (state.map(|state| state.deter.clone()), goal);
        Ok(view)
    }

    /// `recall` with the deeds added that v_inv's `reached` finds more likely than not.
    pub(crate) fn remember(&self, recall: &Tensor, reached: &Tensor) -> Result<Tensor> {
        // A comparison with a number would move that number to the device on every step of a scan.
        let named = reached.narrow(1, 0, self.spec.deeds.len())?.affine(1.0, -0.5)?.sign()?.relu()?;
        Ok(named.maximum(recall)?)
    }

    /// What the model's heads read of a step that took the memory of deeds from `before` to `after`: the first, and
    /// how many deeds are new. That count spares the reward head from learning each deed's first time apart.
    pub(crate) fn context(&self, before: &Tensor, after: &Tensor) -> Result<Tensor> {
        let new = ((after - before)?.sum_keepdim(1)? * NEW_DEED_SCALE)?;
        Ok(Pass::inference(self.backend()).concat(&[before, &new])?)
    }

    /// Whether the agent keeps a memory of deeds.
    pub(crate) fn recalls(&self) -> bool {
        self.config.recalls() && !self.spec.deeds.is_empty()
    }
}
