//! Missions about things with attributes, in a view that turns.

use langoal::plan_verify::Recipe;
use langoal::*;
use rand::seq::{IndexedRandom, SliceRandom};
use tempfile::tempdir;

use crate::toys::{Axes, train};

const CELLS: [(&str, &str); 13] = [
    ("", ""),
    ("floor", ""),
    ("wall", ""),
    ("key", "tin"),
    ("key", "gold"),
    ("cup", "tin"),
    ("cup", "gold"),
    ("locked gate", "tin"),
    ("locked gate", "gold"),
    ("open gate", "tin"),
    ("open gate", "gold"),
    ("stool", "tin"),
    ("stool", "gold"),
];
const FLOOR: u8 = 1;
const WALL: u8 = 2;
const KEY: u8 = 3;
const CUP: u8 = 5;
const LOCKED: u8 = 7;
const OPEN: u8 = 9;
const STOOL: u8 = 11;
const DEEDS: [&str; 6] = ["take_key", "take_cup", "drop_key", "drop_cup", "unlock_locked_gate", "success"];

/// Two rooms. The first has a key of each metal and a stool, and the second a cup of each. A gate between them opens to
/// the key of its own metal. The mission is to take one of the cups, and taking the other ends the episode too.
#[derive(Default)]
struct Vault {
    /// By column and row.
    cells: [[u8; 5]; 9],
    place: [i32; 2],
    ahead: [i32; 2],
    carried: u8,
    wanted: u8,
    steps: u32,
}

impl Vault {
    fn at(&self, [x, y]: [i32; 2]) -> u8 {
        self.cells.get(x as usize).and_then(|column| column.get(y as usize)).copied().unwrap_or(WALL)
    }
}

impl Env for Vault {
    fn spec(&self) -> Spec {
        let view = Field::Grid { width: 5, height: 5, classes: CELLS.len(), heading: None };
        let space =
            Space::new().with("view", view).with("carried", Field::Categorical { slots: 1, classes: CELLS.len() });
        let mut spec = Spec::new(space, 6);
        spec.action_names = ["turn left", "turn right", "go forward", "a", "b", "c"].map(String::from).into();
        spec.cells = CELLS.map(|(kind, attribute)| Cell::new(kind, attribute)).into();
        spec.deeds = DEEDS.map(String::from).into();
        spec.conventions.eye = Some([2, 4]);
        spec.movement = false;
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let rng = &mut fused_nn::generator(seed, "vault");
        let mut metal = || *[0, 1].choose(rng).expect("a metal");
        *self = Self { place: [2, 2], ahead: [0, -1], wanted: CUP + metal(), ..Self::default() };
        self.cells =
            std::array::from_fn(|x| std::array::from_fn(|y| if x % 4 == 0 || y % 4 == 0 { WALL } else { FLOOR }));
        self.cells[4][2] = LOCKED + metal();
        self.cells[3][3] = STOOL + metal();
        for (x, first) in [(1, KEY), (7, CUP)] {
            let mut things = [first, first + 1, FLOOR];
            things.shuffle(rng);
            self.cells[x][1..4].copy_from_slice(&things);
        }
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        let [dx, dy] = self.ahead;
        let next = [self.place[0] + dx, self.place[1] + dy];
        let faced = &mut self.cells[next[0] as usize][next[1] as usize];
        let mut outcome = Outcome::default();
        match (action, *faced, self.carried) {
            (0, ..) => self.ahead = [dy, -dx],
            (1, ..) => self.ahead = [-dy, dx],
            (2, FLOOR | OPEN..STOOL, _) => self.place = next,
            (3, KEY..LOCKED, 0) => {
                outcome.deeds.push(usize::from(*faced >= CUP));
                self.carried = std::mem::replace(faced, FLOOR);
            }
            (4, FLOOR, KEY..LOCKED) => {
                outcome.deeds.push(2 + usize::from(self.carried >= CUP));
                *faced = std::mem::take(&mut self.carried);
            }
            (5, LOCKED..OPEN, _) if *faced - LOCKED + KEY == self.carried => {
                outcome.deeds.push(4);
                *faced += OPEN - LOCKED;
            }
            _ => {}
        }
        self.steps += 1;
        outcome.terminated = self.carried >= CUP;
        outcome.truncated = self.steps == 80;
        if self.carried == self.wanted {
            outcome.reward = 1.0;
            outcome.deeds.push(5);
        }
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        let [dx, dy] = self.ahead;
        let cell = |index: i32| {
            let right = index % 5 - 2;
            let forward = 4 - index / 5;
            self.at([self.place[0] + forward * dx - right * dy, self.place[1] + forward * dy + right * dx])
        };
        let view: Vec<u8> = (0..25).map(cell).collect();
        Ok(Observation::new().with_bytes("view", &[5, 5], view).with_bytes("carried", &[1], [self.carried]))
    }

    fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        scene.mission = format!("Take the {} cup.", CELLS[usize::from(self.wanted)].1);
        scene
    }
}

fn vault() -> Task {
    Task::new(|| Ok(Vault::default())).with_encoder(Axes)
}

fn config(steps: u64) -> Config {
    let mut config = Config::new(Preset::Missions, AgentKind::Langoal);
    config.steps = steps;
    config.threads = 1;
    config.eval.episodes = 40;
    config
}

#[test]
fn rules_about_kinds_are_learned_and_missions_and_orders_are_carried_out() -> Result<()> {
    let (mut trainer, _) = train(&vault(), &config(12_000))?;
    let agent = trainer.agent().clone();
    let recipe = |goal| agent.domain().and_then(|domain| domain.goal(goal)).expect("a goal").recipe.clone();
    assert_eq!(recipe("unlock locked gate"), Recipe::new().near("locked gate").tool("matching key"));
    assert_eq!(recipe("drop key"), Recipe::new().near("floor").uses("key", 1).gives("free hand", 1));
    let scores = trainer.evaluate()?.plain;
    assert!(scores.success["success"] >= 90.0, "{scores:?}");

    // An actor gets no scene, so the order is all that it knows of.
    let mut env = Vault::default();
    env.reset(0)?;
    let mut actor = agent.actor(0);
    assert!(actor.follow("sing a song", None).is_err());
    // No clause is dropped in silence, and none is carried out against its negation.
    assert!(actor.follow("take the tin key, then sing a song", None).is_err());
    assert!(actor.follow("do not take the tin key", None).is_err());
    actor.follow("put the gold key next to the stool, then take the tin key", None)?;
    let mut carried = vec![0];
    for _ in 0..60 {
        env.step(actor.act(&env.observe()?)?)?;
        carried.push(env.carried);
        if env.carried == KEY {
            break;
        }
    }
    carried.dedup();
    assert_eq!(carried, [0, KEY + 1, 0, KEY]);
    assert!([env.at([2, 3]), env.at([3, 2])].contains(&(KEY + 1)));
    Ok(())
}

#[test]
fn a_run_with_missions_resumes_exactly() -> Result<()> {
    let folder = tempdir().expect("a folder");
    Run::open(&folder, &vault(), &config(700))?.train(|_| {})?;
    let resumed = Run::open(&folder, &vault(), &config(2000))?.train(|_| {})?;
    assert_eq!(resumed, train(&vault(), &config(2000))?.0.evaluate()?);
    Ok(())
}

#[test]
fn an_agent_says_which_parts_of_its_grounding_are_off_and_why() -> Result<()> {
    let active = Agent::new(&vault(), &config(1))?.describe_grounding();
    assert_eq!(active, "pointer, turned view, episode map, action prior, missions");
    let corridor = Agent::new(&crate::toys::corridor(1.0, 0), &crate::toys::tiny(AgentKind::Ppo))?;
    assert_eq!(corridor.describe_grounding(), "none; off, as the observation has no grid: turned view, episode map");
    Ok(())
}
