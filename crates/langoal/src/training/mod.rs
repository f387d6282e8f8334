//! Running the method: when it acts and when it learns, what it reports, and its state.

mod estimate;
mod progress;
mod rules;
mod state;
mod warnings;
mod workload;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use plan_verify::{Domain, Verifier};
use rayon::ThreadPool;
use rssm::Replay;

use crate::agent::{Agent, Networks};
use crate::config::Config;
use crate::evaluation::{evaluate, evaluate_in_training};
use crate::goals::SharedGuide;
use crate::method::{Collected, Learner, check_stop};
use crate::play::Player;
use crate::task::{Evaluation, Task, VecEnv};
use crate::{Error, Result};
pub use estimate::Estimate;
use progress::MetricMeans;
use progress::Pace;
pub use progress::{Iteration, Progress};
use rules::RuleLearner;
pub(crate) use state::TrainerState;
use warnings::GuidanceSeen;
pub use workload::Workload;

/// Trains an agent in memory. A [`Run`](crate::Run) adds logs and checkpoints.
///
/// The same config gives the same run on any number of threads.
pub struct Trainer {
    task: Task,
    envs: VecEnv,
    player: Player,
    pub(crate) replay: Option<Replay>,
    pub(crate) learner: Learner,
    rules: Option<RuleLearner>,
    /// Under `train.overlap`: a copy of the weights from the end of the last iteration, to play with.
    acting: Option<Arc<Networks>>,
    means: MetricMeans,
    /// The latest rollout has passed a multiple of `eval.every`, and its iteration has not ended.
    owes_evaluation: bool,
    warnings: Vec<String>,
    seen: GuidanceSeen,
    /// When this process began to train.
    began: Instant,
    pace: Pace,
    stop: Arc<AtomicBool>,
    pool: Arc<ThreadPool>,
}

impl Trainer {
    /// Plays one rollout in every environment, learns from it, and evaluates the agent if `eval.every` asks for that.
    ///
    /// After a stop, or an error of the guide or the environment, the rollout is taken back and the next call carries on.
    pub fn iterate(&mut self) -> Result<Iteration> {
        self.pool.clone().install(|| {
            if let Some(acting) = self.acting.clone() {
                if !self.owes_evaluation {
                    let collected = self.or_rewind(|trainer| trainer.collect_while_updating(&acting))?;
                    self.learn_from_real_steps(&collected)?;
                    acting.params.load(&self.agent().networks.params.tensors())?;
                }
            } else {
                if self.step() == 0 || !(self.owes_updates() || self.owes_evaluation) {
                    let collected = self.or_rewind(Self::collect)?;
                    self.learn_from_real_steps(&collected)?;
                }
                let Self { learner, player, replay, means, envs, stop, .. } = self;
                catch_up(learner, &player.agent, replay.as_mut(), envs.steps(), means, stop)?;
            }
            let Self { task, player, stop, .. } = &*self;
            let evaluate = || evaluate_in_training(&player.agent, task, player.guide(), self.step(), stop);
            let evaluation = (self.owes_evaluation && self.config().eval.every > 0).then(evaluate).transpose()?;
            self.owes_evaluation = false;
            Ok(self.close_iteration(evaluation))
        })
    }

    fn collect(&mut self) -> Result<Collected> {
        self.player.collect_until(&mut self.envs, &self.stop)
    }

    /// Plays with the weights `acting`, while the agent's own get the updates for the steps before this rollout.
    fn collect_while_updating(&mut self, acting: &Arc<Networks>) -> Result<Collected> {
        let Self { learner, player, replay, means, envs, stop, .. } = self;
        let agent = player.agent.clone();
        let step = envs.steps();
        player.agent.networks = acting.clone();
        let (collected, updated) = agent.backend().join(
            || player.collect_until(envs, stop),
            || catch_up(learner, &agent, replay.as_mut(), step, means, stop),
        );
        player.agent.networks = agent.networks;
        updated.and(collected)
    }

    /// Keeps the fresh rollout for replay, learns the rules from it, and runs PPO for the worker and a skill manager.
    fn learn_from_real_steps(&mut self, collected: &Collected) -> Result<()> {
        self.warn_of_ineffective_guidance(collected);
        let taken = collected.rollout.resets.iter().filter(|&&is_reset| !is_reset).count() as u64;
        let every = self.config().eval.every;
        self.owes_evaluation = self.step().checked_div(every) > (self.step() - taken).checked_div(every);
        self.means.add(collected.intrinsic_rewards(&self.player.agent.functions.rewards));
        self.agent().backend().clone().autoreleased(|| {
            self.replay.iter_mut().try_for_each(|replay| collected.store(replay))?;
            self.rules.iter_mut().try_for_each(|rules| rules.end_rollout(&collected.trials, &mut self.player))?;
            self.learner.decay_rates(self.step());
            self.means.add(self.learner.learn_from_collected(collected)?);
            Ok(())
        })
    }

    /// Whether updates are left of an iteration that was stopped. Overlapped ones wait for the next rollout instead.
    fn owes_updates(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| !replay.chunks().is_empty())
            && self.acting.is_none()
            && self.learner.updates() < updates_due(self.agent(), self.step())
    }
}

