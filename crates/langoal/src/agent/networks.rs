//! Building an agent's networks.

use fused_nn::{InputShape, Params};
use hier_policy::{Policy, PolicyShape, SkillManager};
use rssm::{Language, WorldModel};

use super::{Agent, ManagerKind, PolicyInput};
use crate::Result;
use crate::config::AgentKind;

/// The fixed part of the bonus on the advised goal's logit.
const ADVICE_PRIOR: f32 = 1.0;

pub(crate) struct Networks {
    pub params: Params,
    pub model: Option<WorldModel>,
    /// The `random` agent has none.
    pub policy: Option<Policy>,
    pub skills: Option<SkillManager>,
    /// For an unguided agent with recall: a one-hot row for each caption, in place of its embedding.
    pub one_hot_captions: Vec<Vec<f32>>,
}

impl Networks {
    pub(super) fn empty() -> Self {
        Self { params: Params::counting(), model: None, policy: None, skills: None, one_hot_captions: Vec::new() }
    }

    pub(super) fn new(agent: &Agent, params: Params) -> Result<Self> {
        let Agent { config, spec, architecture, .. } = agent;
        let vocabulary = agent.vocabulary();
        let captions = spec.captions().len();
        let recall = if architecture.recall { spec.deeds.len() } else { 0 };
        let mut networks = Self { params: params.clone(), ..Self::empty() };
        if config.agent.has_world_model() {
            if vocabulary.is_none() && recall > 0 {
                let one_hot = |caption| (0..captions).map(|at| f32::from(at == caption)).collect();
                networks.one_hot_captions = (0..captions).map(one_hot).collect();
            }
            let table = vocabulary.map_or_else(|| networks.one_hot_captions.concat(), |own| own.caption_table());
            let table = (!table.is_empty()).then(|| params.backend().matrix(table, captions)).transpose()?;
            let language = table.map(|table| Language::new(table).with_recall(recall));
            let scope = params.scope("model");
            networks.model =
                Some(WorldModel::new(&scope, &config.model, &agent.space(), spec.actions, language.as_ref())?);
        }
        if config.agent == AgentKind::Random {
            return Ok(networks);
        }
        let mut shape = PolicyShape::new(spec.actions);
        shape.continuous = spec.is_continuous();
        shape.observation = policy_inputs(agent, true)?;
        shape.observation.dense += recall;
        shape.state = if networks.model.is_some() { config.model.deter } else { 0 };
        shape.no_goal = vocabulary.map(|vocabulary| vocabulary.summary(&[])).unwrap_or_default();
        shape.action_priors.extend(Some(agent.action_prior()).filter(|strength| *strength > 0.0));
        networks.policy = Some(Policy::new(&params.scope("policy"), &config.policy, &shape)?);
        if architecture.manager == ManagerKind::Skills {
            shape.actions = captions;
            shape.continuous = false;
            shape.observation = policy_inputs(agent, false)?;
            shape.observation.dense += recall;
            shape.action_priors = vec![ADVICE_PRIOR];
            networks.skills = Some(SkillManager::new(&params.scope("skills"), &config.policy, &shape)?);
        }
        Ok(networks)
    }
}

/// The shape of what [`Agent::worker_view`] gives as the observation, before the recall.
fn policy_inputs(agent: &Agent, pointer: bool) -> Result<InputShape> {
    let model = &agent.config.model;
    let mut shape = match &agent.grounding {
        Some(grounding) => {
            let mut options = grounding.options;
            options.pointer &= pointer;
            grounding.navigator.encoding(options, model.conv_depth)?
        }
        None => agent.space().encoding(model.egocentric, model.conv_depth)?,
    };
    if agent.architecture.policy_input != PolicyInput::Observation {
        shape.dense = model.stoch();
        shape.image = None;
    }
    if agent.architecture.policy_input == PolicyInput::Latents {
        shape.features = Default::default();
    }
    Ok(shape)
}
