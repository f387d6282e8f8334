//! One rollout of real steps.

use std::sync::atomic::{AtomicBool, Ordering};

use hier_policy::{Choice, Rollout, Source};
use plan_verify::Trial;
use rssm::Replay;

use super::Player;
use super::rewards::ReplayStep;
use crate::task::{TimeStep, VecEnv};
use crate::{Error, Result};

/// A rollout of real steps, for a [`Learner`](crate::Learner) and a [`Replay`].
pub struct Collected {
    pub(crate) rollout: Rollout,
    /// The skill manager's choices, with their steps.
    pub(crate) choices: Vec<(usize, Choice)>,
    /// The skill manager's r_expl for each transition.
    pub(crate) novelty: Vec<f32>,
    /// For an agent that learns its rules.
    pub(crate) trials: Vec<Trial>,
    /// For an agent with a world model: the step before the rollout, and then each of its own.
    for_replay: Vec<ReplayStep>,
}

pub(crate) fn check_stop(stop: &AtomicBool) -> Result<()> {
    if stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
}

impl Player {
    /// Acts in `envs` for `train.rollout` steps under the guide's and the manager's goals. New `envs` are reset first.
    pub fn collect(&mut self, envs: &mut VecEnv) -> Result<Collected> {
        self.collect_until(envs, &AtomicBool::new(false))
    }

    pub(crate) fn collect_until(&mut self, envs: &mut VecEnv, stop: &AtomicBool) -> Result<Collected> {
        self.agent.backend().clone().autoreleased(|| {
            if envs.state.begun == 0 {
                let steps = envs.reset()?;
                self.observe_at(envs.steps(), &steps)?;
            }
            // The last rollout's final choice only supplied its values. It is made again, to be learned from in this one.
            self.choose_skills()?;
            let mut collected = Collected {
                rollout: Rollout::new(Source::Real),
                choices: self.choice.iter().map(|choice| (0, choice.clone())).collect(),
                novelty: Vec::new(),
                trials: Vec::new(),
                for_replay: self.replay_step().into_iter().collect(),
            };
            for _ in 0..self.agent.config.train.rollout {
                check_stop(stop)?;
                let steps = envs.step(&self.act()?)?;
                self.observe_at(envs.steps(), &steps)?;
                collected.record(self);
            }
            // This step is never taken. It supplies the values that the returns bootstrap from.
            collected.rollout.steps.extend(self.decide()?);
            collected.trials = std::mem::take(&mut self.trials);
            Ok(collected)
        })
    }

    fn observe_at(&mut self, step: u64, steps: &[Option<TimeStep>]) -> Result<()> {
        self.guide.iter().for_each(|guide| guide.lock().set_step(step));
        self.observe(steps)
    }
}

impl Collected {
    /// The policy's steps, with the shaped rewards and r_LLM.
    pub fn rollout(&self) -> &Rollout {
        &self.rollout
    }

    /// Adds the player's last action and what it led to.
    fn record(&mut self, player: &Player) {
        self.for_replay.extend(player.replay_step());
        let rollout = &mut self.rollout;
        rollout.steps.extend(player.last_step().cloned());
        rollout.rewards.extend(player.transitions.iter().map(|transition| transition.reward));
        rollout.continues.extend(player.transitions.iter().map(|transition| f32::from(!transition.terminal)));
        rollout.resets.extend(player.transitions.iter().map(|transition| transition.first));
        if player.agent.vocabulary().is_some() {
            rollout.guidance.extend(player.tracked.iter().map(|tracked| tracked.reward));
        }
        self.novelty.extend(player.tracked.iter().map(|tracked| tracked.novelty));
        self.choices.extend(player.choice.clone().map(|choice| (rollout.steps.len(), choice)));
    }

    /// Adds the steps to the [agent's replay](crate::Agent::replay) as one chunk.
    pub fn store(&self, replay: &mut Replay) -> Result<()> {
        replay.restart_chunk();
        self.for_replay.iter().try_for_each(|step| step.store(replay))
    }
}
