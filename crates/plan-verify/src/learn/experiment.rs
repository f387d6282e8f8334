//! Thompson sampling for a goal that has never been achieved: a guess at its rule, held until it has been tested.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{Rng, RngCore};
use serde::{Deserialize, Serialize};

use super::Rule;
use super::situation::{Condition, LEVELS, Tries, has, members, set_of};
use super::world::World;

/// The prior probability that a goal needs an item or a station.
const ANY: f64 = 0.07;
/// The same for one that the goal's name or its hint mentions.
const MENTIONED: f64 = 0.7;
/// The same for one that all solved goals with the goal's verb need, or all with its verb and another of its words.
const USUAL_FOR_THE_VERB: f64 = 0.9;
/// One that nothing is known to need is expected to be needed by so many of the unsolved goals, and by each with at
/// most this probability.
const USES_OF_THE_UNUSED: f64 = 2.0;
const UNUSED: f64 = 0.6;
/// The probability that the next of the [`LEVELS`] of a raw material is needed too.
const MORE: f64 = 0.4;
/// The same for a goal with an action of its own name being done to a thing, before any like it is solved.
const HAS_OBJECT: f64 = 0.4;
/// The prior probability that a goal needs something that has not been found yet.
const OUT_OF_REACH: f64 = 0.3;
/// The chances of success that a goal may have where its conditions are met, each with its prior probability.
const CHANCES: [(f64, f64); 3] = [(0.95, 0.6), (0.3, 0.25), (0.1, 0.15)];
/// The guesses that are drawn from the prior, to be resampled by their likelihood.
const GUESSES: usize = 32;
/// A guess is dropped after so many failures or so many draws. The guess that a goal is out of reach lasts less long.
const MOST_FAILURES: u64 = 3;
const LIFETIME: u32 = 8;
const IDLE_LIFETIME: u32 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Experiment {
    /// The action and its conditions, or `None` if the goal is taken to be out of reach.
    pub guess: Option<(usize, Vec<Condition>)>,
    /// The failures that met the guess when it was drawn.
    failures: u64,
    draws_left: u32,
}

/// All that bears on one goal's rule before its own failures.
pub(super) struct Prior<'a> {
    pub world: &'a World,
    pub name: &'a str,
    /// The words of its hint.
    pub hint: &'a [String],
    /// The action that has the goal's name.
    pub named_action: Option<usize>,
    /// The actions that are named for no goal.
    pub free_actions: &'a [usize],
    /// The solved goals, by name.
    pub solved: &'a [(&'a str, &'a Rule)],
    pub unsolved: usize,
    pub stations: u64,
}

fn verb(goal: &str) -> &str {
    goal.split('_').next().unwrap_or(goal)
}

/// One of `options`, in proportion to its `weight`.
fn weighted<T: Copy>(options: &[T], weight: impl Fn(T) -> f64, rng: &mut dyn RngCore) -> Option<T> {
    options.choose_weighted(rng, |option| weight(*option)).ok().copied()
}

