//! LanGoal's Algorithm 1. Every agent is a setting of this one loop.

mod estimate;
pub(crate) mod imagination;
mod progress;
pub(crate) mod replay;
mod state;
mod workload;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::Tensor;
use fused_nn::{Generator, Noise, Optimizer, Params, Pass, generator};
use hier_policy::{Experience, Metrics, PolicyTrainer, Rollout};
use rand::seq::SliceRandom;
use rayon::ThreadPool;
use rssm::State;

use crate::agent::Senses;
use crate::arena::{Arena, Mode};
use crate::env::Adviser;
use crate::lane::Row;
use crate::{Agent, Config, Error, Evaluation, Result, Task};
pub use estimate::Estimate;
use progress::Tally;
pub use progress::{Iteration, Progress};
use replay::{Chunk, Latents, Replay};
pub use workload::Workload;

/// Trains an agent in memory. A [`Run`](crate::Run) adds logs and checkpoints.
///
/// The same config gives the same run on any number of threads.
pub struct Trainer {
    task: Task,
    agent: Agent,
    adviser: Option<Adviser>,
    arena: Arena,
    pub(crate) replay: Replay,
    model_optimizer: Option<Optimizer>,
    policy_trainer: Option<PolicyTrainer>,
    updates: u64,
    rng: Generator,
    tally: Tally,
    /// When this process began to train, and at which step.
    began: (std::time::Instant, u64),
    stop: Arc<AtomicBool>,
    pool: Arc<ThreadPool>,
}

/// The posterior states of a batch of replay, in blocks, and their real moments.
struct Batch {
    states: Vec<State>,
    rows: Vec<Row>,
}

impl Batch {
    /// For each block: states, and where each led a segment later, or at least half of one if its sequence ends.
    fn segments(&self, config: &Config) -> Result<Vec<[Tensor; 2]>> {
        let length = config.train.length;
        let span = if config.policy.goals.relative { config.train.interval } else { 0 };
        let of_block = |State { deter, .. }: &State| {
            let rows = deter.dim(0)? / length;
            let after = |ahead: usize| {
                let steps = (0..length.saturating_sub(span / 2).max(1)).map(|t| (t + ahead).min(length - 1));
                Tensor::cat(&steps.map(|t| deter.narrow(0, t * rows, rows)).collect::<Result<Vec<_>, _>>()?, 0)
            };
            Ok([after(0)?, after(span)?])
        };
        self.states.iter().map(of_block).collect()
    }
}

pub(crate) fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    // candle's backward recurses once for each operation of a scan.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(256 << 20).build();
    Ok(Arc::new(pool.map_err(|error| Error::Config(format!("cannot start {threads} threads: {error}")))?))
}

impl Trainer {
    /// An untrained agent for `task`. A config that is too large for the machine is refused before it allocates.
    pub fn new(task: &Task, config: &Config) -> Result<Self> {
        Self::with_guide_of(task, config, config)
    }

    /// As [`new`](Self::new), with the guide built from `guided`, which names a run's own answer cache.
    pub(crate) fn with_guide_of(task: &Task, config: &Config, guided: &Config) -> Result<Self> {
        config.validate()?;
        let (spec, backend, pool) = (task.spec()?, config.backend()?, pool(config.threads)?);
        let stop = Arc::<AtomicBool>::default();
        let mut adviser = task.adviser(guided)?;
        adviser.iter_mut().for_each(|adviser| adviser.guide.stop_on(stop.clone()));
        let senses = Senses::new(config, &spec, adviser.as_ref().map(|adviser| &*adviser.encoder))?;
        estimate::refuse_if_too_large(&Agent::new(config, spec.clone(), senses.clone(), Params::counting())?)?;
        let agent = Agent::new(config, spec, senses, Params::new(config.seed, backend))?;
        let optimizer = |_| Optimizer::new(&agent.params.scope("model"), &config.train.optimizer);
        Ok(Self {
            task: task.clone(),
            adviser,
            arena: Arena::new(task, &agent, config.train.envs, Mode::Train, config.seed)?,
            replay: Replay::new(config, agent.spec.deeds.len()),
            model_optimizer: agent
                .model
                .as_ref()
                .map(optimizer)
                .transpose()
                .map_err(Error::in_table("train.optimizer"))?,
            policy_trainer: agent
                .policy
                .as_ref()
                .map(PolicyTrainer::new)
                .transpose()
                .map_err(Error::in_table("policy"))?,
            agent,
            updates: 0,
            rng: generator(config.seed, "learning"),
            tally: Tally::default(),
            began: (std::time::Instant::now(), 0),
            stop,
            pool,
        })
    }

