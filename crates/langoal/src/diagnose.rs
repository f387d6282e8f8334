//! Checks of whether the world model and the hierarchy do their jobs.

use std::collections::BTreeMap;

use fused_nn::{Generator, Inputs, Noise, generator, to_vec};
use hier_policy::maths::max_cosine;
use hier_policy::{Policy, Step};
use rssm::{State, WorldModel};

use crate::agent::Orders;
use crate::arena::{Arena, Mode};
use crate::env::Adviser;
use crate::lane::Row;
use crate::training::imagination;
use crate::{Agent, Error, Result, Task};

const LANES: usize = 64;
/// Spells of `train.horizon` steps that each lane plays.
const SPELLS: usize = 64;
const REWARDS: [&str; 4] = ["gain/imagined", "gain/real", "loss/imagined", "loss/real"];

/// The sum and the count of each measurement.
#[derive(Default)]
struct Means(BTreeMap<String, (f64, f64)>);

impl Means {
    fn add(&mut self, name: &str, value: impl Into<f64>) {
        let (sum, count) = self.0.entry(name.into()).or_default();
        (*sum, *count) = (*sum + value.into(), *count + 1.0);
    }
}

/// An agent at play on fresh worlds, under observation.
struct Examination<'a> {
    agent: &'a Agent,
    model: &'a WorldModel,
    policy: &'a Policy,
    arena: Arena,
    rng: Generator,
    means: Means,
    /// For each lane: the manager's goal, another that it might have set instead, and the steps since.
    pursuits: Vec<Option<([Vec<f32>; 2], usize)>>,
}

fn rows_of(tensor: Option<&candle_core::Tensor>) -> Result<Vec<Vec<f32>>> {
    Ok(tensor.map(|tensor| tensor.to_vec2()).transpose()?.unwrap_or_default())
}

fn share_equal(a: &[u8], b: &[u8]) -> f64 {
    a.iter().zip(b).filter(|(a, b)| a == b).count() as f64 / a.len() as f64
}

