//! LanGoal's Algorithm 1. Every agent is a setting of this one loop.

mod estimate;
pub(crate) mod imagination;
mod learner;
mod progress;
mod state;
mod workload;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use hier_policy::{Choice, Rollout, Source};
use rayon::ThreadPool;
use rssm::Replay;

use crate::task::Adviser;
use crate::{Agent, Config, Error, Evaluation, Player, Result, Task, TimeStep, VecEnv};
pub use estimate::Estimate;
pub(crate) use estimate::refuse_if_too_large;
pub use learner::Learner;
pub(crate) use progress::Tally;
pub use progress::{Iteration, Progress};
pub(crate) use state::TrainerState;
pub use workload::Workload;

/// Trains an agent in memory. A [`Run`](crate::Run) adds logs and checkpoints.
///
/// The same config gives the same run on any number of threads.
pub struct Trainer {
    task: Task,
    envs: VecEnv,
    player: Player,
    pub(crate) replay: Option<Replay>,
    learner: Learner,
    tally: Tally,
    warnings: Vec<String>,
    /// When this process began to train, and at which step.
    began: (Instant, u64),
    stop: Arc<AtomicBool>,
    pool: Arc<ThreadPool>,
}

/// One rollout of real steps, with the skill manager's choices at its steps.
struct Collected {
    rollout: Rollout,
    choices: Vec<(usize, Choice)>,
    /// The skill manager's r_expl for each transition.
    novelty: Vec<f32>,
}

impl Trainer {
    /// Plays one rollout in every environment, and learns from it.
    ///
    /// After [`Error::Stopped`] or a guide's error nothing is lost, and the next call carries on.
    pub fn iterate(&mut self) -> Result<Iteration> {
        self.pool.clone().install(|| {
            let backend = self.agent().backend().clone();
            if self.step() == 0 || !self.owes_updates() {
                let collected = backend.autoreleased(|| self.collect_or_rewind())?;
                backend.autoreleased(|| self.learn_from_real_steps(&collected))?;
            }
            while self.owes_updates() {
                self.check_stop()?;
                backend.autoreleased(|| self.update())?;
            }
            Ok(self.close_iteration())
        })
    }

    /// Acts under the guide's and the manager's goals, and keeps the steps for replay.
    fn collect(&mut self) -> Result<Collected> {
        if self.envs.state.begun == 0 {
            let steps = self.envs.reset()?;
            self.observe(&steps)?;
        }
        self.replay.iter_mut().for_each(Replay::restart_chunk);
        self.store()?;
        let mut collected = Collected { rollout: Rollout::new(Source::Real), choices: Vec::new(), novelty: Vec::new() };
        for _ in 0..self.config().train.rollout {
            self.check_stop()?;
            let actions = self.player.act()?;
            let steps = self.envs.step(&actions)?;
            self.observe(&steps)?;
            self.store()?;
            collected.record(&self.player);
        }
        // This step is never taken. It supplies the values that the returns bootstrap from.
        collected.rollout.steps.extend(self.player.decide()?);
        Ok(collected)
    }

    fn observe(&mut self, steps: &[Option<TimeStep>]) -> Result<()> {
        self.player.adviser.iter().for_each(|adviser| adviser.guide().set_step(self.envs.steps()));
        self.player.observe(steps)
    }

    fn store(&mut self) -> Result<()> {
        self.replay.iter_mut().try_for_each(|replay| self.player.store(replay))
    }

    /// PPO on the fresh rollout, for the worker and for a skill manager.
    fn learn_from_real_steps(&mut self, Collected { rollout, choices, novelty }: &Collected) -> Result<()> {
        self.learner.decay_rates(self.step());
        self.tally.add(self.learner.learn_from_rollout(rollout)?);
        self.tally.add(self.learner.learn_skills(choices, rollout, novelty)?);
        Ok(())
    }

    /// The world model on replay, then the policies on what it imagines from there.
    fn update(&mut self) -> Result<()> {
        self.learner.decay_rates(self.step());
        if let Some(replay) = &mut self.replay {
            self.tally.add(self.learner.update(&self.player.agent, replay)?);
        }
        Ok(())
    }

    /// Whether the replay ratio asks for more updates than have been made. Recorded steps count as steps.
    fn owes_updates(&self) -> bool {
        let steps = self.step() + self.agent().recorded_steps;
        self.replay.is_some() && self.learner.updates() < self.config().train.updates_by(steps) as u64
    }

    fn check_stop(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }
}

impl Collected {
    /// Adds the player's last action and what it led to.
    fn record(&mut self, player: &Player) {
        let rollout = &mut self.rollout;
        rollout.steps.extend(player.last_step().cloned());
        rollout.rewards.extend(player.transitions.iter().map(|transition| transition.reward));
        rollout.continues.extend(player.transitions.iter().map(|transition| f32::from(!transition.terminal)));
        rollout.resets.extend(player.transitions.iter().map(|transition| transition.first));
        if player.agent.vocabulary.is_some() {
            rollout.guidance.extend(player.tracked.iter().map(|tracked| tracked.reward));
        }
        self.novelty.extend(player.tracked.iter().map(|tracked| tracked.novelty));
        self.choices.extend(player.choice.clone().map(|choice| (rollout.steps.len(), choice)));
    }
}

impl Trainer {
    /// An untrained agent for `task`. A config that is too large for the machine is refused before it allocates.
    pub fn new(task: &Task, config: &Config) -> Result<Self> {
        config.validate()?;
        config.open_device()?;
        Self::start(task, config, task.adviser(config)?)
    }

    pub(crate) fn start(task: &Task, config: &Config, adviser: Option<Adviser>) -> Result<Self> {
        let encoder = adviser.as_ref().and_then(|adviser| adviser.encoder.as_deref());
        let agent = Agent::with_encoder(task, config, encoder)?;
        let mut trainer = Self { warnings: config.warnings(), ..Self::around(task, agent, adviser)? };
        if let (Some(path), Some(replay)) = (&config.recordings, &mut trainer.replay) {
            let agent = &mut trainer.player.agent;
            trainer.pool.install(|| crate::recording::fill_replay(path, task, agent, replay))?;
        }
        Ok(trainer)
    }

    /// A trainer at step zero, around an agent that may have been trained.
    pub(crate) fn around(task: &Task, agent: Agent, adviser: Option<Adviser>) -> Result<Self> {
        let config = &agent.config;
        let stop = Arc::<AtomicBool>::default();
        if let Some(adviser) = &adviser {
            adviser.guide().stop_on(stop.clone());
        }
        let mut envs = VecEnv::for_training(task, config.train.envs, config.seed)?;
        envs.scenes = agent.reads_scenes();
        Ok(Self {
            task: task.clone(),
            envs,
            replay: agent.replay()?,
            learner: Learner::new(&agent)?,
            tally: Tally::default(),
            warnings: Vec::new(),
            began: (Instant::now(), 0),
            stop,
            pool: Arc::new(fused_nn::thread_pool(config.threads)?),
            player: Player::for_training(agent).with_adviser(adviser),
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
        self.step() >= self.config().steps && !self.owes_updates()
    }

    /// The agent as it is now.
    pub fn agent(&self) -> &Agent {
        &self.player.agent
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
        pool.install(|| crate::evaluate::evaluate(&player.agent, task, player.adviser.as_ref(), step, stop))
    }
}
