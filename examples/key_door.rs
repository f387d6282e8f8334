//! A guided agent on a task of your own: two keys, two locked doors, and a chest that gives the only reward.
//!
//! It trains LanGoal with rules that it learns from play, then with those of `key_door.toml`, and then PPO without a guide.

use std::time::Instant;

use langoal::plan_verify::Domain;
use langoal::{Env, Field, Observation, Outcome, Result, Scene, Settings, Space, Spec, Task, Trainer};
use rand::Rng;
use rand::seq::SliceRandom;

/// The classes of cells, by the domain's names.
const THINGS: [&str; 7] = ["floor", "wall", "brass key", "brass door", "iron key", "iron door", "chest"];
const FLOOR: u8 = 0;
const WALL: u8 = 1;
/// Deed `i` is done to thing `FIRST_OBJECT + i`, and needs the deed before it.
const DEEDS: [&str; 5] = ["take_brass_key", "open_brass_door", "take_iron_key", "open_iron_door", "open_chest"];
const FIRST_OBJECT: u8 = 2;
/// The moves are in the order of the headings.
const ACTIONS: [&str; 7] = ["move left", "move right", "move up", "move down", "take", "unlock", "lift"];
const MOVES: [[i32; 2]; 4] = [[-1, 0], [1, 0], [0, -1], [0, 1]];
/// The action for each deed.
const TOOLS: [usize; 5] = [4, 5, 4, 5, 6];

/// Three square rooms of this side lie in a row, with a wall between them.
const ROOM: i32 = 7;
const SIGHT: i32 = 3;
const VIEW: usize = 2 * SIGHT as usize + 1;
const TIME_LIMIT: u32 = 120;

#[derive(Default)]
struct Vault {
    place: [i32; 2],
    heading: usize,
    /// Where the object of each deed lies.
    objects: [[i32; 2]; 5],
    /// How many of the deeds are done.
    progress: usize,
    steps: u32,
}

impl Vault {
    fn thing(&self, [dx, dy]: [i32; 2]) -> u8 {
        let [x, y] = [self.place[0] + dx, self.place[1] + dy];
        match self.objects.iter().position(|object| *object == [x, y]) {
            Some(deed) if deed >= self.progress => FIRST_OBJECT + deed as u8,
            Some(_) => FLOOR,
            None if (0..3 * (ROOM + 1)).contains(&x) && x % (ROOM + 1) < ROOM && (0..ROOM).contains(&y) => FLOOR,
            None => WALL,
        }
    }

    fn in_view() -> impl Iterator<Item = [i32; 2]> {
        (-SIGHT..=SIGHT).flat_map(|y| (-SIGHT..=SIGHT).map(move |x| [x, y]))
    }

    fn keys(&self) -> [u8; 2] {
        [self.progress > 0, self.progress > 2].map(u8::from)
    }
}

impl Env for Vault {
    fn spec(&self) -> Spec {
        let map = Field::Grid { width: VIEW, height: VIEW, classes: THINGS.len(), heading: Some("heading".into()) };
        let space = Space::new()
            .with("map", map)
            .with("heading", Field::Categorical { slots: 1, classes: 4 })
            .with("keys", Field::Counts { slots: 2, levels: 2 });
        let mut spec = Spec::new(space, ACTIONS.len());
        spec.deeds = DEEDS.map(String::from).into();
        spec.action_names = ACTIONS.map(String::from).into();
        spec.movement = false;
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        let rng = &mut fused_nn::generator(seed, "vault");
        let mut cells: Vec<[i32; 2]> = (0..ROOM * ROOM).map(|cell| [cell % ROOM, cell / ROOM]).collect();
        cells.shuffle(rng);
        let object = |deed: usize| {
            let left = deed as i32 / 2 * (ROOM + 1);
            let [x, y] = cells[deed];
            if deed % 2 == 1 { [left + ROOM, y] } else { [left + x, y] }
        };
        let objects = std::array::from_fn(object);
        *self = Self { place: cells[DEEDS.len()], heading: rng.random_range(0..4), objects, ..Self::default() };
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        if let Some(&[dx, dy]) = MOVES.get(action) {
            self.heading = action;
            if self.thing([dx, dy]) == FLOOR {
                self.place = [self.place[0] + dx, self.place[1] + dy];
            }
        }
        let next = self.progress;
        let does_it = action == TOOLS[next] && self.thing(MOVES[self.heading]) == FIRST_OBJECT + next as u8;
        self.progress += usize::from(does_it);
        self.steps += 1;
        let is_solved = self.progress == DEEDS.len();
        let mut outcome = Outcome::new(f64::from(is_solved), is_solved);
        outcome.truncated = self.steps == TIME_LIMIT;
        outcome.deeds.extend(does_it.then_some(next));
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        let map: Vec<u8> = Self::in_view().map(|offset| self.thing(offset)).collect();
        Ok(Observation::new()
            .with_bytes("map", &[VIEW, VIEW], map)
            .with_bytes("heading", &[1], [self.heading as u8])
            .with_bytes("keys", &[2], self.keys()))
    }

    fn scene(&self) -> Scene {
        let distance = |thing: usize| {
            let cells = Self::in_view().filter(|&offset| offset != [0, 0] && usize::from(self.thing(offset)) == thing);
            cells.map(|[x, y]| x.unsigned_abs() + y.unsigned_abs()).min()
        };
        let held = ["brass key", "iron key"].into_iter().zip(self.keys()).filter(|(_, count)| *count > 0);
        let phrases = |deeds: &[&str]| deeds.iter().map(|deed| deed.replace('_', " ")).collect();
        let mut scene = Scene::default();
        scene.inventory = held.map(|(key, count)| (key.into(), count.into())).collect();
        scene.nearby = (0..THINGS.len()).filter_map(|thing| Some((THINGS[thing].into(), distance(thing)?))).collect();
        scene.achieved = phrases(&DEEDS[..self.progress]);
        scene.unreached = phrases(&DEEDS[self.progress..]);
        scene
    }
}

/// The percentage of fresh episodes in which the agent opens the chest after training.
fn success(task: &Task, settings: Settings) -> Result<f64> {
    let began = Instant::now();
    let config = settings.with("steps", 50_000).with("eval.episodes", 200).config()?;
    let mut trainer = Trainer::new(task, &config)?;
    while !trainer.is_done() {
        trainer.iterate()?;
    }
    let evaluation = trainer.evaluate()?;
    println!("{evaluation}{:.0} seconds\n", began.elapsed().as_secs_f64());
    Ok(evaluation.plain.success["open_chest"])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let task = Task::new(|| Ok(Vault::default()));
    let learned = success(&task, Settings::new().with("domain", "learned"))?;
    let domain = Domain::from_toml(include_str!("key_door.toml"))?;
    let given = success(&task.clone().with_domain(domain), Settings::new())?;
    let unguided = success(&task, Settings::new().with("agent", "ppo"))?;
    println!(
        "the chest is opened in {learned:.0}% of episodes with learned rules, in {given:.0}% with given ones, and in \
         {unguided:.0}% without a guide"
    );
    if learned.min(given) >= 90.0 { Ok(()) } else { Err("the task was not solved".into()) }
}