impl Prior<'_> {
    /// The share of the words of `name` that the goal's name or its hint has.
    fn overlap(&self, name: &str) -> f64 {
        let is_mentioned = |word: &&str| {
            self.name.split('_').skip(1).any(|own| own == *word)
                || self.hint.iter().any(|own| own.strip_suffix('s') == Some(word) || own == word)
        };
        name.split('_').filter(is_mentioned).count() as f64 / name.split('_').count() as f64
    }

    /// The rules of the solved goals with the same verb.
    fn siblings(&self) -> impl Iterator<Item = &Rule> {
        self.solved.iter().filter(|(name, _)| verb(name) == verb(self.name)).map(|(_, rule)| *rule)
    }

    /// The probability that the goal needs `name`, as a noisy-or of the reasons to think so.
    fn probability(&self, name: &str, is_needed_by: impl Fn(&Rule) -> bool) -> f64 {
        let share_with = |word: &str| {
            let has_word = |name: &str| verb(name) == verb(self.name) && name.split('_').any(|own| own == word);
            let siblings = || self.solved.iter().filter(|(name, _)| has_word(name));
            siblings().filter(|(_, rule)| is_needed_by(rule)).count() as f64 / (siblings().count() as f64 + 0.5)
        };
        let sibling_share = self.name.split('_').map(share_with).fold(0.0, f64::max);
        let is_unused = !self.solved.iter().any(|(_, rule)| is_needed_by(rule));
        let reasons = [
            if self.overlap(name) == 1.0 { MENTIONED } else { ANY },
            USUAL_FOR_THE_VERB * sibling_share,
            if is_unused { UNUSED.min(USES_OF_THE_UNUSED / self.unsolved as f64) } else { 0.0 },
        ];
        1.0 - reasons.iter().map(|reason| 1.0 - reason).product::<f64>()
    }

    fn action(&self, rng: &mut dyn RngCore) -> Option<usize> {
        let weight = |action: usize| {
            let all = self.solved.iter().filter(|(_, rule)| rule.action == action).count();
            let siblings = self.siblings().filter(|rule| rule.action == action).count();
            (1 + 10 * all + 30 * siblings) as f64
        };
        self.named_action.or_else(|| weighted(self.free_actions, weight, rng))
    }

    /// The thing that the goal is done to. An action with the goal's name has one about as often as its siblings do.
    fn object(&self, rng: &mut dyn RngCore) -> Option<Condition> {
        let is_aimed = |rule: &&Rule| rule.things() & !self.stations != 0;
        let sibling_share =
            (self.siblings().filter(is_aimed).count() as f64 + HAS_OBJECT) / (self.siblings().count() as f64 + 1.0);
        if !rng.random_bool(if self.named_action.is_some() { sibling_share } else { 0.95 }) {
            return None;
        }
        let weight = |thing: usize| {
            let is_unused = !self.solved.iter().any(|(_, rule)| has(rule.things(), thing));
            (1.0 + 100.0 * self.overlap(&self.world.things[thing].name)) * if is_unused { 3.0 } else { 1.0 }
        };
        let thing = weighted(&Vec::from_iter(0..self.world.things.len()), weight, rng)?;
        Some(if self.world.has_faces { Condition::Faces(1 << thing) } else { Condition::Near(thing) })
    }

    /// Each item that can be got and each station, with the probability that it is needed.
    fn needs(&self) -> Vec<(Condition, f64)> {
        let world = self.world;
        let obtainable = set_of(self.solved.iter().flat_map(|(_, rule)| &rule.gives).map(|(item, _)| *item));
        let item = |item: usize| {
            (Condition::Holds(item, 0), self.probability(&world.items[item].name, |rule| has(rule.items(), item)))
        };
        let station = |thing: usize| {
            (Condition::Near(thing), self.probability(&world.things[thing].name, |rule| has(rule.things(), thing)))
        };
        let stations = if self.named_action.is_some() { self.stations } else { 0 };
        members(obtainable & !world.drifting()).map(item).chain(members(stations).map(station)).collect()
    }

    fn guess(&self, needs: &[(Condition, f64)], rng: &mut dyn RngCore) -> Option<(usize, Vec<Condition>)> {
        let action = self.action(rng)?;
        let mut conditions = Vec::from_iter(self.object(rng));
        for &(mut condition, probability) in needs {
            if !rng.random_bool(probability) {
                continue;
            }
            if let Condition::Holds(item, level) = &mut condition {
                let mut sources = self.solved.iter().filter(|(_, rule)| rule.gives.iter().any(|(own, _)| own == item));
                let is_raw = self.named_action.is_some() && sources.any(|(_, rule)| rule.uses.is_empty());
                while is_raw && *level + 1 < LEVELS.len() && rng.random_bool(MORE) {
                    *level += 1;
                }
            }
            conditions.push(condition);
        }
        Some((action, conditions))
    }
}

impl Experiment {
    /// Draws a new guess from the posterior if the last is used up. Every one of `tries`, by action, was a failure.
    pub fn renew(&mut self, prior: &Prior, tries: &BTreeMap<usize, Tries>, rng: &mut dyn RngCore) {
        let failures =
            |(action, conditions): &(usize, Vec<Condition>)| tries.get(action).map_or(0, |own| own.meeting(conditions));
        if self.draws_left > 0
            && self.guess.as_ref().is_none_or(|guess| failures(guess) < self.failures + MOST_FAILURES)
        {
            self.draws_left -= 1;
            return;
        }
        let needs = prior.needs();
        let guesses = (0..GUESSES).filter_map(|_| prior.guess(&needs, rng));
        let mut options: Vec<Self> = guesses
            .map(|guess| Self { failures: failures(&guess), guess: Some(guess), draws_left: LIFETIME - 1 })
            .collect();
        options.push(Self { guess: None, failures: 0, draws_left: IDLE_LIFETIME - 1 });
        let weight = |option: &Self| {
            let all_fail = |(chance, prior): &(f64, f64)| prior * (1.0 - chance).powi(option.failures.min(1000) as i32);
            match option.guess {
                Some(_) => (1.0 - OUT_OF_REACH) / GUESSES as f64 * CHANCES.iter().map(all_fail).sum::<f64>(),
                None => OUT_OF_REACH,
            }
        };
        *self = options.choose_weighted(rng, weight).cloned().unwrap_or_default();
    }
}
