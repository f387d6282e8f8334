//! What trials show of a task's items and things, whatever the goal.

use serde::{Deserialize, Serialize};

use super::Trial;
use super::situation::{LEVELS, Situation, has, members, set_of};
use crate::name::key;
use crate::{Error, State};

/// The most items, and the most things.
const MOST_NAMES: usize = u64::BITS as usize;
/// An item falls by itself if it has fallen under this many different actions that achieved nothing.
const DRIFT_ACTIONS: u32 = 3;
/// A thing is a threat if an item falls by itself this many times as often near it as elsewhere, and has done so
/// there at least [`LEAST_HARMS`] times. What is near more often than not, as the ground is, is none.
const THREAT_RATIO: u64 = 3;
const LEAST_HARMS: u64 = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Item {
    pub name: String,
    /// The highest count so far.
    pub highest: u32,
    /// The goals that had been achieved whenever it was held.
    pub only_after: u64,
    /// The actions, modulo 64, under which it fell although nothing was achieved.
    fell_under: u64,
    falls_alone: u64,
    rises_alone: u64,
    rises: u64,
}

impl Item {
    pub fn drifts(&self) -> bool {
        self.fell_under.count_ones() >= DRIFT_ACTIONS
    }

    /// Whether it mostly rises with no goal as the cause, as health does.
    pub fn recovers(&self) -> bool {
        2 * self.rises_alone > self.rises
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Thing {
    pub name: String,
    /// The goals that had been achieved whenever it was near.
    pub only_after: u64,
    /// It has been in view, but never near.
    #[serde(default)]
    pub is_remote: bool,
    /// The idle steps near it, and for each item those in which that fell.
    idle_steps: u64,
    falls: Vec<u64>,
}

/// A trial in numbers.
pub(super) struct Change {
    pub situation: Situation,
    /// Each item's count.
    pub before: Vec<u32>,
    pub after: Vec<u32>,
    /// The things that are near or faced, and were not.
    pub appeared: u64,
    /// Each thing in view, with its distance.
    pub distances: Vec<(usize, u32)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct World {
    pub items: Vec<Item>,
    pub things: Vec<Thing>,
    /// Whether any trial has named a faced thing.
    pub has_faces: bool,
    /// Whether the trials are recorded attempts at one goal. Those show neither which items fall by themselves, nor
    /// what exists only after a goal.
    #[serde(skip)]
    pub is_recorded: bool,
    /// The first name that could not be taken in.
    #[serde(default)]
    refused: Option<String>,
    /// The quick trials that achieved nothing.
    idle_steps: u64,
}

impl World {
    /// Refuses to go on if some condition may have been overlooked.
    pub fn require_all_names(&self) -> Result<(), Error> {
        match self.refused.as_deref() {
            None => Ok(()),
            Some("") => {
                Err(Error::value("an item or a thing", "a name with a letter, a digit or an emoji in it", "none"))
            }
            Some(_) => {
                Err(Error::TooLarge { what: "kinds of items, or of things, to learn rules about", limit: MOST_NAMES })
            }
        }
    }

    /// Whether there is room for a new `name` beside those that are `known`.
    fn admits(&mut self, name: &str, known: usize) -> bool {
        let fits = !name.is_empty() && known < MOST_NAMES;
        if !fits {
            self.refused.get_or_insert_with(|| name.into());
        }
        fits
    }

    fn thing(&mut self, name: &str) -> Option<usize> {
        let name = key(name);
        let known = self.things.iter().position(|thing| thing.name == name);
        if known.is_some() || !self.admits(&name, self.things.len()) {
            return known;
        }
        self.things.push(Thing { name: name.into(), only_after: u64::MAX, is_remote: true, ..Thing::default() });
        Some(self.things.len() - 1)
    }

    fn near(&mut self, state: &State) -> u64 {
        set_of(state.nearby().filter_map(|name| self.thing(name)))
    }

    fn counts(&self, state: &State) -> Vec<u32> {
        self.items.iter().map(|item| state.inventory.get(&item.name).copied().unwrap_or(0)).collect()
    }

    /// Takes in `trial`, before which the goals `done` had been achieved.
    pub fn observe(&mut self, trial: &Trial, done: u64) -> Change {
        for (name, count) in trial.before.inventory().chain(trial.after.inventory()) {
            if let Some(item) = self.items.iter_mut().find(|item| item.name == name) {
                item.highest = item.highest.max(count);
            } else if self.admits(name, self.items.len()) {
                self.items.push(Item { name: name.into(), highest: count, only_after: u64::MAX, ..Item::default() });
            }
        }
        let before = self.counts(&trial.before);
        let after = self.counts(&trial.after);
        let items = || 0..before.len();
        let faced = trial.faced.as_ref().filter(|name| !name.is_empty()).and_then(|name| self.thing(name));
        let situation = Situation {
            faced,
            held: LEVELS.map(|least| set_of(items().filter(|&item| before[item] >= least))),
            short: set_of(items().filter(|&item| before[item] < self.items[item].highest)),
            near: self.near(&trial.before) | set_of(faced),
            done,
            within: 0,
        };
        let faced_after = trial.faced_after.as_ref().filter(|name| !name.is_empty()).and_then(|name| self.thing(name));
        let newly_faced = set_of(faced_after.filter(|_| faced.is_some() && faced_after != faced));
        let appeared = self.near(&trial.after) & !situation.near | newly_faced;
        let distances =
            trial.distances.iter().filter_map(|(name, distance)| Some((self.thing(name)?, *distance))).collect();

        members(situation.near).for_each(|thing| self.things[thing].is_remote = false);
        self.has_faces |= faced.is_some();
        members(situation.held[0]).for_each(|item| self.items[item].only_after &= done);
        members(situation.near).for_each(|thing| self.things[thing].only_after &= done);
        items().for_each(|item| self.items[item].rises += u64::from(after[item] > before[item]));
        let change = Change { situation, before, after, appeared, distances };
        if trial.achieved.is_empty() && !trial.is_slow {
            self.observe_idle(&change, trial);
        }
        change
    }

    fn observe_idle(&mut self, change: &Change, trial: &Trial) {
        self.idle_steps += 1;
        members(change.situation.near).for_each(|thing| self.things[thing].idle_steps += 1);
        for (place, item) in self.items.iter_mut().enumerate() {
            item.rises_alone += u64::from(change.after[place] > change.before[place]);
            if change.after[place] < change.before[place] {
                item.falls_alone += 1;
                // No two steps of continuous control have the same action.
                let action = if trial.is_continuous { item.falls_alone } else { trial.action as u64 };
                item.fell_under |= 1 << (action % 64);
                for thing in members(change.situation.near) {
                    self.things[thing].falls.resize(change.before.len(), 0);
                    self.things[thing].falls[place] += 1;
                }
            }
        }
    }

    /// The items that fall by themselves. They are no goal's ingredients.
    pub fn drifting(&self) -> u64 {
        set_of((0..self.items.len()).filter(|&item| self.items[item].drifts()))
    }

    pub fn threats(&self) -> impl Iterator<Item = &str> {
        let drifting = self.drifting();
        let is_threat = move |thing: &&Thing| {
            let steps_elsewhere = self.idle_steps - thing.idle_steps;
            let harms =
                thing.falls.iter().enumerate().filter(|&(item, &near)| has(drifting, item) && near >= LEAST_HARMS);
            thing.idle_steps < steps_elsewhere
                && harms.into_iter().any(|(item, &near)| {
                    let elsewhere = self.items[item].falls_alone - near;
                    near as f64 * steps_elsewhere as f64 > (THREAT_RATIO * elsewhere) as f64 * thing.idle_steps as f64
                })
        };
        self.things.iter().filter(is_threat).map(|thing| thing.name.as_str())
    }
}
