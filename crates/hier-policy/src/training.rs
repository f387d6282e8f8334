//! Training a whole policy.

use std::collections::BTreeMap;

use candle_core::{Device, Tensor};
use fused_nn::{Generator, Grads, NamedTensors, Noise, Optimizer, Pass};

use crate::learner::{Learner, saved_numbers};
use crate::off_policy::OffPolicyTrainer;
use crate::policy::{Manager, needed};
use crate::{Error, Experience, Policy, Result, Rollout, Schedule, Source, View, maths};

/// Named measurements of one update, such as `worker/entropy`.
pub type Metrics = BTreeMap<String, f32>;

struct ManagerTrainer {
    learner: Learner,
    autoencoder: Optimizer,
    /// β of Eq. 4.
    kl_weight: f32,
    /// Gradients from elsewhere, for the autoencoder's next step.
    added: Vec<Grads>,
}

/// The optimizers, slow critics and running scales of one [`Policy`].
pub struct PolicyTrainer {
    pub(crate) worker: Learner,
    manager: Option<ManagerTrainer>,
    pub(crate) off_policy: Option<OffPolicyTrainer>,
    /// A factor on every learning rate, for decaying them.
    pub rate_scale: f32,
}

impl PolicyTrainer {
    /// A trainer for `policy`.
    pub fn new(policy: &Policy) -> Result<Self> {
        let manager = |manager: &Manager| -> Result<ManagerTrainer> {
            Ok(ManagerTrainer {
                learner: Learner::new(&policy.params, "manager", &manager.level)?,
                autoencoder: Optimizer::new(&policy.params.scope("goals"), &policy.config.goals.optimizer)?,
                kl_weight: 1.0,
                added: Vec::new(),
            })
        };
        Ok(Self {
            worker: Learner::new(&policy.params, "worker", &policy.worker)?,
            manager: policy.manager.as_ref().map(manager).transpose()?,
            off_policy: policy.action_critic.as_ref().map(|(own, _)| OffPolicyTrainer::new(policy, own)).transpose()?,
            rate_scale: 1.0,
        })
    }

    /// Trains every part on `rollout`: the goal autoencoder on its segments, then the manager, then the worker.
    ///
    /// Goals must be states that occur, so an imagined rollout does not train the autoencoder. Call
    /// [`train_goals`](Self::train_goals) with replayed states first.
    pub fn update(
        &mut self,
        policy: &Policy,
        rollout: &Rollout,
        schedule: &Schedule,
        rng: &mut Generator,
    ) -> Result<Metrics> {
        let experiences = [policy.experience(rollout, schedule.lambda, rng)?];
        let mut metrics = Metrics::new();
        if rollout.source == Source::Imagined {
            Error::require(self.manager.as_ref().is_none_or(|manager| manager.autoencoder.steps() > 0), || {
                "imagined steps do not train the goal autoencoder: call `train_goals` with replayed states".into()
            })?;
        } else if let Some(states) = policy.segment_states(rollout)? {
            metrics.extend(self.train_goals(policy, &[states], rng)?);
        }
        metrics.extend(self.train_manager(policy, &experiences, rng)?);
        metrics.extend(self.train_worker(policy, &experiences, schedule, rng)?);
        Ok(metrics)
    }

    /// Trains the worker on `experiences`, which together are one batch.
    pub fn train_worker(
        &mut self,
        policy: &Policy,
        experiences: &[Experience],
        schedule: &Schedule,
        rng: &mut Generator,
    ) -> Result<Metrics> {
        Error::require(self.off_policy.is_none(), || {
            "a policy with an action critic learns by `train_off_policy`".into()
        })?;
        let blocks: Vec<_> = experiences.iter().map(|experience| &experience.worker).collect();
        self.worker.learn(&policy.worker, &blocks, schedule, self.rate_scale, rng)
    }

    /// Takes one step of the manager on the segments in `experiences`, if there are any.
    pub fn train_manager(
        &mut self,
        policy: &Policy,
        experiences: &[Experience],
        rng: &mut Generator,
    ) -> Result<Metrics> {
        let blocks: Vec<_> = experiences.iter().filter_map(|experience| experience.manager.as_ref()).collect();
        match (&mut self.manager, &policy.manager) {
            (Some(trainer), Some(manager)) if !blocks.is_empty() => {
                trainer.learner.learn(&manager.level, &blocks, &Schedule::default(), self.rate_scale, rng)
            }
            _ => Ok(Metrics::new()),
        }
    }

