//! Acting: Eq. 5, and Eq. 8 at test time.

use std::collections::BTreeMap;

use candle_core::Tensor;
use fused_nn::{Init, Inputs, Noise, Parameter, Params, Pass, to_vec};

use crate::action_critic::ActionCritic;
use crate::actor_critic::{ActorCritic, ActorInputs, Decision, Streams};
use crate::head::ActionHead;
use crate::view::blend;
use crate::{ActOptions, Error, GoalAutoencoder, LevelConfig, PolicyConfig, PolicyShape, Renew, Result, View};

/// The streams that a policy makes itself, whose names a [`PolicyShape`] may not take.
const OWN_STREAMS: [&str; 4] = ["task", "guidance", "goal", "explore"];

/// A further input gain of the state under an action critic, since replayed states drift as their model learns.
const OFF_POLICY_STATE_GAIN: f32 = 0.3;

/// One step of a policy.
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) worker: Decision,
    /// Set if a segment begins here in any row.
    pub(crate) renewal: Option<Renewal>,
    pub(crate) state: Option<Tensor>,
    pub(crate) goal: Option<Tensor>,
}

/// The manager's part in a step.
#[derive(Clone, Debug)]
pub(crate) struct Renewal {
    /// Made for every row, and carried out in those marked in `rows`.
    pub decision: Decision,
    pub rows: Vec<bool>,
    /// The worker's value logits under the goals that were in force before.
    pub closing_logits: Option<Tensor>,
}

impl Step {
    /// The actions: one-hot rows, or continuous samples, which are to be clipped to `[-1, 1]`.
    pub fn action(&self) -> &Tensor {
        &self.worker.action
    }

    /// The probabilities that the actions were drawn from, or for continuous ones the means and then the deviations.
    pub fn distribution(&self) -> &Tensor {
        &self.worker.distribution
    }

    /// The goal states that the worker was given.
    pub fn goal(&self) -> Option<&Tensor> {
        self.goal.as_ref()
    }
}

/// The manager, whose actions are the autoencoder's codes.
pub(crate) struct Manager {
    pub level: ActorCritic,
    pub autoencoder: GoalAutoencoder,
}

/// A worker, optionally under a manager. It acts without recording gradients.
pub struct Policy {
    pub(crate) config: PolicyConfig,
    pub(crate) shape: PolicyShape,
    pub(crate) params: Params,
    pub(crate) worker: ActorCritic,
    pub(crate) manager: Option<Manager>,
    /// With the reward that a value of one stands for.
    pub(crate) action_critic: Option<(ActionCritic, Parameter)>,
    no_goal: Option<Tensor>,
}

/// A part that every step of a hierarchy has.
pub(crate) fn needed(part: &Option<Tensor>) -> Result<&Tensor> {
    part.as_ref().ok_or_else(|| Error::Setting("the rollout was made by a policy without a hierarchy".into()))
}

/// A level's streams: the task's, the guide's, those of `shape`, and in a hierarchy the level's `own`.
fn streams(config: &PolicyConfig, level: &LevelConfig, shape: &PolicyShape, own: (&str, f32)) -> Streams {
    let mut named = vec![("task".to_owned(), config.task_weight)];
    if !shape.no_goal.is_empty() {
        named.push(("guidance".into(), config.guidance_weight));
    }
    named.extend(shape.streams.iter().cloned());
    named.iter_mut().for_each(|(_, weight)| *weight *= level.external_weight);
    if config.hierarchy {
        named.push((own.0.into(), own.1));
    }
    Streams { named, summed: config.sum_rewards }
}

/// `config`, with the worker's settings that an action critic replaces.
fn resolved(config: &PolicyConfig, shape: &PolicyShape) -> Result<PolicyConfig> {
    let mut config = config.clone();
    if config.action_critic.members > 0 {
        let has_more = !(shape.no_goal.is_empty() && shape.streams.is_empty() && shape.action_priors.is_empty());
        Error::require(shape.continuous && !config.hierarchy && !has_more, || {
            "an action critic needs continuous actions, and no manager, guide, other streams or priors".into()
        })?;
        let optimizer = config.action_critic.optimizer.clone();
        let hidden = config.action_critic.hidden;
        config.worker = LevelConfig { hidden, shared: true, slow_critic: 0.0, optimizer, ..config.worker };
        config.state_scale *= OFF_POLICY_STATE_GAIN;
    }
    Ok(config)
}

