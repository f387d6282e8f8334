//! What a model is told when the verifier rejects its goals.

use std::collections::BTreeSet;

use plan_verify::{Cue, Domain, Goal, State, Step};

use super::Cues;
use super::wording::{low, spoken};
use crate::Situation;

/// The question that follows a rejection. It is a new one: small models repeat whatever they have just said.
pub(super) fn correction(cues: Cues, domain: &Domain, cue: &Cue, situation: &Situation, state: &State) -> String {
    match cues {
        Cues::Reasons => reasons(domain, cue, situation, state),
        Cues::Options => options(domain, cue, situation, state),
    }
}

/// Says what the rejected goals lack and which goals supply it, whether or not those are feasible.
fn reasons(domain: &Domain, cue: &Cue, situation: &Situation, state: &State) -> String {
    let rejected: Vec<String> = cue.rejected.iter().filter_map(|verdict| verdict.goal.as_deref()).map(spoken).collect();
    let untried = |goals: Vec<String>| {
        let mut seen: BTreeSet<String> = rejected.iter().cloned().collect();
        goals.into_iter().filter(|goal| seen.insert(goal.clone())).collect::<Vec<_>>()
    };
    let (label, goals) = match untried(leading_to_rejected(domain, cue, state)) {
        missing if missing.is_empty() => ("Other goals", untried(situation.unreached.clone())),
        missing => ("Missing goals", missing),
    };
    let repeats = cue.round.saturating_sub(cue.rejected.len());
    let lines = [situation.surroundings()].into_iter().chain(refusals(cue)).chain(listed(label, goals, repeats));
    lines.collect::<Vec<_>>().join("\n")
}

/// Offers feasible goals. It leaves out the unreached goals, and after the first correction even the rejected ones.
fn options(domain: &Domain, cue: &Cue, situation: &Situation, state: &State) -> String {
    let mut lines = vec![situation.surroundings()];
    if cue.round == 1 {
        lines.extend(refusals(cue));
    }
    lines.extend(listed("Possible goals", worthwhile(domain, cue, situation, state), cue.round.saturating_sub(2)));
    lines.join("\n")
}

/// The line that lists `goals`, if there are any. They take turns to be first, so that a question that has failed is
/// not put again word for word.
fn listed(label: &str, mut goals: Vec<String>, turn: usize) -> Option<String> {
    let turn = turn.checked_rem(goals.len())?;
    goals.rotate_left(turn);
    Some(format!("{label}: {}", goals.join(", ")))
}

/// A sentence for each rejected goal, with its first reason.
fn refusals(cue: &Cue) -> impl Iterator<Item = String> {
    cue.rejected
        .iter()
        .filter_map(|verdict| Some(format!("You cannot {}: {}.", verdict.text, verdict.reasons.first()?)))
}

/// The goals on the routes to the rejected ones, in order.
fn leading_to_rejected(domain: &Domain, cue: &Cue, state: &State) -> Vec<String> {
    let routes = cue.rejected.iter().filter_map(|verdict| domain.steps_to(verdict.goal.as_ref()?, state).ok());
    routes
        .flatten()
        .filter_map(|step| if let Step::Achieve { goal } = step { Some(spoken(&goal)) } else { None })
        .collect()
}

/// The feasible goals that restore a low vital, are unreached, or lead to a rejected goal; if none does, all of them.
fn worthwhile(domain: &Domain, cue: &Cue, situation: &Situation, state: &State) -> Vec<String> {
    let steps = leading_to_rejected(domain, cue, state);
    let is_step = |goal: &Goal| steps.contains(&goal.phrase());
    let restores = |goal: &Goal| goal.recipe.gives.keys().any(|item| situation.status.contains(&low(item)));
    let motive =
        |goal: &Goal| [restores(goal), !state.has_achieved(&goal.name), is_step(goal)].iter().position(|&holds| holds);

    let mut goals = domain.feasible(state);
    if goals.iter().any(|goal| motive(goal).is_some()) {
        goals.retain(|goal| motive(goal).is_some());
        goals.sort_by_key(|goal| motive(goal));
    }
    goals.into_iter().map(Goal::phrase).collect()
}
