//! A complete search forwards from the state: best first, with a relaxed plan as the heuristic (FF, Hoffmann and
//! Nebel, 2001) and each successor evaluated only when it is taken from the queue.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::rc::Rc;

use super::scope::Scope;
use super::{MAX_STEPS, Step};
use crate::indexed::{Facts, Way};
use crate::{Domain, State};

/// The most states that a search visits in a small domain.
const MAX_STATES: usize = 100_000;
/// The most states times the domain's size, which bounds time and memory in a large one.
const MAX_CELLS: usize = 10_000_000;

/// Why a search ended without a route.
pub(super) enum Failure {
    /// There is none.
    Exhausted,
    /// There may be one past this limit.
    Limit { what: &'static str, limit: usize },
}

/// A state that was reached, and how.
struct Node {
    facts: Rc<Facts>,
    parent: Option<usize>,
    /// What led here from the parent.
    steps: Vec<Step>,
    /// The number of steps from the start.
    depth: usize,
}

/// A goal to try in a node, ordered by how promising it is.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    priority: u64,
    node: usize,
    goal: usize,
}

/// A route from `state` to `target`. With `helped`, the world provides what no goal supplies.
pub(super) fn search(domain: &Domain, target: usize, state: &State, helped: bool) -> Result<Vec<Step>, Failure> {
    let scope = Scope::new(domain, target, helped);
    let indexed = &domain.indexed;
    let size = indexed.items.len() + indexed.stations.len() + indexed.ways.iter().map(Vec::len).sum::<usize>();
    let max_states = MAX_STATES.min(MAX_CELLS / size);

    let start = Rc::new(indexed.facts(state));
    let mut nodes = vec![Node { facts: start.clone(), parent: None, steps: Vec::new(), depth: 0 }];
    let mut seen = HashSet::from([start]);
    let mut queue: BinaryHeap<_> = edges(&scope, &nodes[0], 0).into_iter().map(Reverse).collect();
    let mut failure = Failure::Exhausted;
    while let Some(Reverse(edge)) = queue.pop() {
        let parent = &nodes[edge.node];
        let Some((facts, steps)) = successor(domain, &scope, edge.goal, &parent.facts) else { continue };
        let node = Node { facts: Rc::new(facts), parent: Some(edge.node), depth: parent.depth + steps.len(), steps };
        if node.depth > MAX_STEPS {
            failure = Failure::Limit { what: "steps", limit: MAX_STEPS };
        } else if edge.goal == target {
            let path: Vec<&Node> = std::iter::successors(Some(&node), |node| Some(&nodes[node.parent?])).collect();
            return Ok(path.iter().rev().flat_map(|node| node.steps.iter().cloned()).collect());
        } else if seen.insert(node.facts.clone()) {
            if nodes.len() >= max_states {
                return Err(match failure {
                    Failure::Exhausted => Failure::Limit { what: "states", limit: max_states },
                    too_long => too_long,
                });
            }
            queue.extend(edges(&scope, &node, nodes.len()).into_iter().map(Reverse));
            nodes.push(node);
        }
    }
    Err(failure)
}

/// The goals that can be tried in a node. There are none if even the relaxed problem has no plan from there.
fn edges(scope: &Scope, node: &Node, index: usize) -> Vec<Edge> {
    let Some(times) = scope.relaxed_plan(&node.facts) else { return Vec::new() };
    let remaining: u64 = times.iter().map(|&times| u64::from(times)).sum();
    let edge = |&goal: &usize| {
        // A goal of the relaxed plan is taken to shorten it by one, and any other to lengthen it.
        let estimate = if times[goal] > 0 { remaining - 1 } else { remaining + 1 };
        Edge { priority: node.depth as u64 + 2 * estimate, node: index, goal }
    };
    scope.goals.iter().filter(|&&goal| scope.way(goal, &node.facts).is_some()).map(edge).collect()
}

/// The state after `goal`, and the steps that lead there: what the world provides, and then the goal.
fn successor(domain: &Domain, scope: &Scope, goal: usize, facts: &Facts) -> Option<(Facts, Vec<Step>)> {
    let mut facts = facts.clone();
    let mut steps = provide(domain, scope.way(goal, &facts)?, &mut facts);
    // A plan takes the first alternative that is met, so a route must too.
    scope.apply(goal, domain.indexed.way(goal, &facts)?, &mut facts);
    steps.push(Step::Achieve { goal: domain.goals()[goal].name.clone() });
    Some((facts, steps))
}

/// Has the world provide whatever `way` lacks.
fn provide(domain: &Domain, way: &Way, facts: &mut Facts) -> Vec<Step> {
    let items = &domain.indexed.items.names;
    let mut steps = Vec::new();
    for &station in &way.near {
        if !facts.near[station] {
            steps.push(Step::Find { station: domain.indexed.stations.names[station].clone() });
            facts.near[station] = true;
        }
    }
    for &(item, count) in &way.held {
        if facts.counts[item] < count {
            steps.push(Step::Obtain { item: items[item].clone(), count: count - facts.counts[item] });
            facts.counts[item] = count;
        }
    }
    for &(item, below) in &way.below {
        if facts.counts[item] >= below {
            steps.push(Step::Lower { item: items[item].clone(), below });
            facts.counts[item] = below - 1;
        }
    }
    steps
}
