//! A belief about the rules, taught by trials in a smithy whose rules it is not told.

use plan_verify::{Domain, LearnedRules, Recipe, RuleBelief, State, Trial};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

const GOALS: [&str; 6] = ["dig ore", "find gem", "make pick", "make ring", "eat berry", "wake up"];
const ACTIONS: [&str; 6] = ["wait", "walk", "use", "make pick", "make ring", "rest"];
const THINGS: [&str; 6] = ["vein", "sand", "anvil", "bush", "wolf", "wall"];
const ITEMS: [&str; 7] = ["ore", "gem", "pick", "ring", "food", "energy", "health"];
const FULL: u32 = 9;

fn state(counts: [u32; 7], near: &[&str]) -> State {
    let held = ITEMS.into_iter().zip(counts).fold(State::new(), |state, (item, count)| state.with_item(item, count));
    near.iter().fold(held, |state, thing| state.with_nearby(thing))
}

/// A random action in a random situation. A gem takes a pick and luck, and a ring takes `ring_ore` ore.
fn trial(ring_ore: u32, rng: &mut StdRng) -> Trial {
    let before: [u32; 7] = [5, 2, 1, 1, FULL, FULL, FULL].map(|most| rng.random_range(0..=most));
    let near: Vec<&str> = THINGS.choose_multiple(rng, 2).copied().collect();
    let action = rng.random_range(0..ACTIONS.len());
    let [mut ore, mut gem, mut pick, mut ring, mut food, mut energy, mut health] = before;
    let mut achieved = Vec::new();
    match (ACTIONS[action], near[0]) {
        ("use", "vein") => (ore, achieved) = (ore + 1, vec![0]),
        ("use", "sand") if pick > 0 && rng.random_bool(0.2) => (gem, achieved) = (gem + 1, vec![1]),
        ("make pick", _) if ore >= 2 => (ore, pick, achieved) = (ore - 2, pick + 1, vec![2]),
        ("make ring", _) if ore >= ring_ore && gem > 0 && near.contains(&"anvil") => {
            (ore, gem, ring, achieved) = (ore - ring_ore, gem - 1, ring + 1, vec![3]);
        }
        ("use", "bush") => (food, achieved) = (FULL.min(food + 3), vec![4]),
        ("rest", _) if energy < FULL => (energy, achieved) = (FULL, vec![5]),
        _ => {
            food = food.saturating_sub(rng.random_bool(0.05).into());
            energy = energy.saturating_sub(rng.random_bool(0.05).into());
            health = health.saturating_sub(rng.random_bool(if near.contains(&"wolf") { 0.3 } else { 0.01 }).into());
        }
    }
    let after = state([ore, gem, pick, ring, food, energy, health], &near);
    let mut trial = Trial::new(action, state(before, &near), after, achieved);
    trial.faced = Some(near[0].into());
    trial.faced_after = trial.faced.clone();
    trial.is_slow = trial.achieved == [5];
    trial
}

fn taught(ring_ore: u32, seed: u64, is_shown: impl Fn(&Trial) -> bool) -> RuleBelief {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut belief = RuleBelief::new("smithy", &GOALS, &ACTIONS).unwrap();
    (0..10_000).map(|_| trial(ring_ore, rng)).filter(is_shown).for_each(|trial| belief.observe(&trial));
    belief
}

#[test]
fn amounts_tools_stations_and_chancy_and_slow_goals_are_learned_exactly() {
    for ring_ore in 1..=4 {
        let LearnedRules { domain, actions, .. } = taught(ring_ore, ring_ore.into(), |_| true).settled().unwrap();
        let recipes = [
            Recipe::new().near("vein").gives("ore", 1),
            Recipe::new().near("sand").tool("pick").gives("gem", 1),
            Recipe::new().uses("ore", 2).gives("pick", 1),
            Recipe::new().uses("ore", ring_ore).uses("gem", 1).near("anvil").gives("ring", 1),
            Recipe::new().near("bush").gives("food", 3),
            Recipe::new().below("energy", FULL).gives("energy", FULL),
        ];
        for (goal, recipe) in domain.goals().iter().zip(recipes) {
            assert_eq!((&goal.recipe, goal.alternatives.len(), goal.after.len()), (&recipe, 0, 0), "{}", goal.name);
        }
        assert_eq!(actions, [2, 2, 3, 4, 2, 5].map(Some));
        assert_eq!(domain.vitals().collect::<Vec<_>>(), [("energy", 3), ("food", 6)]);
        assert_eq!(domain.threats().collect::<Vec<_>>(), ["wolf"]);
        assert_eq!(Domain::from_toml(&domain.to_toml()).unwrap().first_difference(&domain), None);
    }
}

#[test]
fn a_thing_that_restores_a_vital_is_no_threat_though_harm_comes_near_it() {
    let with_wolf = |state: &State| state.is_near("wolf") == state.is_near("bush");
    let domain = taught(1, 0, |trial| with_wolf(&trial.before)).settled().unwrap().domain;
    assert_eq!(domain.threats().collect::<Vec<_>>(), ["wolf"]);
}

