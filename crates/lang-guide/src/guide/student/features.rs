//! What the student reads of a scene and of the goals on offer there.

use plan_verify::{Domain, Goal, Name, State};

use crate::guide::Scene;

/// Stored weights depend on the number and the order of the traits.
pub(super) const TRAITS: usize = 25;
/// A count is a fact for each of these that it reaches.
const LEVELS: [u32; 14] = [1, 2, 3, 4, 5, 7, 9, 12, 16, 24, 32, 48, 64, 96];
/// A thing within so many steps is at hand.
const AT_HAND: u32 = 2;
/// How many words of a mission are facts.
const MISSION_WORDS: usize = 64;

/// A scene and its options.
pub(in crate::guide) struct Choice {
    pub(super) facts: Vec<String>,
    /// Each goal, with a bit for each of its traits.
    pub options: Vec<(String, u32)>,
}

impl Choice {
    /// `state` is that of `scene`. An option that is no goal of `domain` has no trait but the first.
    pub fn new(domain: &Domain, scene: &Scene, state: &State, options: Vec<String>) -> Self {
        let mission = scene.mission.to_lowercase();
        let words = mission.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: Vec<&str> = words.take(MISSION_WORDS).collect();

        let mut facts: Vec<String> = words.iter().map(|word| format!("must {word}")).collect();
        for (item, count) in state.inventory() {
            facts.extend(LEVELS.iter().filter(|&&level| count >= level).map(|level| format!("has {level} {item}")));
        }
        for (thing, distance) in &scene.nearby {
            facts.push(format!("sees {thing}"));
            facts.extend((*distance <= AT_HAND).then(|| format!("is at {thing}")));
        }
        facts.extend(scene.achieved.iter().map(|goal| format!("did {goal}")));
        facts.sort_unstable();
        facts.dedup();

        let needed = domain.still_needed(state);
        let with_traits = |option: String| {
            let own = domain.goal(&option).map(|goal| traits(domain, goal, scene, state, &needed, &words));
            (option, own.map_or(1, |own| (0..).zip(own).map(|(bit, holds)| u32::from(holds) << bit).sum()))
        };
        Self { facts, options: options.into_iter().map(with_traits).collect() }
    }
}

fn traits(
    domain: &Domain,
    goal: &Goal,
    scene: &Scene,
    state: &State,
    needed: &[(&str, u32)],
    mission: &[&str],
) -> [bool; TRAITS] {
    let is_new = !state.has_achieved(&goal.name);
    let distance = scene.distance_to(goal);
    let gives = |item: &str| goal.recipes().any(|recipe| recipe.gives.contains_key(item));
    let vitals = scene.vitals.iter().filter(|(vital, _)| gives(Name::new(vital).as_str()));
    let vital = vitals.map(|&(_, level)| level).min();
    let is_vital_under = |bound: u32| vital.is_some_and(|level| level <= bound);
    let is_fight = domain.threats().any(|threat| goal.recipes().any(|recipe| recipe.near.contains(threat)));
    let is_first_of_item = goal.recipes().flat_map(|recipe| recipe.gives.keys()).any(|item| state.count(item) == 0);
    let uses = goal.recipes().any(|recipe| !recipe.uses.is_empty());
    let builds = || goal.recipes().flat_map(|recipe| &recipe.builds);
    let phrase = goal.phrase();
    let named = phrase.split(' ').filter(|word| mission.contains(word)).count();
    [
        true,
        is_new,
        is_new && distance <= AT_HAND,
        distance <= 1,
        distance <= AT_HAND,
        distance <= 3,
        distance <= 5,
        vital.is_some(),
        is_vital_under(1),
        is_vital_under(3),
        is_vital_under(6),
        domain.vitals().any(|(vital, low)| gives(vital) && state.count(vital) <= low),
        is_fight,
        is_fight && distance <= AT_HAND,
        is_first_of_item,
        is_first_of_item && uses,
        needed.iter().any(|&(item, count)| gives(item) && state.count(item) < count),
        uses,
        goal.recipes().any(|recipe| !recipe.tools.is_empty()),
        is_new && goal.recipes().any(|recipe| !recipe.tools.is_empty()),
        builds().next().is_some(),
        builds().any(|station| state.is_near(station)),
        domain.goals().iter().any(|later| later.after.contains(&goal.name) && !state.has_achieved(&later.name)),
        named > 0,
        named == phrase.split(' ').count(),
    ]
}
