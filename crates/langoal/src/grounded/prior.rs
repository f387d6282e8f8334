//! The scripted action prior: along the shortest path to the goal's object, and then the goal's own action.

use grid_world::{EpisodeMap, Pointer};
use hier_policy::View;

use super::Grounding;
use crate::Result;
use crate::knowledge::Skill;
use crate::prior::{ActionPrior, Query, one_hot};

impl ActionPrior for Grounding {
    /// The worker reads the map in place of the grid, with a pointer to its goal.
    fn advise(&self, Query { percept, goals, knowledge, backend, .. }: &Query, view: &mut View) -> Result<()> {
        let mut codes = Vec::new();
        let mut actions = Vec::new();
        for (row, map) in percept.maps.iter().enumerate() {
            let skill = goals.get(row).and_then(|&goal| knowledge.skills.get(usize::from(goal)));
            let (pointer, action) = percept.directions.get(row).copied().unwrap_or_else(|| {
                let pointer = skill.and_then(|skill| self.pointer(map, skill));
                (pointer, skill.and_then(|skill| self.action(map, skill, pointer)))
            });
            self.navigator.write_inputs(map, pointer, self.options, &mut codes);
            actions.push(action);
        }
        view.observation.codes = Some(backend.matrix(codes, percept.maps.len())?);
        let prior = self.prior_actions.map(|width| one_hot(backend, actions.into_iter(), width));
        view.action_priors.extend(prior.transpose()?);
        Ok(())
    }
}

impl Grounding {
    /// Where to go for `skill`: between the objects that are all needed, or to the nearest that will do.
    fn pointer(&self, map: &EpisodeMap, skill: &Skill) -> Option<Pointer> {
        let Self { navigator, options, .. } = self;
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
    fn action(&self, map: &EpisodeMap, skill: &Skill, pointer: Option<Pointer>) -> Option<usize> {
        match pointer {
            None if self.options.pointer => skill.action(),
            None => skill.named_action,
            Some(pointer) if !pointer.has_path() => None,
            Some(pointer) => self.navigator.action_towards(map, pointer, self.options).or_else(|| skill.action()),
        }
    }
}