    /// Plays one rollout in every environment, and learns from it.
    ///
    /// After [`Error::Stopped`] or a guide's error nothing is lost, and the next call carries on.
    pub fn iterate(&mut self) -> Result<Iteration> {
        self.pool.clone().install(|| {
            if self.updates >= self.updates_due() {
                let rollout = self.collect_or_rewind()?;
                self.learn_from_real_steps(&rollout)?;
            }
            while self.updates < self.updates_due() {
                self.check_stop()?;
                self.update()?;
            }
            Ok(self.close_iteration())
        })
    }

    /// Acts under the guide's and the manager's goals, and keeps the steps for replay.
    fn collect(&mut self) -> Result<Rollout> {
        let (mut rollout, mut chunk, mut latents) = (Rollout::default(), Chunk::default(), Latents::default());
        let (agent, config) = (&self.agent, &self.agent.config);
        self.arena.begin(agent, self.adviser.as_mut())?;
        for tick in 0..=config.train.rollout {
            self.check_stop()?;
            let Arena { play, mind, .. } = &self.arena;
            if let Some(state) = &mind.state {
                chunk.push(&play.lanes)?;
                if tick < config.train.rollout && tick.is_multiple_of(config.train.length) {
                    latents.push(state, config.model.classes)?;
                }
            }
            if tick == config.train.rollout {
                // This step is never taken. It supplies the values that the returns end in.
                rollout.steps.extend(self.arena.decide(agent)?);
                break;
            }
            rollout.steps.extend(self.arena.tick(agent, self.adviser.as_mut())?);
            for row in self.arena.play.lanes.iter().map(|lane| &lane.row) {
                rollout.rewards.push(row.reward);
                rollout.guidance.extend(self.adviser.as_ref().map(|_| row.guidance));
                rollout.continues.push(f32::from(!row.terminal));
                rollout.resets.push(row.first);
            }
        }
        if agent.model.is_some() {
            self.replay.add(chunk, latents);
        }
        self.agent.senses = self.arena.play.senses.clone();
        Ok(rollout)
    }

    /// PPO for the worker on the steps that it has just taken.
    fn learn_from_real_steps(&mut self, rollout: &Rollout) -> Result<()> {
        let (Some(policy), Some(trainer)) = (&self.agent.policy, &mut self.policy_trainer) else { return Ok(()) };
        let train = &self.agent.config.train;
        trainer.rate_scale = train.rate_scale(self.arena.play.step);
        if train.worker_real {
            let experience = policy.experience(rollout, train.real.lambda, &mut self.rng)?;
            let metrics = trainer.train_worker(policy, &[experience], &train.real, &mut self.rng)?;
            self.tally.add(metrics.into_iter().map(|(key, value)| (key.replace("worker/", "worker_real/"), value)));
        }
        Ok(())
    }

    /// One update: the world model on replay, then the policies on what it imagines from there.
    fn update(&mut self) -> Result<()> {
        let batch = self.learn_world_model()?;
        let config = &self.agent.config;
        let imagines =
            self.updates >= config.train.imagine_after && (config.policy.hierarchy || config.train.worker_imagined);
        let experiences = if imagines { self.imagine(&batch)? } else { Vec::new() };
        if let (Some(policy), Some(trainer)) = (&self.agent.policy, &mut self.policy_trainer) {
            let (train, rng) = (&self.agent.config.train, &mut self.rng);
            trainer.rate_scale = train.rate_scale(self.arena.play.step);
            self.tally.add(trainer.train_goals(policy, &batch.segments(&self.agent.config)?, rng)?);
            self.tally.add(trainer.train_manager(policy, &experiences, rng)?);
            if train.worker_imagined && !experiences.is_empty() {
                self.tally.add(trainer.train_worker(policy, &experiences, &train.imagined, rng)?);
            }
        }
        self.updates += 1;
        Ok(())
    }

