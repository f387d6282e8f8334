//! Saving and restoring.

use crafter_env::{Config, Error, Game, Renderer, Textures};
use proptest::prelude::*;
use serde_json::json;

use crate::players::{Scene, game_at_night, random_actions};
use crate::traces::Trace;

#[test]
fn a_game_restored_and_drawn_at_every_step_has_the_same_future() {
    let renderer = Renderer::with_size(&Config::default(), &Textures::built_in(), [20, 30]).unwrap();
    for trace in Trace::all() {
        let mut plain = trace.start();
        let mut restored = trace.start();
        for action in trace.actions() {
            restored = Game::from_bytes(&restored.to_bytes()).unwrap();
            assert_eq!(restored.step(action).unwrap(), plain.step(action).unwrap());
            renderer.picture(&restored).unwrap();
        }
        restored.reset();
        plain.reset();
        assert_eq!(restored, plain);
    }
}

#[test]
fn a_text_format_keeps_the_game_too() {
    let game = game_at_night();
    assert_eq!(serde_json::from_str::<Game>(&serde_json::to_string(&game).unwrap()).unwrap(), game);
}

#[test]
fn any_changed_byte_or_cut_is_an_error() {
    let bytes = game_at_night().to_bytes();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 1 << (at % 8);
        assert!(matches!(Game::from_bytes(&changed), Err(Error::Snapshot { .. })));
        assert!(matches!(Game::from_bytes(&bytes[..at]), Err(Error::Snapshot { .. })));
    }
}

#[test]
fn an_impossible_state_is_refused_with_its_cause() {
    for (pointer, value, cause) in [
        ("/version", json!(2), "format version 2"),
        ("/version", json!(3), "format version 3"),
        ("/config/area/0", json!(0), "the area's width is 0"),
        ("/ground", json!([1]), "size of the area"),
        ("/ground/3", json!(12), "unknown material"),
        ("/visited", json!([1]), "chunk is outside"),
        ("/visited", json!([0, 0]), "inhabited chunks"),
        ("/player/pos/0", json!(-1), "player is outside"),
        ("/player/inventory/5", json!(10), "out of range"),
        ("/entities/0/pos", json!([4, 4]), "taken tile"),
        ("/random/used", json!(625), "random generator"),
    ] {
        let mut state = Scene::new([4, 4]).creature("cow", [1, 1], 3, 0).0;
        *state.pointer_mut(pointer).unwrap() = value;
        let error = serde_json::from_value::<Game>(state).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn damage_under_a_good_checksum_gives_an_error_or_a_playable_game(at in 8..220usize, value: u8) {
        let scene = Scene::new([4, 4]).creature("skeleton", [1, 4], 3, 0).creature("plant", [4, 5], 1, 299);
        let mut bytes = scene.creature("arrow", [2, 5], 1, 0).start().to_bytes();
        bytes.truncate(bytes.len() - 4);
        bytes[at] = value;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        match Game::from_bytes(&bytes) {
            Ok(mut game) => {
                random_actions(0).take(50).for_each(|action| drop(game.step(action)));
                prop_assert_eq!(Game::from_bytes(&game.to_bytes()).unwrap(), game);
            }
            Err(error) => prop_assert!(matches!(error, Error::Snapshot { .. }), "{}", error),
        }
    }
}
