//! Whether an agent does what it is ordered to.

use std::collections::BTreeMap;
use std::fmt;

use fused_nn::generator;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::play::Player;
use crate::task::{Task, VecEnv};
use crate::{Error, Result};

/// The steps that an order stands for. Between trials the agent plays as long under its guide.
const TRIAL_STEPS: usize = 32;

/// How often a goal happened within a trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trials {
    /// The trials.
    pub trials: u64,
    /// Those in which it happened.
    pub done: u64,
}

impl Trials {
    /// `done` as a percentage of the trials, if there were any.
    pub fn percent(&self) -> Option<f64> {
        (self.trials > 0).then(|| 100.0 * self.done as f64 / self.trials as f64)
    }
}

/// One goal's trials, or all goals'. The goal was feasible at the start of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compliance {
    /// It was ordered.
    pub ordered: Trials,
    /// The control: another feasible goal was ordered.
    pub other: Trials,
}

/// How often each goal happens when it is ordered, and when another is. It displays as a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Obedience {
    /// The agent, observation, guide and seed, in words.
    pub setting: String,
    /// The steps of a trial.
    pub steps: usize,
    /// The percentage of all orders that were carried out.
    pub ordered: f64,
    /// The percentage for the control, with each goal weighted by how often it was ordered.
    pub other: f64,
    /// By goal.
    pub goals: BTreeMap<String, Compliance>,
}

/// An order under way. Goals are indices of deeds.
struct Trial {
    order: usize,
    feasible: Vec<usize>,
    happened: u64,
}

/// Plays `eval.episodes` fresh worlds. Every other run of steps is a trial, under a goal that is drawn uniformly
/// from those feasible in view. A trial that death cuts short counts as it stands.
pub(crate) fn obedience(mut player: Player, task: &Task) -> Result<Obedience> {
    let agent = player.agent.clone();
    let Some(domain) = agent.domain().filter(|_| agent.vocabulary().is_some()) else {
        return Err(Error::Config("obedience is measured for a guided agent, in a task with a domain".into()));
    };
    let config = &agent.config;
    let deeds = &agent.spec.deeds;
    let rng = &mut generator(config.seed, "orders");
    let mut envs = VecEnv::for_evaluation(task, player.rows(), config.eval.episodes as u64, config.seed)?;
    envs.most_steps = config.eval.max_steps;
    let mut trials: Vec<Option<Trial>> = (0..player.rows()).map(|_| None).collect();
    let mut ages = vec![0; player.rows()];
    let mut counts = vec![Compliance::default(); deeds.len()];
    let mut steps = envs.reset()?;
    loop {
        player.observe(&steps)?;
        for (row, step) in steps.iter().enumerate().filter_map(|(row, step)| Some((row, step.as_ref()?))) {
            // Episodes begin at different points of the cycle, so that trials start at all ages.
            ages[row] = if step.outcome.is_some() {
                ages[row] + 1
            } else {
                rand::Rng::random_range(rng, TRIAL_STEPS + 1..=2 * TRIAL_STEPS)
            };
            if let (Some(trial), Some(outcome)) = (&mut trials[row], &step.outcome) {
                trial.happened |= agent.spec.deed_bits(outcome)?;
            }
            let phase = ages[row] % (2 * TRIAL_STEPS);
            if let Some(trial) = trials[row].take_if(|_| phase == TRIAL_STEPS || step.is_last()) {
                for &goal in &trial.feasible {
                    let count = if goal == trial.order { &mut counts[goal].ordered } else { &mut counts[goal].other };
                    count.trials += 1;
                    count.done += trial.happened >> goal & 1;
                }
                player.release(row);
            }
            if let Some(scene) = step.scene.as_ref().filter(|_| phase == 0 && !step.is_last()) {
                let feasible = domain.feasible(&scene.state());
                let is_feasible =
                    |deed: &usize| domain.goal(&deeds[*deed]).is_some_and(|goal| feasible.contains(&goal));
                let feasible: Vec<usize> = (0..deeds.len()).filter(is_feasible).collect();
                if let Some(&order) = feasible.choose(rng) {
                    let goal = player.agent.knowledge.goal(&deeds[order], None)?;
                    player.give_orders(row, vec![goal], true)?;
                    trials[row] = Some(Trial { order, feasible, happened: 0 });
                }
            }
        }
        if envs.is_done() {
            break;
        }
        steps = envs.step(&player.act()?)?;
    }
    let mean = |of: fn(&Compliance) -> Trials| {
        let rates = counts.iter().filter_map(|count| Some((of(count).percent()?, count.ordered.trials as f64)));
        let (sum, weight) =
            rates.fold((0.0, 0.0), |(sum, total), (rate, weight)| (sum + rate * weight, total + weight));
        sum / f64::max(weight, 1.0)
    };
    Ok(Obedience {
        setting: agent.describe(),
        steps: TRIAL_STEPS,
        ordered: mean(|count| count.ordered),
        other: mean(|count| count.other),
        goals: deeds.iter().cloned().zip(counts.iter().copied()).collect(),
    })
}

impl fmt::Display for Obedience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\nhow often a feasible goal happens within {} steps\n", self.setting, self.steps)?;
        writeln!(f, "{:22}{:>10}{:>8}{:>18}{:>8}", "", "ordered %", "trials", "another ordered %", "trials")?;
        let cell = |trials: Trials| trials.percent().map_or("-".into(), |percent| format!("{percent:.1}"));
        for (goal, Compliance { ordered, other }) in &self.goals {
            let name = goal.escape_debug().to_string();
            writeln!(f, "{name:22}{:>10}{:>8}{:>18}{:>8}", cell(*ordered), ordered.trials, cell(*other), other.trials)?;
        }
        let trials: u64 = self.goals.values().map(|count| count.ordered.trials).sum();
        writeln!(f, "{:22}{:>10.1}{trials:>8}{:>18.1}", "all", self.ordered, self.other)
    }
}