impl Policy {
    /// A policy with its parameters in `params`.
    pub fn new(params: &Params, config: &PolicyConfig, shape: &PolicyShape) -> Result<Self> {
        config.check()?;
        let config = &resolved(config, shape)?;
        Error::require(shape.state > 0 || !config.hierarchy, || "a hierarchy needs a state for its goals".into())?;
        shape.action_priors.iter().try_for_each(|&strength| Error::within("an action prior", strength, 0.0, 100.0))?;
        for (at, (name, _)) in shape.streams.iter().enumerate() {
            let is_taken =
                OWN_STREAMS.contains(&name.as_str()) || shape.streams[..at].iter().any(|(other, _)| other == name);
            Error::require(!is_taken, || format!("there is a reward stream named {name:?} already"))?;
        }
        let backend = params.backend();
        let guide_width = shape.no_goal.len();
        let worker_guide = if config.worker_reads_guide || !config.hierarchy { guide_width } else { 0 };
        let goal_width = if config.hierarchy { shape.state } else { 0 };
        let head = if shape.continuous {
            ActionHead::continuous(shape.actions)?
        } else {
            ActionHead::discrete(1, shape.actions, config.worker.unimix, backend)?
        };
        let worker = ActorCritic::new(
            &params.scope("worker"),
            &config.worker,
            shape.inputs(worker_guide + goal_width),
            head,
            streams(config, &config.worker, shape, ("goal", config.goal_weight)),
            &shape.action_priors,
        )?;
        let manager = || -> Result<Manager> {
            let level = ActorCritic::new(
                &params.scope("manager"),
                &config.manager,
                shape.inputs(guide_width),
                ActionHead::discrete(config.goals.latents, config.goals.classes, config.manager.unimix, backend)?,
                streams(config, &config.manager, shape, ("explore", config.explore_weight)),
                &[],
            )?;
            Ok(Manager {
                level,
                autoencoder: GoalAutoencoder::new(&params.scope("goals"), &config.goals, shape.state)?,
            })
        };
        let action_critic = || -> Result<_> {
            let params = params.scope("action_critic");
            let critic =
                ActionCritic::new(params.scope("members"), &config.action_critic, &worker.shape, shape.actions);
            Ok((critic?, params.declare("unit", &[1, 1], Init::Constant(1e-5))?))
        };
        Ok(Self {
            action_critic: (config.action_critic.members > 0).then(action_critic).transpose()?,
            config: config.clone(),
            shape: shape.clone(),
            params: params.clone(),
            worker,
            manager: config.hierarchy.then(manager).transpose()?,
            no_goal: (guide_width > 0).then(|| backend.matrix(shape.no_goal.clone(), 1)).transpose()?,
        })
    }

    /// The most draws of noise that a step takes for each row.
    pub fn draws(&self) -> usize {
        self.worker.head.draws() + self.manager.as_ref().map_or(0, |manager| manager.level.head.draws())
    }

    /// Chooses an action for each row of `view`, after new goals where `options` ask for them.
    pub fn step(&self, view: &View, options: ActOptions, noise: &Noise) -> Result<Step> {
        self.decide(view, options, None, noise)
    }

    /// As [`step`](Self::step), with the worker's `actions` given instead of drawn, such as recorded ones.
    pub fn evaluate(&self, view: &View, options: ActOptions, actions: &Tensor, noise: &Noise) -> Result<Step> {
        Error::same_shape("the given actions", actions.dims(), &[actions.dim(0)?, self.shape.actions])?;
        self.decide(view, options, Some(actions), noise)
    }

