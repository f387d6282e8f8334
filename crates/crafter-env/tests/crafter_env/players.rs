//! Games to test with: random play, and scenes set up through the snapshot format.

use crafter_env::{Action, Config, Game, Item, Material};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

pub fn random_actions(seed: u64) -> impl Iterator<Item = Action> {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    std::iter::repeat_with(move || Action::ALL[rng.random_range(0..Action::COUNT)])
}

pub fn default_game(seed: u64) -> Game {
    Game::new(Config::default(), seed).unwrap()
}

/// A living player in the first night.
pub fn game_at_night() -> Game {
    let mut game = default_game(0);
    while game.daylight() >= 0.3 || game.is_over() {
        if game.step(Action::Noop).is_err() {
            game.reset();
        }
    }
    game
}

/// An empty world of sand, in which nothing spawns, with the player facing down.
pub struct Scene(pub Value);

impl Scene {
    const SIDE: usize = 9;

    pub fn new(player: [usize; 2]) -> Self {
        let config = Config { area: [Self::SIDE; 2], ..Config::default() };
        let mut state = serde_json::to_value(Game::new(config, 0).unwrap()).unwrap();
        state["ground"] = json!(vec![Material::Sand.index(); Self::SIDE * Self::SIDE]);
        state["entities"] = json!([]);
        state["player"]["pos"] = json!(player);
        Self(state)
    }

    pub fn ground(mut self, [x, y]: [usize; 2], material: Material) -> Self {
        self.0["ground"][x * Self::SIDE + y] = json!(material.index());
        self
    }

    /// An arrow flies to the right.
    pub fn creature(mut self, kind: &str, pos: [usize; 2], health: u8, timer: u32) -> Self {
        let entity = json!({"kind": kind, "pos": pos, "health": health, "timer": timer, "heading": "right"});
        self.0["entities"].as_array_mut().unwrap().push(entity);
        self
    }

    pub fn holding(mut self, item: Item, count: u8) -> Self {
        self.0["player"]["inventory"][item.index()] = json!(count);
        self
    }

    pub fn player(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.0["player"][field] = value.into();
        self
    }

    pub fn under(mut self, rules: &str) -> Self {
        self.0["version"] = json!(2);
        self.0["rules"] = json!(rules);
        self
    }

    pub fn start(self) -> Game {
        serde_json::from_value(self.0).unwrap()
    }
}
