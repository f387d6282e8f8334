//! Acting: Eq. 5, and Eq. 8 at test time.

use candle_core::Tensor;
use fused_nn::{InputShape, Inputs, Noise, Params, Pass};

use crate::{
    Error, PolicyConfig, Result,
    actor_critic::{ActorCritic, Decision},
    autoencoder::GoalAutoencoder,
    maths,
};

/// What a policy reads and does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PolicyShape {
    /// The number of actions.
    pub actions: usize,
    /// The observation; it may be empty.
    pub observation: InputShape,
    /// The width of the state, in which the manager's goals live; zero for none.
    pub state: usize,
    /// The embedding that stands for no goal from the guide, and so its width; empty for no guide.
    pub no_goal: Vec<f32>,
}

impl PolicyShape {
    /// A policy with `actions` actions and no inputs yet.
    pub fn new(actions: usize) -> Self {
        Self { actions, observation: InputShape::default(), state: 0, no_goal: Vec::new() }
    }
}

/// A batch of situations, one to a row, with the parts that the [`PolicyShape`] names.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// The observation.
    pub observation: Inputs,
    /// The state.
    pub state: Option<Tensor>,
    /// The embedding of the guide's goal.
    pub guide: Option<Tensor>,
}

/// Which rows get a new goal from the manager.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum Renew<'a> {
    /// None: the worker keeps its goal.
    #[default]
    Keep,
    /// All: a segment ends here and the next begins.
    All,
    /// Those where this column is one, such as rows that begin an episode.
    Rows(&'a Tensor),
}

/// What the manager is to do in a step. A policy without a hierarchy ignores it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Control<'a> {
    /// The goal states in force. With none, all rows get a goal.
    pub goal: Option<&'a Tensor>,
    /// Which rows get a new one.
    pub renew: Renew<'a>,
    /// A column that is one where the manager is shown no goal from the guide, to train Eq. 8's empty branch.
    pub hide_guide: Option<&'a Tensor>,
    /// λ of Eq. 8; zero turns classifier-free guidance off.
    pub guidance_scale: f32,
}

/// One step of a policy.
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) worker: Decision,
    /// Set where a segment begins in every row.
    pub(crate) manager: Option<Decision>,
    /// There, the worker's values under the goal that just ended.
    pub(crate) closing_logits: Option<Tensor>,
    pub(crate) state: Option<Tensor>,
    pub(crate) goal: Option<Tensor>,
}

impl Step {
    /// The actions, one-hot.
    pub fn action(&self) -> &Tensor {
        &self.worker.action
    }

    /// The probabilities that the actions were drawn from.
    pub fn distribution(&self) -> &Tensor {
        &self.worker.probs
    }

    /// The goal states that the worker was given.
    pub fn goal(&self) -> Option<&Tensor> {
        self.goal.as_ref()
    }
}

pub(crate) struct Upper {
    pub manager: ActorCritic,
    pub autoencoder: GoalAutoencoder,
}

/// A worker, optionally under a manager. It acts without recording gradients.
pub struct Policy {
    pub(crate) config: PolicyConfig,
    pub(crate) params: Params,
    pub(crate) worker: ActorCritic,
    pub(crate) upper: Option<Upper>,
    pub(crate) no_goal: Option<Tensor>,
    has_state: bool,
}

/// A part that every step of a hierarchy has.
pub(crate) fn needed(part: &Option<Tensor>) -> Result<&Tensor> {
    part.as_ref().ok_or_else(|| Error::Setting("the rollout was made by a policy without a hierarchy".into()))
}

/// `new` in the rows where the column `mask` is one, and `old` elsewhere.
fn blend(mask: &Tensor, new: &Tensor, old: &Tensor, pass: &Pass) -> Result<Tensor> {
    pass.add(&pass.scale_rows(new, mask)?, &pass.scale_rows(old, &mask.affine(-1.0, 1.0)?)?)
}

impl Policy {
    /// A policy with its parameters in `params`.
    pub fn new(params: &Params, config: &PolicyConfig, shape: &PolicyShape) -> Result<Self> {
        config.check()?;
        Error::require(shape.state > 0 || !config.hierarchy, || "a hierarchy needs a state for its goals".into())?;
        let guide = shape.no_goal.len();
        let inputs = |more: usize| {
            let mut inputs = shape.observation.clone();
            inputs.dense += shape.state + more;
            inputs
        };
        let weights = |own: f32| if config.sum_rewards { vec![1.0] } else { config.weights(guide > 0, own) };
        let worker_guide = if config.worker_reads_guide || !config.hierarchy { guide } else { 0 };
        let worker_inputs = inputs(worker_guide + if config.hierarchy { shape.state } else { 0 });
        let (scope, actions) = (params.scope("worker"), (1, shape.actions));
        let worker = ActorCritic::new(&scope, &config.worker, worker_inputs, actions, weights(config.goal_weight))?;
        let upper = || -> Result<Upper> {
            let (scope, code) = (params.scope("manager"), (config.goals.latents, config.goals.classes));
            Ok(Upper {
                manager: ActorCritic::new(
                    &scope,
                    &config.manager,
                    inputs(guide),
                    code,
                    weights(config.explore_weight),
                )?,
                autoencoder: GoalAutoencoder::new(&params.scope("goals"), &config.goals, shape.state)?,
            })
        };
        Ok(Self {
            config: config.clone(),
            params: params.clone(),
            worker,
            upper: config.hierarchy.then(upper).transpose()?,
            no_goal: (guide > 0).then(|| params.backend().matrix(shape.no_goal.clone(), 1)).transpose()?,
            has_state: shape.state > 0,
        })
    }