    /// The worker's value of each row of `step`, by reward stream. Streams that are summed have the one value `total`,
    /// and a stream with no weight has none. An action critic gives the value of the action that was taken.
    pub fn values(&self, step: &Step) -> Result<BTreeMap<String, Vec<f32>>> {
        if let Some((critic, unit)) = &self.action_critic {
            let pass = Pass::inference(self.params.backend());
            let values = critic.forward(&step.worker.inputs.features, &step.action().clamp(-1f32, 1f32)?, &pass)?;
            return Ok([("task".into(), to_vec(&values.mean_keepdim(1)?.broadcast_mul(&unit.tensor(&pass))?)?)].into());
        }
        let Streams { named, summed } = &self.worker.streams;
        let names = named.iter().map(|(name, _)| if *summed { "total".into() } else { name.clone() });
        let heads = names.zip(self.worker.values(&step.worker.value_logits)?).zip(self.worker.streams.head_weights());
        Ok(heads.filter(|(_, weight)| *weight != 0.0).map(|(named, _)| named).collect())
    }

    fn decide(&self, view: &View, options: ActOptions, actions: Option<&Tensor>, noise: &Noise) -> Result<Step> {
        self.shape.check(view)?;
        let pass = &Pass::inference(self.params.backend());
        let (goal, renewal) = match (&self.manager, options.goal, options.renew) {
            (None, ..) => (None, None),
            (Some(_), Some(old), Renew::Keep) => (Some(old.clone()), None),
            (Some(manager), ..) => {
                let (goal, renewal) = self.renew(manager, view, options, noise, pass)?;
                (Some(goal), Some(renewal))
            }
        };
        let features = self.worker_features(view, goal.as_ref(), pass)?;
        let inputs =
            ActorInputs { features, action_priors: view.action_priors.clone(), action_mask: view.action_mask.clone() };
        let mut worker = self.worker.decide(inputs, None, actions, noise, pass)?;
        if actions.is_none() {
            self.worker.apply_mask(&mut worker, options.greedy, pass)?;
        }
        Ok(Step { worker, renewal, state: view.state.clone(), goal })
    }

    fn worker_features(&self, view: &View, goal: Option<&Tensor>, pass: &Pass) -> Result<Inputs> {
        let guide = view.guide.as_ref().filter(|_| self.config.worker_reads_guide || self.manager.is_none());
        let origin = view.state.as_ref().filter(|_| self.config.goals.relative || self.config.goal_progress);
        let remaining = goal.zip(origin).map(|(goal, state)| goal - state).transpose()?;
        view.inputs(&self.config, guide, remaining.as_ref().or(goal), pass)
    }

    pub(crate) fn manager_inputs(&self, view: &View, guide: Option<&Tensor>, pass: &Pass) -> Result<ActorInputs> {
        let features = view.inputs(&self.config, guide, None, pass)?;
        Ok(ActorInputs { features, action_priors: Vec::new(), action_mask: None })
    }

    /// The goal states after the manager has decided for the rows that `options` name.
    fn renew(
        &self,
        manager: &Manager,
        view: &View,
        options: ActOptions,
        noise: &Noise,
        pass: &Pass,
    ) -> Result<(Tensor, Renewal)> {
        let inputs = |guide: Option<&Tensor>| self.manager_inputs(view, guide, pass);
        let mut guide = view.guide.clone();
        let mut unconditioned = None;
        if let (Some(goal), Some(no_goal)) = (&view.guide, &self.no_goal) {
            let empty = no_goal.broadcast_as(goal.shape())?.contiguous()?;
            if let Some(mask) = options.hide_guide {
                guide = Some(blend(mask, &empty, goal, pass)?);
            }
            if options.guidance_scale != 0.0 {
                unconditioned = Some(inputs(Some(&empty))?);
            }
        }
        let unconditioned = unconditioned.as_ref().map(|inputs| (inputs, options.guidance_scale));
        let decision = manager.level.decide(inputs(guide.as_ref())?, unconditioned, None, noise, pass)?;
        let mut goal = manager.autoencoder.decode(&decision.action, needed(&view.state)?, pass)?;
        let mut rows = vec![true; goal.dim(0)?];
        if let (Some(old), Renew::Rows(mask)) = (options.goal, options.renew) {
            goal = blend(mask, &goal, old, pass)?;
            rows = to_vec::<f32>(mask)?.into_iter().map(|flag| flag > 0.5).collect();
        }
        let under_old = |old| self.worker.value_logits(&self.worker_features(view, Some(old), pass)?, pass);
        let closing_logits = options.goal.map(under_old).transpose()?;
        Ok((goal, Renewal { decision, rows, closing_logits }))
    }
}
