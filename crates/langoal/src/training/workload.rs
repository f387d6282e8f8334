//! The trainer's inner steps, one at a time, to be timed.

use rssm::Batch;

use super::Trainer;
use crate::config::Config;
use crate::method::Collected;
use crate::task::Task;
use crate::{Error, Result};

/// A trainer with one rollout in its replay. The benchmarks time these calls, which are the trainer's own.
pub struct Workload {
    trainer: Trainer,
    batch: Batch,
    collected: Collected,
}

impl Trainer {
    /// One update, whether or not it is due.
    pub(super) fn update(&mut self) -> Result<()> {
        self.replay.iter_mut().try_for_each(|replay| self.learner.update(&self.player.agent, replay).map(drop))
    }
}

impl Workload {
    /// Plays one rollout and takes one step of the world model, which the agent must have.
    pub fn new(task: &Task, config: &Config) -> Result<Self> {
        let mut config = config.clone();
        config.train.imagine_after = 0;
        let mut trainer = Trainer::new(task, &config)?;
        let (batch, collected) = trainer.pool.clone().install(|| {
            let collected = trainer.collect()?;
            let replay = trainer.replay.as_mut();
            let replay =
                replay.ok_or_else(|| Error::Config(format!("the {} agent has no world model", config.agent)))?;
            collected.store(replay)?;
            trainer.learner.learn_world_model(&trainer.player.agent, replay).map(|(batch, _)| (batch, collected))
        })?;
        Ok(Self { trainer, batch, collected })
    }

    /// Imagines `train.starts` rollouts of `train.horizon` steps, with their rewards and returns.
    pub fn imagine(&mut self) -> Result<()> {
        let Trainer { pool, learner, player, .. } = &mut self.trainer;
        pool.install(|| learner.imagine(&player.agent, &self.batch).map(drop))
    }

    /// One whole update: world model, goal autoencoder, imagination, manager and worker.
    pub fn update(&mut self) -> Result<()> {
        self.trainer.pool.clone().install(|| self.trainer.update())
    }

    /// What is learned from one real rollout: the hindsight values' updates, and the worker's PPO.
    pub fn learn_from_real_steps(&mut self) -> Result<()> {
        let Trainer { pool, learner, .. } = &mut self.trainer;
        pool.install(|| learner.learn_from_collected(&self.collected).map(drop))
    }

    /// The trainer.
    pub fn trainer(&self) -> &Trainer {
        &self.trainer
    }

    /// The multiply-adds that the fused layers have done so far. One-hot inputs count only their ones.
    pub fn multiply_adds(&self) -> u64 {
        self.trainer.agent().backend().multiply_adds()
    }
}
