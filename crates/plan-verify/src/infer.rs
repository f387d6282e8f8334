//! Inferring a domain's recipes from recorded play, which LLMV-AgE leaves as future work.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::domain::unmet;
use crate::name::key;
use crate::{Domain, DomainBuilder, Goal, Recipe, State};

/// A tool or a station is required if its p-value is under 10 to the minus this.
const EVIDENCE: f64 = 3.0;
/// The same for a bound or a count above one. It is stricter, because the number is fitted to the records that test
/// it, and because a habit such as hunting only when hungry looks like a bound.
const EVIDENCE_FOR_A_NUMBER: f64 = 9.0;
/// An effect is kept if it follows this share of the successes in which it could show.
const USUALLY: f64 = 0.75;

/// One try at a goal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Attempt {
    /// The name of the goal that was tried.
    pub goal: String,
    /// The state in which it was tried.
    pub before: State,
    /// The state that it left if it succeeded, and `None` if it failed.
    #[serde(default)]
    pub after: Option<State>,
}

impl Attempt {
    /// A try that worked.
    pub fn success(goal: &str, before: State, after: State) -> Self {
        Self { goal: goal.to_owned(), before, after: Some(after) }
    }

    /// A try that did not.
    pub fn failure(goal: &str, before: State) -> Self {
        Self { goal: goal.to_owned(), before, after: None }
    }
}

impl Domain {
    /// A domain with one recipe for each goal that succeeded at least once, ready for synonyms or to be built.
    ///
    /// What successes use up, give and build is read from the change of state. A tool, a station or a bound is
    /// required if it held at every success and explains failures that chance does not. Alternatives and the order of
    /// achievements are not inferred.
    pub fn infer<'a>(name: &str, attempts: impl IntoIterator<Item = &'a Attempt>) -> DomainBuilder {
        let mut evidence = BTreeMap::<String, Evidence>::new();
        let mut most = BTreeMap::<&str, u32>::new();
        let mut stations = BTreeSet::new();
        for attempt in attempts {
            let own = evidence.entry(key(&attempt.goal).into_owned()).or_default();
            match &attempt.after {
                Some(after) => own.successes.push((&attempt.before, after)),
                None => own.failures.push(&attempt.before),
            }
            for state in attempt.after.iter().chain([&attempt.before]) {
                stations.extend(state.nearby());
                for (item, count) in state.inventory() {
                    most.entry(item).and_modify(|most| *most = count.max(*most)).or_insert(count);
                }
            }
        }
        let builder = Self::builder(name).items(most.keys()).stations(stations);
        let learned = evidence.into_iter().filter(|(_, evidence)| !evidence.successes.is_empty());
        learned.fold(builder, |builder, (goal, evidence)| builder.goal(Goal::new(&goal).recipe(evidence.recipe(&most))))
    }
}

/// All tries at one goal.
#[derive(Default)]
struct Evidence<'a> {
    /// The states before and after.
    successes: Vec<(&'a State, &'a State)>,
    failures: Vec<&'a State>,
}

