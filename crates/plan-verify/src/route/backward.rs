//! A quick search backwards from the goal, which meets each need in turn by its cheapest source. It suits crafting
//! trees with counts, and can miss a route in which one need undoes another.

use std::collections::BTreeMap;

use super::{MAX_STEPS, Step};
use crate::domain::unmet;
use crate::{Domain, Recipe, State};

/// How many goals may wait for each other at once.
const MAX_DEPTH: usize = 100;
/// How many recipes one search may try.
const EFFORT: usize = 20_000;

/// A route from `state` to `target`, unless the search finds none or has to stop.
pub(super) fn search(domain: &Domain, target: usize, state: &State) -> Option<Vec<Step>> {
    let start = Route { state: state.clone(), steps: Vec::new(), promised: BTreeMap::new() };
    let mut search = Search { domain, pending: Vec::new(), effort: EFFORT };
    let route = search.best(&start, |goal, _| goal == target)?;
    (search.effort > 0).then_some(route.steps)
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
    /// How much it asks of the world, and then its length.
    fn cost(&self) -> (u64, usize) {
        let asked = |step: &Step| match step {
            Step::Achieve { .. } => 0,
            Step::Obtain { count, .. } => u64::from(*count),
            _ => 1,
        };
        (self.steps.iter().map(asked).sum(), self.steps.len())
    }
}

struct Search<'a> {
    domain: &'a Domain,
    /// The goals being prepared. None of them can be a step toward itself, which ends reversible recipes.
    pending: Vec<usize>,
    /// How many more recipes may be tried. At 0 the search has given up.
    effort: usize,
}

impl Search<'_> {
    /// The cheapest way to extend `route` by a goal and recipe that `serves`.
    fn best(&mut self, route: &Route, serves: impl Fn(usize, &Recipe) -> bool) -> Option<Route> {
        let mut routes = Vec::new();
        for (goal, ways) in self.domain.ways.iter().enumerate() {
            for recipe in ways.iter().filter(|recipe| serves(goal, recipe)) {
                if self.pending.len() >= MAX_DEPTH {
                    self.effort = 0;
                }
                if self.effort > 0 && !self.pending.contains(&goal) {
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
        if route.steps.len() > MAX_STEPS {
            self.effort = 0;
        }
        (self.effort > 0).then_some(route)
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
                None if self.effort == 0 => return None,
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
