//! A toy workshop on a grid, which has nothing of Crafter.

use langoal::plan_verify::Domain;
use langoal::*;
use rand::seq::SliceRandom;

use crate::toys::{Axes, tiny, train};

pub const DOMAIN: &str = r#"
items = ["clay", "pot"]
stations = ["pit", "wheel", "bell"]
goals = [
    { name = "dig clay", near = ["pit"], gives = { clay = 1 } },
    { name = "throw pot", near = ["wheel"], uses = { clay = 2 }, gives = { pot = 1 } },
    { name = "ring bell", near = ["bell"] },
    { name = "drop clay", uses = { clay = 1 } },
]"#;
const DEEDS: [&str; 4] = ["dig_clay", "throw_pot", "ring_bell", "drop_clay"];
const THINGS: [&str; 5] = ["floor", "wall", "pit", "wheel", "bell"];
pub const ACTIONS: [&str; 7] = ["go west", "go east", "go north", "go south", "use", "throw pot", "drop clay"];
/// Actions beyond the named ones, which do nothing.
const IDLE_ACTIONS: usize = 9;
const MOVES: [[i32; 2]; 4] = [[-1, 0], [1, 0], [0, -1], [0, 1]];
const ROOM: i32 = 5;
const SIGHT: i32 = 4;

/// A walled room with a pit, a wheel and a bell. A pot pays 1 and ends the episode; the bell ends it with nothing.
#[derive(Default)]
pub struct Workshop {
    /// The agent's cell, then the pit's, the wheel's and the bell's.
    places: Vec<[i32; 2]>,
    pub heading: usize,
    clay: u8,
    done: [bool; 4],
    pub steps: u32,
}

impl Workshop {
    fn thing(&self, [dx, dy]: [i32; 2]) -> u8 {
        let cell = [self.places[0][0] + dx, self.places[0][1] + dy];
        let outside = cell.iter().any(|at| !(0..ROOM).contains(at));
        self.places[1..].iter().position(|place| *place == cell).map_or(u8::from(outside), |at| 2 + at as u8)
    }

    fn offsets() -> impl Iterator<Item = [i32; 2]> {
        (-SIGHT..=SIGHT).flat_map(|y| (-SIGHT..=SIGHT).map(move |x| [x, y]))
    }
}

impl Env for Workshop {
    fn spec(&self) -> Spec {
        let side = 2 * SIGHT as usize + 1;
        let space = Space::new()
            .with(
                "map",
                Field::Grid { width: side, height: side, classes: THINGS.len(), heading: Some("heading".into()) },
            )
            .with("heading", Field::Categorical { slots: 1, classes: 4 })
            .with("clay", Field::Counts { slots: 1, levels: 4 });
        let mut spec = Spec::new(space, ACTIONS.len() + IDLE_ACTIONS);
        spec.deeds = DEEDS.map(String::from).into();
        spec.action_names = ACTIONS.into_iter().chain(["wait"; IDLE_ACTIONS]).map(String::from).collect();
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let mut places: Vec<[i32; 2]> = (0..ROOM * ROOM).map(|at| [at % ROOM, at / ROOM]).collect();
        places.shuffle(&mut fused_nn::generator(seed, "room"));
        places.truncate(4);
        *self = Self { places, ..Self::default() };
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        if action < MOVES.len() {
            self.heading = action;
            if self.thing(MOVES[action]) == 0 {
                self.places[0] = [0, 1].map(|axis| self.places[0][axis] + MOVES[action][axis]);
            }
        }
        let deed = match (ACTIONS.get(action), THINGS[usize::from(self.thing(MOVES[self.heading]))]) {
            (Some(&"use"), "pit") => Some((0, (self.clay + 1).min(3))),
            (Some(&"throw pot"), "wheel") if self.clay >= 2 => Some((1, self.clay - 2)),
            (Some(&"use"), "bell") => Some((2, self.clay)),
            (Some(&"drop clay"), _) if self.clay >= 1 => Some((3, self.clay - 1)),
            _ => None,
        };
        if let Some((deed, clay)) = deed {
            self.done[deed] = true;
            self.clay = clay;
        }
        self.steps += 1;
        let mut outcome = Outcome::new(f64::from(self.done[1]), self.done[1] || self.done[2]);
        outcome.deeds = deed.into_iter().map(|(deed, _)| deed).collect();
        outcome.truncated = self.steps == 30;
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        let side = 2 * SIGHT as usize + 1;
        Ok(Observation::new()
            .with_bytes("map", &[side, side], Self::offsets().map(|offset| self.thing(offset)).collect::<Vec<_>>())
            .with_bytes("heading", &[1], [self.heading as u8])
            .with_bytes("clay", &[1], [self.clay]))
    }

    fn scene(&self) -> Scene {
        let nearest = |thing: u8| {
            let cells = Self::offsets().filter(|&offset| offset != [0, 0] && self.thing(offset) == thing);
            cells.map(|[x, y]| x.unsigned_abs() + y.unsigned_abs()).min()
        };
        let goals =
            |done: bool| (0..4).filter(move |&deed| self.done[deed] == done).map(|deed| DEEDS[deed].into()).collect();
        let mut scene = Scene::default();
        scene.inventory = vec![("clay".into(), self.clay.into())];
        scene.nearby = (0..5).filter_map(|thing| Some((THINGS[usize::from(thing)].into(), nearest(thing)?))).collect();
        scene.achieved = goals(true);
        scene.unreached = goals(false);
        scene
    }
}

/// The workshop under the guide that the config names.
pub fn workshop() -> Task {
    let domain = Domain::from_toml(DOMAIN).expect("a sound domain");
    Task::new(|| Ok(Workshop::default())).with_domain(domain).with_encoder(Axes)
}

/// The workshop under a guide that knows the recipe of a pot.
pub fn with_a_potter() -> Task {
    workshop().with_guide(|config| {
        let verifier = plan_verify::Verifier::new(Domain::from_toml(DOMAIN).expect("a sound domain"));
        let plan =
            |scene: &Scene, _| vec![if scene.state().count("clay") < 2 { "dig clay" } else { "throw pot" }.into()];
        Ok(guide::GuideBuilder::new(verifier).planner(move |_| plan).build(&config.guide, config.seed, &Device::Cpu)?)
    })
}

pub fn settings(agent: AgentKind, steps: u64) -> Config {
    let mut config = tiny(agent);
    config.steps = steps;
    config.guide.goals = 1;
    config.train.interval = 8;
    config.train.ratio = 0.25;
    config.train.worker_imagined = false;
    config.policy.worker.optimizer.rate = 1e-3;
    config.eval.episodes = 100;
    config
}

pub fn pots(task: &Task, config: &Config) -> Result<f64> {
    Ok(train(task, config)?.0.evaluate()?.plain.reward)
}