impl Evidence<'_> {
    /// `most` is the highest count of each item ever seen, which may be a limit that hides a gain.
    fn recipe(mut self, most: &BTreeMap<&str, u32>) -> Recipe {
        let mut recipe = self.effects(most);
        let candidates = self.always_true(&recipe, most);
        let meets = |recipe: &Recipe, state: &State| unmet(recipe, state).next().is_none();
        self.failures.retain(|state| meets(&recipe, state));
        // Greedy cover: whoever holds the better tool usually holds the worse one too, but only the lack of the better
        // one explains all the failures.
        loop {
            let surprise = |need: &Recipe| {
                let explained = self.failures.iter().filter(|state| !meets(need, state)).count();
                self.surprise(explained) - threshold(need)
            };
            let best = candidates.iter().rev().map(|need| (surprise(need), need)).max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, need)) = best.filter(|&(surprise, _)| surprise > 0.0) else {
                return recipe;
            };
            self.failures.retain(|state| meets(need, state));
            let mut need = need.clone();
            // A candidate counts all that is held, of which some may be used up.
            need.tools.iter_mut().for_each(|(item, count)| *count -= recipe.held(item));
            recipe = recipe.joined(&need);
        }
    }

    /// -log10 of the chance that none of `tries` tries, drawn from all that remain, is a success (Fisher's exact test).
    fn surprise(&self, tries: usize) -> f64 {
        let failures = self.failures.len() as f64;
        let successes = self.successes.len() as f64;
        (0..tries).map(|drawn| ((failures + successes - drawn as f64) / (failures - drawn as f64)).log10()).sum()
    }

    fn effects(&self, most: &BTreeMap<&str, u32>) -> Recipe {
        let mut recipe = Recipe::new();
        for (&item, &most) in most {
            let counts = self.successes.iter().map(|(before, after)| (before.count(item), after.count(item)));
            let counts: Vec<(u32, u32)> = counts.collect();
            let losses = counts.iter().map(|(before, after)| before.saturating_sub(*after));
            let gains = counts.iter().map(|(before, after)| after.saturating_sub(*before));
            // A count that ends at its highest may have been cut short, so such gains are used only if there is no other.
            let whole =
                counts.iter().filter(|(_, after)| *after < most).map(|(before, after)| after.saturating_sub(*before));
            let room = counts.iter().filter(|(before, _)| *before < most).count();
            if let Some(loss) = losses.min().filter(|&loss| loss > 0) {
                recipe = recipe.uses(item, loss);
            } else if usually(gains.clone().filter(|&gain| gain > 0).count(), room) {
                recipe = recipe.gives(item, commonest(whole).or(gains.max()).unwrap_or(1));
            }
        }
        let appeared: BTreeSet<&str> = self.successes.iter().flat_map(|(_, after)| after.nearby()).collect();
        for station in appeared {
            let absent = self.successes.iter().filter(|(before, _)| !before.is_near(station));
            if usually(absent.clone().filter(|(_, after)| after.is_near(station)).count(), absent.count()) {
                recipe = recipe.builds(station);
            }
        }
        recipe
    }

    /// Each single need that every success met, beyond what `effects` uses up.
    fn always_true(&self, effects: &Recipe, most: &BTreeMap<&str, u32>) -> Vec<Recipe> {
        let before = || self.successes.iter().map(|(before, _)| *before);
        let stations = self.successes[0].0.nearby().filter(|station| before().all(|state| state.is_near(station)));
        let mut needs: Vec<Recipe> = stations.map(|station| Recipe::new().near(station)).collect();
        for (&item, &most) in most {
            let counts = || before().map(|state| state.count(item));
            if let Some(least) = counts().min().filter(|&least| least > effects.held(item)) {
                let holding = |count| Recipe { tools: [(item.to_owned(), count)].into(), ..Recipe::new() };
                needs.extend([holding(effects.held(item) + 1), holding(least)]);
            }
            if let Some(highest) = counts().max().filter(|&highest| highest < most) {
                needs.push(Recipe::new().below(item, highest + 1));
            }
        }
        needs
    }
}

fn threshold(need: &Recipe) -> f64 {
    if need.below.is_empty() && need.tools.values().all(|&count| count == 1) { EVIDENCE } else { EVIDENCE_FOR_A_NUMBER }
}

fn usually(hits: usize, chances: usize) -> bool {
    hits > 0 && hits as f64 >= USUALLY * chances as f64
}

/// The most frequent gain above zero.
fn commonest(gains: impl Iterator<Item = u32>) -> Option<u32> {
    let mut tally = BTreeMap::<u32, usize>::new();
    gains.filter(|&gain| gain > 0).for_each(|gain| *tally.entry(gain).or_default() += 1);
    tally.into_iter().max_by_key(|&(_, times)| times).map(|(gain, _)| gain)
}
