//! One rollout of real steps.

use std::sync::atomic::AtomicBool;

use hier_policy::{Choice, Rollout, Source};
use rssm::{Frame, Replay, State, Transition};

use super::check_stop;
use crate::{Player, Result, TimeStep, VecEnv};

/// What each learner needs of a rollout.
pub(super) struct Collected {
    pub rollout: Rollout,
    /// The skill manager's choices, with their steps.
    pub choices: Vec<(usize, Choice)>,
    /// The skill manager's r_expl for each transition.
    pub novelty: Vec<f32>,
    /// For an agent with a world model: the step before the rollout, and then each of its own.
    for_replay: Vec<(Vec<Transition>, Vec<Frame>, State)>,
}

fn observe(player: &mut Player, envs: &VecEnv, steps: &[Option<TimeStep>]) -> Result<()> {
    player.adviser.iter().for_each(|adviser| adviser.guide().set_step(envs.steps()));
    player.observe(steps)
}

impl Collected {
    /// Acts for `train.rollout` steps under the guide's and the manager's goals.
    pub fn play(envs: &mut VecEnv, player: &mut Player, stop: &AtomicBool) -> Result<Self> {
        player.agent.backend().clone().autoreleased(|| {
            if envs.state.begun == 0 {
                let steps = envs.reset()?;
                observe(player, envs, &steps)?;
            }
            let rollout = Rollout::new(Source::Real);
            let mut collected = Self { rollout, choices: Vec::new(), novelty: Vec::new(), for_replay: Vec::new() };
            collected.keep_for_replay(player);
            for _ in 0..player.agent.config.train.rollout {
                check_stop(stop)?;
                let steps = envs.step(&player.act()?)?;
                observe(player, envs, &steps)?;
                collected.keep_for_replay(player);
                collected.record(player);
            }
            // This step is never taken. It supplies the values that the returns bootstrap from.
            collected.rollout.steps.extend(player.decide()?);
            Ok(collected)
        })
    }

    fn keep_for_replay(&mut self, player: &Player) {
        if let Some(belief) = player.perception.belief() {
            self.for_replay.push((player.transitions.clone(), player.perception.frames.clone(), belief.state.clone()));
        }
    }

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

    pub fn store(&self, replay: &mut Replay) -> Result<()> {
        replay.restart_chunk();
        for (transitions, frames, state) in &self.for_replay {
            replay.push(transitions, frames, state)?;
        }
        Ok(())
    }
}