/// The updates that the replay ratio asks for by `step`. Recorded steps count as steps.
fn updates_due(agent: &Agent, step: u64) -> u64 {
    agent.config.train.updates_by(step + agent.recorded_steps) as u64
}

/// Makes the updates that are due by `step`: the world model on replay, then the policies on what it imagines.
fn catch_up(
    learner: &mut Learner,
    agent: &Agent,
    replay: Option<&mut Replay>,
    step: u64,
    means: &mut MetricMeans,
    stop: &AtomicBool,
) -> Result<()> {
    let Some(replay) = replay.filter(|replay| !replay.chunks().is_empty()) else { return Ok(()) };
    learner.decay_rates(step);
    while learner.updates() < updates_due(agent, step) {
        check_stop(stop)?;
        means.add(agent.backend().autoreleased(|| learner.update(agent, replay))?);
    }
    Ok(())
}

impl Trainer {
    /// An untrained agent for `task`. A config that is too large for the machine is refused before it allocates.
    pub fn new(task: &Task, config: &Config) -> Result<Self> {
        config.validate()?;
        config.open_device()?;
        Self::start(task, config, SharedGuide::of(task, config)?)
    }

    pub(crate) fn start(task: &Task, config: &Config, guide: Option<SharedGuide>) -> Result<Self> {
        // An environment may change the working folder.
        let absolute = |path| std::path::absolute(path).map_err(Error::io("read", path));
        let recordings = config.recordings.as_deref().map(absolute).transpose()?;
        let encoder = guide.as_ref().and_then(|guide| guide.encoder.as_deref());
        let agent = Agent::with_encoder(task, config, encoder)?;
        let mut warnings = config.warnings();
        warnings.extend(agent.knowledge.unreported_goals().filter(|_| config.agent.is_guided()));
        let belief = config.learns_rules().then(|| task.first_belief(&agent.spec, config)).transpose()?;
        let rules = belief.map(|belief| RuleLearner::new(belief, config.seed));
        let mut trainer = Self { warnings, rules, ..Self::around(task, agent, guide)? };
        if let (Some(path), Some(replay)) = (&recordings, &mut trainer.replay) {
            let agent = &mut trainer.player.agent;
            trainer.pool.install(|| crate::recording::fill_replay(path, task, agent, replay))?;
        }
        trainer.warn_of_ineffective_settings();
        Ok(trainer)
    }

    /// A trainer at step zero, around an agent that may have been trained.
    pub(crate) fn around(task: &Task, agent: Agent, guide: Option<SharedGuide>) -> Result<Self> {
        let config = &agent.config;
        let stop = Arc::<AtomicBool>::default();
        if let Some(guide) = &guide {
            guide.lock().stop_on(stop.clone());
        }
        let mut envs = VecEnv::for_training(task, config.train.envs, config.seed)?;
        envs.scenes = agent.reads_scenes();
        Ok(Self {
            task: task.clone(),
            envs,
            replay: agent.replay()?,
            learner: Learner::new(&agent)?,
            rules: None,
            acting: (config.train.overlap && config.agent.has_world_model())
                .then(|| agent.copy_networks())
                .transpose()?,
            means: MetricMeans::default(),
            owes_evaluation: false,
            warnings: Vec::new(),
            seen: GuidanceSeen::default(),
            began: Instant::now(),
            pace: Pace::from_now(0, 0),
            stop,
            pool: Arc::new(fused_nn::thread_pool(config.threads)?),
            player: Player::for_training(agent).with_shared_guide(guide),
        })
    }

    fn config(&self) -> &Config {
        &self.player.agent.config
    }

    /// The environment steps taken so far. Training goes by whole rollouts, so it can end a little over its budget.
    pub fn step(&self) -> u64 {
        self.envs.steps()
    }

    /// Whether the budget of steps is used up and learned from.
    pub fn is_done(&self) -> bool {
        self.step() >= self.config().steps && !self.owes_updates() && !self.owes_evaluation
    }

    /// The agent as it is now.
    pub fn agent(&self) -> &Agent {
        &self.player.agent
    }

    /// Gives the agent and its guide other rules for the same goals, from the next iteration on.
    ///
    /// The verifier, the shaping and each goal's object follow them. The networks keep their shapes and their weights.
    pub fn set_domain(&mut self, domain: Domain) -> Result<()> {
        Error::require(self.rules.is_none(), || "an agent that learns its rules cannot be given any".into())?;
        let names = |domain: &Domain| domain.goals().iter().map(|goal| goal.name.clone()).collect::<BTreeSet<_>>();
        Error::require(self.agent().domain().map(names) == Some(names(&domain)), || {
            "a new domain must have the goals of the one that training began with".into()
        })?;
        self.player.set_rules(Verifier::new(domain));
        Ok(())
    }

    /// What a user should know, such as a setting with no effect, or returns beyond the value bins. It only grows.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A flag that any thread or signal handler can raise, to end the current call with [`Error::Stopped`].
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    /// Plays `eval.episodes` fresh worlds. Training goes on afterwards as if it had not.
    pub fn evaluate(&mut self) -> Result<Evaluation> {
        let Self { task, player, stop, pool, .. } = &*self;
        let step = self.step();
        pool.install(|| evaluate(&player.agent, task, player.guide(), step, stop))
    }
}
