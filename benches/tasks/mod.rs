//! Made-up tasks of any size, for timing.

use fused_nn::generator;
use langoal::{Env, Field, Observation, Outcome, Result, Scene, Space, Spec, TextEncoder};
use rand::Rng;

const TIME_LIMIT: u32 = 200;
const MOVES: [[i32; 2]; 4] = [[-1, 0], [1, 0], [0, -1], [0, 1]];
/// The side of an [`Orchard`], which wraps around.
const SIDE: i32 = 32;

/// A unit vector drawn from each text, so that the benchmarks need no download. The networks' shapes are the same.
pub struct Drawn;

impl TextEncoder for Drawn {
    fn dim(&self) -> usize {
        384
    }

    fn encode(&self, texts: &[&str]) -> lang_guide::Result<Vec<Vec<f32>>> {
        let signs = |text| generator(0, text).random_iter::<bool>().take(384);
        Ok(texts
            .iter()
            .map(|text| signs(text).map(|plus| if plus { 1.0 } else { -1.0 } / 384f32.sqrt()).collect())
            .collect())
    }
}

/// Continuous actions push a point, which is paid for staying near the origin.
#[derive(Default)]
pub struct Drift([f32; 6]);

impl Env for Drift {
    fn spec(&self) -> Spec {
        Spec::continuous(Space::new().with("place", Field::Vector { size: 6 }), &[[-1.0, 1.0]; 6])
    }

    fn reset(&mut self, _: u64) -> Result<()> {
        *self = Self::default();
        Ok(())
    }

    fn step_continuous(&mut self, action: &[f32]) -> Result<Outcome> {
        self.0.iter_mut().zip(action).for_each(|(place, push)| *place = 0.9 * *place + push);
        Ok(Outcome::new(-f64::from(self.0[0].abs()), false))
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_numbers("place", self.0))
    }
}

/// A grid with a kind of tree for each goal. Two fruits in three can be picked only by one who holds the fruit before.
pub struct Orchard {
    sight: i32,
    /// Zero for grass, or one more than the tree's kind.
    cells: Vec<u8>,
    place: [i32; 2],
    heading: usize,
    held: Vec<u8>,
    steps: u32,
}

impl Orchard {
    pub fn new(goals: usize, sight: i32) -> Self {
        Self { sight, cells: Vec::new(), place: [0; 2], heading: 0, held: vec![0; goals], steps: 0 }
    }

    fn cell(&self, [dx, dy]: [i32; 2]) -> u8 {
        let [x, y] = [self.place[0] + dx, self.place[1] + dy].map(|at| at.rem_euclid(SIDE));
        self.cells[(y * SIDE + x) as usize]
    }

    fn in_view(&self) -> impl Iterator<Item = [i32; 2]> + use<> {
        let sight = self.sight;
        (-sight..=sight).flat_map(move |y| (-sight..=sight).map(move |x| [x, y]))
    }

    fn side(&self) -> usize {
        2 * self.sight as usize + 1
    }
}

impl Env for Orchard {
    fn spec(&self) -> Spec {
        let goals = self.held.len();
        let map = Field::Grid {
            width: self.side(),
            height: self.side(),
            classes: goals + 1,
            heading: Some("heading".into()),
        };
        let space = Space::new()
            .with("map", map)
            .with("heading", Field::Categorical { slots: 1, classes: 4 })
            .with("held", Field::Counts { slots: goals, levels: 2 });
        let mut spec = Spec::new(space, MOVES.len() + 1);
        spec.deeds = (0..goals).map(|kind| format!("pick_fruit{kind}")).collect();
        spec.action_names = ["move left", "move right", "move up", "move down", "pick"].map(String::from).into();
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let goals = self.held.len();
        let mut rng = generator(seed, "orchard");
        let cell = |_| if rng.random_bool(0.15) { rng.random_range(1..=goals as u8) } else { 0 };
        *self = Self { cells: (0..SIDE * SIDE).map(cell).collect(), ..Self::new(goals, self.sight) };
        self.cells[0] = 0;
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        if let Some(&[dx, dy]) = MOVES.get(action) {
            self.heading = action;
            if self.cell([dx, dy]) == 0 {
                self.place = [self.place[0] + dx, self.place[1] + dy];
            }
        } else if let Some(kind) = usize::from(self.cell(MOVES[self.heading])).checked_sub(1)
            && (kind % 3 == 0 || self.held[kind - 1] > 0)
        {
            outcome.reward = (1 - self.held[kind]).into();
            outcome.deeds.push(kind);
            self.held[kind] = 1;
        }
        self.steps += 1;
        outcome.truncated = self.steps == TIME_LIMIT;
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        let map: Vec<u8> = self.in_view().map(|offset| self.cell(offset)).collect();
        Ok(Observation::new()
            .with_bytes("map", &[self.side(); 2], map)
            .with_bytes("heading", &[1], [self.heading as u8])
            .with_bytes("held", &[self.held.len()], self.held.clone()))
    }

    fn scene(&self) -> Scene {
        let mut distances = vec![u32::MAX; self.held.len() + 1];
        for [x, y] in self.in_view() {
            let nearest = &mut distances[usize::from(self.cell([x, y]))];
            *nearest = (x.unsigned_abs() + y.unsigned_abs()).min(*nearest);
        }
        let mut scene = Scene::default();
        for (kind, (&held, &distance)) in self.held.iter().zip(&distances[1..]).enumerate() {
            let goals = if held > 0 { &mut scene.achieved } else { &mut scene.unreached };
            goals.push(format!("pick fruit{kind}"));
            scene.inventory.extend((held > 0).then(|| (format!("fruit{kind}"), 1)));
            scene.nearby.extend((distance < u32::MAX).then(|| (format!("fruit{kind} tree"), distance)));
        }
        scene
    }
}
