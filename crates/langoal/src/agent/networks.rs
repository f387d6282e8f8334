//! Building an agent's networks.

use fused_nn::{InputShape, Params, Scaler};
use grid_world::ViewOptions;
use hier_policy::hindsight::{Hindsight, HindsightShape};
use hier_policy::{Policy, PolicyShape, SkillManager};
use rssm::{Language, WorldModel};

use super::{Agent, Classifier, ManagerKind, PolicyInput};
use crate::Result;
use crate::config::AgentKind;
use crate::hindsight::ValuePrior;

/// The fixed part of the bonus on the advised goal's logit.
const ADVICE_PRIOR: f32 = 1.0;

pub(crate) struct Networks {
    pub params: Params,
    pub model: Option<WorldModel>,
    /// The `random` agent has none.
    pub policy: Option<Policy>,
    pub skills: Option<SkillManager>,
    pub values: Option<ValuePrior>,
    /// v on the percept: the caption of the goal that the guide would set.
    pub goal_head: Option<Classifier>,
    /// Whether each action is allowed.
    pub mask_head: Option<Classifier>,
    /// For an observation with numbers. It shares its moments with a world model's.
    pub scaler: Option<Scaler>,
    /// For an unguided agent with recall: a one-hot row for each caption, in place of its embedding.
    pub one_hot_captions: Vec<Vec<f32>>,
}

impl Networks {
    pub(super) fn empty() -> Self {
        Self {
            params: Params::counting(),
            model: None,
            policy: None,
            skills: None,
            values: None,
            goal_head: None,
            mask_head: None,
            scaler: None,
            one_hot_captions: Vec::new(),
        }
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
            let model = WorldModel::new(&scope, &config.model, &agent.space(), spec.actions, language.as_ref())?;
            networks.scaler = model.scaler().filter(|_| architecture.standardizes_all).cloned();
            networks.model = Some(if architecture.standardizes_all { model } else { model.with_symlog_moments() });
        }
        if config.agent == AgentKind::Random {
            return Ok(networks);
        }
        let numbers = agent.space().dense();
        if architecture.standardizes_all && config.model.standardize && numbers > 0 && networks.model.is_none() {
            networks.scaler = Some(Scaler::new(&params.scope("scaler"), numbers)?);
        }
        let state = if networks.model.is_some() { config.model.deter } else { 0 };
        let grounding = agent.grounding.as_ref();
        let percept = || observation_shape(agent, grounding.map(|own| own.view_only()));

        let mut shape = PolicyShape::new(spec.actions);
        shape.continuous = spec.is_continuous();
        shape.observation = observation_shape(agent, grounding.map(|own| own.options))?;
        shape.observation.dense += recall;
        shape.state = state;
        shape.no_goal = vocabulary.map(|vocabulary| vocabulary.summary(&[])).unwrap_or_default();
        // In the order of `Agent::priors`.
        shape.action_priors.extend(grounding.and_then(|own| own.prior_actions).map(|_| config.grounding.action_prior));
        let hindsight = &config.hindsight;
        if hindsight.prior > 0.0 && !spec.deeds.is_empty() {
            let goals = spec.deeds.len() + 2 * hindsight.things;
            let mut own =
                HindsightShape { inputs: percept()?, goals, actions: spec.actions, continuous: shape.continuous };
            own.inputs.dense += if hindsight.state_scale > 0.0 { state } else { 0 };
            let network = Hindsight::new(&params.scope("hindsight"), &hindsight.values, &own)?;
            networks.scaler = networks.scaler.as_ref().map(Scaler::sharpened);
            networks.values = Some(ValuePrior { network, deeds: spec.deeds.len() });
            shape.observation.dense += own.advice_width();
            shape.action_priors.push(if shape.continuous { 1.0 } else { hindsight.prior });
        }
        shape.action_priors.extend(agent.names.as_ref().map(|_| hindsight.names));
        let mut policy = config.policy.clone();
        if !architecture.action_critic {
            policy.action_critic.members = 0;
        }
        networks.policy = Some(Policy::new(&params.scope("policy"), &policy, &shape)?);

        if architecture.manager == ManagerKind::Skills {
            shape.actions = captions;
            shape.continuous = false;
            shape.observation = observation_shape(agent, grounding.map(|own| own.without_pointer()))?;
            shape.observation.dense += recall;
            shape.action_priors = vec![ADVICE_PRIOR];
            networks.skills = Some(SkillManager::new(&params.scope("skills"), &config.policy, &shape)?);
        }
        let head = |name: &str, slots: usize, classes: usize| {
            let mut inputs = percept()?;
            inputs.dense += recall + state;
            Classifier::new(params.scope(name), &inputs, slots, classes)
        };
        networks.goal_head = architecture.goal_head.then(|| head("goal_head", 1, captions)).transpose()?;
        networks.mask_head = architecture.mask_head.then(|| head("mask_head", spec.actions, 2)).transpose()?;
        Ok(networks)
    }
}

/// The shape of the observation as a policy reads it, on a grid under `options`.
fn observation_shape(agent: &Agent, options: Option<ViewOptions>) -> Result<InputShape> {
    let model = &agent.config.model;
    let mut shape = match agent.grounding.as_ref().zip(options) {
        Some((grounding, options)) => grounding.navigator.encoding(options, model.conv_depth)?,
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
