//! What an episode's map says of its scene.

use grid_world::EpisodeMap;
use plan_verify::Name;

use super::Grounding;
use crate::Scene;
use crate::knowledge::Knowledge;

impl Grounding {
    /// The vitals, the inventory and the things in view, as the agent has learned to read them.
    pub fn read_scene(&self, map: &EpisodeMap) -> Scene {
        let mut scene = Scene::default();
        [scene.vitals, scene.inventory] = self.navigator.counts(map);
        scene.inventory.retain(|(_, count)| *count > 0);
        scene.nearby = self.navigator.nearby(map);
        scene
    }

    /// Corrects `scene` by what `map` holds.
    pub fn correct_scene(&self, knowledge: &Knowledge, map: &EpisodeMap, scene: &mut Scene) {
        if self.options.paths {
            self.add_remembered(knowledge, map, scene);
        }
        self.hide_scattered(knowledge, map, scene);
    }

    /// Takes from `scene` the farthest of the stations that a feasible goal needs together, if they stand too far
    /// apart. The guide then has one built again, instead of asking for what cannot be done.
    fn hide_scattered(&self, knowledge: &Knowledge, map: &EpisodeMap, scene: &mut Scene) {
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
    fn add_remembered(&self, knowledge: &Knowledge, map: &EpisodeMap, scene: &mut Scene) {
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
