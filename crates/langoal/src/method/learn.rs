//! Training: every gradient step of an agent.

use std::sync::Arc;

use candle_core::Tensor;
use fused_nn::{Generator, NamedTensors, generator};
use hier_policy::hindsight::Windows;
use hier_policy::{Experience, Metrics, Policy, PolicyTrainer, Schedule, SkillTrainer};
use rssm::{Batch, ModelTrainer, Replay, State, Transition};

use super::heads::HeadLearner;
use super::hindsight::{ValueLearner, imagined_windows};
use super::off_policy::transitions;
use super::relabel::relabelled;
use super::replayed::replayed;
use super::{Collected, imagine};
use crate::agent::Agent;
use crate::config::Config;
use crate::{Error, Result};

/// The optimizers of one [`Agent`]. It changes the weights, which the agent's clones and players share.
pub struct Learner {
    /// As it was at the start. Its networks are the trained ones.
    agent: Agent,
    model: Option<ModelTrainer>,
    policy: Option<PolicyTrainer>,
    skills: Option<SkillTrainer>,
    pub(crate) values: Option<ValueLearner>,
    heads: HeadLearner,
    pub(crate) updates: u64,
    pub(crate) rng: Generator,
}

impl Learner {
    /// A learner for `agent`.
    pub fn new(agent: &Agent) -> Result<Self> {
        let Agent { config, networks, .. } = agent;
        let model = |_| ModelTrainer::new(&networks.params.scope("model"), &config.train.optimizer, config.train.shard);
        Ok(Self {
            agent: agent.clone(),
            model: networks.model.as_ref().map(model).transpose()?,
            policy: networks.policy.as_ref().map(PolicyTrainer::new).transpose()?,
            skills: networks.skills.as_ref().map(SkillTrainer::new).transpose()?,
            values: networks.values.as_ref().map(|own| ValueLearner::new(agent, &own.network)).transpose()?,
            heads: HeadLearner::new(agent)?,
            updates: 0,
            rng: generator(config.seed, "learning"),
        })
    }

    /// One update: the world model on a batch of `replay`, then the goal autoencoder on its states, and the manager
    /// and the worker on what the model imagines from them. It needs no environment.
    ///
    /// `agent` is the one that filled the replay, and knows its goals.
    pub fn update(&mut self, agent: &Agent, replay: &mut Replay) -> Result<Metrics> {
        // Eq. 2 and 3.
        let (batch, mut experiences) = self.learn_world_model(agent, replay)?;
        // Imagined trajectories, with the rewards of Eq. 6 and the returns of Eq. 10.
        let mut windows = Vec::new();
        if self.imagines() && experiences.is_empty() {
            (experiences, windows) = self.imagine(agent, &batch)?;
        }
        let Config { train, policy: settings, hindsight, .. } = &self.agent.config;
        let mut metrics = batch.metrics.clone();
        if let (Some(policy), Some(trainer)) = (&self.agent.networks.policy, &mut self.policy) {
            // Eq. 4.
            if settings.hierarchy {
                let mut pairs = batch.pairs(if settings.goals.relative { train.interval } else { 0 })?;
                let teaches = hindsight.manager > 0.0 && !experiences.is_empty();
                let lesson = teaches.then(|| relabelled(agent, &batch, &mut self.rng)).transpose()?.flatten();
                if let Some((view, reached)) = lesson {
                    metrics.extend(trainer.teach_manager(policy, &view, &reached, hindsight.manager, &mut self.rng)?);
                    // Deeds get as much of the codes as all other states together.
                    let at_deeds = view.state.map(|start| [start, reached]);
                    pairs.extend(at_deeds.iter().cycle().take(pairs.len().max(1)).cloned());
                }
                if !pairs.is_empty() {
                    metrics.extend(trainer.train_goals(policy, &pairs, &mut self.rng)?);
                }
            }
            if agent.architecture.action_critic && self.updates >= train.imagine_after {
                metrics.extend(trainer.train_off_policy(policy, &transitions(agent, &batch)?, &mut self.rng)?);
            }
            // Eq. 9 and 11, for each level.
            metrics.extend(trainer.train_manager(policy, &experiences, &mut self.rng)?);
            if train.worker_imagined && !experiences.is_empty() {
                metrics.extend(trainer.train_worker(policy, &experiences, &train.imagined, &mut self.rng)?);
            }
        }
        if let (Some(values), Some(prior), false) = (&mut self.values, &agent.networks.values, windows.is_empty()) {
            values.update(agent, &prior.network, windows)?;
        }
        self.updates += 1;
        Ok(metrics)
    }

