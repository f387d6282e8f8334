//! Checks of whether the world model and the hierarchy do their jobs.

use std::collections::BTreeMap;

use candle_core::Tensor;
use fused_nn::{Generator, Inputs, Noise, generator, to_vec};
use hier_policy::Step;
use hier_policy::maths::max_cosine;
use rssm::{State, WorldModel};

use crate::agent::Agent;
use crate::goals::SharedGuide;
use crate::method::imagine;
use crate::play::Player;
use crate::task::{Task, VecEnv};
use crate::{Error, Result};

const ROWS: usize = 64;
/// Open-loop rollouts of `train.horizon` steps that each row plays.
const ROLLOUTS: usize = 64;
const REWARDS: [&str; 4] = ["gain/imagined", "gain/real", "loss/imagined", "loss/real"];

/// The sum and the count of each measurement.
#[derive(Default)]
struct Means(BTreeMap<String, (f64, f64)>);

impl Means {
    fn add(&mut self, name: &str, value: impl Into<f64>) {
        let (sum, count) = self.0.entry(name.into()).or_default();
        *sum += value.into();
        *count += 1.0;
    }
}

/// A segment under way: the manager's goal, another that it might have set instead, and the steps since.
#[derive(Clone)]
struct Segment {
    goals: [Vec<f32>; 2],
    age: usize,
}

/// An agent at play on fresh worlds, under observation.
struct Diagnostics<'a> {
    agent: &'a Agent,
    model: &'a WorldModel,
    envs: VecEnv,
    player: Player,
    rng: Generator,
    means: Means,
    segments: Vec<Option<Segment>>,
}

fn rows_of(tensor: Option<&Tensor>) -> Result<Vec<Vec<f32>>> {
    Ok(tensor.map(|tensor| tensor.to_vec2()).transpose()?.unwrap_or_default())
}

