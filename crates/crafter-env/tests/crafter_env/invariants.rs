//! What holds for any configuration and any actions.

use crafter_env::{Achievement, Action, Cell, Config, Error, Game, Item, Renderer, Textures};
use proptest::prelude::*;

use crate::players::{default_game, random_actions};
use crate::traces::Trace;

fn small_config() -> impl Strategy<Value = Config> {
    ([1..30usize, 1..30], [2..12usize, 1..8], [0..40usize, 0..40], 0..400u32).prop_map(|(area, grid, extra, length)| {
        let view = [grid[0], grid[1] + Item::COUNT.div_ceil(grid[0])];
        Config { view, size: [view[0] + extra[0], view[1] + extra[1]], area, length, ..Config::default() }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn random_play_on_small_worlds_keeps_the_invariants(config in small_config(), seed: u64) {
        let renderer = Renderer::new(&config, &Textures::built_in()).unwrap();
        let mut game = Game::new(config.clone(), seed).unwrap();
        for action in random_actions(seed).take(400) {
            let before = game.clone();
            let step = game.step(action).unwrap();

            prop_assert!(game.inventory().iter().all(|&count| count <= Item::MAX));
            prop_assert_eq!(game.cell(game.position()), Cell::Player);
            prop_assert_eq!(game.cells_in_view().filter(|&cell| cell == Cell::Player).count(), 1);
            let moved = [0, 1].map(|axis| game.position()[axis] - before.position()[axis]);
            prop_assert_eq!(moved, step.events.moved.map_or([0, 0], |way| way.offset()));
            for achievement in Achievement::ALL {
                let old = before.achievements()[achievement.index()];
                let new = game.achievements()[achievement.index()];
                prop_assert_eq!(new, old + u32::from(step.events.achieved.contains(achievement)));
                prop_assert_eq!(step.events.unlocked.contains(achievement), old == 0 && new == 1);
            }
            prop_assert_eq!(step.terminated, game.count(Item::Health) == 0);
            prop_assert_eq!(step.truncated, !step.terminated && game.steps() == config.length);
            prop_assert_eq!(step.done(), game.is_over());

            if game.steps().is_multiple_of(10) {
                // Restoring rebuilds the occupancy and the chunks' counts, so this checks the running ones.
                prop_assert_eq!(&Game::from_bytes(&game.to_bytes()).unwrap(), &game);
                prop_assert_eq!(renderer.picture(&game).unwrap().pixels.len(), config.size[0] * config.size[1] * 3);
            }
            if step.done() {
                let health = f64::from(game.count(Item::Health));
                let paid = game.stats().reward - (health - 9.0) / 10.0;
                prop_assert!((paid - paid.round()).abs() < 1e-9 && paid.round() as usize <= game.stats().unlocked().len());
                game.reset();
            }
        }
    }
}

#[test]
fn steps_resets_and_observations_allocate_nothing() {
    let renderer = Renderer::new(&Config::default(), &Textures::built_in()).unwrap();
    let mut frame = vec![0; renderer.frame_len()];
    let mut symbols = [0; 82];
    for trace in Trace::all() {
        // A copy, which must have kept the spare capacity of the original.
        let mut game = trace.start().clone();
        let allocations = allocation_counter::measure(|| {
            for action in trace.actions() {
                game.step(action).unwrap();
                renderer.draw(&game, &mut frame).unwrap();
                game.write_symbolic(&mut symbols).unwrap();
            }
            game.reset();
        });
        assert_eq!(allocations.count_total, 0);
        assert!(allocation_counter::measure(|| drop(game.clone())).count_total > 0);
    }
}

#[test]
fn the_first_reset_is_episode_one_whether_or_not_it_is_asked_for() {
    let mut game = default_game(5);
    let mut chosen = default_game(0);
    let first = game.state_crc32();
    game.reset();
    assert_eq!((game.episode(), game.state_crc32()), (1, first));
    game.reset();
    chosen.reset_to(5, 2);
    assert_eq!(game, chosen);
    assert_ne!(game.state_crc32(), first);
}

#[test]
fn with_reward_off_steps_pay_nothing_but_the_statistics_count() {
    let config = Config { reward: false, ..Config::default() };
    let mut silent = Game::new(config, 1).unwrap();
    let mut paying = default_game(1);
    for action in random_actions(1) {
        assert_eq!(silent.step(action).unwrap().reward, 0.0);
        if paying.step(action).unwrap().done() {
            break;
        }
    }
    assert_eq!(silent.stats(), paying.stats());
    assert_ne!(silent.stats().reward, 0.0);
}

#[test]
fn a_step_after_the_end_is_an_error_that_changes_nothing() {
    let config = Config { length: 1, ..Config::default() };
    let mut game = Game::new(config, 0).unwrap();
    assert!(game.step(Action::Noop).unwrap().truncated);
    let before = game.clone();
    assert!(matches!(game.step(Action::MoveLeft), Err(Error::EpisodeOver)));
    assert_eq!(game, before);
}

#[test]
fn names_and_indices_round_trip_and_the_rest_are_errors() {
    for action in Action::ALL {
        assert_eq!(
            (Action::from_name(action.name()), Action::from_index(action.index()).ok()),
            (Some(action), Some(action))
        );
    }
    assert_eq!(Action::from_name("fly"), None);
    assert_eq!(Action::from_index(17).unwrap_err().to_string(), "action 17 is out of range: it must be below 17");
}

#[test]
fn a_size_outside_its_limits_is_named() {
    for (json, name) in [
        (r#"{"area": [0, 64]}"#, "the area's width"),
        (r#"{"area": [64, 1000000]}"#, "the area's height"),
        (r#"{"view": [0, 9]}"#, "the view's width"),
        (r#"{"view": [9, 2]}"#, "the view's height"),
        (r#"{"size": [8, 64]}"#, "the image's width"),
        (r#"{"size": [64, 5000]}"#, "the image's height"),
    ] {
        let error = Game::new(serde_json::from_str(json).unwrap(), 0).unwrap_err();
        assert!(matches!(error, Error::Size { name: found, .. } if found == name), "{error}");
    }
}

#[test]
fn the_longest_worlds_generate_and_restore() {
    for area in [[1024, 3], [3, 1024], [5, 1021]] {
        let config = Config { area, ..Config::default() };
        let game = Game::new(config, 0).unwrap();
        assert_eq!(Game::from_bytes(&game.to_bytes()).unwrap(), game);
    }
}
