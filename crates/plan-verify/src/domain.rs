//! A checked domain, and feasibility in it (Eq. 2 and 3).

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::{astar, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::indexed::Indexed;
use crate::lexicon::Lexicon;
use crate::name::key;
use crate::useful::Supply;
use crate::{DomainBuilder, Error, Goal, Reason, Recipe, State};

/// The goals of a task, what each needs, and how each may be worded.
///
#[doc = include_str!("domain.md")]
#[derive(Clone, Debug)]
pub struct Domain {
    pub(crate) spec: DomainBuilder,
    pub(crate) lexicon: Lexicon,
    /// For each goal, the complete recipes of its alternatives.
    pub(crate) ways: Vec<Vec<Recipe>>,
    /// Node `i` is goal `i`, and an edge leads to a goal that it comes after. Item flow may have cycles, so it is
    /// kept out of this graph.
    pub(crate) graph: DiGraph<(), ()>,
    index: BTreeMap<String, usize>,
    /// For each goal, what shows that it was achieved.
    pub(crate) proofs: Vec<Proofs>,
    pub(crate) items: BTreeSet<String>,
    pub(crate) stations: BTreeSet<String>,
    pub(crate) indexed: Indexed,
    pub(crate) supply: Supply,
}

/// Having any one of these implies a goal.
#[derive(Clone, Debug, Default)]
pub(crate) struct Proofs {
    goals: Vec<usize>,
    pub(crate) items: Vec<String>,
    pub(crate) stations: Vec<String>,
}

impl Domain {
    /// Starts a domain in code.
    pub fn builder(name: &str) -> DomainBuilder {
        DomainBuilder { name: name.to_owned(), ..DomainBuilder::default() }
    }

    /// The domain's name.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Every goal, in the order given.
    pub fn goals(&self) -> &[Goal] {
        &self.spec.goals
    }

    /// The names of all that can be near, whether or not a recipe needs it, in alphabetical order.
    pub fn stations(&self) -> impl Iterator<Item = &str> {
        self.stations.iter().map(String::as_str)
    }

    /// The most of `item` that can be held.
    pub fn limit(&self, item: &str) -> u32 {
        self.spec.limits.get(key(item).as_ref()).copied().unwrap_or(u32::MAX)
    }

    /// The place in [`goals`](Self::goals) of the goal with this name, typed with spaces or underscores.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.index.get(key(name).as_ref()).copied()
    }

    /// The goal with this name, typed with spaces or underscores.
    pub fn goal(&self, name: &str) -> Option<&Goal> {
        self.position(name).map(|goal| &self.goals()[goal])
    }

    /// The first part that `other` has otherwise, such as "the goal open_door", or `None` if the two are the same.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        let mut names = self.goals().iter().chain(other.goals()).map(|goal| &goal.name);
        if let Some(name) = names.find(|name| self.goal(name) != other.goal(name)) {
            return Some(format!("the goal {name}"));
        }
        let [own, other] = [&self.spec, &other.spec];
        let parts = [
            ("the order of its goals", own.goals == other.goals),
            ("its items", own.items == other.items),
            ("its stations", own.stations == other.stations),
            ("its natural things", own.natural == other.natural),
            ("its threats", own.threats == other.threats),
            ("its vitals", own.vitals == other.vitals),
            ("its limits", own.limits == other.limits),
            ("its words", (&own.ignore, &own.verbs, &own.nouns) == (&other.ignore, &other.verbs, &other.nouns)),
        ];
        parts.into_iter().find(|(_, is_same)| !is_same).map(|(part, _)| part.into())
    }

    /// The goals that can be achieved in `state` with nothing else done first.
    pub fn feasible(&self, state: &State) -> Vec<&Goal> {
        let facts = self.indexed.facts(state);
        let feasible = |(goal, _): &(usize, &Goal)| self.indexed.way(*goal, &facts).is_some();
        self.goals().iter().enumerate().filter(feasible).map(|(_, goal)| goal).collect()
    }

    /// `state` with every name as the domain spells it. Plurals and synonyms are understood; any other name is an error.
    pub fn resolve(&self, state: &State) -> Result<State, Error> {
        let resolve = |place: &str, kind, name: &str, known: &BTreeSet<String>| {
            let found = known.get(name).or_else(|| self.lexicon.things(name).find_map(|thing| known.get(thing)));
            found.cloned().ok_or_else(|| Error::unknown(place, kind, name, known.iter().map(String::as_str)))
        };
        let mut resolved = State::new();
        for (item, count) in state.inventory() {
            let item = resolve("inventory", "item", item, &self.items)?;
            if resolved.count(&item) > 0 {
                return Err(Error::duplicate("inventory", &item));
            }
            resolved = resolved.with_item(&item, count);
        }
        for station in state.nearby() {
            resolved = resolved.with_nearby(&resolve("nearby", "name", station, &self.stations)?);
        }
        for goal in state.achieved() {
            resolved = resolved.with_achieved(&self.goals()[self.require("achieved", goal)?].name);
        }
        Ok(resolved)
    }

    pub(crate) fn assemble(
        spec: DomainBuilder,
        items: BTreeSet<String>,
        stations: BTreeSet<String>,
    ) -> Result<Self, Error> {
        let index: BTreeMap<_, _> = spec.goals.iter().enumerate().map(|(i, goal)| (goal.name.clone(), i)).collect();
        let mut graph = DiGraph::new();
        let nodes: Vec<_> = spec.goals.iter().map(|_| graph.add_node(())).collect();
        for (goal, &node) in spec.goals.iter().zip(&nodes) {
            graph.extend_with_edges(goal.after.iter().map(|parent| (node, nodes[index[parent]])));
        }
        let Ok(order) = toposort(&graph, None) else {
            let path = cycle(&graph).into_iter().map(|node| spec.goals[node.index()].name.clone()).collect();
            return Err(Error::Cycle { path });
        };
        let ways: Vec<_> = spec.goals.iter().map(Goal::ways).collect();
        let lexicon = Lexicon::new(&spec, &ways, &items, &stations)?;
        let mut domain = Self {
            spec,
            lexicon,
            ways,
            graph,
            index,
            proofs: Vec::new(),
            items,
            stations,
            indexed: Indexed::default(),
            supply: Supply::default(),
        };
        domain.proofs = domain.find_proofs(&order);
        domain.indexed = Indexed::new(&domain);
        domain.supply = Supply::new(&domain);
        Ok(domain)
    }

    /// `order` lists each goal before those that it comes after.
    fn find_proofs(&self, order: &[NodeIndex]) -> Vec<Proofs> {
        let mut lineage = vec![Vec::new(); order.len()];
        for goal in order.iter().rev().map(|node| node.index()) {
            let mut row: Vec<bool> = (0..order.len()).map(|other| other == goal).collect();
            for parent in self.parents(goal) {
                row.iter_mut().zip(&lineage[parent]).for_each(|(own, inherited)| *own |= inherited);
            }
            lineage[goal] = row;
        }
        // A thing with several sources implies only what all of them have in common.
        let mut items = BTreeMap::new();
        let mut stations = BTreeMap::new();
        let mut proofs = vec![Proofs::default(); order.len()];
        for (goal, lineage) in lineage.iter().enumerate() {
            let ancestors = || (0..order.len()).filter(|&other| lineage[other]);
            ancestors().for_each(|ancestor| proofs[ancestor].goals.push(goal));
            let narrow = |implied: &mut BTreeMap<String, Vec<usize>>, thing: &String| {
                implied.entry(thing.clone()).or_insert_with(|| ancestors().collect()).retain(|&goal| lineage[goal]);
            };
            for recipe in &self.ways[goal] {
                recipe.gives.keys().for_each(|item| narrow(&mut items, item));
                recipe.builds.iter().for_each(|station| narrow(&mut stations, station));
            }
        }
        for thing in &self.spec.natural {
            if self.stations.contains(thing) { &mut stations } else { &mut items }.remove(thing);
        }
        for (item, goals) in items {
            goals.into_iter().for_each(|goal| proofs[goal].items.push(item.clone()));
        }
        for (station, goals) in stations {
            goals.into_iter().for_each(|goal| proofs[goal].stations.push(station.clone()));
        }
        proofs
    }

    pub(crate) fn require(&self, place: &str, name: &str) -> Result<usize, Error> {
        self.position(name).ok_or_else(|| Error::unknown(place, "goal", name, self.index.keys().map(String::as_str)))
    }

    pub(crate) fn parents(&self, goal: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors(NodeIndex::new(goal)).map(|node| node.index())
    }

    /// Whether `state` lists the goal as achieved, or has something that implies it.
    pub(crate) fn achieved(&self, goal: usize, state: &State) -> bool {
        let proofs = &self.proofs[goal];
        proofs.items.iter().any(|item| state.count(item) > 0)
            || proofs.stations.iter().any(|station| state.is_near(station))
            || proofs.goals.iter().any(|&later| state.has_achieved(&self.goals()[later].name))
    }

    /// The recipe by which the goal can be achieved now.
    pub(crate) fn way(&self, goal: usize, state: &State) -> Option<&Recipe> {
        let recipe = self.ways[goal].iter().find(|recipe| unmet(recipe, state).next().is_none())?;
        self.parents(goal).all(|parent| self.achieved(parent, state)).then_some(recipe)
    }

    /// What stands in the goal's way, under the alternative that lacks least.
    pub(crate) fn obstacles(&self, goal: usize, state: &State) -> Vec<Reason> {
        let lacks = self.ways[goal].iter().map(|recipe| unmet(recipe, state).collect::<Vec<_>>());
        let mut reasons = lacks.min_by_key(Vec::len).unwrap_or_default();
        let waiting = self.goals()[goal].after.iter().filter(|parent| !self.achieved(self.index[*parent], state));
        reasons.extend(waiting.map(|parent| Reason::NotAchieved { goal: parent.clone() }));
        reasons
    }

    /// Achieves the goal in `state` by `recipe`, which must be met.
    pub(crate) fn apply(&self, goal: usize, recipe: &Recipe, state: &mut State) {
        // Using an item up must not lose what holding it implied.
        for (earlier, Goal { name, .. }) in self.goals().iter().enumerate() {
            let spent = |item: &String| recipe.uses.contains_key(item);
            if earlier == goal || self.proofs[earlier].items.iter().any(spent) {
                state.achieved.insert(name.clone());
            }
        }
        for (item, &count) in &recipe.uses {
            state.set(item, state.count(item).saturating_sub(count));
        }
        for (item, &count) in &recipe.gives {
            let have = state.count(item);
            let most = self.spec.limits.get(item).copied().unwrap_or(u32::MAX);
            state.set(item, have.saturating_add(count).min(most).max(have));
        }
        state.nearby.extend(recipe.builds.iter().cloned());
    }
}

