//! A domain and a state with indices in place of names, for what runs at every step or in a search.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{Domain, Recipe, State};

/// Items by index, each with a count.
pub(crate) type Counts = Vec<(usize, u32)>;

/// Names in alphabetical order, and the index of each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub(crate) names: Vec<String>,
    index: HashMap<String, usize>,
}

impl Names {
    fn new(names: &BTreeSet<String>) -> Self {
        Self { names: names.iter().cloned().collect(), index: names.iter().cloned().zip(0..).collect() }
    }

    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn get(&self, name: &str) -> Option<usize> {
        self.index.get(name).copied()
    }

    pub(crate) fn counts(&self, counts: &BTreeMap<String, u32>) -> Counts {
        counts.iter().map(|(name, &count)| (self.index[name], count)).collect()
    }

    pub(crate) fn indices<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Vec<usize> {
        names.into_iter().map(|name| self.index[name]).collect()
    }
}

/// One complete [`Recipe`] of a goal.
#[derive(Clone, Debug)]
pub(crate) struct Way {
    pub(crate) uses: Counts,
    pub(crate) tools: Counts,
    /// What must be held: `uses` and `tools` together.
    pub(crate) held: Counts,
    pub(crate) near: Vec<usize>,
    pub(crate) below: Counts,
    pub(crate) gives: Counts,
    pub(crate) builds: Vec<usize>,
}

impl Way {
    pub(crate) fn is_affordable(&self, facts: &Facts) -> bool {
        self.held.iter().all(|&(item, count)| facts.counts[item] >= count)
    }

    pub(crate) fn is_met(&self, facts: &Facts) -> bool {
        self.near.iter().all(|&station| facts.near[station])
            && self.is_affordable(facts)
            && self.below.iter().all(|&(item, bound)| facts.counts[item] < bound)
    }
}

/// A [`State`] by index.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Facts {
    pub(crate) counts: Vec<u32>,
    pub(crate) near: Vec<bool>,
    /// The goals that are listed as achieved or implied.
    pub(crate) achieved: Vec<bool>,
}

/// A [`Domain`] by index.
#[derive(Clone, Debug, Default)]
pub(crate) struct Indexed {
    pub(crate) items: Names,
    pub(crate) stations: Names,
    /// For each goal, its alternatives.
    pub(crate) ways: Vec<Vec<Way>>,
    /// For each goal, those that it comes after.
    pub(crate) parents: Vec<Vec<usize>>,
    /// For each item, the most that can be held.
    pub(crate) limits: Vec<u32>,
    goals: HashMap<String, usize>,
    /// For each item, the goals that holding it implies.
    implied_by_item: Vec<Vec<usize>>,
    /// For each station, the goals that being near it implies.
    implied_by_station: Vec<Vec<usize>>,
}

impl Indexed {
    pub(crate) fn new(domain: &Domain) -> Self {
        let items = Names::new(&domain.items);
        let stations = Names::new(&domain.stations);
        let way = |recipe: &Recipe| {
            let held = recipe.uses.keys().chain(recipe.tools.keys()).map(|item| (item.clone(), recipe.held(item)));
            Way {
                uses: items.counts(&recipe.uses),
                tools: items.counts(&recipe.tools),
                held: items.counts(&held.collect()),
                near: stations.indices(&recipe.near),
                below: items.counts(&recipe.below),
                gives: items.counts(&recipe.gives),
                builds: stations.indices(&recipe.builds),
            }
        };
        let mut implied_by_item = vec![Vec::new(); items.len()];
        let mut implied_by_station = vec![Vec::new(); stations.len()];
        for (goal, proofs) in domain.proofs.iter().enumerate() {
            for item in items.indices(&proofs.items) {
                implied_by_item[item].push(goal);
            }
            for station in stations.indices(&proofs.stations) {
                implied_by_station[station].push(goal);
            }
        }
        Self {
            ways: domain.ways.iter().map(|ways| ways.iter().map(way).collect()).collect(),
            parents: (0..domain.goals().len()).map(|goal| domain.parents(goal).collect()).collect(),
            limits: items.names.iter().map(|item| domain.spec.limits.get(item).copied().unwrap_or(u32::MAX)).collect(),
            goals: domain.goals().iter().map(|goal| goal.name.clone()).zip(0..).collect(),
            items,
            stations,
            implied_by_item,
            implied_by_station,
        }
    }

    /// `state` by index. Names that the domain lacks are left out.
    pub(crate) fn facts(&self, state: &State) -> Facts {
        let mut facts = Facts {
            counts: vec![0; self.items.len()],
            near: vec![false; self.stations.len()],
            achieved: vec![false; self.ways.len()],
        };
        for (name, count) in state.inventory() {
            if let Some(item) = self.items.get(name) {
                self.hold(item, count, &mut facts);
            }
        }
        for station in state.nearby().filter_map(|name| self.stations.get(name)) {
            self.approach(station, &mut facts);
        }
        for &goal in state.achieved().filter_map(|name| self.goals.get(name)) {
            self.mark_achieved(goal, &mut facts);
        }
        facts
    }

    /// The alternative by which the goal can be achieved now.
    pub(crate) fn way(&self, goal: usize, facts: &Facts) -> Option<&Way> {
        let way = self.ways[goal].iter().find(|way| way.is_met(facts))?;
        self.parents[goal].iter().all(|&parent| facts.achieved[parent]).then_some(way)
    }

    /// Sets the count of an item, which must be positive, and marks what holding it implies.
    fn hold(&self, item: usize, count: u32, facts: &mut Facts) {
        facts.counts[item] = count;
        for &goal in &self.implied_by_item[item] {
            facts.achieved[goal] = true;
        }
    }

    /// Puts a station near, and marks what that implies.
    fn approach(&self, station: usize, facts: &mut Facts) {
        facts.near[station] = true;
        for &goal in &self.implied_by_station[station] {
            facts.achieved[goal] = true;
        }
    }

    /// Marks a goal and all that it comes after. The ancestors of a marked goal are always marked already.
    fn mark_achieved(&self, goal: usize, facts: &mut Facts) {
        let mut pending = Vec::new();
        let mut next = Some(goal);
        while let Some(goal) = next {
            facts.achieved[goal] = true;
            pending.extend(self.parents[goal].iter().filter(|&&parent| !facts.achieved[parent]));
            next = pending.pop();
        }
    }
}
