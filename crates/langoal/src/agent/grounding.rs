//! What each goal means in an agent's own terms: the object to go to, and the action to take there.

use std::collections::{BTreeMap, BTreeSet};

use plan_verify::{Goal, Verifier};
use rssm::grid::{EpisodeMap, Navigator, ViewOptions};
use serde::{Deserialize, Serialize};

use crate::{Scene, Spec};

/// A deed's action is the one that brought it about in more than this share of cases, and at least so often.
const USUAL_PERCENT: u64 = 70;
const LEAST_CASES: u64 = 2;

/// What is known of one deed. Objects are indices into the terrain's.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Meaning {
    /// The objects that must all be near.
    all_of: Vec<usize>,
    /// The objects of which one will do.
    any_of: Vec<usize>,
    /// The deed uses no items, so its objects are worth a walk from anywhere.
    gathers: bool,
    /// The action whose name means this deed.
    named_action: Option<usize>,
    /// How often each action has brought it about.
    by_action: BTreeMap<usize, u64>,
}

impl Meaning {
    /// The named action, or else the usual one.
    fn action(&self) -> Option<usize> {
        let total: u64 = self.by_action.values().sum();
        let is_usual = |count: u64| count >= LEAST_CASES && 100 * count > USUAL_PERCENT * total;
        self.named_action
            .or_else(|| self.by_action.iter().find(|(_, count)| is_usual(**count)).map(|(action, _)| *action))
    }
}

/// The things that the domain's goals need near.
pub(crate) fn objects(verifier: Option<&Verifier>) -> Vec<String> {
    let goals = verifier.into_iter().flat_map(|verifier| verifier.domain().goals());
    let recipes = goals.flat_map(|goal| goal.alternatives.iter().chain([&goal.recipe]));
    recipes.flat_map(|recipe| recipe.near.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
}

#[derive(Clone)]
pub(crate) struct Grounding {
    pub navigator: Navigator,
    pub options: ViewOptions,
    /// One for each deed.
    pub meanings: Vec<Meaning>,
}

impl Grounding {
    pub fn new(navigator: Navigator, options: ViewOptions, spec: &Spec, verifier: Option<&Verifier>) -> Self {
        let plain = |name: &str| name.to_lowercase().replace(' ', "_");
        let goal_of = |name: &str| verifier.and_then(|verifier| verifier.recognise(name).ok());
        let named: Vec<String> = spec
            .action_names
            .iter()
            .map(|name| goal_of(name).map_or_else(|| plain(name), |goal| goal.name.clone()))
            .collect();
        let index = |thing: &String| navigator.terrain().objects().iter().position(|object| object == thing);
        let meaning = |deed: &String| {
            let deed = plain(deed);
            let named_action = named.iter().position(|name| *name == deed);
            match verifier.and_then(|verifier| verifier.domain().goal(&deed)) {
                Some(Goal { recipe, alternatives, .. }) => Meaning {
                    all_of: recipe.near.iter().filter_map(index).collect(),
                    any_of: alternatives.iter().flat_map(|recipe| &recipe.near).filter_map(index).collect(),
                    gathers: recipe.uses.is_empty(),
                    named_action,
                    by_action: BTreeMap::new(),
                },
                None => Meaning { named_action, ..Meaning::default() },
            }
        };
        let meanings = spec.deeds.iter().map(meaning).collect();
        Self { navigator, options, meanings }
    }

    /// Whether meanings from a file are whole.
    pub fn fits(&self, spec: &Spec) -> bool {
        let objects = self.navigator.terrain().objects().len();
        let fits = |meaning: &Meaning| {
            meaning.all_of.iter().chain(&meaning.any_of).all(|&object| object < objects)
                && meaning.by_action.keys().chain(&meaning.named_action).all(|&action| action < spec.actions)
        };
        self.meanings.len() == spec.deeds.len() && self.meanings.iter().all(fits)
    }

    /// Learns that `action` brought about `deeds`.
    pub fn note_deeds(&mut self, deeds: &[usize], action: usize) {
        for &deed in deeds {
            if let Some(meaning) = self.meanings.get_mut(deed) {
                *meaning.by_action.entry(action).or_default() += 1;
            }
        }
    }

    /// The object to go to for the goal `caption`: the farthest of those that are all needed, or the nearest that will do.
    pub fn object(&self, map: &EpisodeMap, caption: u16) -> Option<usize> {
        let meaning = self.meanings.get(usize::from(caption))?;
        let distance = |object: &&usize| self.navigator.distance(map, **object).unwrap_or(u32::MAX);
        meaning.all_of.iter().max_by_key(distance).or_else(|| meaning.any_of.iter().min_by_key(distance)).copied()
    }

    /// The action that the prior favours under the goal `caption`, in the policy's frame of reference.
    ///
    /// That is the move along the path to the goal's object, and then the goal's own action. Without the pointer it is
    /// only the action that the goal names.
    pub fn favoured(&self, map: &EpisodeMap, caption: u16) -> Option<usize> {
        let meaning = self.meanings.get(usize::from(caption))?;
        if !self.options.pointer {
            return meaning.named_action;
        }
        let Some(object) = self.object(map, caption) else { return meaning.action() };
        self.navigator.distance(map, object)?;
        self.navigator.move_towards(map, object, self.options).or_else(|| meaning.action())
    }

    /// Adds to `scene` what is out of view, remembered, and there to be gathered from.
    pub fn add_remembered(&self, map: &EpisodeMap, scene: &mut Scene) {
        let sources = self.meanings.iter().filter(|meaning| meaning.gathers);
        for &object in sources.flat_map(|meaning| meaning.all_of.iter().chain(&meaning.any_of)) {
            let Some(distance) = self.navigator.distance(map, object) else { continue };
            let name = self.navigator.terrain().objects()[object].replace('_', " ");
            if !scene.nearby.iter().any(|(seen, _)| seen.replace('_', " ").eq_ignore_ascii_case(&name)) {
                scene.nearby.push((name, distance));
            }
        }
        scene.nearby.sort_by_key(|(_, distance)| *distance);
    }
}
