//! What an agent holds, sees and has done.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::name::key;

/// What an agent holds, sees and has done. Names may be typed in any case, with spaces, hyphens or underscores.
///
/// A name that the domain does not know meets no requirement; [`Domain::resolve`](crate::Domain::resolve) reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct State {
    pub(crate) inventory: BTreeMap<String, u32>,
    pub(crate) nearby: BTreeSet<String>,
    pub(crate) achieved: BTreeSet<String>,
}

impl State {
    /// Nothing held, seen or done.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the count of `item`.
    pub fn with_item(mut self, item: &str, count: u32) -> Self {
        self.set(item, count);
        self
    }

    /// Puts `station` near.
    pub fn with_nearby(mut self, station: &str) -> Self {
        self.nearby.insert(key(station).into_owned());
        self
    }

    /// Marks `goal` as achieved.
    pub fn with_achieved(mut self, goal: &str) -> Self {
        self.achieved.insert(key(goal).into_owned());
        self
    }

    /// How many of `item` are held.
    pub fn count(&self, item: &str) -> u32 {
        self.inventory.get(key(item).as_ref()).copied().unwrap_or(0)
    }

    /// Whether `station` is near.
    pub fn is_near(&self, station: &str) -> bool {
        self.nearby.contains(key(station).as_ref())
    }

    /// Whether `goal` is listed as achieved.
    pub fn has_achieved(&self, goal: &str) -> bool {
        self.achieved.contains(key(goal).as_ref())
    }

    /// The items held and their counts, by name.
    pub fn inventory(&self) -> impl Iterator<Item = (&str, u32)> {
        self.inventory.iter().map(|(item, &count)| (item.as_str(), count))
    }

    /// The stations that are near, by name.
    pub fn nearby(&self) -> impl Iterator<Item = &str> {
        self.nearby.iter().map(String::as_str)
    }

    /// The goals listed as achieved, by name.
    pub fn achieved(&self) -> impl Iterator<Item = &str> {
        self.achieved.iter().map(String::as_str)
    }

    pub(crate) fn set(&mut self, item: &str, count: u32) {
        if count == 0 {
            self.inventory.remove(key(item).as_ref());
        } else {
            self.inventory.insert(key(item).into_owned(), count);
        }
    }
}