/// Each of the recipe's needs that `state` does not meet.
pub(crate) fn unmet<'a>(recipe: &'a Recipe, state: &'a State) -> impl Iterator<Item = Reason> + 'a {
    let short = move |item: &String| {
        let need = recipe.held(item);
        let have = state.count(item);
        (have < need).then(|| (item.clone(), need, have))
    };
    let kept = recipe.tools.keys().filter(|item| !recipe.uses.contains_key(*item));
    let items = recipe.uses.keys().filter_map(short).map(|(item, need, have)| Reason::MissingItem { item, need, have });
    let tools = kept.filter_map(short).map(|(item, need, have)| Reason::MissingTool { item, need, have });
    let stations = recipe.near.iter().filter(|station| !state.is_near(station));
    let bounds = recipe.below.iter().filter(|(item, bound)| state.count(item) >= **bound);
    items
        .chain(tools)
        .chain(stations.map(|station| Reason::NotNear { station: station.clone() }))
        .chain(bounds.map(|(item, &below)| Reason::TooMuch { item: item.clone(), below, have: state.count(item) }))
}

/// A closed path in a graph that has one.
fn cycle(graph: &DiGraph<(), ()>) -> Vec<NodeIndex> {
    let close = |component: Vec<NodeIndex>| {
        let start = *component.iter().min()?;
        let next = graph.neighbors(start).find(|next| component.contains(next))?;
        let (_, back) = astar(graph, next, |node| node == start, |_| 1, |_| 0)?;
        Some([vec![start], back].concat())
    };
    kosaraju_scc(graph).into_iter().find_map(close).unwrap_or_default()
}