impl Examination<'_> {
    fn rows(&self) -> Vec<Row> {
        self.arena.play.lanes.iter().map(|lane| lane.row).collect()
    }

    /// Plays `train.horizon` steps, and holds them against what the model expected at their start.
    fn spell(&mut self, mut adviser: Option<&mut Adviser>) -> Result<()> {
        let (agent, rows, horizon) = (self.agent, self.rows(), self.agent.config.train.horizon);
        let Some(start) = self.arena.mind.state.clone() else { return Ok(()) };
        self.swap_guidance()?;
        let dream = imagination::imagine(agent, (self.model, self.policy), start.clone(), &rows, &mut self.rng)?;
        let (mut blind, mut living) = (start.clone(), rows.iter().map(|row| !row.last).collect::<Vec<_>>());
        let (mut rewards, mut survival) = (vec![[0.0; REWARDS.len()]; LANES], vec![1.0; LANES]);
        for t in 0..horizon {
            let Some(step) = self.tick(adviser.as_deref_mut())? else { return Ok(()) };
            let noise = Noise::new(LANES * agent.config.model.latents, &mut self.rng, agent.backend())?;
            blind = self.model.predict(&blind, step.action(), &noise)?;
            if (t + 1).is_power_of_two() {
                self.compare(t + 1, &blind, &start.observation, &living)?;
            }
            for (lane, row) in self.rows().iter().enumerate() {
                let imagined = survival[lane] * dream.rewards[t * LANES + lane];
                let real = if living[lane] { row.reward } else { 0.0 };
                let parts = [imagined.max(0.0), real.max(0.0), imagined.min(0.0), real.min(0.0)];
                rewards[lane].iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
                survival[lane] *= dream.continues[t * LANES + lane];
                living[lane] &= !row.last;
            }
        }
        for (sums, _) in rewards.into_iter().zip(rows).filter(|(_, row)| !row.last) {
            REWARDS.iter().zip(sums).for_each(|(name, sum)| self.means.add(name, sum));
        }
        Ok(())
    }

    /// The share of class ids that are right after `steps` blind steps, beside the share that stayed as they were.
    fn compare(&mut self, steps: usize, blind: &State, start: &Inputs, living: &[bool]) -> Result<()> {
        let copies = self.agent.config.model.copy;
        let predicted = if copies { blind.observation.clone() } else { self.model.decode(blind, start)? };
        let (Some(real), Some(predicted), Some(start)) = (&self.arena.mind.seen.codes, predicted.codes, &start.codes)
        else {
            return Ok(());
        };
        let (real, width) = (to_vec::<u8>(real)?, real.dim(1)?);
        for (name, ids) in [("predicted", to_vec::<u8>(&predicted)?), ("unchanged", to_vec(start)?)] {
            for ((real, ids), _) in real.chunks(width).zip(ids.chunks(width)).zip(living).filter(|(_, alive)| **alive) {
                self.means.add(&format!("after_{steps:02}/{name}"), share_equal(real, ids));
            }
        }
        Ok(())
    }

    /// One step. Where a segment ends, notes whether the state is nearer to its goal than to the goal not given.
    fn tick(&mut self, adviser: Option<&mut Adviser>) -> Result<Option<Step>> {
        let renews: Vec<bool> = self.arena.play.lanes.iter().map(|lane| lane.renew).collect();
        let other = self.arena.decide(self.agent)?;
        let step = self.arena.tick(self.agent, adviser)?;
        let [given, other] = [&step, &other].map(|step| rows_of(step.as_ref().and_then(Step::goal)));
        let states = rows_of(self.arena.mind.state.as_ref().map(|state| &state.deter))?;
        for (lane, goals) in given?.into_iter().zip(other?).enumerate() {
            let pursuit = &mut self.pursuits[lane];
            if renews[lane] {
                *pursuit = (goals.0 != goals.1).then(|| (goals.into(), 0));
            }
            let Some((goals, age)) = pursuit else { continue };
            *age += 1;
            if *age == self.agent.config.train.interval && !self.arena.play.lanes[lane].row.first {
                let [given, other] = goals.each_ref().map(|goal| max_cosine(goal, &states[lane]));
                self.means.add("worker/goal_similarity", given);
                self.means.add("worker/nearer_to_own_goal", u8::from(given > other));
            }
        }
        Ok(step)
    }

    /// Decides twice with the same noise: under each lane's goal from the guide, and under its neighbour's.
    fn swap_guidance(&mut self) -> Result<()> {
        let (own, Some(words)) = (self.rows(), &self.arena.play.senses.words) else { return Ok(()) };
        let swapped: Vec<Row> = own.iter().cycle().skip(1).take(LANES).copied().collect();
        let decide = |rows: &[Row], renew: bool| {
            let goals = rows.iter().flat_map(|row| words.embedding(row.goal)).copied().collect();
            let goal = Some(self.agent.backend().matrix(goals, LANES)?);
            let orders = Orders { goal, renew: &[renew; LANES], guidance_scale: 0.0 };
            self.arena.mind.decide(self.agent, self.policy, orders, &mut self.rng.clone())
        };
        let actions = [decide(&own, false)?, decide(&swapped, false)?].map(|step| rows_of(Some(step.action())));
        let goals = [decide(&own, true)?, decide(&swapped, true)?].map(|step| rows_of(step.goal()));
        for (name, [a, b]) in [("worker/changes_with_guide", actions), ("manager/changes_with_guide", goals)] {
            for (lane, (a, b)) in a?.iter().zip(&b?).enumerate() {
                if own[lane].goal != swapped[lane].goal {
                    self.means.add(name, u8::from(a != b));
                }
            }
        }
        Ok(())
    }
}

/// The mean of each measurement that applies to `agent`.
pub(crate) fn diagnose(agent: &Agent, task: &Task, mut adviser: Option<&mut Adviser>) -> Result<BTreeMap<String, f64>> {
    let (config, mode) = (&agent.config, Mode::Test { episodes: u64::MAX, techniques: false });
    let (Some(model), Some(policy)) = (&agent.model, &agent.policy) else {
        return Err(Error::Config(format!("the {} agent has no world model to diagnose", config.agent)));
    };
    let mut arena = Arena::new(task, agent, LANES, mode, config.seed)?;
    arena.begin(agent, adviser.as_deref_mut())?;
    let (rng, pursuits) = (generator(config.seed, "diagnose"), vec![None; LANES]);
    let mut examination = Examination { agent, model, policy, arena, rng, means: Means::default(), pursuits };
    (0..SPELLS).try_for_each(|_| examination.spell(adviser.as_deref_mut()))?;
    Ok(examination.means.0.into_iter().map(|(name, (sum, count))| (name, sum / count)).collect())
}