    fn imagines(&self) -> bool {
        let Agent { config, architecture, .. } = &self.agent;
        config.imagines() && !architecture.action_critic && self.updates >= config.train.imagine_after
    }

    /// If the critic learns from replay too, that takes imagined rollouts, which are returned.
    pub(crate) fn learn_world_model(&mut self, agent: &Agent, replay: &mut Replay) -> Result<(Batch, Vec<Experience>)> {
        Error::require(Arc::ptr_eq(&agent.networks, &self.agent.networks), || {
            "this learner is another agent's".into()
        })?;
        let train = &self.agent.config.train;
        let trains_critic =
            train.replay_critic > 0.0 && self.agent.config.critic_learns_from_replay() && self.imagines();
        let (Some(model), Some(trainer)) = (&self.agent.networks.model, &mut self.model) else {
            return Err(Error::Config(format!("the {} agent has no world model", self.agent.config.agent)));
        };
        replay.reward_units = agent.reward_units();
        let goals = agent.vocabulary().map_or(&self.agent.networks.one_hot_captions[..], |own| own.embeddings());
        let (Some(policy), Some(critic), true) = (&self.agent.networks.policy, &mut self.policy, trains_critic) else {
            return Ok((trainer.update(model, replay, goals, &mut self.rng)?, Vec::new()));
        };
        let (mut batch, imagined) =
            trainer.update_with(model, replay, goals, &mut self.rng, |posterior, pass, rng| {
                let (replayed, imagined) = replayed(agent, policy, posterior, pass, rng)?;
                let loss = critic.replay_loss(policy, &replayed, train.imagined.lambda, pass)?;
                Ok::<_, Error>((Some((loss * f64::from(train.replay_critic))?), imagined))
            })?;
        critic.add_gradients(batch.take_gradients());
        Ok((batch, imagined.into_iter().flatten().collect()))
    }

    /// Rollouts from random states of `batch`.
    pub(crate) fn imagine(&mut self, agent: &Agent, batch: &Batch) -> Result<(Vec<Experience>, Vec<Windows>)> {
        let Some(policy) = &self.agent.networks.policy else { return Ok(Default::default()) };
        let starts = batch.starts(self.agent.config.train.starts, &mut self.rng)?;
        let Some((states, transitions)) = starts else { return Ok(Default::default()) };
        experiences(agent, policy, &states, &transitions, &mut self.rng)
    }

    /// How many [updates](Self::update) it has made.
    pub fn updates(&self) -> u64 {
        self.updates
    }

    /// Sets the policies' and the hindsight values' learning rates to those for environment step `step`: see `train.decay_steps`.
    pub fn decay_rates(&mut self, step: u64) {
        let decay_steps = self.agent.config.train.decay_steps;
        let scale = if decay_steps == 0 { 1.0 } else { 1.0 - 0.8 * (step as f32 / decay_steps as f32).min(1.0) };
        self.policy.iter_mut().for_each(|trainer| trainer.rate_scale = scale);
        self.skills.iter_mut().for_each(|trainer| trainer.rate_scale = scale);
        self.values.iter_mut().for_each(|values| values.trainer.rate_scale = scale);
    }

