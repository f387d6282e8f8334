//! What a model is told of a scene.

use std::collections::{BTreeMap, BTreeSet};

use plan_verify::{Domain, Goal, Name, State};

use super::Scene;

/// A vital at or under this is called low, if nothing gives it another bound.
pub(super) const LOW: u32 = 3;
/// How much of a mission is read.
pub(super) const MAX_MISSION_BYTES: usize = 4096;

/// A scene in phrases, such as `2 wood`. Templates see nothing else of it, so equal views can share an answer.
#[derive(Clone, Default, PartialEq)]
pub(super) struct PromptScene {
    pub mission: String,
    pub vitals: Vec<String>,
    /// The vitals that are low, as the domain names them.
    pub low: Vec<String>,
    pub status: Vec<String>,
    pub inventory: Vec<String>,
    pub nearby: Vec<String>,
    pub achieved: Vec<String>,
    pub unreached: Vec<String>,
    pub feasible: Vec<String>,
}

impl PromptScene {
    /// The lists by their names in templates.
    pub fn lists(&self) -> [(&'static str, &[String]); 7] {
        [
            ("vitals", &self.vitals),
            ("status", &self.status),
            ("inventory", &self.inventory),
            ("nearby", &self.nearby),
            ("achieved", &self.achieved),
            ("unreached", &self.unreached),
            ("feasible", &self.feasible),
        ]
    }

    /// What tells it from other views. The rest follows from these.
    pub fn facts(&self) -> Vec<String> {
        let kinds =
            [("is", &self.status), ("has", &self.inventory), ("sees", &self.nearby), ("lacks", &self.unreached)];
        let facts =
            kinds.into_iter().flat_map(|(kind, phrases)| phrases.iter().map(move |phrase| format!("{kind} {phrase}")));
        facts.chain((!self.mission.is_empty()).then(|| format!("must {}", self.mission))).collect()
    }
}

/// A name of the domain as a model reads and writes it.
pub(super) fn spoken(name: &str) -> String {
    name.replace('_', " ")
}

/// Words scenes. Unless it is exact, it keeps only what a recipe can tell apart and which vitals are low, so that
/// views recur.
pub(super) struct SceneDescriber {
    is_exact: bool,
    /// One bound for all vitals, in place of those of the domain.
    pub low: Option<u32>,
    /// For each item, the count beyond which no recipe cares.
    caps: BTreeMap<String, u32>,
    /// For each item, the bounds that some recipe wants it under.
    bounds: BTreeMap<String, BTreeSet<u32>>,
    stations: BTreeSet<String>,
}

impl SceneDescriber {
    pub fn new(domain: &Domain, is_exact: bool, low: Option<u32>) -> Self {
        let mut caps = BTreeMap::new();
        let mut bounds = BTreeMap::<_, BTreeSet<_>>::new();
        let mut stations = BTreeSet::new();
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
        Self { is_exact, low, caps, bounds, stations }
    }

    /// `state` is that of `scene`.
    pub fn view(&self, domain: &Domain, scene: &Scene, state: &State) -> PromptScene {
        let vitals: BTreeSet<String> =
            scene.vitals.iter().map(|(name, _)| Name::new(name).as_str().to_owned()).collect();
        let is_low = |vital: &&String| {
            let declared = domain.vitals().find(|(name, _)| name == vital).map(|(_, low)| low);
            state.count(vital) <= self.low.or(declared).unwrap_or(LOW)
        };
        let low: Vec<String> = vitals.iter().filter(is_low).cloned().collect();
        let held = state.inventory().filter(|(item, _)| !vitals.contains(*item));
        let offered =
            domain.goals().iter().filter(|goal| !scene.withheld.iter().any(|own| Name::new(own).is(&goal.name)));
        let goals = |reached: bool| {
            offered.clone().filter(|goal| state.has_achieved(&goal.name) == reached).map(Goal::phrase).collect()
        };
        let mission = scene.mission.trim();
        PromptScene {
            mission: mission[..mission.floor_char_boundary(MAX_MISSION_BYTES)].to_owned(),
            vitals: vitals.iter().map(|vital| spoken(vital)).collect(),
            status: vitals
                .iter()
                .filter_map(|vital| self.status(vital, state.count(vital), low.contains(vital)))
                .collect(),
            low,
            inventory: held.map(|(item, count)| self.holding(item, count)).collect(),
            nearby: self.nearby(scene, state),
            achieved: goals(true),
            unreached: goals(false),
            feasible: domain.feasible(state).into_iter().map(Goal::phrase).collect(),
        }
    }

    fn status(&self, vital: &str, level: u32, is_low: bool) -> Option<String> {
        if self.is_exact {
            return Some(format!("{} {level}{}", spoken(vital), if is_low { " (low)" } else { "" }));
        }
        if is_low {
            return Some(format!("low {}", spoken(vital)));
        }
        let bound = self.bounds.get(vital)?.iter().find(|&&bound| level < bound)?;
        Some(format!("{} under {bound}", spoken(vital)))
    }

    fn holding(&self, item: &str, count: u32) -> String {
        let bound = self.bounds.get(item).and_then(BTreeSet::last);
        match self.caps.get(item).max(bound).copied().unwrap_or(1) {
            0 | 1 if !self.is_exact => spoken(item),
            cap if count >= cap && !self.is_exact => format!("{cap}+ {}", spoken(item)),
            _ => format!("{count} {}", spoken(item)),
        }
    }

    fn nearby(&self, scene: &Scene, state: &State) -> Vec<String> {
        if self.is_exact {
            scene.nearby.iter().map(|(thing, distance)| format!("{} at distance {distance}", spoken(thing))).collect()
        } else {
            state.nearby().filter(|thing| self.stations.contains(*thing)).map(spoken).collect()
        }
    }
}
