//! How each deed is done to a thing, by the rules that the agent believes.

use grid_world::Cell;
use plan_verify::{Goal, Name};
use serde::{Deserialize, Serialize};

use super::{FREE_HAND, matching, verb_and_kind};
use crate::knowledge::Knowledge;
use crate::task::Spec;

/// What a deed needs the agent to carry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Hand {
    #[default]
    Anything,
    Free,
    /// A thing of this kind.
    Holding(String),
    /// A thing with the attribute of the faced one, and of this kind if there is one.
    Matching(Option<String>),
}

#[derive(Clone)]
pub(super) struct Method {
    pub deed: usize,
    pub verb: String,
    /// The kind in the deed's name.
    pub kind: String,
    /// The kinds that it is done at. Those of a deed that puts something down are the ground.
    pub at: Vec<String>,
    pub action: Option<usize>,
    /// `None` until the deed has been done.
    pub hand: Option<Hand>,
    pub puts_down: bool,
    pub takes: bool,
}

impl Method {
    pub fn is_at(&self, cell: &Cell) -> bool {
        self.at.contains(&cell.kind)
    }

    fn learn(&mut self, goal: &Goal, kinds: &[&str]) {
        let recipe = &goal.recipe;
        let needs = |item: &str| recipe.uses.keys().chain(recipe.tools.keys()).any(|own| Name::new(item).is(own));
        let near = goal.alternatives.iter().chain([recipe]).flat_map(|recipe| &recipe.near);
        let near: Vec<String> = near.map(|thing| thing.replace('_', " ")).collect();
        if near.iter().any(|thing| !kinds.contains(&thing.as_str())) {
            return;
        }
        if !near.is_empty() {
            self.at = near;
        }
        let matched = kinds.iter().find(|kind| needs(&matching(kind))).map(|&kind| Hand::Matching(Some(kind.into())));
        let held = kinds.iter().find(|kind| needs(kind)).map(|&kind| Hand::Holding(kind.into()));
        self.hand = Some(needs(FREE_HAND).then_some(Hand::Free).or(matched).or(held).unwrap_or_default());
        self.puts_down = recipe.gives.contains_key(FREE_HAND);
        self.takes = recipe.uses.contains_key(FREE_HAND);
    }
}

/// The method of each deed that is named for a kind of thing.
pub(crate) struct Methods(pub(super) Vec<Method>);

impl Methods {
    /// A deed whose rule `is_guess` counts as never done. Such a deed is tried as those with its verb are done.
    pub fn new(spec: &Spec, knowledge: &Knowledge, is_guess: impl Fn(usize) -> bool) -> Self {
        let mut kinds: Vec<&str> =
            spec.cells.iter().map(|cell| cell.kind.as_str()).filter(|kind| !kind.is_empty()).collect();
        kinds.dedup();
        let mut methods = Vec::new();
        for (deed, name) in spec.deeds.iter().enumerate() {
            let Some((verb, kind)) = verb_and_kind(spec, name) else { continue };
            let mut method = Method {
                deed,
                verb,
                kind: kind.into(),
                at: vec![kind.into()],
                action: None,
                hand: None,
                puts_down: false,
                takes: false,
            };
            if let Some(goal) = knowledge.domain().and_then(|domain| domain.goal(name)).filter(|_| !is_guess(deed)) {
                method.learn(goal, &kinds);
                method.action = knowledge.skills[deed].action();
            }
            methods.push(method);
        }
        let done: Vec<Method> = methods.iter().filter(|method| method.hand.is_some()).cloned().collect();
        for method in methods.iter_mut().filter(|method| method.hand.is_none()) {
            let Some(kin) = done.iter().find(|kin| kin.verb == method.verb) else { continue };
            method.action = kin.action;
            method.puts_down = kin.puts_down;
            method.takes = kin.takes;
            if kin.puts_down {
                method.at.clone_from(&kin.at);
            }
            if kin.takes {
                method.hand = Some(Hand::Free);
            }
        }
        Self(methods)
    }
}
