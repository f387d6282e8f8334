//! Training a whole policy.

use std::collections::BTreeMap;

use candle_core::{Device, Tensor};
use fused_nn::{Generator, NamedTensors, Noise, Optimizer, Pass};

use crate::{
    Error, Experience, Policy, Result, Schedule,
    learner::{Learned, Learner, saved_numbers},
    maths,
    rollout::Samples,
};

/// Named measurements of one update, such as `worker/entropy`.
pub type Metrics = BTreeMap<String, f32>;

struct Upper {
    manager: Learner,
    autoencoder: Optimizer,
    /// β of Eq. 4.
    kl_weight: f32,
}

/// The optimizers, slow critics and running scales of one [`Policy`].
pub struct PolicyTrainer {
    worker: Learner,
    upper: Option<Upper>,
    /// A factor on every learning rate, for decaying them.
    pub rate_scale: f32,
}

fn report(level: &str, own_reward: &str, learned: Learned, blocks: &[&Samples]) -> Metrics {
    let mean = |at: usize| blocks.iter().map(|block| block.mean_rewards[at]).sum::<f32>() / blocks.len() as f32;
    let values = [
        ("entropy", learned.entropy),
        ("loss_value", learned.value_loss),
        ("value", learned.value),
        ("return", learned.target),
        ("reward_task", mean(0)),
        ("reward_guidance", mean(1)),
        (own_reward, mean(2)),
    ];
    values.into_iter().map(|(name, value)| (format!("{level}/{name}"), value)).collect()
}

impl PolicyTrainer {
    /// A trainer for `policy`.
    pub fn new(policy: &Policy) -> Result<Self> {
        let upper = |upper: &crate::policy::Upper| -> Result<Upper> {
            Ok(Upper {
                manager: Learner::new(&policy.params, "manager", &upper.manager)?,
                autoencoder: Optimizer::new(&policy.params.scope("goals"), &policy.config.goals.optimizer)?,
                kl_weight: 1.0,
            })
        };
        let worker = Learner::new(&policy.params, "worker", &policy.worker)?;
        Ok(Self { worker, upper: policy.upper.as_ref().map(upper).transpose()?, rate_scale: 1.0 })
    }

    /// Trains the worker on `experiences`, which together are one batch.
    pub fn train_worker(
        &mut self,
        policy: &Policy,
        experiences: &[Experience],
        schedule: &Schedule,
        rng: &mut Generator,
    ) -> Result<Metrics> {
        schedule.check()?;
        let blocks: Vec<_> = experiences.iter().map(|experience| &experience.worker).collect();
        let learned = self.worker.learn(&policy.worker, &policy.params, &blocks, (schedule, self.rate_scale), rng)?;
        Ok(report("worker", "reward_goal", learned, &blocks))
    }

    /// Takes one step of the manager on the segments in `experiences`, if there are any.
    pub fn train_manager(
        &mut self,
        policy: &Policy,
        experiences: &[Experience],
        rng: &mut Generator,
    ) -> Result<Metrics> {
        let blocks: Vec<_> = experiences.iter().filter_map(|experience| experience.manager.as_ref()).collect();
        let (Some(own), Some(upper), false) = (&mut self.upper, &policy.upper, blocks.is_empty()) else {
            return Ok(Metrics::new());
        };
        let pace = (&Schedule::default(), self.rate_scale);
        let learned = own.manager.learn(&upper.manager, &policy.params, &blocks, pace, rng)?;
        let mut metrics = report("manager", "reward_explore", learned, &blocks);
        metrics.insert("manager/entropy_bonus".into(), own.manager.entropy_bonus);
        Ok(metrics)
    }

    /// Takes one step of Eq. 4, if the policy has a hierarchy. `states` are blocks of rows, each a pair: states, and
    /// where each led about a segment later. The second are rebuilt, and only relative goals read the first.
    pub fn train_goals(&mut self, policy: &Policy, states: &[[Tensor; 2]], rng: &mut Generator) -> Result<Metrics> {
        let (Some(own), Some(upper)) = (&mut self.upper, &policy.upper) else { return Ok(Metrics::new()) };
        let (backend, config) = (policy.params.backend(), &policy.config.goals);
        Error::require(!states.is_empty(), || "the goal autoencoder needs states to train on".into())?;
        let results = backend.sharded(states.len(), 1, rng, |blocks, rng| -> Result<_> {
            let share = blocks.len() as f64 / states.len() as f64;
            let joined = |side: usize| {
                Tensor::cat(&states[blocks.clone()].iter().map(|pair| &pair[side]).collect::<Vec<_>>(), 0)
            };
            let (pass, from, states) = (Pass::training(backend), joined(0)?.detach(), joined(1)?.detach());
            let noise = Noise::new(states.dim(0)? * config.latents, rng, backend)?;
            let (rebuilt, kl) = upper.autoencoder.reconstruct(&from, &states, &noise, &pass)?;
            let (error, kl) =
                ((pass.squared_error(&rebuilt, &states)?.mean_all()? * share)?, (kl.mean_all()? * share)?);
            let means = [error.to_scalar::<f32>()?, kl.to_scalar()?];
            Ok((pass.backward(&(error + (kl * f64::from(own.kl_weight))?)?)?, means))
        })?;
        let (grads, means): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        own.autoencoder.step(&grads, self.rate_scale)?;
        let [error, kl] = [0, 1].map(|at| means.iter().map(|means| means[at]).sum::<f32>());
        own.kl_weight = maths::adapt(own.kl_weight, kl / config.kl_target, 1.0);
        Ok(Metrics::from([("goals/loss_state".into(), error), ("goals/kl".into(), kl)]))
    }

    /// The state, to save beside the policy's parameters.
    pub fn tensors(&self) -> Result<NamedTensors> {
        let mut state = self.worker.tensors()?;
        if let Some(upper) = &self.upper {
            state.extend(upper.manager.tensors()?.into_iter().chain(upper.autoencoder.tensors()?));
            state.insert("goals.kl_weight".into(), Tensor::new(&[upper.kl_weight], &Device::Cpu)?);
        }
        Ok(state)
    }

    /// Restores the state from [`tensors`](Self::tensors).
    pub fn load(&mut self, saved: &NamedTensors) -> Result<()> {
        if let Some(upper) = &mut self.upper {
            upper.manager.load(saved)?;
            upper.autoencoder.load(saved)?;
            upper.kl_weight = saved_numbers(saved, "goals.kl_weight", 1)?[0];
        }
        self.worker.load(saved)
    }
}
