//! What a guide is shown.

use plan_verify::{Goal, Name, State, Trial};
use serde::{Deserialize, Serialize};

/// The player's situation as LanGoal's prompt (Appendix B) gives it. Every guide decides from this
/// alone. Names are worded with spaces: `wood pickaxe`, `collect wood`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Scene {
    /// Each of the player's vitals and its value.
    pub vitals: Vec<(String, u32)>,
    /// Each item held and its count.
    pub inventory: Vec<(String, u32)>,
    /// Each kind of thing in view and the distance in tiles to the nearest one, nearest first.
    pub nearby: Vec<(String, u32)>,
    /// The goals reached in this episode.
    pub achieved: Vec<String>,
    /// The goals not yet reached in this episode.
    pub unreached: Vec<String>,
    /// Unreached goals that are not to be proposed now, such as guesses that another environment is testing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    /// Free text for a language model, such as this episode's mission. Its first 4 KiB are shown. Scenes share an
    /// answer only if it is the same.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub mission: String,
}

impl Scene {
    /// The scene as the verifier reads it: vitals count as items, and whatever is in view is near. A withheld goal
    /// counts as achieved, so that nothing is planned for its sake.
    pub fn state(&self) -> State {
        self.state_near(|_, _| true)
    }

    /// The state in which those things in view are near that pass `is_near`, by their name and distance.
    fn state_near(&self, is_near: impl Fn(&str, u32) -> bool) -> State {
        let held = self.vitals.iter().chain(&self.inventory);
        let state = held.fold(State::new(), |state, (item, count)| state.with_item(item, *count));
        let near = self.nearby.iter().filter(|(thing, distance)| is_near(thing, *distance));
        let state = near.fold(state, |state, (thing, _)| state.with_nearby(thing));
        self.achieved.iter().chain(&self.withheld).fold(state, |state, goal| state.with_achieved(goal))
    }

    /// A step of continuous control from this scene to the `next`, for [`plan_verify::RuleBelief::observe`]. `achieved`
    /// has the indices of its goals.
    ///
    /// A goal happens on arrival, so a thing in view counts as near if it is within `reach` at either end of the step.
    /// One that was not in view before may have been built.
    pub fn continuous_trial(&self, next: &Self, reach: u32, achieved: Vec<usize>) -> Trial {
        let after = next.state_near(|_, distance| distance <= reach);
        let before = self.state_near(|thing, distance| distance <= reach || after.is_near(thing));
        let mut distances = [&self.nearby[..], &next.nearby].concat();
        distances.sort();
        distances.dedup_by(|a, b| a.0 == b.0);
        Trial { is_continuous: true, distances, ..Trial::new(0, before, after, achieved) }
    }

    /// How far the closest thing in view is that `goal` is done at; 0 if there is none.
    pub(super) fn distance_to(&self, goal: &Goal) -> u32 {
        let is_station = |thing: Name| goal.recipes().any(|recipe| recipe.near.contains(thing.as_str()));
        let stations = self.nearby.iter().filter(|(thing, _)| is_station(Name::new(thing)));
        stations.map(|&(_, distance)| distance).min().unwrap_or(0)
    }
}

impl From<&Scene> for State {
    fn from(scene: &Scene) -> Self {
        scene.state()
    }
}