    /// The most draws of noise that a step takes for each row.
    pub fn draws(&self) -> usize {
        1 + if self.config.hierarchy { self.config.goals.latents } else { 0 }
    }

    /// Chooses an action for each row of `view`, after new goals where `control` asks for them.
    pub fn step(&self, view: &View, control: Control, noise: &Noise) -> Result<Step> {
        let pass = &Pass::inference(self.params.backend());
        Error::require(
            view.state.is_some() == self.has_state && view.guide.is_some() == self.no_goal.is_some(),
            || "a view must have a state and a guide's goal exactly if the policy's shape has them".into(),
        )?;
        let scaled = |input: Option<&Tensor>, scale: f32| input.map(|input| input * f64::from(scale)).transpose();
        let state = scaled(view.state.as_ref(), self.config.state_scale)?;
        let inputs = |guide: Option<&Tensor>, goal: Option<&Tensor>| -> Result<Inputs> {
            let origin = view.state.as_ref().filter(|_| self.config.goals.relative);
            let remaining = goal.zip(origin).map(|(goal, state)| goal - state).transpose()?;
            let goal = scaled(remaining.as_ref().or(goal), self.config.goal_scale)?;
            let guide = scaled(guide, self.config.guide_scale)?;
            view.observation.with(&state.iter().chain(&guide).chain(&goal).collect::<Vec<_>>(), pass)
        };
        let worker_guide = view.guide.as_ref().filter(|_| self.config.worker_reads_guide || self.upper.is_none());

        let (mut goal, mut manager, mut closing_logits) = (None, None, None);
        if let Some(upper) = &self.upper {
            let propose = || self.propose(upper, view, control, |guide| inputs(guide, None), noise, pass);
            goal = Some(match (control.goal, control.renew) {
                (Some(old), Renew::Keep) => old.clone(),
                (Some(old), Renew::Rows(mask)) => blend(mask, &propose()?.1, old, pass)?,
                (old, _) => {
                    let under_old = |old| self.worker.value_logits(&inputs(worker_guide, Some(old))?, pass);
                    closing_logits = old.map(under_old).transpose()?;
                    let (decision, new) = propose()?;
                    manager = Some(decision);
                    new
                }
            });
        }
        let worker = self.worker.decide(inputs(worker_guide, goal.as_ref())?, noise, pass, Ok)?;
        Ok(Step { worker, manager, closing_logits, state: view.state.clone(), goal })
    }

    /// The manager's decision, and the goal state that it decodes to.
    fn propose(
        &self,
        upper: &Upper,
        view: &View,
        control: Control,
        inputs: impl Fn(Option<&Tensor>) -> Result<Inputs>,
        noise: &Noise,
        pass: &Pass,
    ) -> Result<(Decision, Tensor)> {
        let (mut guide, mut empty) = (view.guide.clone(), None);
        if let (Some(goal), Some(no_goal)) = (&view.guide, &self.no_goal) {
            let none = empty.insert(no_goal.broadcast_as(goal.shape())?.contiguous()?);
            if let Some(mask) = control.hide_guide {
                guide = Some(blend(mask, none, goal, pass)?);
            }
        }
        let adjust = |logits: Tensor| match &empty {
            Some(empty) if control.guidance_scale != 0.0 => {
                let without = upper.manager.forward(&inputs(Some(empty))?, pass)?.0;
                maths::guided_logits(&logits, &without, control.guidance_scale)
            }
            _ => Ok(logits),
        };
        let decision = upper.manager.decide(inputs(guide.as_ref())?, noise, pass, adjust)?;
        let goal = upper.autoencoder.decode(&decision.action, needed(&view.state)?, pass)?;
        Ok((decision, goal))
    }
}

impl PolicyConfig {
    /// A level's reward weights, in the order task, guidance (if `guided`), and its `own` (in a hierarchy).
    pub(crate) fn weights(&self, guided: bool, own: f32) -> Vec<f32> {
        let present = [Some(self.task_weight), guided.then_some(self.guidance_weight), self.hierarchy.then_some(own)];
        present.into_iter().flatten().collect()
    }
}
