//! Which goals are worth pursuing in a state, and what the unreached ones still need.

use petgraph::graph::DiGraph;
use petgraph::visit::DfsPostOrder;

use crate::indexed::{Counts, Facts, Way};
use crate::{Domain, Goal, State};

/// Where items and stations come from, and which of them press.
#[derive(Clone, Debug, Default)]
pub(crate) struct Supply {
    /// Every goal, each before those that supply it, as far as cycles allow.
    order: Vec<usize>,
    /// For each goal, the items of which it is the first source, and how many it gives.
    items: Vec<Counts>,
    /// For each goal, the stations of which it is the first builder. Natural stations have none.
    stations: Vec<Vec<usize>>,
    /// For each item, the highest count at which it is a low vital.
    low: Vec<Option<u32>>,
    /// For each station, whether it is a threat.
    threats: Vec<bool>,
    /// For each station, whether the world supplies it too.
    natural: Vec<bool>,
}

impl Supply {
    pub(crate) fn new(domain: &Domain) -> Self {
        let indexed = &domain.indexed;
        let spec = &domain.spec;
        let goals = indexed.ways.len();
        let among = |names: &[String]| indexed.stations.names.iter().map(|name| names.contains(name)).collect();
        let natural: Vec<bool> = among(&spec.natural);

        let mut items = vec![Vec::new(); goals];
        let mut stations = vec![Vec::new(); goals];
        let mut source = vec![None; indexed.items.len()];
        let mut builder = vec![None; indexed.stations.len()];
        for (goal, ways) in indexed.ways.iter().enumerate() {
            for &(item, count) in ways.iter().flat_map(|way| &way.gives) {
                if source[item].is_none() {
                    source[item] = Some(goal);
                    items[goal].push((item, count));
                }
            }
            for &station in ways.iter().flat_map(|way| &way.builds) {
                if builder[station].is_none() && !natural[station] {
                    builder[station] = Some(goal);
                    stations[goal].push(station);
                }
            }
        }

        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<_> = (0..goals).map(|_| graph.add_node(())).collect();
        for (ways, &consumer) in indexed.ways.iter().zip(&nodes) {
            for way in ways {
                let sources = way.held.iter().filter_map(|&(item, _)| source[item]);
                let builders = way.near.iter().filter_map(|&station| builder[station]);
                graph.extend_with_edges(sources.chain(builders).map(|supplier| (consumer, nodes[supplier])));
            }
        }
        let mut order = Vec::new();
        let mut walk = DfsPostOrder::empty(&graph);
        for &node in &nodes {
            walk.move_to(node);
            order.extend(std::iter::from_fn(|| walk.next(&graph)).map(|node| node.index()));
        }
        order.reverse();

        let low = indexed.items.names.iter().map(|item| spec.vitals.get(item).copied()).collect();
        Self { order, items, stations, low, threats: among(&spec.threats), natural }
    }
}

/// What the unreached goals ask for.
struct Demand {
    /// For each item, how many are used up or kept.
    items: Vec<u32>,
    /// For each station, whether a recipe that is affordable and still to be done lacks it.
    lacking: Vec<bool>,
}

impl Domain {
    /// The feasible goals that are worth pursuing in `state`, in the domain's order. Each does one of these:
    ///
    /// - it is unreached;
    /// - it gives a [vital](crate::DomainBuilder::vital) that is low;
    /// - it needs a [threat](crate::DomainBuilder::threats) to be near, as a fight does;
    /// - it gives an item of which fewer are held than are [still needed](Self::still_needed);
    /// - it builds a station that is not near, for a recipe that is still to be done and whose items are held.
    pub fn useful(&self, state: &State) -> Vec<&Goal> {
        let facts = self.indexed.facts(state);
        let demand = self.demand(&facts);
        let is_wanted = |item: usize| {
            let held = facts.counts[item];
            held < demand.items[item] || self.supply.low[item].is_some_and(|low| held <= low)
        };
        let serves = |way: &Way| {
            way.gives.iter().any(|&(item, _)| is_wanted(item))
                || way.near.iter().any(|&station| self.supply.threats[station])
                || way.builds.iter().any(|&station| demand.lacking[station])
        };
        let is_useful = |goal| self.indexed.way(goal, &facts).is_some_and(|way| !facts.achieved[goal] || serves(way));
        self.goals().iter().enumerate().filter(|&(goal, _)| is_useful(goal)).map(|(_, goal)| goal).collect()
    }

    /// How many of each item the unreached goals still use up or keep, by name, up to the item's limit. What is held
    /// is not subtracted, so the sum of `min(held, needed)` is a potential for reward shaping.
    ///
    /// Each unreached goal counts once, by its first alternative whose items are held, or else its first. So does the
    /// builder of a station at which those goals use items, near or not, since the agent may have left it behind. An
    /// item that is short adds what its first source takes to make up the difference.
    pub fn still_needed(&self, state: &State) -> Vec<(&str, u32)> {
        let needed = self.demand(&self.indexed.facts(state)).items;
        self.indexed.items.names.iter().map(String::as_str).zip(needed).filter(|&(_, count)| count > 0).collect()
    }

    /// The [vitals](crate::DomainBuilder::vital) by name, each with the highest count at which it is low.
    pub fn vitals(&self) -> impl Iterator<Item = (&str, u32)> {
        self.spec.vitals.iter().map(|(item, &low)| (item.as_str(), low))
    }

    /// The stations that are [threats](crate::DomainBuilder::threats).
    pub fn threats(&self) -> impl Iterator<Item = &str> {
        self.spec.threats.iter().map(String::as_str)
    }

    /// Passes demand from each goal down to its suppliers.
    fn demand(&self, facts: &Facts) -> Demand {
        let indexed = &self.indexed;
        let mut used = vec![0_u32; indexed.items.len()];
        let mut kept = vec![0_u32; indexed.items.len()];
        let mut to_build = vec![false; indexed.stations.len()];
        let mut lacking = vec![false; indexed.stations.len()];
        for &goal in &self.supply.order {
            let builds = self.supply.stations[goal].iter().any(|&station| to_build[station]);
            let mut times = u32::from(builds || !facts.achieved[goal]);
            let mut supplies = false;
            for &(item, gives) in &self.supply.items[goal] {
                let needed = used[item].saturating_add(kept[item]);
                supplies |= needed > 0;
                times = times.max(needed.saturating_sub(facts.counts[item]).div_ceil(gives));
            }
            if times == 0 && !supplies {
                continue;
            }
            let affordable = indexed.ways[goal].iter().find(|way| way.is_affordable(facts));
            let way = affordable.unwrap_or(&indexed.ways[goal][0]);
            // A source keeps its tools even when enough is held, or gathering the last item would lower the potential.
            for &(item, count) in &way.tools {
                kept[item] = kept[item].max(count);
            }
            for &(item, count) in &way.uses {
                used[item] = used[item].saturating_add(count.saturating_mul(times));
            }
            // A recipe without items visits its station, as a harvest does, and does not work at it.
            if times > 0 && !way.held.is_empty() {
                for &station in way.near.iter().filter(|&&station| !self.supply.natural[station]) {
                    to_build[station] = true;
                    lacking[station] |= affordable.is_some() && !facts.near[station];
                }
            }
        }
        let mut items = used;
        for (item, count) in items.iter_mut().enumerate() {
            *count = count.saturating_add(kept[item]).min(indexed.limits[item]);
        }
        Demand { items, lacking }
    }
}
