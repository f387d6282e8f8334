//! Episodes recorded from `crafter==1.8.3` (`opensimplex==0.4.5.1`, Pillow 13.0), with creatures despawned in order
//! of creation. `CRAFTER_TRACES` names another folder of them.

use std::path::PathBuf;

use crafter_env::{Achievement, Action, Config, Game, Renderer, Step, Textures};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Trace {
    seed: u64,
    episode: u64,
    length: u32,
    actions: Vec<usize>,
    reward: Vec<f64>,
    state_crc32: Vec<u32>,
    frame_crc32: Vec<u32>,
    ending: String,
    unlocked: Vec<Achievement>,
}

impl Trace {
    pub fn all() -> Vec<Self> {
        let own = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/crafter_env/traces");
        let files = std::env::var_os("CRAFTER_TRACES").map_or_else(own, PathBuf::from).read_dir().unwrap();
        let traces: Vec<Self> =
            files.map(|file| serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap()).collect();
        assert!(!traces.is_empty());
        traces
    }

    pub fn start(&self) -> Game {
        let config = Config { length: self.length, ..Config::default() };
        let mut game = Game::new(config, 0).unwrap();
        game.reset_to(self.seed, self.episode);
        game
    }

    pub fn actions(&self) -> impl Iterator<Item = Action> {
        self.actions.iter().map(|&index| Action::from_index(index).unwrap())
    }

    /// Calls `visit` after the reset and after each step.
    fn play(&self, mut visit: impl FnMut(&Game, Step)) {
        let mut game = self.start();
        visit(&game, Step::default());
        for action in self.actions() {
            let step = game.step(action).unwrap();
            visit(&game, step);
        }
    }
}

#[test]
fn the_traces_cover_every_achievement_and_ending() {
    let traces = Trace::all();
    assert!(Achievement::ALL.iter().all(|achievement| traces.iter().any(|trace| trace.unlocked.contains(achievement))));
    assert!(["death", "time_limit"].iter().all(|ending| traces.iter().any(|trace| trace.ending == *ending)));
}

#[test]
fn states_rewards_and_endings_are_the_reference_s() {
    for trace in Trace::all() {
        trace.play(|game, step| {
            let at = game.steps() as usize;
            assert_eq!(game.state_crc32(), trace.state_crc32[at], "{game:?}");
            assert!((step.reward - trace.reward[at]).abs() < 1e-9, "{game:?}");
            let ending = (at == trace.actions.len()).then_some(trace.ending.as_str());
            assert_eq!((step.terminated, step.truncated), (ending == Some("death"), ending == Some("time_limit")));
            if step.done() {
                assert_eq!(game.stats().unlocked(), trace.unlocked.iter().copied().collect());
            }
        });
    }
}

#[test]
#[ignore = "needs CRAFTER_ASSETS, the `assets` folder of the Python package"]
fn frames_are_the_reference_s_with_its_textures() {
    let textures = Textures::load(std::env::var_os("CRAFTER_ASSETS").expect("CRAFTER_ASSETS is set")).unwrap();
    let renderer = Renderer::new(&Config::default(), &textures).unwrap();
    for trace in Trace::all() {
        trace.play(|game, _| {
            let frame = renderer.picture(game).unwrap().pixels;
            assert_eq!(crc32fast::hash(&frame), trace.frame_crc32[game.steps() as usize], "{game:?}");
        });
    }
}
