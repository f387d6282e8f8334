//! Useful goals, and what the unreached ones still need.

use plan_verify::{Domain, Goal, State};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const BOATYARD: &str = r#"
version = 2
items = ["saw", "stamina"]
stations = ["pine", "wolf", "bed"]
natural = ["stamina"]
threats = ["wolf"]
vitals = { stamina = 2 }
limits = { log = 5 }
goals = [
    { name = "fell pine", near = "pine", gives = { log = 1 } },
    { name = "saw log", uses = { log = 1 }, tools = "saw", gives = { plank = 3 } },
    { name = "lay slipway", uses = { log = 2 }, builds = "slipway" },
    { name = "build boat", uses = { plank = 7 }, near = "slipway" },
    { name = "scare wolf", near = "wolf" },
    { name = "take nap", near = "bed", gives = { stamina = 5 } },
]
"#;

fn boatyard() -> Domain {
    Domain::from_toml(BOATYARD).unwrap()
}

/// Rested, with every goal reached but the boat.
fn only_the_boat_left() -> State {
    let reached = ["fell pine", "saw log", "lay slipway", "scare wolf", "take nap"];
    reached.into_iter().fold(State::new().with_item("stamina", 3), State::with_achieved)
}

fn useful(state: State) -> Vec<String> {
    boatyard().useful(&state).into_iter().map(Goal::phrase).collect()
}

#[test]
fn an_unreached_goal_is_useful_if_it_is_feasible() {
    assert_eq!(useful(State::new().with_item("stamina", 9).with_nearby("bed")), ["take nap"]);
}

#[test]
fn a_reached_goal_is_useful_for_a_low_vital_or_against_a_threat() {
    let state = only_the_boat_left().with_nearby("bed");
    assert!(useful(state.clone()).is_empty());
    assert_eq!(useful(state.clone().with_item("stamina", 2)), ["take nap"]);
    assert_eq!(useful(state.with_nearby("wolf")), ["scare wolf"]);
}

#[test]
fn gathering_is_useful_until_the_suppliers_of_the_unreached_goals_have_enough() {
    // Four planks are short: two logs to saw, and two for a slipway.
    let state = only_the_boat_left().with_item("plank", 3).with_nearby("pine");
    assert_eq!(boatyard().still_needed(&state), [("log", 4), ("plank", 7), ("saw", 1)]);
    assert_eq!(useful(state.clone().with_item("log", 3)), ["fell pine"]);
    assert_eq!(useful(state.with_item("log", 4).with_item("saw", 1)), ["saw log"]);
}

#[test]
fn a_station_is_built_again_only_for_a_recipe_that_is_affordable_and_lacks_it() {
    let state = only_the_boat_left().with_item("log", 2);
    assert!(useful(state.clone().with_item("plank", 6)).is_empty());
    let state = state.with_item("plank", 7);
    assert_eq!(useful(state.clone()), ["lay slipway"]);
    assert_eq!(useful(state.clone().with_nearby("slipway")), ["build boat"]);
    assert!(useful(state.with_achieved("build boat")).is_empty());
}

#[test]
fn needs_stop_at_the_limit_and_end_with_the_last_goal() {
    let domain = Domain::from_toml(&BOATYARD.replace("plank = 7", "plank = 70")).unwrap();
    assert_eq!(domain.still_needed(&State::new())[0], ("log", 5));
    assert_eq!(domain.still_needed(&only_the_boat_left().with_achieved("build boat")), []);
}

#[test]
fn a_domain_is_written_in_the_oldest_version_that_holds_it() {
    assert!(crate::kitchen().to_toml().starts_with("version = 1\n"));
    let text = boatyard().to_toml();
    assert!(text.starts_with("version = 2\n"));
    let again = Domain::from_toml(&text).unwrap();
    assert_eq!(again.vitals().collect::<Vec<_>>(), [("stamina", 2)]);
    assert_eq!(again.useful(&only_the_boat_left().with_nearby("wolf")).len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

    #[test]
    fn the_feasible_goals_are_those_that_pass_and_include_the_useful_ones(
        counts in prop::array::uniform7(0..4u32),
        near in any::<[bool; 2]>(),
        achieved in any::<[bool; 5]>(),
    ) {
        let verifier = crate::verifier();
        let domain = verifier.domain();
        let items = ["egg", "butter", "oil", "pan", "coin", "hunger", "omelette"].into_iter().zip(counts);
        let state = items.fold(State::new(), |state, (item, count)| state.with_item(item, count));
        let stations = ["shop", "stove"].into_iter().zip(near).filter(|(_, near)| *near);
        let state = stations.fold(state, |state, (station, _)| state.with_nearby(station));
        let goals = domain.goals().iter().zip(achieved).filter(|(_, achieved)| *achieved);
        let state = goals.fold(state, |state, (goal, _)| state.with_achieved(&goal.name));

        let passes = |goal: &&Goal| verifier.check(&goal.name, &state).feasible;
        let passing: Vec<_> = domain.goals().iter().filter(passes).collect();
        prop_assert_eq!(&domain.feasible(&state), &passing);
        prop_assert!(domain.useful(&state).iter().all(|goal| passing.contains(goal)));
    }
}
