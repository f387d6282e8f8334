//! Pin Pad, Director's task: visit some pads in the right order, for a reward that random play hardly ever finds.
//!
//! ```sh
//! cargo run --release --example pin_pad
//! cargo run --release --example pin_pad -- --pads 5 --set steps=200000 --out runs/pads
//! ```

use std::path::PathBuf;

use clap::Parser;
use langoal::guide::{Guide, GuideError};
use langoal::{Env, Field, Observation, Outcome, Result, Run, Scene, Settings, Space, Spec, Task};
use rand::Rng;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIDE: i32 = 9;
const TIME_LIMIT: u32 = 500;
const PRIZE: f64 = 10.0;
const MOVES: [[i32; 2]; 5] = [[-1, 0], [1, 0], [0, -1], [0, 1], [0, 0]];
/// Each pad's colour and first cell, in the order that is rewarded. A pad is two cells wide and high.
const PADS: [(&str, [i32; 2]); 6] =
    [("red", [0, 0]), ("green", [7, 7]), ("blue", [7, 0]), ("yellow", [0, 7]), ("purple", [7, 4]), ("white", [0, 3])];
/// The flat agent gets the hierarchy's model, replay and exploration, so that it differs only in having no manager.
const FLAT: [(&str, &str); 14] = [
    ("train.ratio", "16"),
    ("train.ratio_fade", "0"),
    ("train.decay_steps", "0"),
    ("train.imagine_after", "600"),
    ("train.replay_critic", "0"),
    ("replay.reward_share", "0.25"),
    ("model.copy", "true"),
    ("model.action_scale", "4"),
    ("model.free_nats", "0.2"),
    ("model.dynamics_free_nats", "0.2"),
    ("policy.discount", "0.96"),
    ("policy.worker.scale_by_deviation", "true"),
    ("policy.worker.standardize", "true"),
    ("policy.worker.entropy", "0.05"),
];

/// A room with pads along its walls. Stepping on a pad other than the last one adds it to a history, which the agent
/// sees. When the history is the right order it is rewarded, and the agent's next step begins again near the centre.
struct PinPad {
    pads: usize,
    /// Whether it reports each visit as a deed, which only a guide needs.
    has_deeds: bool,
    place: [i32; 2],
    /// The latest pads, oldest first.
    history: Vec<usize>,
    steps: u32,
    rng: fused_nn::Generator,
}

impl PinPad {
    fn new(pads: usize, has_deeds: bool, seed: u64) -> Self {
        let rng = fused_nn::generator(seed, "pin pad");
        let mut room = Self { pads, has_deeds, place: [0; 2], history: Vec::new(), steps: 0, rng };
        room.begin();
        room
    }

    fn begin(&mut self) {
        self.place = [(); 2].map(|()| self.rng.random_range(3..6));
        self.history.clear();
    }

    /// How many of the latest pads are the beginning of the right order.
    fn progress(&self) -> usize {
        let is_right = |count: &usize| self.history.iter().rev().take(*count).copied().eq((0..*count).rev());
        (0..=self.pads).rev().find(is_right).unwrap_or(0)
    }
}

impl Env for PinPad {
    fn spec(&self) -> Spec {
        let space = Space::new()
            .with("place", Field::Vector { size: 2 })
            .with("history", Field::Categorical { slots: self.pads, classes: self.pads + 1 });
        let mut spec = Spec::new(space, MOVES.len());
        let visits = PADS[..self.pads].iter().map(|(colour, _)| format!("visit_{colour}"));
        spec.deeds = visits.filter(|_| self.has_deeds).collect();
        spec.movement = false;
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        *self = Self::new(self.pads, self.has_deeds, seed);
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        if self.progress() == self.pads {
            self.begin();
        }
        self.place = [0, 1].map(|axis| (self.place[axis] + MOVES[action][axis]).clamp(0, SIDE - 1));
        self.steps += 1;
        let is_on = |corner: [i32; 2]| (0..2).all(|axis| (0..2).contains(&(self.place[axis] - corner[axis])));
        let pad = PADS[..self.pads].iter().position(|(_, corner)| is_on(*corner));
        let mut outcome = Outcome::default();
        outcome.truncated = self.steps == TIME_LIMIT;
        if let Some(pad) = pad.filter(|pad| self.history.last() != Some(pad)) {
            self.history.push(pad);
            self.history.drain(..self.history.len().saturating_sub(self.pads));
            outcome.deeds.extend(self.has_deeds.then_some(pad));
        }
        if self.progress() == self.pads {
            outcome.reward = PRIZE;
        }
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        // The latest pad comes first, and zero stands for none.
        let mut history: Vec<u8> = self.history.iter().rev().map(|&pad| pad as u8 + 1).collect();
        history.resize(self.pads, 0);
        let place = self.place.map(|at| (at - SIDE / 2) as f32);
        Ok(Observation::new().with_numbers("place", place).with_bytes("history", &[self.pads], history))
    }

    fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        scene.unreached =
            PADS[self.progress()..self.pads].iter().map(|(colour, _)| format!("visit {colour}")).collect();
        scene
    }
}

/// Names the next pad. It is a rule that knows the order, and not a language model.
struct NextPad;

impl Guide for NextPad {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        Ok(scenes.iter().map(|scene| scene.unreached.clone()).collect())
    }
}

#[derive(Parser)]
struct Args {
    /// From 3 to 6
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(3..=6))]
    pads: u8,
    /// director; dreamer, which has no manager; or langoal, whose manager is told the next pad
    #[arg(long, default_value = "director")]
    agent: String,
    /// The run's folder [default: a temporary one]
    #[arg(long)]
    out: Option<PathBuf>,
    /// Any setting, such as seed=1 or steps=50000
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args = Args::parse();
    let mut settings = Settings::new().with("preset", "dreamer").with("agent", &args.agent).with("eval.episodes", 10);
    if args.agent == "dreamer" {
        settings = FLAT.into_iter().fold(settings, |settings, (key, value)| settings.with(key, value));
    }
    for pair in &args.set {
        let (key, value) = pair.split_once('=').ok_or_else(|| format!("--set takes KEY=VALUE, not {pair:?}"))?;
        settings = settings.with(key, value);
    }
    let pads = usize::from(args.pads);
    let is_guided = settings.config()?.agent.is_guided();
    let task = Task::new(move || Ok(PinPad::new(pads, is_guided, 0))).with_name(&format!("pin pad {pads}"));
    let task = task.with_guide(|_| Ok(Box::new(NextPad)));
    let temporary = tempfile::tempdir()?;
    let folder = args.out.as_deref().unwrap_or(temporary.path());
    let config = Run::config(folder, &settings)?;
    let mut reported = 0;
    let evaluation = Run::open(folder, &task, &config)?.train(|trainer| {
        if trainer.step() >= reported + 5_000 {
            reported = trainer.step();
            eprintln!("{}", trainer.progress());
        }
    })?;
    println!("{}\nmean return {:.0}", evaluation.setting, evaluation.plain.reward);
    let diagnosis = langoal::Checkpoint::open(folder, &task, &config)?.diagnose()?;
    if let Some(share) = diagnosis.get("worker/nearer_to_own_goal") {
        println!("{:.0}% of segments end nearer to the manager's goal than to another", 100.0 * share);
    }
    Ok(())
}
