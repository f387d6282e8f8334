//! Records play of Crafter, infers the recipes from the records alone, and compares them with the game's rules.
//!
//! `cargo run --release --example infer_recipes [EPISODES] [SEED]`

use std::collections::BTreeSet;
use std::error::Error;

use crafter_env::{Achievement, Action, Config, Game, Item};
use langoal::crafter::{self, ScriptedPlayer};
use plan_verify::{Attempt, Domain, Recipe, State};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

// The scripted player alone never fails, and failures are what show a requirement. So it also acts at random, and now
// and then goes after a random goal for a while, whatever it holds.
const NOISE: f64 = 0.15;
const DETOUR_CHANCE: f64 = 0.3;
const DETOUR_STEPS: u32 = 12;
const MAX_STEPS: u32 = 1_000;

/// The inventory, what is on the eight tiles around the player, and which of it is faced.
fn state(game: &Game) -> State {
    let held =
        Item::ALL.iter().fold(State::new(), |state, &item| state.with_item(item.name(), game.count(item).into()));
    let around = game.sightings().filter(|seen| seen.offset.iter().all(|tiles| tiles.abs() <= 1));
    around.fold(held, |state, seen| state.with_nearby(seen.cell.name())).with_nearby(&format!("faced {}", game.faced()))
}

/// The goals that an action is a try at, going by names alone: `do` tries all that have no action of their own.
fn tried(action: Action) -> impl Iterator<Item = Achievement> {
    Achievement::ALL.into_iter().filter(move |&goal| match goal {
        Achievement::WakeUp => action == Action::Sleep,
        _ => action == Action::from_name(goal.name()).unwrap_or(Action::Do),
    })
}

fn record(episodes: u32, seed: u64) -> Result<(Vec<Attempt>, u32), crafter_env::Error> {
    let player = ScriptedPlayer::new();
    let mut rng = StdRng::seed_from_u64(seed);
    let mut game = Game::new(Config::default(), seed)?;
    let mut attempts = Vec::new();
    let mut steps = 0;
    for _ in 0..episodes {
        game.reset();
        let mut detour = None;
        while !game.is_over() && game.steps() < MAX_STEPS {
            if game.steps() % DETOUR_STEPS == 0 {
                detour =
                    rng.random_bool(DETOUR_CHANCE).then(|| Achievement::ALL[rng.random_range(0..Achievement::COUNT)]);
            }
            let action = match rng.random_bool(NOISE) {
                true => Action::ALL[rng.random_range(0..Action::COUNT)],
                false => detour.and_then(|goal| player.pursue(&game, goal)).unwrap_or_else(|| player.act(&game)),
            };
            let before = state(&game);
            let mut achieved = game.step(action)?.events.achieved;
            let after = state(&game);
            // Waking up follows by itself, so falling asleep counts as its success.
            if game.is_sleeping() {
                achieved.insert(Achievement::WakeUp);
            }
            attempts.extend(tried(action).map(|goal| match achieved.contains(goal) {
                true => Attempt::success(goal.name(), before.clone(), after.clone()),
                false => Attempt::failure(goal.name(), before.clone()),
            }));
            detour = detour.filter(|&goal| !achieved.contains(goal));
            while game.is_sleeping() && !game.is_over() {
                game.step(Action::Noop)?;
            }
        }
        steps += game.steps();
    }
    Ok((attempts, steps))
}

/// What a recipe requires, in words. The domain leaves the last step to the player, so faced counts as near.
fn needs(recipe: &Recipe) -> BTreeSet<String> {
    let uses = recipe.uses.iter().map(|(item, count)| format!("uses {count} {item}"));
    let tools = recipe.tools.iter().map(|(item, count)| format!("keeps {count} {item}"));
    let below = recipe.below.iter().map(|(item, bound)| format!("{item} under {bound}"));
    uses.chain(tools)
        .chain(below)
        .chain(recipe.near.iter().map(|station| format!("near {}", station.trim_start_matches("faced_"))))
        .collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let episodes = args.next().map_or(Ok(200), |text| text.parse())?;
    let seed = args.next().map_or(Ok(0), |text| text.parse())?;
    let (attempts, steps) = record(episodes, seed)?;
    let inferred = Domain::infer("crafter", &attempts).build()?;

    let mut recovered = 0;
    for goal in crafter::domain().goals() {
        let successes = attempts.iter().filter(|attempt| attempt.goal == goal.name && attempt.after.is_some()).count();
        let mut truth = needs(&goal.recipe);
        truth.extend(goal.alternatives.first().into_iter().flat_map(needs));
        let finding = match inferred.goal(&goal.name).map(|goal| needs(&goal.recipe)) {
            Some(found) if found == truth => {
                recovered += 1;
                format!("exact  {found:?}")
            }
            Some(found) => format!("WRONG  {found:?}, not {truth:?}"),
            None => "never achieved".to_owned(),
        };
        println!("{:<20}{successes:>5} successes  {finding}", goal.name);
    }
    println!("{recovered} of {} recovered from {episodes} episodes, {steps} steps, seed {seed}", Achievement::COUNT);
    Ok(())
}
