//! A guided task with no grid, no domain and no settings: making tea in six steps, of which only the last is rewarded.
//!
//! ```sh
//! cargo run --release --example kitchen -- SEED
//! ```

mod guided;

use langoal::{Env, Field, Observation, Outcome, Result, Scene, Space, Spec};
use rand::Rng;
use rand::seq::SliceRandom;

const STATIONS: [&str; 5] = ["tap", "hob", "cupboard", "caddy", "table"];
const ACTIONS: [&str; 7] = ["go left", "go right", "fill", "boil", "take", "brew", "serve"];
/// Each deed with its station, its action, and the deeds that must come before it.
const RECIPE: [(&str, usize, usize, &[usize]); 6] = [
    ("fill_kettle", 0, 2, &[]),
    ("boil_water", 1, 3, &[0]),
    ("take_cup", 2, 4, &[]),
    ("take_leaves", 3, 4, &[]),
    ("brew_tea", 1, 5, &[1, 2, 3]),
    ("serve_tea", 4, 6, &[4]),
];
const TIME_LIMIT: u32 = 80;

/// A counter whose stations stand in another order in each episode.
#[derive(Default)]
struct Kitchen {
    stations: [f32; 5],
    cook: f32,
    done: [bool; 6],
    steps: u32,
}

impl Kitchen {
    fn steps_to(&self, station: usize) -> u32 {
        ((self.stations[station] - self.cook).abs() - 0.7).ceil() as u32
    }
}

impl Env for Kitchen {
    fn spec(&self) -> Spec {
        let space = Space::new()
            .with("offsets", Field::Vector { size: STATIONS.len() })
            .with("done", Field::Categorical { slots: RECIPE.len(), classes: 2 });
        let mut spec = Spec::new(space, ACTIONS.len());
        spec.deeds = RECIPE.map(|(deed, ..)| deed.into()).into();
        spec.action_names = ACTIONS.map(String::from).into();
        spec.movement = false;
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let rng = &mut fused_nn::generator(seed, "kitchen");
        let mut stations = [0.0, 2.0, 4.0, 6.0, 8.0].map(|place| place + rng.random_range(-0.15..0.15));
        stations.shuffle(rng);
        *self = Self { stations, cook: rng.random_range(0.0..8.0), ..Self::default() };
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        if let Some(stride) = [-1.0, 1.0].get(action) {
            self.cook = (self.cook + stride).clamp(0.0, 8.0);
        }
        let deed = (0..RECIPE.len()).find(|&deed| {
            let (_, station, own_action, needs) = RECIPE[deed];
            let is_ready = !self.done[deed] && needs.iter().all(|&need| self.done[need]);
            is_ready && action == own_action && self.steps_to(station) == 0
        });
        deed.into_iter().for_each(|deed| self.done[deed] = true);
        self.steps += 1;
        let is_served = self.done[RECIPE.len() - 1];
        let mut outcome = Outcome::new(is_served.into(), is_served);
        outcome.truncated = self.steps == TIME_LIMIT;
        outcome.deeds.extend(deed);
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        let offsets = self.stations.map(|place| place - self.cook);
        Ok(Observation::new().with_numbers("offsets", offsets).with_bytes("done", &[6], self.done.map(u8::from)))
    }

    fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        scene.nearby = (0..STATIONS.len()).map(|at| (STATIONS[at].into(), self.steps_to(at))).collect();
        let left = RECIPE.iter().zip(self.done).filter(|(_, done)| !done);
        scene.unreached = left.map(|((deed, ..), _)| deed.replace('_', " ")).collect();
        scene
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    guided::train::<Kitchen>("serve_tea")
}
