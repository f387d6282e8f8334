//! Rules that are learned under continuous control, and guides that have only some of them.

use candle_core::Device;
use lang_guide::guide::{GuideBuilder, GuideConfig, GuideKind, Scene};
use plan_verify::{Domain, Recipe, RuleBelief, Verifier};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

const GOALS: [&str; 3] = ["open tap", "fill can", "water fern"];
const THINGS: [&str; 4] = ["tap", "basin", "fern", "stool"];
const SPEED: f64 = 0.1;
const FULL: u32 = 9;

/// A robot in a greenhouse. Each goal happens once, on arriving at its thing after the goal before it.
struct Robot {
    position: [f64; 2],
    things: [[f64; 2]; 4],
    stage: usize,
    charge: u32,
}

impl Robot {
    fn new(rng: &mut Pcg64) -> Self {
        let mut point = || [0; 2].map(|_| rng.random_range(-1.0..1.0));
        Self { position: point(), things: THINGS.map(|_| point()), stage: 0, charge: FULL }
    }

    fn steps_to(&self, thing: usize) -> u32 {
        let [dx, dy] = [0, 1].map(|axis| self.things[thing][axis] - self.position[axis]);
        (dx.hypot(dy) / SPEED) as u32
    }

    fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        scene.vitals = vec![("charge".into(), self.charge)];
        scene.inventory =
            vec![("pressure".into(), (self.stage >= 1).into()), ("water".into(), (self.stage == 2).into())];
        scene.nearby = (0..THINGS.len()).map(|thing| (THINGS[thing].into(), self.steps_to(thing))).collect();
        scene.achieved = GOALS[..self.stage].iter().map(|&goal| goal.into()).collect();
        scene.mission = "water fern".into();
        scene
    }

    /// Moves roughly toward `thing`, and returns the goals that this achieves.
    fn step(&mut self, thing: usize, last_stage: usize, rng: &mut Pcg64) -> Vec<usize> {
        for axis in 0..2 {
            let toward = (self.things[thing][axis] - self.position[axis]).clamp(-SPEED, SPEED);
            self.position[axis] += toward + rng.random_range(-0.03..0.03);
        }
        self.charge = self.charge.saturating_sub(rng.random_bool(0.05).into());
        let achieved =
            Vec::from_iter((self.stage < last_stage && self.steps_to(self.stage) == 0).then_some(self.stage));
        self.stage += achieved.len();
        achieved
    }
}

/// The rules after 30 episodes of visiting things at random, in which only the first `goals` goals can happen.
fn learned(goals: usize, reach: u32, seed: u64) -> Domain {
    let rng = &mut Pcg64::seed_from_u64(seed);
    let mut belief = RuleBelief::new("greenhouse", &GOALS, &[""; 0]).unwrap();
    for _ in 0..30 {
        let mut robot = Robot::new(rng);
        for _ in 0..8 {
            let thing = rng.random_range(0..THINGS.len());
            for _ in 0..20 {
                let before = robot.scene();
                let achieved = robot.step(thing, goals, rng);
                belief.observe(&before.continuous_trial(&robot.scene(), reach, achieved));
            }
        }
    }
    belief.settled().unwrap().domain
}

fn advice(kind: GuideKind, domain: &Domain, scene: &Scene) -> Vec<String> {
    let config = GuideConfig { kind, ..GuideConfig::default() };
    let mut guide = GuideBuilder::new(Verifier::new(domain.clone())).build(&config, 0, &Device::Cpu).unwrap();
    guide.advise(std::slice::from_ref(scene)).unwrap().remove(0)
}

fn scene_at(stage: usize) -> Scene {
    Robot { stage, ..Robot::new(&mut Pcg64::seed_from_u64(0)) }.scene()
}

#[test]
fn goals_that_happen_on_arrival_are_learned_exactly_and_lead_to_the_mission() {
    let truth = [
        Recipe::new().near("tap").gives("pressure", 1),
        Recipe::new().near("basin").tool("pressure").gives("water", 1),
        Recipe::new().near("fern").uses("water", 1),
    ];
    for (reach, seed) in (0..2).flat_map(|reach| (0..5).map(move |seed| (reach, seed))) {
        let domain = learned(3, reach, seed);
        for (stage, goal) in domain.goals().iter().enumerate() {
            assert_eq!((&goal.recipe, goal.after.len()), (&truth[stage], 0), "reach {reach}, seed {seed}");
            assert_eq!(advice(GuideKind::Nearest, &domain, &scene_at(stage)), [GOALS[stage]]);
        }
    }
}

#[test]
fn a_mission_that_was_never_reached_comes_after_the_goals_that_are_known() {
    let domain = learned(2, 0, 0);
    for kind in [GuideKind::Nearest, GuideKind::Rules] {
        for (stage, goal) in GOALS.into_iter().enumerate() {
            let mut scene = scene_at(stage);
            assert_eq!(advice(kind, &domain, &scene), [goal], "{kind}");
            scene.nearby.clear();
            assert_eq!(advice(kind, &domain, &scene), [goal], "{kind}, with nothing in view");
        }
    }
}
