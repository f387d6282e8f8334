//! Where each deed is done, and by which action.

use std::collections::BTreeMap;

use plan_verify::{Goal, Name, Verifier};
use serde::{Deserialize, Serialize};

use crate::task::Spec;

/// A deed's action is the one that brought it about in more than this share of cases, and at least so often.
const USUAL_PERCENT: u64 = 70;
const LEAST_CASES: u64 = 2;

/// How one deed is brought about. Objects are indices into [`Knowledge::objects`](super::Knowledge::objects).
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Skill {
    /// The objects that must all be near.
    pub all_of: Vec<usize>,
    /// The objects of which one will do.
    pub any_of: Vec<usize>,
    /// The deed uses no items, so its objects are worth a walk from anywhere.
    pub gathers: bool,
    /// The action whose name means this deed, or that a learned rule has for it.
    pub named_action: Option<usize>,
    /// How often each action has brought it about, in the policy's frame of reference.
    pub by_action: BTreeMap<usize, u64>,
}

impl Skill {
    /// What the names and the `rules` say of each of the spec's deeds.
    pub(super) fn of_deeds(spec: &Spec, rules: Option<&Verifier>, objects: &[String]) -> Vec<Self> {
        let goal_of = |action: &str| rules.and_then(|rules| rules.recognise(action).ok());
        let meant = |action: &String| Name::new(goal_of(action).map_or(action, |goal| &goal.name));
        let actions: Vec<Name> = spec.action_names.iter().map(meant).collect();
        let index = |thing: &String| objects.iter().position(|object| object == thing);
        let skill = |deed: &String| {
            let named_action = actions.iter().position(|action| action.is(deed));
            match rules.and_then(|rules| rules.domain().goal(deed)) {
                Some(Goal { recipe, alternatives, .. }) => Self {
                    all_of: recipe.near.iter().filter_map(index).collect(),
                    any_of: alternatives.iter().flat_map(|recipe| &recipe.near).filter_map(index).collect(),
                    gathers: recipe.uses.is_empty(),
                    named_action,
                    by_action: BTreeMap::new(),
                },
                None => Self { named_action, ..Self::default() },
            }
        };
        spec.deeds.iter().map(skill).collect()
    }

    /// The named action, or else the usual one.
    pub fn action(&self) -> Option<usize> {
        let total: u64 = self.by_action.values().sum();
        let is_usual = |count: u64| count >= LEAST_CASES && 100 * count > USUAL_PERCENT * total;
        self.named_action
            .or_else(|| self.by_action.iter().find(|(_, count)| is_usual(**count)).map(|(action, _)| *action))
    }

    /// Whether one from a file names only these many objects and actions.
    pub(super) fn fits(&self, objects: usize, actions: usize) -> bool {
        self.all_of.iter().chain(&self.any_of).all(|&object| object < objects)
            && self.by_action.keys().chain(&self.named_action).all(|&action| action < actions)
    }
}
