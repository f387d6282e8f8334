//! A manager that chooses among named goals, with a guide's advice as its prior.

use candle_core::Tensor;
use fused_nn::{Generator, NamedTensors, Noise, Params, Pass};

use crate::actor_critic::{ActorCritic, ActorInputs, Decision, Streams};
use crate::head::ActionHead;
use crate::learner::Learner;
use crate::segments::{Boundary, Segments};
use crate::view::blend;
use crate::{ActOptions, Error, Metrics, PolicyConfig, PolicyShape, Renew, Result, Rollout, Schedule, View};

/// A policy over options: each choice holds until the row's next, and earns the task's rewards in between.
///
/// Its [`PolicyShape::actions`] are the goals. The advice is [`View::guide`] as an input, and one of
/// [`View::action_priors`] as a gated bonus on its logit. It takes its sizes from [`PolicyConfig::manager`].
pub struct SkillManager {
    config: PolicyConfig,
    shape: PolicyShape,
    params: Params,
    level: ActorCritic,
}

/// One step of a [`SkillManager`].
#[derive(Clone, Debug)]
pub struct Choice {
    decision: Decision,
    rows: Vec<bool>,
}

impl Choice {
    /// The new goal of each row that was renewed.
    pub fn goals(&self) -> Result<Vec<Option<usize>>> {
        let goals: Vec<u32> = self.decision.action.argmax(1)?.to_vec1()?;
        Ok(goals.into_iter().zip(&self.rows).map(|(goal, renewed)| renewed.then_some(goal as usize)).collect())
    }
}

impl SkillManager {
    /// A manager with its parameters in `params`.
    pub fn new(params: &Params, config: &PolicyConfig, shape: &PolicyShape) -> Result<Self> {
        config.check()?;
        Error::require(!shape.continuous && shape.streams.is_empty(), || {
            "a skill manager has discrete goals, and learns from the task's reward alone".into()
        })?;
        // Mixing in the uniform distribution would choose goals that are not on offer.
        let head = ActionHead::discrete(1, shape.actions, 0.0, params.backend())?;
        let streams = Streams { named: vec![("task".into(), 1.0)], summed: false };
        let inputs = shape.inputs(shape.no_goal.len());
        let level =
            ActorCritic::new(&params.scope("manager"), &config.manager, inputs, head, streams, &shape.action_priors)?;
        Ok(Self { config: config.clone(), shape: shape.clone(), params: params.clone(), level })
    }

    /// Chooses for the rows that `control` renews, among the goals that are one in `options`, `[rows, goals]`.
    /// It takes one draw of `noise` for each row.
    pub fn choose(&self, view: &View, options: &Tensor, control: ActOptions, noise: &Noise) -> Result<Choice> {
        self.shape.check(view)?;
        let backend = self.params.backend();
        let pass = &Pass::inference(backend);
        let count = options.dim(0)?;
        let inputs = |hidden: Option<&Tensor>| -> Result<ActorInputs> {
            let mut guide = view.guide.clone();
            let mut action_priors = view.action_priors.clone();
            if let (Some(hidden), Some(advice)) = (hidden, &view.guide) {
                guide = Some(blend(hidden, &backend.matrix(self.shape.no_goal.repeat(count), count)?, advice, pass)?);
            }
            if let Some(hidden) = hidden {
                for advice in &mut action_priors {
                    *advice = pass.scale_rows(advice, &hidden.affine(-1.0, 1.0)?)?;
                }
            }
            let features = view.inputs(&self.config, guide.as_ref(), None, pass)?;
            Ok(ActorInputs { features, action_priors, action_mask: Some(options.clone()) })
        };
        let without_advice = || inputs(Some(&backend.matrix(vec![1f32; count], count)?));
        let unconditioned = (control.guidance_scale != 0.0).then(without_advice).transpose()?;
        let unconditioned = unconditioned.as_ref().map(|inputs| (inputs, control.guidance_scale));
        let decision = self.level.decide(inputs(control.hide_guide)?, unconditioned, None, noise, pass)?;
        let rows = match control.renew {
            Renew::Keep => vec![false; count],
            Renew::All => vec![true; count],
            Renew::Rows(mask) => fused_nn::to_vec::<f32>(mask)?.into_iter().map(|flag| flag > 0.5).collect(),
        };
        Error::same_shape("the rows to renew", &[rows.len()], &[count])?;
        Ok(Choice { decision, rows })
    }
}

/// The optimizer and running scales of one [`SkillManager`].
pub struct SkillTrainer {
    learner: Learner,
    /// A factor on the learning rate, for decaying it.
    pub rate_scale: f32,
}

impl SkillTrainer {
    /// A trainer for `manager`.
    pub fn new(manager: &SkillManager) -> Result<Self> {
        Ok(Self { learner: Learner::new(&manager.params, "manager", &manager.level)?, rate_scale: 1.0 })
    }

    /// PPO on the segments between `choices`, which are given with their steps in `rollout`, in order.
    ///
    /// Only the rollout's `rewards`, `continues` and `resets` are read. The last choice supplies the values that
    /// every row's open segment is bootstrapped from.
    pub fn train(
        &mut self,
        manager: &SkillManager,
        choices: &[(usize, Choice)],
        rollout: &Rollout,
        schedule: &Schedule,
        rng: &mut Generator,
    ) -> Result<Metrics> {
        let Some((last_step, last)) = choices.last() else { return Ok(Metrics::new()) };
        let batch = last.rows.len();
        let in_order = choices.windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[0].1.rows.len() == batch);
        Error::require(in_order && last_step * batch <= rollout.rewards.len(), || {
            "the choices must be of one batch, in the order of their steps, and within the rollout".into()
        })?;
        let all = vec![true; batch];
        let boundaries = choices.iter().map(|(step, choice)| Boundary {
            step: *step,
            decision: &choice.decision,
            rows: if step == last_step { &all } else { &choice.rows },
        });
        let segments = Segments::new(boundaries.collect(), batch);
        let gamma = manager.config.manager_discount;
        match segments.samples(&manager.level, rollout, &[&rollout.rewards], None, gamma, schedule.lambda)? {
            Some(samples) => self.learner.learn(&manager.level, &[&samples], schedule, self.rate_scale, rng),
            None => Ok(Metrics::new()),
        }
    }

    /// The state, to save beside the manager's parameters.
    pub fn tensors(&self) -> Result<NamedTensors> {
        self.learner.tensors()
    }

    /// Restores the state from [`tensors`](Self::tensors).
    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        self.learner.load(saved)
    }
}