    /// One step on Eq. 3.
    fn learn_world_model(&mut self) -> Result<Batch> {
        let (agent, config, backend) = (&self.agent, &self.agent.config, self.agent.backend());
        let (Some(model), Some(optimizer)) = (&agent.model, &mut self.model_optimizer) else {
            return Err(Error::Config(format!("the {} agent has no world model", config.agent)));
        };
        let (windows, replay) = (self.replay.sample(&mut self.rng), &self.replay);
        let shards = backend.sharded(windows.len(), config.train.shard, &mut self.rng, |range, rng| -> Result<_> {
            let (share, count) = (range.len() as f32 / windows.len() as f32, range.len() as u32);
            let (data, rows) = replay.sequences(&windows[range], agent)?;
            let (pass, noise) = (Pass::training(backend), Noise::new(rows.len() * config.model.latents, rng, backend)?);
            let loss = model.loss(&data, &noise, &pass)?;
            let ends = loss.states.select(&(rows.len() as u32 - count..rows.len() as u32).collect::<Vec<_>>())?;
            let terms: Vec<_> = loss.terms.into_iter().map(|(name, value)| (name, value * share)).collect();
            Ok((pass.backward(&(loss.total * f64::from(share))?)?, (loss.states, rows, ends, terms)))
        })?;
        let (grads, shards): (Vec<_>, Vec<_>) = shards.into_iter().unzip();
        let mut metrics = Metrics::from([("model/gradient_norm".into(), optimizer.step(&grads, 1.0)?)]);
        let (mut batch, mut latents) = (Batch { states: Vec::new(), rows: Vec::new() }, Latents::default());
        for (states, rows, ends, terms) in shards {
            terms.into_iter().for_each(|(name, value)| *metrics.entry(format!("model/{name}")).or_default() += value);
            latents.push(&ends, config.model.classes)?;
            batch.states.push(states);
            batch.rows.extend(rows);
        }
        self.replay.refresh(&windows, &latents);
        self.tally.add(metrics);
        Ok(batch)
    }

    /// Rollouts from states of `batch`, with each level's rewards and returns.
    fn imagine(&mut self, batch: &Batch) -> Result<Vec<Experience>> {
        let (agent, train) = (&self.agent, &self.agent.config.train);
        let mut living: Vec<u32> = (0..).zip(&batch.rows).filter(|(_, row)| !row.terminal).map(|(at, _)| at).collect();
        let (Some(model), Some(policy), false) = (&agent.model, &agent.policy, living.is_empty()) else {
            return Ok(Vec::new());
        };
        living.shuffle(&mut self.rng);
        let (states, starts) = (State::stack(&batch.states)?, living.into_iter().cycle().take(train.starts));
        let starts: Vec<u32> = starts.collect();
        // However many starts there are, a few dozen shares keep the threads busy, and large ones multiply faster.
        let shard = train.shard.max(train.starts.div_ceil(32));
        agent.backend().sharded(starts.len(), shard, &mut self.rng, |range, rng| {
            let rows: Vec<Row> = starts[range.clone()].iter().map(|&at| batch.rows[at as usize]).collect();
            let rollout = imagination::imagine(agent, (model, policy), states.select(&starts[range])?, &rows, rng)?;
            Ok(policy.experience(&rollout, train.imagined.lambda, rng)?)
        })
    }

    fn updates_due(&self) -> u64 {
        let train = &self.agent.config.train;
        let due = train.replayed(self.arena.play.step) / (train.batch * train.length) as f64;
        if self.agent.model.is_some() { due as u64 } else { 0 }
    }

    fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    /// The environment steps taken so far. Training goes by whole rollouts, so it can end a little over its budget.
    pub fn step(&self) -> u64 {
        self.arena.play.step
    }

    /// Whether the budget of steps is used up and learned from.
    pub fn is_done(&self) -> bool {
        self.step() >= self.agent.config.steps && self.updates >= self.updates_due()
    }

    /// The agent as it is now.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// A flag that any thread or signal handler can raise, to end the current call with [`Error::Stopped`].
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    /// Plays `eval.episodes` fresh worlds. Training goes on afterwards as if it had not.
    pub fn evaluate(&mut self) -> Result<Evaluation> {
        let Self { agent, task, adviser, arena, stop, pool, .. } = self;
        let step = arena.play.step;
        pool.install(|| crate::evaluate::evaluate(agent, task, adviser.as_mut(), step, stop))
    }
}

impl crate::TrainConfig {
    /// The steps to have replayed by `step`: the integral of the ratio.
    fn replayed(&self, step: u64) -> f64 {
        let (step, fade) = (step as f64, self.ratio_fade as f64);
        f64::from(self.ratio) * if fade == 0.0 { step } else { 2.0 * fade * ((1.0 + step / fade).sqrt() - 1.0) }
    }

    fn rate_scale(&self, step: u64) -> f32 {
        if self.decay_steps == 0 { 1.0 } else { 1.0 - 0.8 * (step as f32 / self.decay_steps as f32).min(1.0) }
    }
}
