//! A guided task with continuous actions: a rover must visit three places in turn, and only the last is rewarded.
//!
//! ```sh
//! cargo run --release --example robot -- SEED
//! ```

mod guided;

use langoal::{Env, Field, Observation, Outcome, Result, Scene, Space, Spec};
use rand::Rng;

/// Each deed happens on arriving at its place, once those before it are done.
const ERRANDS: [(&str, &str); 3] =
    [("charge_battery", "charger"), ("drill_sample", "rock"), ("return_sample", "lander")];
/// In metres, on a square from zero to this.
const SIDE: f32 = 20.0;
const SPEED: f32 = 1.5;
const REACH: f32 = 2.0;
const TIME_LIMIT: u32 = 60;

#[derive(Default)]
struct Rover {
    position: [f32; 2],
    places: [[f32; 2]; 3],
    done: usize,
    steps: u32,
}

fn distance([x, y]: [f32; 2], [other_x, other_y]: [f32; 2]) -> f32 {
    (x - other_x).hypot(y - other_y)
}

impl Rover {
    fn steps_to(&self, place: usize) -> u32 {
        ((distance(self.position, self.places[place]) - REACH) / SPEED).ceil() as u32
    }
}

impl Env for Rover {
    fn spec(&self) -> Spec {
        let space = Space::new()
            .with("offsets", Field::Vector { size: 6 })
            .with("done", Field::Categorical { slots: 1, classes: ERRANDS.len() + 1 });
        let mut spec = Spec::continuous(space, &[[-SPEED, SPEED]; 2]);
        spec.deeds = ERRANDS.map(|(deed, _)| deed.into()).into();
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let rng = &mut fused_nn::generator(seed, "rover");
        let mut points: Vec<[f32; 2]> = Vec::new();
        while points.len() < 4 {
            let point = [(); 2].map(|()| rng.random_range(1.0..SIDE - 1.0));
            points.extend(points.iter().all(|&other| distance(point, other) > 3.0 * REACH).then_some(point));
        }
        *self = Self { position: points[3], places: [0, 1, 2].map(|at| points[at]), ..Self::default() };
        Ok(())
    }

    fn step_continuous(&mut self, velocity: &[f32]) -> Result<Outcome> {
        self.position = [0, 1].map(|axis| (self.position[axis] + velocity[axis]).clamp(0.0, SIDE));
        let deed = (self.steps_to(self.done) == 0).then_some(self.done);
        self.done += usize::from(deed.is_some());
        self.steps += 1;
        let is_over = self.done == ERRANDS.len();
        let mut outcome = Outcome::new(is_over.into(), is_over);
        outcome.truncated = self.steps == TIME_LIMIT;
        outcome.deeds.extend(deed);
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        let offsets = self.places.map(|place| [0, 1].map(|axis| place[axis] - self.position[axis]));
        Ok(Observation::new().with_numbers("offsets", offsets.concat()).with_bytes("done", &[1], [self.done as u8]))
    }

    fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        scene.nearby = (0..ERRANDS.len()).map(|at| (ERRANDS[at].1.into(), self.steps_to(at))).collect();
        scene.unreached = ERRANDS[self.done..].iter().map(|(deed, _)| deed.replace('_', " ")).collect();
        scene
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    guided::train::<Rover>("return_sample")
}
