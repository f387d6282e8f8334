//! What a model is told when the verifier rejects its goals.

use std::collections::BTreeSet;

use plan_verify::{Cue, Domain, Goal, State, Step};

use super::Cues;
use super::wording::{PromptScene, spoken};

/// What a correction may say, besides the scene.
#[derive(Default)]
pub(super) struct Hint {
    pub cues: Cues,
    pub round: usize,
    /// Each rejected proposal, and its first reason.
    pub rejected: Vec<(String, String)>,
    /// What kind of goals `offered` are: `possible`, `missing` or `other`.
    pub offer: &'static str,
    pub offered: Vec<String>,
}

impl Hint {
    pub fn new(cues: Cues, domain: &Domain, cue: &Cue, view: &PromptScene, state: &State) -> Self {
        let (offer, mut offered) = match cues {
            Cues::Reasons => untried(domain, cue, view, state),
            Cues::Options => ("possible", worthwhile(domain, cue, view, state)),
        };
        // The goals take turns to be first, so that a question that has failed is not put again word for word.
        let repeats = cue.round.saturating_sub(if cues == Cues::Reasons { cue.rejected.len() } else { 2 });
        let turn = repeats.checked_rem(offered.len()).unwrap_or(0);
        offered.rotate_left(turn);
        let rejected = cue
            .rejected
            .iter()
            .filter_map(|verdict| Some((verdict.text.clone(), verdict.reasons.first()?.to_string())));
        Self { cues, round: cue.round, rejected: rejected.collect(), offer, offered }
    }
}

/// The goals that supply what the rejected ones lack, feasible or not; if there are none, the other unreached goals.
fn untried(domain: &Domain, cue: &Cue, view: &PromptScene, state: &State) -> (&'static str, Vec<String>) {
    let not_rejected = |goals: Vec<String>| {
        let mut seen: BTreeSet<String> =
            cue.rejected.iter().filter_map(|verdict| verdict.goal.as_deref()).map(spoken).collect();
        goals.into_iter().filter(|goal| seen.insert(goal.clone())).collect::<Vec<_>>()
    };
    match not_rejected(leading_to_rejected(domain, cue, state)) {
        missing if missing.is_empty() => ("other", not_rejected(view.unreached.clone())),
        missing => ("missing", missing),
    }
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
fn worthwhile(domain: &Domain, cue: &Cue, view: &PromptScene, state: &State) -> Vec<String> {
    let steps = leading_to_rejected(domain, cue, state);
    let is_step = |goal: &Goal| steps.contains(&goal.phrase());
    let restores = |goal: &Goal| goal.recipe.gives.keys().any(|item| view.low.contains(item));
    let motive =
        |goal: &Goal| [restores(goal), !state.has_achieved(&goal.name), is_step(goal)].iter().position(|&holds| holds);

    let mut goals = domain.feasible(state);
    if goals.iter().any(|goal| motive(goal).is_some()) {
        goals.retain(|goal| motive(goal).is_some());
        goals.sort_by_key(|goal| motive(goal));
    }
    goals.into_iter().map(Goal::phrase).collect()
}
