//! What a guide is shown.

use plan_verify::{Goal, Name, State};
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
    /// Free text for a language model, such as this episode's mission. Its first 4 KiB are shown. Scenes share an
    /// answer only if it is the same.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub mission: String,
}

impl Scene {
    /// The scene as the verifier reads it: vitals count as items, and whatever is in view is near.
    pub fn state(&self) -> State {
        let held = self.vitals.iter().chain(&self.inventory);
        let state = held.fold(State::new(), |state, (item, count)| state.with_item(item, *count));
        let state = self.nearby.iter().fold(state, |state, (thing, _)| state.with_nearby(thing));
        self.achieved.iter().fold(state, |state, goal| state.with_achieved(goal))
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