    /// Teaches the manager in hindsight: its goal state for each row of `view` is to be that row of `reached`, in
    /// which the guide's goal was done. The squared error goes straight through the code, so the manager and the goal
    /// decoder both learn from it, each at its next step.
    pub fn teach_manager(
        &mut self,
        policy: &Policy,
        view: &View,
        reached: &Tensor,
        weight: f32,
        rng: &mut Generator,
    ) -> Result<Metrics> {
        let (Some(trainer), Some(Manager { level, autoencoder })) = (&mut self.manager, &policy.manager) else {
            return Ok(Metrics::new());
        };
        policy.shape.check(view)?;
        let backend = policy.params.backend();
        let noise = Noise::new(reached.dim(0)? * level.head.draws(), rng, backend)?;
        let pass = Pass::training(backend);
        let (logits, _) = level.forward(&policy.manager_inputs(view, view.guide.as_ref(), &pass)?, &pass)?;
        let code = level.head.sample(&level.head.distribution(&logits, &pass)?, &noise, &pass)?;
        let goal = autoencoder.decode(&code, needed(&view.state)?, &pass)?;
        let error = pass.squared_error(&goal, &reached.detach())?.mean_all()?;
        let grads = pass.backward(&(&error * f64::from(weight))?)?;
        trainer.learner.added = vec![grads.clone()];
        trainer.added = vec![grads];
        Ok(Metrics::from([("manager/loss_hindsight".into(), error.to_scalar()?)]))
    }

    /// Takes one step of Eq. 4, if the policy has a hierarchy. `states` are blocks of rows, each a pair: states, and
    /// where each led a segment later. The second are rebuilt, and only relative goals read the first.
    pub fn train_goals(&mut self, policy: &Policy, states: &[[Tensor; 2]], rng: &mut Generator) -> Result<Metrics> {
        let (Some(trainer), Some(manager)) = (&mut self.manager, &policy.manager) else { return Ok(Metrics::new()) };
        let backend = policy.params.backend();
        let config = &policy.config.goals;
        Error::require(!states.is_empty(), || "the goal autoencoder needs states to train on".into())?;
        let results = backend.sharded(states.len(), 1, rng, |blocks, rng| -> Result<_> {
            let share = blocks.len() as f64 / states.len() as f64;
            let joined = |side: usize| {
                Tensor::cat(&states[blocks.clone()].iter().map(|pair| &pair[side]).collect::<Vec<_>>(), 0)
            };
            let from = joined(0)?.detach();
            let to = joined(1)?.detach();
            let pass = Pass::training(backend);
            let noise = Noise::new(to.dim(0)? * config.latents, rng, backend)?;
            let (rebuilt, kl) = manager.autoencoder.reconstruct(&from, &to, &noise, &pass)?;
            let error = (pass.squared_error(&rebuilt, &to)?.mean_all()? * share)?;
            let kl = (kl.mean_all()? * share)?;
            let means = [error.to_scalar::<f32>()?, kl.to_scalar()?];
            Ok((pass.backward(&(error + (kl * f64::from(trainer.kl_weight))?)?)?, means))
        })?;
        let (mut grads, means): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        grads.append(&mut trainer.added);
        trainer.autoencoder.step(&grads, self.rate_scale)?;
        let [error, kl] = [0, 1].map(|term| means.iter().map(|means| means[term]).sum::<f32>());
        trainer.kl_weight = maths::adapt(trainer.kl_weight, kl / config.kl_target, 1.0);
        Ok(Metrics::from([("goals/loss_state".into(), error), ("goals/kl".into(), kl)]))
    }

    /// The state, to save beside the policy's parameters.
    pub fn tensors(&self) -> Result<NamedTensors> {
        let mut state = self.worker.tensors()?;
        state.extend(self.off_policy.as_ref().map(OffPolicyTrainer::tensors).transpose()?.unwrap_or_default());
        if let Some(manager) = &self.manager {
            state.extend(manager.learner.tensors()?);
            state.extend(manager.autoencoder.tensors()?);
            state.insert("goals.kl_weight".into(), Tensor::new(&[manager.kl_weight], &Device::Cpu)?);
        }
        Ok(state)
    }

    /// Restores the state from [`tensors`](Self::tensors).
    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        if let Some(manager) = &mut self.manager {
            manager.learner.load(saved)?;
            manager.autoencoder.load(saved)?;
            manager.kl_weight = saved_numbers(saved, "goals.kl_weight", 1)?[0];
        }
        self.off_policy.iter_mut().try_for_each(|trainer| trainer.load(saved))?;
        self.worker.load(saved)
    }
}
