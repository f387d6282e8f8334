//! What a model is told: a scene made coarse so that it recurs, and the verifier's cues.

use std::collections::{BTreeMap, BTreeSet};

use lang_guide::Situation;
use plan_verify::{Cue, Domain, Goal, State, Step, Verdict};

use crate::Scene;

/// A vital at or under this is called low.
const LOW: u32 = 3;

/// A name of the domain as a model reads and writes it.
pub(super) fn spoken(name: &str) -> String {
    name.replace('_', " ")
}

/// Keeps of a scene only what a recipe can tell apart, and which vitals are low. Distances go.
pub(super) struct Coarsener {
    goals: Vec<Goal>,
    /// For each item, the count beyond which no recipe cares.
    caps: BTreeMap<String, u32>,
    /// For each item, the bounds that some recipe wants it under.
    bounds: BTreeMap<String, BTreeSet<u32>>,
    stations: BTreeSet<String>,
}

impl Coarsener {
    pub fn new(domain: &Domain) -> Self {
        let (mut caps, mut bounds, mut stations) =
            (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        for goal in domain.goals() {
            for alternative in std::iter::once(None).chain(goal.alternatives.iter().map(Some)) {
                let mut needs = BTreeMap::<&String, u32>::new();
                for recipe in alternative.into_iter().chain([&goal.recipe]) {
                    for (item, &count) in recipe.uses.iter().chain(&recipe.tools) {
                        needs.entry(item).and_modify(|need| *need = need.saturating_add(count)).or_insert(count);
                    }
                    for (item, &bound) in &recipe.below {
                        bounds.entry(item.clone()).or_default().insert(bound);
                    }
                    stations.extend(recipe.near.iter().cloned());
                }
                for (item, need) in needs {
                    caps.entry(item.clone()).and_modify(|cap| *cap = need.max(*cap)).or_insert(need);
                }
            }
        }
        Self { goals: domain.goals().to_vec(), caps, bounds, stations }
    }

    /// `state` is that of `scene`.
    pub fn situation(&self, scene: &Scene, state: &State) -> Situation {
        let vitals: BTreeSet<String> =
            scene.vitals.iter().map(|(name, _)| name.to_lowercase().replace(' ', "_")).collect();
        let mut situation = Situation::default();
        for vital in &vitals {
            let level = state.count(vital);
            let bound = self.bounds.get(vital).and_then(|bounds| bounds.iter().find(|&&bound| level < bound));
            if level <= LOW {
                situation.status.push(low(vital));
            } else if let Some(bound) = bound {
                situation.status.push(format!("{} under {bound}", spoken(vital)));
            }
        }
        for (item, count) in state.inventory().filter(|(item, _)| !vitals.contains(*item)) {
            let bound = self.bounds.get(item).and_then(BTreeSet::last);
            situation.inventory.push(match self.caps.get(item).max(bound).copied().unwrap_or(1) {
                0 | 1 => spoken(item),
                cap if count >= cap => format!("{cap}+ {}", spoken(item)),
                _ => format!("{count} {}", spoken(item)),
            });
        }
        situation.nearby = state.nearby().filter(|thing| self.stations.contains(*thing)).map(spoken).collect();
        situation.unreached =
            self.goals.iter().filter(|goal| !state.has_achieved(&goal.name)).map(Goal::phrase).collect();
        situation
    }
}

/// The follow-up that says what each goal of the last answer lacks, and no more.
pub(super) fn reasons(verdicts: &[Verdict]) -> String {
    let lines: String =
        verdicts.iter().map(|verdict| format!("Cannot {}: {}.\n", verdict.text, verdict.explain())).collect();
    format!("{}Choose another goal.", if lines.is_empty() { "That names no goal.\n" } else { &lines })
}

/// A new question that offers feasible goals. Small models repeat whatever they have just said or read, so it leaves
/// out their answer and the unreached goals, and after the first correction even the rejected goals.
pub(super) fn options(domain: &Domain, cue: &Cue, situation: &Situation, state: &State) -> String {
    let mut lines = vec![situation.surroundings()];
    if cue.round == 1 {
        let line = |verdict: &Verdict| Some(format!("You cannot {}: {}.", verdict.text, verdict.reasons.first()?));
        lines.extend(cue.rejected.iter().filter_map(line));
    }
    let mut goals = worthwhile(domain, cue, situation, state);
    // A question that has failed is not put again word for word.
    let turn = cue.round.saturating_sub(2).checked_rem(goals.len()).unwrap_or(0);
    goals.rotate_left(turn);
    lines.push(format!("Possible goals: {}", goals.join(", ")));
    lines.join("\n")
}

/// The feasible goals that restore a low vital, are unreached, or lead to a rejected goal; if none does, all of them.
fn worthwhile(domain: &Domain, cue: &Cue, situation: &Situation, state: &State) -> Vec<String> {
    let routes = cue.rejected.iter().filter_map(|verdict| domain.steps_to(verdict.goal.as_ref()?, state).ok());
    let steps: Vec<Step> = routes.flatten().collect();
    let is_step =
        |goal: &Goal| steps.iter().any(|step| matches!(step, Step::Achieve { goal: name } if *name == goal.name));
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

fn low(vital: &str) -> String {
    format!("low {}", spoken(vital))
}