    /// All that is learned from a fresh rollout: PPO for the worker if `train.worker_real` is on, and for a skill manager
    /// on its choices; the hindsight values; and the heads for goals and masks.
    pub fn learn_from_collected(&mut self, collected: &Collected) -> Result<Metrics> {
        let Self { agent, policy: trainer, values, heads, rng, .. } = self;
        let Agent { config: Config { train, .. }, networks, .. } = &*agent;
        let worker = || -> Result<Metrics> {
            let (Some(policy), Some(trainer)) = (&networks.policy, trainer) else { return Ok(Metrics::new()) };
            let mut metrics = heads.learn(agent, collected, trainer.rate_scale)?;
            if train.worker_real {
                let experience = policy.worker_experience(&collected.rollout, train.real.lambda)?;
                let own = trainer.train_worker(policy, &[experience], &train.real, rng)?;
                metrics.extend(own.into_iter().map(|(key, value)| (key.replace("worker/", "worker_real/"), value)));
            }
            Ok(metrics)
        };
        let values = || {
            values
                .as_mut()
                .zip(networks.values.as_ref())
                .map(|(own, prior)| own.learn(agent, &prior.network, collected))
        };
        let (metrics, of_values) = agent.backend().join(worker, values);
        let mut metrics = metrics?;
        metrics.extend(of_values.transpose()?.unwrap_or_default());
        // A world model's trainer updates its scaler from replay.
        if let Some(scaler) = networks.scaler.as_ref().filter(|_| networks.model.is_none()) {
            let numbers: Vec<_> = collected.seen[1..].iter().flat_map(|seen| &seen.numbers).collect();
            let rows: Vec<Vec<f32>> = Tensor::cat(&numbers, 0)?.to_vec2()?;
            scaler.update(&rows.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        }
        metrics.extend(self.learn_skills(collected)?);
        Ok(metrics)
    }

    /// The skill manager gets the rewards and each transition's novelty.
    fn learn_skills(&mut self, Collected { choices, rollout, novelty, .. }: &Collected) -> Result<Metrics> {
        let (Some(manager), Some(trainer)) = (&self.agent.networks.skills, &mut self.skills) else {
            return Ok(Metrics::new());
        };
        // A rollout holds only a few segments of each row, and their returns are noisy, so the critic is trusted more.
        let schedule = Schedule { epochs: 4, lambda: 0.3, ..Schedule::default() };
        let mut rollout = rollout.clone();
        for (reward, bonus) in rollout.rewards.iter_mut().zip(novelty) {
            *reward += self.agent.config.policy.explore_weight * bonus;
        }
        Ok(trainer.train(manager, choices, &rollout, &schedule, &mut self.rng)?)
    }

    /// The optimizers' moments, the slow critics and the running scales.
    pub(crate) fn tensors(&self) -> Result<NamedTensors> {
        let mut tensors = NamedTensors::new();
        tensors.extend(self.model.as_ref().map(ModelTrainer::tensors).transpose()?.unwrap_or_default());
        tensors.extend(self.policy.as_ref().map(PolicyTrainer::tensors).transpose()?.unwrap_or_default());
        tensors.extend(self.skills.as_ref().map(SkillTrainer::tensors).transpose()?.unwrap_or_default());
        tensors.extend(self.values.as_ref().map(|own| own.trainer.tensors()).transpose()?.unwrap_or_default());
        tensors.extend(self.heads.tensors()?);
        Ok(tensors)
    }

    pub(crate) fn load(&mut self, tensors: &NamedTensors) -> Result<()> {
        self.model.iter_mut().try_for_each(|trainer| trainer.load(tensors))?;
        self.policy.iter_mut().try_for_each(|trainer| trainer.load(tensors))?;
        self.values.iter_mut().try_for_each(|values| values.trainer.load(tensors))?;
        self.heads.load(tensors, self.agent.backend().device())?;
        Ok(self.skills.iter_mut().try_for_each(|trainer| trainer.load(tensors))?)
    }
}

/// Rollouts from `states`, which `transitions` led to, with each level's rewards and returns. If the hindsight
/// values learn from them, they come as windows too.
pub(super) fn experiences(
    agent: &Agent,
    policy: &Policy,
    states: &State,
    transitions: &[Transition],
    rng: &mut Generator,
) -> Result<(Vec<Experience>, Vec<Windows>)> {
    let train = &agent.config.train;
    // On the CPU a few dozen shards keep the threads busy, and large ones multiply faster. A GPU takes them whole.
    let shard = if agent.backend().is_fused() { train.shard.max(train.starts.div_ceil(32)) } else { usize::MAX };
    let weight = if train.worker_real { train.imagined_weight } else { 1.0 };
    let shards = agent.backend().sharded(transitions.len(), shard, rng, |range, rng| {
        let start = states.select(&range.clone().map(|row| row as u32).collect::<Vec<_>>())?;
        let share = agent.config.hindsight.imagined_weight * range.len() as f32 / transitions.len() as f32;
        let imagined = imagine(agent, start, &transitions[range], rng, |_, _| {})?;
        let experience = policy.experience(&imagined.rollout, train.imagined.lambda, rng)?.with_worker_weight(weight);
        let teaches_values = agent.config.imagines_for_values() && agent.networks.values.is_some();
        Ok::<_, Error>((experience, teaches_values.then(|| imagined_windows(agent, &imagined, share)).transpose()?))
    })?;
    let (experiences, windows): (Vec<_>, Vec<_>) = shards.into_iter().unzip();
    Ok((experiences, windows.into_iter().flatten().collect()))
}
