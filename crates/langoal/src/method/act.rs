//! Acting: one rollout of real steps.

use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::Tensor;
use fused_nn::Inputs;
use hier_policy::{Choice, Rollout, Source};
use plan_verify::Trial;
use rssm::{Replay, Transition};

use crate::grounded::Rewards;
use crate::play::{Player, ReplayStep};
use crate::task::{TimeStep, VecEnv};
use crate::{Error, Result};

/// A rollout of real steps, for a [`Learner`](crate::Learner) and a [`Replay`].
pub struct Collected {
    pub(crate) rollout: Rollout,
    /// The skill manager's choices, with their steps.
    pub(super) choices: Vec<(usize, Choice)>,
    /// The skill manager's r_expl for each transition.
    pub(super) novelty: Vec<f32>,
    /// For an agent that learns its rules.
    pub(crate) trials: Vec<Trial>,
    /// For an agent with a world model: the step before the rollout, and then each of its own.
    for_replay: Vec<ReplayStep>,
    /// Likewise, for any agent.
    pub(super) seen: Vec<Seen>,
}

/// One observation of every row. The parts that the agent has no use for are empty.
#[derive(Default)]
pub(super) struct Seen {
    /// What led to it, with the task's reward.
    pub transitions: Vec<Transition>,
    rewards: Vec<Rewards>,
    /// The observation's own numbers.
    pub numbers: Option<Tensor>,
    pub value_inputs: Inputs,
    pub head_inputs: Inputs,
    pub action_mask: Option<Tensor>,
    /// The caption that each row's goal counts as.
    pub goals: Vec<u16>,
    /// The goals of the hindsight values that each row has reached.
    pub reached: Vec<Vec<usize>>,
}

impl Seen {
    fn of(player: &Player) -> Result<Self> {
        let Player { agent, perception, tracker, shaping, .. } = player;
        let mut seen = Self {
            transitions: player.task_transitions(),
            rewards: shaping.rewards.clone(),
            numbers: perception.inputs.dense.clone(),
            action_mask: perception.mask_inputs(agent)?,
            ..Self::default()
        };
        if agent.networks.values.is_some() {
            seen.value_inputs = agent.value_inputs(perception.percept())?;
            let reached = |(row, own): (usize, &Transition)| {
                let deeds = (0..agent.spec.deeds.len()).filter(|deed| own.events >> deed & 1 == 1);
                deeds.chain(agent.knowledge.things.reached(row).iter().copied()).collect()
            };
            seen.reached = seen.transitions.iter().enumerate().map(reached).collect();
        }
        if agent.architecture.goal_head || agent.architecture.mask_head {
            seen.head_inputs = agent.head_inputs(perception.percept())?;
            seen.goals = (0..player.rows()).map(|row| tracker.goal_caption(row, &agent.knowledge)).collect();
        }
        Ok(seen)
    }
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
            let mut collected = Collected::begin(self)?;
            for _ in 0..self.agent.config.train.rollout {
                check_stop(stop)?;
                // z ~ manager(s, v) where a segment begins, and a ~ worker(s, z).
                let actions = self.act()?;
                let steps = envs.step(&actions)?;
                // The posterior s, the caption with its r_LLM, and the guide's goal v where a segment ends.
                self.observe_at(envs.steps(), &steps)?;
                collected.record(self)?;
            }
            // This step is never taken. It supplies the values that the returns bootstrap from.
            collected.rollout.steps.extend(self.decide()?);
            collected.finish(self);
            envs.save_functions()?;
            Ok(collected)
        })
    }

    fn observe_at(&mut self, step: u64, steps: &[Option<TimeStep>]) -> Result<()> {
        self.guide().iter().for_each(|guide| guide.lock().set_step(step));
        self.observe(steps)
    }
}

impl Collected {
    fn begin(player: &mut Player) -> Result<Self> {
        // A skill manager's last choice only supplied its values. It is made again, to be learned from in this rollout.
        let (sources, mut now) = player.situation(&[]);
        sources.skills.choose(&mut now)?;
        Ok(Self {
            rollout: Rollout::new(Source::Real),
            choices: sources.skills.choice.iter().map(|choice| (0, choice.clone())).collect(),
            novelty: Vec::new(),
            trials: Vec::new(),
            for_replay: player.replay_step().into_iter().collect(),
            seen: vec![Seen::of(player)?],
        })
    }

    /// Adds the player's last action and what it led to.
    fn record(&mut self, player: &Player) -> Result<()> {
        self.seen.push(Seen::of(player)?);
        self.for_replay.extend(player.replay_step());
        let rollout = &mut self.rollout;
        let tracked = &player.tracker.latest;
        rollout.steps.extend(player.last_step().cloned());
        rollout.continues.extend(player.transitions.iter().map(|transition| f32::from(!transition.terminal)));
        rollout.resets.extend(player.transitions.iter().map(|transition| transition.first));
        if player.agent.vocabulary().is_some() {
            rollout.guidance.extend(tracked.iter().map(|tracked| tracked.reward));
        }
        self.novelty.extend(tracked.iter().map(|tracked| tracked.novelty));
        self.choices.extend(player.sources.skills.choice.clone().map(|choice| (rollout.steps.len(), choice)));
        Ok(())
    }

    /// Adds the rewards, in the units that all of the rollout has led to.
    fn finish(&mut self, player: &mut Player) {
        let [offset, scale] = player.agent.reward_units();
        let rows = self.seen[1..].iter().flat_map(|seen| seen.transitions.iter().zip(&seen.rewards));
        let reward = |(own, rewards): (&Transition, &Rewards)| match own.first {
            true => 0.0,
            false => (own.reward + rewards.intrinsic.iter().sum::<f32>() - offset) * scale + rewards.shaping(),
        };
        self.rollout.rewards = rows.map(reward).collect();
        self.trials = player.take_trials();
    }

    /// Each step's intrinsic rewards under their `names`, as metrics.
    pub(crate) fn intrinsic_rewards(&self, names: &[String]) -> impl Iterator<Item = (String, f32)> {
        let steps = self.seen[1..].iter().flat_map(|seen| &seen.rewards);
        steps.flat_map(|step| names.iter().map(|name| format!("intrinsic/{name}")).zip(step.intrinsic.iter().copied()))
    }

    /// Adds the steps to the [agent's replay](crate::Agent::replay) as one chunk.
    pub fn store(&self, replay: &mut Replay) -> Result<()> {
        replay.restart_chunk();
        self.for_replay.iter().try_for_each(|step| step.store(replay))
    }
}
