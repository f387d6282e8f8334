//! The planner for any domain: the next step on the verifier's route to the nearest unreached goal.

use std::collections::HashMap;

use plan_verify::{Domain, LearnedRules, State, Step};

use super::Scene;

/// How many states' routes are remembered.
const MOST_STATES: usize = 4096;

/// States recur, and a search for each goal is the expensive part of an answer, so its results are kept.
#[derive(Default)]
pub(super) struct Routes {
    known: HashMap<State, Vec<Opening>>,
}

/// How the route to one unreached goal begins.
struct Opening {
    /// The unreached goal, as an index into the domain's goals.
    target: usize,
    /// The first goal to achieve on the way, as such an index.
    first: usize,
    /// Whether something must be found before `first` can be achieved.
    is_search: bool,
    /// Whether a later step needs what no goal brings about, such as an item that nothing gives.
    is_blocked: bool,
    /// Whether it leads through a goal whose rule has not been learned.
    is_unknown: bool,
    length: usize,
}

impl Routes {
    fn openings(&mut self, domain: &Domain, scene: &Scene) -> &[Opening] {
        if self.known.len() >= MOST_STATES {
            self.known.clear();
        }
        self.known.entry(scene.state()).or_insert_with_key(|state| openings(domain, state))
    }

    /// Whether the route to `goal` needs a rule that has not been learned.
    pub fn is_unknown(&mut self, domain: &Domain, scene: &Scene, goal: &str) -> bool {
        let target = domain.position(goal);
        self.openings(domain, scene).iter().any(|opening| Some(opening.target) == target && opening.is_unknown)
    }

    /// The first goals of the routes to the unreached goals, best first: what can be done now before a search, then
    /// the shorter route, then the closer object. Goals without a known rule come last. If the scene lists unreached
    /// goals, only those are aimed at.
    pub fn next_goals(&mut self, domain: &Domain, scene: &Scene) -> Vec<String> {
        let openings = self.openings(domain, scene);
        let wanted: Vec<usize> = scene.unreached.iter().filter_map(|goal| domain.position(goal)).collect();
        let mut openings: Vec<&Opening> =
            openings.iter().filter(|opening| wanted.is_empty() || wanted.contains(&opening.target)).collect();
        openings.sort_by_cached_key(|opening| {
            let distance = scene.distance_to(&domain.goals()[opening.first]);
            (opening.is_unknown, opening.is_blocked, opening.is_search, opening.length, distance)
        });
        let mut goals = Vec::new();
        for goal in openings.iter().map(|opening| domain.goals()[opening.first].phrase()) {
            if !goals.contains(&goal) {
                goals.push(goal);
            }
        }
        goals
    }
}

fn openings(domain: &Domain, state: &State) -> Vec<Opening> {
    let blocks = |step: &Step| !matches!(step, Step::Achieve { .. } | Step::Find { .. });
    let opening = |target: usize| {
        let steps = domain.steps_to(&domain.goals()[target].name, state).ok()?;
        let searches = steps.iter().take_while(|step| matches!(step, Step::Find { .. })).count();
        let Step::Achieve { goal } = steps.get(searches)? else { return None };
        let first = domain.position(goal)?;
        let is_search = searches > 0 && !domain.feasible(state).iter().any(|feasible| feasible.name == *goal);
        let is_unknown = steps.contains(&Step::Find { station: LearnedRules::UNKNOWN.into() });
        Some(Opening {
            target,
            first,
            is_search,
            is_unknown,
            is_blocked: steps.iter().any(blocks),
            length: steps.len(),
        })
    };
    let unreached = (0..domain.goals().len()).filter(|&goal| !state.has_achieved(&domain.goals()[goal].name));
    unreached.filter_map(opening).collect()
}
