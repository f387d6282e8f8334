//! What a model is told: a scene made coarse so that it recurs.

use std::collections::{BTreeMap, BTreeSet};

use plan_verify::{Domain, Goal, State};

use super::Scene;
use crate::Situation;

/// A vital at or under this is called low.
const LOW: u32 = 3;

/// A name of the domain as a model reads and writes it.
pub(super) fn spoken(name: &str) -> String {
    name.replace('_', " ")
}

/// Keeps of a scene only what a recipe can tell apart, and which vitals are low. Distances go.
pub(super) struct Coarsener {
    goals: Vec<Goal>,
    /// For each item, the count beyond which no recipe cares.
    caps: BTreeMap<String, u32>,
    /// For each item, the bounds that some recipe wants it under.
    bounds: BTreeMap<String, BTreeSet<u32>>,
    stations: BTreeSet<String>,
}

impl Coarsener {
    pub fn new(domain: &Domain) -> Self {
        let (mut caps, mut bounds, mut stations) =
            (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        for goal in domain.goals() {
            for alternative in std::iter::once(None).chain(goal.alternatives.iter().map(Some)) {
                let mut needs = BTreeMap::<&String, u32>::new();
                for recipe in alternative.into_iter().chain([&goal.recipe]) {
                    for (item, &count) in recipe.uses.iter().chain(&recipe.tools) {
                        needs.entry(item).and_modify(|need| *need = need.saturating_add(count)).or_insert(count);
                    }
                    for (item, &bound) in &recipe.below {
                        bounds.entry(item.clone()).or_default().insert(bound);
                    }
                    stations.extend(recipe.near.iter().cloned());
                }
                for (item, need) in needs {
                    caps.entry(item.clone()).and_modify(|cap| *cap = need.max(*cap)).or_insert(need);
                }
            }
        }
        Self { goals: domain.goals().to_vec(), caps, bounds, stations }
    }

    /// `state` is that of `scene`.
    pub fn situation(&self, scene: &Scene, state: &State) -> Situation {
        let vitals: BTreeSet<String> =
            scene.vitals.iter().map(|(name, _)| name.to_lowercase().replace(' ', "_")).collect();
        let mut situation = Situation::default();
        for vital in &vitals {
            let level = state.count(vital);
            let bound = self.bounds.get(vital).and_then(|bounds| bounds.iter().find(|&&bound| level < bound));
            if level <= LOW {
                situation.status.push(low(vital));
            } else if let Some(bound) = bound {
                situation.status.push(format!("{} under {bound}", spoken(vital)));
            }
        }
        for (item, count) in state.inventory().filter(|(item, _)| !vitals.contains(*item)) {
            let bound = self.bounds.get(item).and_then(BTreeSet::last);
            situation.inventory.push(match self.caps.get(item).max(bound).copied().unwrap_or(1) {
                0 | 1 => spoken(item),
                cap if count >= cap => format!("{cap}+ {}", spoken(item)),
                _ => format!("{count} {}", spoken(item)),
            });
        }
        situation.nearby = state.nearby().filter(|thing| self.stations.contains(*thing)).map(spoken).collect();
        situation.unreached =
            self.goals.iter().filter(|goal| !state.has_achieved(&goal.name)).map(Goal::phrase).collect();
        situation
    }
}

/// The status of a vital that is low.
pub(super) fn low(vital: &str) -> String {
    format!("low {}", spoken(vital))
}
