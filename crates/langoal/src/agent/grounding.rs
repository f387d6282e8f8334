//! A goal on an episode's map: the object to go to, and the action to take.

use grid_world::{EpisodeMap, Navigator, Pointer, ViewOptions};
use plan_verify::Name;

use crate::Scene;
use crate::knowledge::{Knowledge, Skill};

#[derive(Clone)]
pub(crate) struct Grounding {
    pub navigator: Navigator,
    pub options: ViewOptions,
}

impl Grounding {
    /// Where to go for `skill`: between the objects that are all needed, or to the nearest that will do.
    pub fn pointer(&self, map: &EpisodeMap, skill: &Skill) -> Option<Pointer> {
        let Self { navigator, options } = self;
        if !options.pointer {
            return None;
        }
        if let [_, _, ..] = skill.all_of[..]
            && let Some(pointer) = navigator.pointer_between(map, &skill.all_of)
        {
            return Some(pointer);
        }
        let distance = |object: &&usize| navigator.distance(map, **object).unwrap_or(u32::MAX);
        let object = skill.all_of.iter().max_by_key(distance).or_else(|| skill.any_of.iter().min_by_key(distance));
        object.map(|&object| navigator.pointer_to(map, object))
    }

    /// The action that the prior favours, in the policy's frame of reference.
    ///
    /// That is the next along the `pointer`'s path, and then the goal's own. An agent without a pointer gets only the
    /// action that the goal names.
    pub fn favoured(&self, map: &EpisodeMap, skill: &Skill, pointer: Option<Pointer>) -> Option<usize> {
        match pointer {
            None if self.options.pointer => skill.action(),
            None => skill.named_action,
            Some(pointer) if !pointer.has_path() => None,
            Some(pointer) => self.navigator.action_towards(map, pointer, self.options).or_else(|| skill.action()),
        }
    }

    /// Takes from `scene` the farthest of the stations that a feasible goal needs together, if they stand too far
    /// apart. The guide then has one built again, instead of asking for what cannot be done.
    pub fn hide_scattered(&self, knowledge: &Knowledge, map: &EpisodeMap, scene: &mut Scene) {
        let Some(domain) = knowledge.domain().filter(|_| self.options.pointer) else { return };
        for (deed, skill) in knowledge.skills.iter().enumerate().filter(|(_, skill)| skill.all_of.len() > 1) {
            if skill.all_of.iter().any(|&object| self.navigator.distance(map, object).is_none()) {
                continue;
            }
            let is_feasible =
                domain.feasible(&scene.state()).iter().any(|goal| knowledge.deed(&goal.name) == Some(deed));
            if is_feasible && self.navigator.pointer_between(map, &skill.all_of).is_none() {
                let farthest = skill.all_of.iter().max_by_key(|&&object| self.navigator.distance(map, object));
                let farthest = farthest.map(|&object| Name::new(&knowledge.objects[object])).unwrap_or_default();
                scene.nearby.retain(|(name, _)| !farthest.is(name));
            }
        }
    }

    /// Adds to `scene` what is out of view, remembered, and there to be gathered from.
    pub fn add_remembered(&self, knowledge: &Knowledge, map: &EpisodeMap, scene: &mut Scene) {
        let mut seen: Vec<Name> = scene.nearby.iter().map(|(name, _)| Name::new(name)).collect();
        let sources = knowledge.skills.iter().filter(|skill| skill.gathers);
        for &object in sources.flat_map(|skill| skill.all_of.iter().chain(&skill.any_of)) {
            let Some(distance) = self.navigator.distance(map, object) else { continue };
            let name = Name::new(&knowledge.objects[object]);
            if !seen.contains(&name) {
                scene.nearby.push((name.to_string(), distance));
                seen.push(name);
            }
        }
        scene.nearby.sort_by_key(|(_, distance)| *distance);
    }
}
