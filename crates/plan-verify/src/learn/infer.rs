//! Inferring a domain's recipes from recorded play, which LLMV-AgE leaves as future work.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{RuleBelief, Trial};
use crate::name::key;
use crate::{Domain, DomainBuilder, State};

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
    /// A domain with one recipe for each goal that succeeded at least once in a hundred tries where its conditions were
    /// met, ready for synonyms or to be built. Each goal is learned by a [`RuleBelief`] of its own.
    ///
    /// A tool is one of an item, and a bound is the highest count that was seen. Alternatives and the order of
    /// achievements are not inferred. With more than 64 items or things, the domain cannot be built.
    pub fn infer<'a>(name: &str, attempts: impl IntoIterator<Item = &'a Attempt>) -> DomainBuilder {
        // A failure is judged exactly only after a success, and a bound only once the highest counts are known.
        let mut attempts: Vec<&Attempt> = attempts.into_iter().collect();
        attempts.sort_by_key(|attempt| attempt.after.is_none());
        let mut highest = State::new();
        for (item, count) in attempts.iter().flat_map(|attempt| attempt.before.inventory()) {
            highest.set(item, count.max(highest.count(item)));
        }
        let mut beliefs = BTreeMap::new();
        for Attempt { goal, before, after } in attempts {
            let belief = beliefs.entry(key(goal)).or_insert_with(|| {
                let mut belief = RuleBelief::blank(name, &[goal], &[goal]);
                belief.world.is_recorded = true;
                belief.world.observe(&Trial::new(0, highest.clone(), highest.clone(), Vec::new()), 0);
                belief
            });
            let achieved = after.iter().map(|_| 0).collect();
            belief.observe(&Trial::new(0, before.clone(), after.as_ref().unwrap_or(before).clone(), achieved));
        }
        let worlds = || beliefs.values().map(|belief| &belief.world);
        let items: BTreeSet<&String> = worlds().flat_map(|world| &world.items).map(|item| &item.name).collect();
        let things: BTreeSet<&String> = worlds().flat_map(|world| &world.things).map(|thing| &thing.name).collect();
        let goals =
            beliefs.iter().filter_map(|(goal, belief)| Some(belief.goal(goal, Some(&belief.rule(0, None)?), 0)));
        let is_partial = worlds().any(|world| world.require_all_names().is_err());
        goals.fold(
            DomainBuilder { is_partial, ..Self::builder(name) }.items(items).stations(things),
            DomainBuilder::goal,
        )
    }
}
