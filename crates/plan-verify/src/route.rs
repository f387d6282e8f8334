//! The steps that are missing between a state and a goal.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::domain::unmet;
use crate::name::spoken;
use crate::{Domain, Error, Recipe, State};

const MAX_STEPS: usize = 1_000;
const MAX_DEPTH: usize = 100;
/// How many recipes one search may try.
const EFFORT: usize = 20_000;

/// One step on the way to a goal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// Achieve a goal of the domain.
    Achieve {
        /// Its name.
        goal: String,
    },
    /// Go to a station that no goal can build from here.
    Find {
        /// The station.
        station: String,
    },
    /// Come by an item that no goal can give from here.
    Obtain {
        /// The item.
        item: String,
        /// How many more.
        count: u32,
    },
    /// Let the count of an item fall.
    Lower {
        /// The item.
        item: String,
        /// It must end up under this.
        below: u32,
    },
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Achieve { goal } => write!(f, "{}", spoken(goal)),
            Self::Find { station } => write!(f, "(find {})", spoken(station)),
            Self::Obtain { item, count } => write!(f, "(obtain {count} {})", spoken(item)),
            Self::Lower { item, below } => write!(f, "(let {} fall under {below})", spoken(item)),
        }
    }
}

impl Domain {
    /// Steps that lead from `state` to `goal`, which is the last of them. Each is feasible after those before it.
    ///
    /// At each choice of recipe or source, the one is taken that asks least of the world and then has the fewest steps,
    /// so the route is short but not always the shortest. It has at most 1,000 steps.
    pub fn steps_to(&self, goal: &str, state: &State) -> Result<Vec<Step>, Error> {
        let target = self.require("target", goal)?;
        let start = Route { state: state.clone(), steps: Vec::new(), promised: BTreeMap::new() };
        let route = Search { domain: self, pending: Vec::new(), effort: EFFORT }.best(&start, |goal, _| goal == target);
        route.map(|route| route.steps).ok_or_else(|| Error::NoRoute { goal: self.goals()[target].name.clone() })
    }
}

/// Steps so far, and where they lead.
#[derive(Clone)]
struct Route {
    state: State,
    steps: Vec<Step>,
    /// Items set aside for goals that are still being prepared.
    promised: BTreeMap<String, u32>,
}

impl Route {
    fn cost(&self) -> (u64, usize) {
        let asked = |step: &Step| match step {
            Step::Achieve { .. } => 0,
            Step::Obtain { count, .. } => u64::from(*count),
            _ => 1,
        };
        (self.steps.iter().map(asked).sum(), self.steps.len())
    }
}

/// A depth-first search backwards from the goal.
struct Search<'a> {
    domain: &'a Domain,
    /// The goals being prepared. None of them can be a step toward itself, which ends reversible recipes.
    pending: Vec<usize>,
    effort: usize,
}

impl Search<'_> {
    /// The cheapest way to extend `route` by a goal and recipe that `serves`.
    fn best(&mut self, route: &Route, serves: impl Fn(usize, &Recipe) -> bool) -> Option<Route> {
        let mut routes = Vec::new();
        for (goal, ways) in self.domain.ways.iter().enumerate() {
            for recipe in ways.iter().filter(|recipe| serves(goal, recipe)) {
                if self.effort > 0 && self.pending.len() < MAX_DEPTH && !self.pending.contains(&goal) {
                    self.effort -= 1;
                    self.pending.push(goal);
                    routes.extend(self.achieve(goal, recipe, route.clone()));
                    self.pending.pop();
                }
            }
        }
        routes.into_iter().min_by_key(Route::cost)
    }

    fn achieve(&mut self, goal: usize, recipe: &Recipe, mut route: Route) -> Option<Route> {
        let domain = self.domain;
        let promised = route.promised.clone();
        // What lasts comes first, since getting it may use up items.
        let mut parents: Vec<usize> = domain.parents(goal).collect();
        parents.sort_unstable();
        for parent in parents {
            if !domain.achieved(parent, &route.state) {
                route = self.best(&route, |goal, _| goal == parent)?;
            }
        }
        for station in &recipe.near {
            if !route.state.is_near(station) {
                let natural = domain.spec.natural.contains(station);
                let built = self.best(&route, |_, source| !natural && source.builds.contains(station));
                route = built.unwrap_or_else(|| {
                    route.steps.push(Step::Find { station: station.clone() });
                    route.state.nearby.insert(station.clone());
                    route
                });
            }
        }
        for item in recipe.tools.keys().chain(recipe.uses.keys()) {
            // A tool that is promised elsewhere can still be borrowed.
            let elsewhere = promised.get(item).copied().unwrap_or(0);
            let used = recipe.uses.get(item).copied().unwrap_or(0);
            let need = recipe.held(item).max(elsewhere.saturating_add(used));
            route = self.stock(item, need, route)?;
            route.promised.insert(item.clone(), need);
        }
        for (item, &below) in &recipe.below {
            if route.state.count(item) >= below {
                route.steps.push(Step::Lower { item: item.clone(), below });
                route.state.set(item, below - 1);
            }
        }
        // A plan takes the first alternative that is met, so a route must too.
        let taken = domain.way(goal, &route.state).filter(|_| unmet(recipe, &route.state).next().is_none())?;
        domain.apply(goal, taken, &mut route.state);
        route.steps.push(Step::Achieve { goal: domain.goals()[goal].name.clone() });
        route.promised = promised;
        (route.steps.len() <= MAX_STEPS).then_some(route)
    }

    /// Extends `route` until it holds `need` of `item`.
    fn stock(&mut self, item: &str, need: u32, mut route: Route) -> Option<Route> {
        while route.state.count(item) < need {
            let have = route.state.count(item);
            let made = self.best(&route, |_, source| source.gives.contains_key(item));
            // Making an item out of more of the same is no way to get it.
            let circular = |step: &Step| matches!(step, Step::Obtain { item: obtained, .. } if obtained == item);
            let gains =
                |made: &Route| made.state.count(item) > have && !made.steps[route.steps.len()..].iter().any(circular);
            match made.filter(gains) {
                Some(made) => route = made,
                // Out of effort or steps, the item is not known to be beyond the domain's own goals.
                None if self.effort == 0 || route.steps.len() >= MAX_STEPS => return None,
                None if self.domain.spec.limits.get(item).is_some_and(|&most| need > most) => return None,
                None => {
                    route.steps.push(Step::Obtain { item: item.to_owned(), count: need - have });
                    route.state.set(item, need);
                }
            }
        }
        Some(route)
    }
}
