//! The things that scenes name, as extra goals for the hindsight values.

use hier_policy::hindsight::ImpliedGoals;
use plan_verify::Name;
use serde::{Deserialize, Serialize};

use crate::task::TimeStep;

/// One environment's latest step.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Row {
    /// To each thing, if the scene has it.
    distances: Vec<Option<u32>>,
    reached: Vec<usize>,
}

/// Each thing has two goals, numbered after the deeds: being at it, and coming nearer to it. They are reached far more
/// often than a deed, so they teach the way to where it is done.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Things {
    deeds: Vec<String>,
    most: usize,
    /// Each with the least distance that it was ever at. At that distance, the agent is at it.
    known: Vec<(String, u32)>,
    implied: ImpliedGoals,
    rows: Vec<Row>,
}

impl Things {
    /// The first `most` things will count.
    pub fn new(deeds: &[String], most: usize) -> Self {
        Self { deeds: deeds.iter().map(|deed| Name::new(deed).as_str().into()).collect(), most, ..Self::default() }
    }

    /// Takes in a step of the environment `row`.
    pub fn observe(&mut self, row: usize, step: &TimeStep) {
        let Some(scene) = step.scene.as_ref().filter(|_| self.most > 0) else { return };
        for (name, distance) in &scene.nearby {
            if self.known.len() < self.most && self.known.iter().all(|(known, _)| known != name) {
                self.known.push((name.clone(), *distance));
            }
        }
        self.rows.resize(self.rows.len().max(row + 1), Row::default());
        let before = std::mem::take(&mut self.rows[row]).distances;
        let Row { distances, reached } = &mut self.rows[row];
        let mut nearer = Vec::new();
        for (thing, (name, least)) in self.known.iter_mut().enumerate() {
            let distance = scene.nearby.iter().find(|(own, _)| own == name).map(|(_, distance)| *distance);
            distances.push(distance);
            let Some(distance) = distance else { continue };
            *least = distance.min(*least);
            if distance == *least {
                reached.push(self.deeds.len() + 2 * thing);
            }
            if before.get(thing).copied().flatten().is_some_and(|before| distance < before) {
                nearer.push(self.deeds.len() + 2 * thing + 1);
            }
        }
        if let Some(outcome) = step.outcome.as_ref().filter(|outcome| !outcome.deeds.is_empty()) {
            self.implied.observe(&[&outcome.deeds[..], reached].concat());
        }
        reached.extend(nearer);
    }

    /// The things' goals that the latest step of `row` has reached.
    pub fn reached(&self, row: usize) -> &[usize] {
        self.rows.get(row).map_or(&[], |row| &row.reached)
    }

    /// Both goals of each thing that `deed` is always done at. Until it has been done, that is the thing that ends its
    /// name, as the diamond of `collect_diamond`.
    pub fn on_the_way_to(&self, deed: usize) -> Vec<usize> {
        let first = self.deeds.len();
        let named = || {
            let is_named = |(thing, _): &(String, u32)| {
                let rest = self.deeds.get(deed).and_then(|name| name.strip_suffix(Name::new(thing).as_str()));
                rest.is_some_and(|rest| rest.ends_with('_'))
            };
            self.known.iter().position(is_named).map(|thing| first + 2 * thing).into_iter().collect()
        };
        let implied = self.implied.of(deed).unwrap_or_else(named);
        implied.into_iter().filter(|&goal| goal >= first).flat_map(|at| [at, at + 1]).collect()
    }
}