#[test]
fn a_station_that_is_sometimes_overlooked_is_still_needed() {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut belief = RuleBelief::new("smithy", &GOALS, &ACTIONS).unwrap();
    for _ in 0..10_000 {
        let mut trial = trial(1, rng);
        if rng.random_bool(0.03) {
            trial.before = state(ITEMS.map(|item| trial.before.count(item)), &[]);
            trial.faced = None;
        }
        belief.observe(&trial);
    }
    let domain = belief.settled().unwrap().domain;
    assert_eq!(Vec::from_iter(&domain.goal("make ring").unwrap().recipe.near), ["anvil"]);
}

/// The recipes that many draws have for `goal`, where they take it to be within reach.
fn guesses(mut belief: RuleBelief, goal: &str) -> Vec<Recipe> {
    let rng = &mut StdRng::seed_from_u64(0);
    let recipes = (0..3000).map(|_| belief.draw(rng).unwrap().domain.goal(goal).unwrap().recipe.clone());
    recipes.filter(|recipe| !recipe.near.contains("unknown")).collect()
}

fn share(recipes: &[Recipe], holds: impl Fn(&Recipe) -> bool) -> f64 {
    recipes.iter().filter(|recipe| holds(recipe)).count() as f64 / recipes.len() as f64
}

#[test]
fn an_unsolved_goal_is_tried_only_where_it_has_not_failed() {
    let belief = taught(1, 0, |trial| trial.action != 4 || trial.before.count("gem") == 0);
    assert!(belief.settled().unwrap().domain.goal("make ring").unwrap().recipe.near.contains("unknown"));
    let guesses = guesses(belief, "make ring");
    assert!(guesses.len() > 1000 && share(&guesses, |recipe| recipe.tools.contains_key("gem")) > 0.9);
}

#[test]
fn a_hint_is_tried_first_and_failures_overrule_it() {
    let mut hints = [""; 6];
    hints[3] = "You need two picks.";
    let untried = taught(1, 0, |trial| trial.action != 4);
    let with_a_pick = |belief| share(&guesses(belief, "make ring"), |recipe| recipe.tools.contains_key("pick"));
    assert!(with_a_pick(untried.clone()) < 0.2 && with_a_pick(untried.with_hints(&hints)) > 0.6);
    let solved = taught(1, 0, |_| true).with_hints(&hints);
    assert!(solved.settled().unwrap().domain.goal("make ring").unwrap().recipe.tools.is_empty());
}

#[test]
fn a_belief_that_is_stored_and_read_draws_the_same_rules() {
    let belief = taught(2, 0, |trial| trial.achieved != [3]);
    let read: RuleBelief = serde_json::from_str(&serde_json::to_string(&belief).unwrap()).unwrap();
    let [own, other] =
        [belief, read].map(|mut belief| belief.draw(&mut StdRng::seed_from_u64(1)).unwrap().domain.to_toml());
    assert_eq!(own, other);
}

#[test]
fn goals_that_no_domain_can_hold_are_refused() {
    let many: Vec<String> = (0..65).map(|goal| format!("open door {goal}")).collect();
    assert!(RuleBelief::new("doors", &many, &ACTIONS).unwrap_err().to_string().contains("64"));
    assert!(RuleBelief::new("doors", &["open door", "Open-Door"], &ACTIONS).is_err());
}

/// The recipe of a chair, which takes two of `wood` and a bench within three steps. Other things come and go.
fn chair(wood: &str, clutter: impl Fn(State) -> State) -> Result<Recipe, plan_verify::Error> {
    let mut belief = RuleBelief::new("shop", &["make chair"], &["make chair"])?;
    let rng = &mut StdRng::seed_from_u64(0);
    for _ in 0..400 {
        let [count, bench, stool] = [0..5, 2..7, 0..7].map(|range| rng.random_range(range));
        let is_made = count >= 2 && bench <= 3;
        let shop = if stool <= 1 { State::new().with_nearby("stool") } else { State::new() };
        let [before, after] =
            [count, count - 2 * u32::from(is_made)].map(|own| clutter(shop.clone()).with_item(wood, own));
        let distances = vec![("bench".into(), bench), ("stool".into(), stool)];
        belief.observe(&Trial { distances, ..Trial::new(0, before, after, Vec::from_iter(is_made.then_some(0))) });
    }
    Ok(belief.settled()?.domain.goals()[0].recipe.clone())
}

#[test]
fn a_distant_station_and_a_name_in_any_script_are_learned() {
    for wood in ["wood", "🪵", "🟤_log", "लकड़ी", "ไม้"] {
        let recipe = chair(wood, |state| state.with_item("🟢 log", 1)).unwrap();
        assert_eq!(recipe, Recipe::new().uses(wood, 2).near("bench"));
        assert_eq!(Vec::from_iter(recipe.uses.keys()), [wood]);
    }
}

#[test]
fn no_rules_are_given_once_a_name_has_been_left_out() {
    let items =
        |count: u32| move |state| (0..count).fold(state, |state: State, n| state.with_item(&format!("a{n}"), 1));
    assert!(chair("wood", items(63)).is_ok());
    assert!(chair("wood", items(64)).unwrap_err().to_string().contains("more than 64"));
    let things = |state| (0..64).fold(state, |state: State, n| state.with_nearby(&format!("a{n}")));
    assert!(chair("wood", things).unwrap_err().to_string().contains("more than 64"));
    assert!(chair("$", |state| state).unwrap_err().to_string().contains("a name with"));
}
