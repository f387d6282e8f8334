//! The part of a domain that bears on one target, and plans in its relaxation, where nothing is ever used up.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

use crate::Domain;
use crate::indexed::{Facts, Indexed, Way};

/// What a search for one target may use, and which differences between states it may ignore.
pub(super) struct Scope<'a> {
    indexed: &'a Indexed,
    target: usize,
    /// Whether the world provides what no goal supplies.
    helped: bool,
    /// The goals that can matter, suppliers first.
    pub(super) goals: Vec<usize>,
    /// For each item, the goals that give it.
    givers: Vec<Vec<usize>>,
    /// For each item, the goals that use it up.
    users: Vec<Vec<usize>>,
    /// For each station, the goals that build it. A natural station is found and not built, so it has none.
    builders: Vec<Vec<usize>>,
    /// For each goal, whether one of `goals` comes after it.
    is_parent: Vec<bool>,
    /// For each item, the count beyond which none of `goals` can tell a difference.
    enough: Vec<u32>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(domain: &'a Domain, target: usize, helped: bool) -> Self {
        let indexed = &domain.indexed;
        let mut scope = Self {
            indexed,
            target,
            helped,
            goals: Vec::new(),
            givers: vec![Vec::new(); indexed.items.len()],
            users: vec![Vec::new(); indexed.items.len()],
            builders: vec![Vec::new(); indexed.stations.len()],
            is_parent: vec![false; indexed.ways.len()],
            enough: vec![0; indexed.items.len()],
        };
        for (goal, ways) in indexed.ways.iter().enumerate() {
            for way in ways {
                way.gives.iter().for_each(|&(item, _)| scope.givers[item].push(goal));
                way.uses.iter().for_each(|&(item, _)| scope.users[item].push(goal));
                way.builds.iter().for_each(|&station| scope.builders[station].push(goal));
            }
        }
        for station in domain.spec.natural.iter().filter_map(|name| indexed.stations.get(name)) {
            scope.builders[station].clear();
        }
        scope.goals = scope.relevant_goals();
        for &goal in &scope.goals {
            indexed.parents[goal].iter().for_each(|&parent| scope.is_parent[parent] = true);
            for way in &indexed.ways[goal] {
                way.held.iter().for_each(|&(item, count)| scope.enough[item] = scope.enough[item].max(count));
                way.uses.iter().chain(&way.below).for_each(|&(item, _)| scope.enough[item] = u32::MAX);
            }
        }
        scope
    }

    /// The target and all that can bring a goal's needs about or change which alternative it takes.
    fn relevant_goals(&self) -> Vec<usize> {
        // Besides the goals there is a node for giving each item, using it up and building each station, which keeps
        // the graph linear in the domain's size.
        let giving = self.indexed.ways.len();
        let using = giving + self.givers.len();
        let building = using + self.users.len();
        let mut graph = DiGraph::<(), (), usize>::default();
        for _ in 0..building + self.builders.len() {
            graph.add_node(());
        }
        for (node, goals) in (giving..).zip(self.givers.iter().chain(&self.users).chain(&self.builders)) {
            graph.extend_with_edges(goals.iter().map(|&goal| (node, goal)));
        }
        for (goal, ways) in self.indexed.ways.iter().enumerate() {
            graph.extend_with_edges(self.indexed.parents[goal].iter().map(|&parent| (goal, parent)));
            for way in ways {
                graph.extend_with_edges(way.near.iter().map(|&station| (goal, building + station)));
                graph.extend_with_edges(way.held.iter().map(|&(item, _)| (goal, giving + item)));
                graph.extend_with_edges(way.below.iter().map(|&(item, _)| (goal, using + item)));
                if ways.len() > 1 {
                    graph.extend_with_edges(way.held.iter().map(|&(item, _)| (goal, using + item)));
                    graph.extend_with_edges(way.below.iter().map(|&(item, _)| (goal, giving + item)));
                }
            }
        }
        let nodes = DfsPostOrder::new(&graph, NodeIndex::new(self.target)).iter(&graph);
        nodes.map(NodeIndex::index).filter(|&node| node < giving).collect()
    }

    /// The alternative by which the goal can be achieved now, if need be with the world's help.
    pub(super) fn way(&self, goal: usize, facts: &Facts) -> Option<&'a Way> {
        let with_help = || {
            let is_ready = self.helped && self.indexed.parents[goal].iter().all(|&parent| facts.achieved[parent]);
            self.indexed.ways[goal].iter().find(|way| is_ready && self.is_open(way, facts, None))
        };
        self.indexed.way(goal, facts).or_else(with_help)
    }

    /// Whether each need of `way` is met, provided by the world, or supplied in a relaxed plan.
    fn is_open(&self, way: &Way, facts: &Facts, relaxed: Option<&Suppliers>) -> bool {
        let is_provided = |suppliers: &[usize]| self.helped && suppliers.is_empty();
        let is_held = |&(item, count): &(usize, u32)| {
            facts.counts[item] >= count
                || is_provided(&self.givers[item])
                || relaxed.is_some_and(|relaxed| relaxed.givers[item].is_some())
        };
        let is_near = |&station: &usize| {
            facts.near[station]
                || is_provided(&self.builders[station])
                || relaxed.is_some_and(|relaxed| relaxed.builders[station].is_some())
        };
        let is_below = |&(item, bound): &(usize, u32)| {
            facts.counts[item] < bound
                || is_provided(&self.users[item])
                || relaxed.is_some_and(|relaxed| relaxed.users[item].is_some())
        };
        way.held.iter().all(is_held) && way.near.iter().all(is_near) && way.below.iter().all(is_below)
    }

    /// Achieves the goal by `way`, which must be met, and records only what can matter.
    pub(super) fn apply(&self, goal: usize, way: &Way, facts: &mut Facts) {
        facts.achieved[goal] |= self.is_parent[goal];
        for &(item, count) in &way.uses {
            facts.counts[item] -= count;
        }
        for &(item, count) in &way.gives {
            let have = facts.counts[item];
            let most = self.indexed.limits[item].min(self.enough[item]);
            facts.counts[item] = have.saturating_add(count).min(most).max(have);
        }
        for &station in &way.builds {
            facts.near[station] = true;
        }
    }

    /// How often a relaxed plan for the target takes each goal. Without such a plan there is no real one either.
    pub(super) fn relaxed_plan(&self, facts: &Facts) -> Option<Vec<u32>> {
        let (opened, suppliers) = self.explore(facts)?;
        let mut times = vec![0_u32; self.indexed.ways.len()];
        let mut used = vec![0_u32; self.indexed.items.len()];
        times[self.target] = 1;
        // A supplier was opened before the goals that waited for it, so in reverse their demand is known by its turn.
        for &(goal, way) in opened.iter().rev() {
            let own = times[goal];
            if own == 0 {
                continue;
            }
            let mut ask = |goal: usize, least: u32| times[goal] = times[goal].max(least);
            for &(item, count) in &way.uses {
                used[item] = used[item].saturating_add(count.saturating_mul(own));
            }
            for &(item, count) in &way.held {
                if let Some((giver, gives)) = suppliers.givers[item] {
                    ask(giver, used[item].max(count).saturating_sub(facts.counts[item]).div_ceil(gives));
                }
            }
            for &(item, bound) in &way.below {
                if let Some((user, uses)) = suppliers.users[item] {
                    ask(user, facts.counts[item].saturating_sub(bound - 1).div_ceil(uses));
                }
            }
            let unbuilt = way.near.iter().filter(|&&station| !facts.near[station]);
            unbuilt.filter_map(|&station| suppliers.builders[station]).for_each(|builder| ask(builder, 1));
            self.indexed.parents[goal]
                .iter()
                .filter(|&&parent| !facts.achieved[parent])
                .for_each(|&parent| ask(parent, 1));
        }
        Some(times)
    }

    /// Opens alternatives until the target's is among them, and returns them in that order.
    fn explore(&self, facts: &Facts) -> Option<(Vec<(usize, &'a Way)>, Suppliers)> {
        let mut suppliers = Suppliers {
            givers: vec![None; self.indexed.items.len()],
            users: vec![None; self.indexed.items.len()],
            builders: vec![None; self.indexed.stations.len()],
        };
        let mut achieved = facts.achieved.clone();
        let ways_of = |&goal: &usize| self.indexed.ways[goal].iter().map(move |way| (goal, way));
        // The target is asked first, so that the plan holds no more than it needs.
        let mut closed: Vec<_> = self.goals.iter().filter(|&&goal| goal != self.target).flat_map(ways_of).collect();
        let mut opened = Vec::new();
        loop {
            let is_open = |goal: usize, way: &Way, achieved: &[bool], suppliers: &Suppliers| {
                self.indexed.parents[goal].iter().all(|&parent| achieved[parent])
                    && self.is_open(way, facts, Some(suppliers))
            };
            if let Some(last) = ways_of(&self.target).find(|&(goal, way)| is_open(goal, way, &achieved, &suppliers)) {
                opened.push(last);
                return Some((opened, suppliers));
            }
            let before = opened.len();
            closed.retain(|&(goal, way)| {
                let opens = is_open(goal, way, &achieved, &suppliers);
                if opens {
                    achieved[goal] = true;
                    suppliers.add(goal, way);
                    opened.push((goal, way));
                }
                !opens
            });
            if opened.len() == before {
                return None;
            }
        }
    }
}

/// For each item and station, the first goal of a relaxed plan that gives, uses up or builds it, and how many.
struct Suppliers {
    givers: Vec<Option<(usize, u32)>>,
    users: Vec<Option<(usize, u32)>>,
    builders: Vec<Option<usize>>,
}

impl Suppliers {
    fn add(&mut self, goal: usize, way: &Way) {
        for &(item, count) in &way.gives {
            self.givers[item].get_or_insert((goal, count));
        }
        for &(item, count) in &way.uses {
            self.users[item].get_or_insert((goal, count));
        }
        for &station in &way.builds {
            self.builders[station].get_or_insert(goal);
        }
    }
}