impl Diagnostics<'_> {
    /// Plays `train.horizon` steps, and holds them against what the model expected at their start.
    fn open_loop_rollout(&mut self) -> Result<()> {
        let Some(start) = self.player.perception.belief().map(|belief| belief.state.clone()) else { return Ok(()) };
        let starts = self.player.transitions.clone();
        self.swap_guidance()?;
        let imagined = imagine(self.agent, start.clone(), &starts, &mut self.rng, |_, _| {})?.rollout;
        let mut predicted = start.clone();
        let mut living: Vec<bool> = starts.iter().map(|start| !start.last).collect();
        let mut survival = vec![1.0; ROWS];
        let mut rewards = vec![[0.0; REWARDS.len()]; ROWS];
        for t in 0..self.agent.config.train.horizon {
            let action = self.step()?;
            let noise = Noise::new(ROWS * self.model.draws(), &mut self.rng, self.agent.backend())?;
            predicted = self.model.predict(&predicted, &action, &noise)?;
            if (t + 1).is_power_of_two() {
                self.compare(t + 1, &predicted, &start.observation, &living)?;
            }
            for (row, transition) in self.player.transitions.iter().enumerate() {
                let expected = survival[row] * self.agent.task_reward(imagined.rewards[t * ROWS + row]);
                let real = if living[row] { transition.reward } else { 0.0 };
                let parts = [expected.max(0.0), real.max(0.0), expected.min(0.0), real.min(0.0)];
                rewards[row].iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
                survival[row] *= imagined.continues[t * ROWS + row];
                living[row] &= !transition.last;
            }
        }
        for (sums, _) in rewards.into_iter().zip(starts).filter(|(_, start)| !start.last) {
            REWARDS.iter().zip(sums).for_each(|(name, sum)| self.means.add(name, sum));
        }
        Ok(())
    }

    /// The share of class ids that are right after `steps` open-loop steps, beside the share that stayed as they were.
    fn compare(&mut self, steps: usize, state: &State, start: &Inputs, living: &[bool]) -> Result<()> {
        let copies = self.agent.config.model.copy;
        let predicted = if copies { state.observation.clone() } else { self.model.decode(state, start)? };
        let (Some(predicted), Some(start)) = (&predicted.codes, &start.codes) else { return Ok(()) };
        for (name, ids) in [("predicted", predicted), ("unchanged", start)] {
            let all: Vec<u8> = to_vec(ids)?;
            let rows = self.player.perception.frames().iter().zip(all.chunks(ids.dim(1)?));
            for ((real, ids), _) in rows.zip(living).filter(|(_, alive)| **alive) {
                let right = real.codes.iter().zip(ids).filter(|(a, b)| a == b).count();
                self.means.add(&format!("after_{steps:02}/{name}"), right as f64 / ids.len() as f64);
            }
        }
        Ok(())
    }

    /// One step, whose action it returns as the model reads it. Where a whole segment ends, notes whether the state is
    /// nearer to its goal than to the goal not given.
    fn step(&mut self) -> Result<Tensor> {
        let renews: Vec<bool> = (0..ROWS).map(|row| self.player.tracker.renews(row)).collect();
        let others = rows_of(self.player.decide()?.as_ref().and_then(Step::goal))?;
        let actions = self.player.act()?;
        let step = self.player.last_step().ok_or_else(|| Error::Config("the agent has no policy".into()))?;
        let goals = rows_of(step.goal())?;
        let action = self.agent.action_inputs(step, &self.player.perception.maps)?;
        self.player.observe(&self.envs.step(&actions)?)?;
        let states = rows_of(self.player.perception.belief().map(|belief| &belief.state.deter))?;
        for (row, (given, other)) in goals.into_iter().zip(others).enumerate() {
            if renews[row] {
                self.segments[row] = (given != other).then_some(Segment { goals: [given, other], age: 0 });
            }
            let Some(segment) = &mut self.segments[row] else { continue };
            segment.age += 1;
            if segment.age == self.agent.config.train.interval && !self.player.transitions[row].first {
                let [given, other] = segment.goals.each_ref().map(|goal| max_cosine(goal, &states[row]));
                self.means.add("worker/goal_similarity", given);
                self.means.add("worker/nearer_to_own_goal", u8::from(given > other));
            }
        }
        Ok(action)
    }

    /// Decides twice with the same noise: under each row's goal from the guide, and under its neighbour's.
    fn swap_guidance(&mut self) -> Result<()> {
        if self.agent.vocabulary().is_none() {
            return Ok(());
        }
        let goal_of = |row: usize| self.player.tracker.first_goal(row % ROWS);
        let decide = |shift: usize, renews: bool| {
            let mut player = self.player.clone();
            for row in 0..ROWS {
                player.tracker.set_goals(row, vec![goal_of(row + shift)]);
                player.tracker.state.rows[row].renews = renews;
            }
            player.decide()
        };
        let actions = [decide(0, false)?, decide(1, false)?].map(|step| rows_of(step.as_ref().map(Step::action)));
        let goals = [decide(0, true)?, decide(1, true)?].map(|step| rows_of(step.as_ref().and_then(Step::goal)));
        for (name, [own, swapped]) in [("worker/changes_with_guide", actions), ("manager/changes_with_guide", goals)] {
            for (row, (own, swapped)) in own?.iter().zip(&swapped?).enumerate() {
                if goal_of(row) != goal_of(row + 1) {
                    self.means.add(name, u8::from(own != swapped));
                }
            }
        }
        Ok(())
    }
}

/// The mean of each measurement that applies to `agent`. Real rewards are shaped as in training, like the imagined.
pub(crate) fn diagnose(agent: &Agent, task: &Task, guide: Option<&SharedGuide>) -> Result<BTreeMap<String, f64>> {
    let config = &agent.config;
    let Some(model) = &agent.networks.model else {
        return Err(Error::Config(format!("the {} agent has no world model to diagnose", config.agent)));
    };
    let mut envs = VecEnv::for_evaluation(task, ROWS, u64::MAX, config.seed)?;
    let mut player = Player::new(agent, ROWS, config.seed).with_shared_guide(guide.cloned());
    player.shaping.weights = config.grounding.clone();
    player.observe(&envs.reset()?)?;
    let rng = generator(config.seed, "diagnose");
    let mut diagnostics =
        Diagnostics { agent, model, envs, player, rng, means: Means::default(), segments: vec![None; ROWS] };
    (0..ROLLOUTS).try_for_each(|_| diagnostics.open_loop_rollout())?;
    Ok(diagnostics.means.0.into_iter().map(|(name, (sum, count))| (name, sum / count)).collect())
}
