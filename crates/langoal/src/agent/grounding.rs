//! A goal on an episode's map: the object to go to, and the action to take.

use grid_world::{EpisodeMap, Navigator, ViewOptions};
use plan_verify::Name;

use crate::Scene;
use crate::knowledge::{Knowledge, Skill};

#[derive(Clone)]
pub(crate) struct Grounding {
    pub navigator: Navigator,
    pub options: ViewOptions,
}

impl Grounding {
    /// The object to go to: the farthest of those that are all needed, or the nearest that will do.
    pub fn object(&self, map: &EpisodeMap, skill: &Skill) -> Option<usize> {
        let distance = |object: &&usize| self.navigator.distance(map, **object).unwrap_or(u32::MAX);
        skill.all_of.iter().max_by_key(distance).or_else(|| skill.any_of.iter().min_by_key(distance)).copied()
    }

    /// The action that the prior favours, in the policy's frame of reference.
    ///
    /// That is the move along the path to the goal's object, and then the goal's own action. Without the pointer it is
    /// only the action that the goal names.
    pub fn favoured(&self, map: &EpisodeMap, skill: &Skill) -> Option<usize> {
        if !self.options.pointer {
            return skill.named_action;
        }
        let Some(object) = self.object(map, skill) else { return skill.action() };
        self.navigator.distance(map, object)?;
        self.navigator.move_towards(map, object, self.options).or_else(|| skill.action())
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
