//! Small worlds and small networks.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use langoal::guide::{Guide, GuideError};
use langoal::*;

/// A config that trains in moments.
pub fn tiny(agent: AgentKind) -> Config {
    let mut config = Config::new(Preset::Quick, agent);
    let Config { train, model, policy, .. } = &mut config;
    train.envs = 8;
    train.rollout = 16;
    train.interval = 4;
    train.length = 4;
    train.horizon = 8;
    train.batch = 16;
    train.starts = 16;
    train.shard = 8;
    train.ratio = 2.0;
    train.imagine_after = 0;
    train.real.minibatches = 2;
    train.decay_steps = 0;
    model.deter = 32;
    model.blocks = 2;
    model.hidden = 32;
    model.latents = 4;
    model.classes = 4;
    model.conv_depth = 2;
    model.fresh_blocks = 1;
    policy.worker.hidden = 32;
    policy.manager.hidden = 16;
    policy.goals.hidden = 16;
    config.steps = 400;
    config.threads = 1;
    config.eval.episodes = 4;
    config
}

/// Gives each text an axis of its own, so that only equal texts are alike.
pub struct Axes;

impl TextEncoder for Axes {
    fn dim(&self) -> usize {
        509
    }

    fn encode(&self, texts: &[&str]) -> lang_guide::Result<Vec<Vec<f32>>> {
        let axis = |text: &str| crc32fast::hash(text.as_bytes()) as usize % self.dim();
        Ok(texts.iter().map(|text| (0..self.dim()).map(|at| f32::from(at == axis(text))).collect()).collect())
    }
}

/// Cells in a row. The agent starts in the middle, and each end is a deed that ends the episode.
pub struct Corridor {
    /// What the right end pays. Nothing else does.
    prize: f64,
    cell: u8,
    steps: u32,
    /// The end that the guide asks for, which the agent cannot see.
    wish: usize,
}

pub const CELLS: u8 = 9;
const ENDS: [&str; 2] = ["open_door", "ring_bell"];

impl Corridor {
    pub fn new(prize: f64) -> Self {
        Self { prize, cell: 0, steps: 0, wish: 0 }
    }
}

impl Env for Corridor {
    fn spec(&self) -> Spec {
        let mut spec = Spec::new(Space::new().with("cell", Field::Categorical { slots: 1, classes: CELLS.into() }), 2);
        spec.deeds = ENDS.map(String::from).into();
        spec
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.cell = CELLS / 2;
        self.steps = 0;
        self.wish = seed as usize % 2;
        Ok(())
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        self.cell = self.cell + 2 * action as u8 - 1;
        self.steps += 1;
        let end = [0, CELLS - 1].iter().position(|&end| end == self.cell);
        let mut outcome = Outcome::new(if end == Some(1) { self.prize } else { 0.0 }, end.is_some());
        outcome.deeds = end.into_iter().collect();
        outcome.truncated = self.steps == 12;
        Ok(outcome)
    }

    fn observe(&self) -> Result<Observation> {
        Ok(Observation::new().with_bytes("cell", &[1], [self.cell]))
    }

    fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        scene.unreached = vec![ENDS[self.wish].replace('_', " ")];
        scene
    }
}

/// Asks for what is unreached. It fails on the call that brings its fuse to zero.
struct Wisher(Arc<AtomicI64>);

impl Guide for Wisher {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        match self.0.fetch_sub(1, Ordering::Relaxed) {
            1 => Err(GuideError::Other("an outage".into())),
            _ => Ok(scenes.iter().map(|scene| scene.unreached.clone()).collect()),
        }
    }
}

/// The corridor under a guide that fails once, on call number `outage`, or never for zero.
pub fn corridor(prize: f64, outage: i64) -> Task {
    let fuse = Arc::new(AtomicI64::new(outage));
    Task::new(move || Ok(Corridor::new(prize)))
        .with_guide(move |_| Ok(Box::new(Wisher(fuse.clone()))))
        .with_encoder(Axes)
}

/// Trains to the end of the budget.
pub fn train(task: &Task, config: &Config) -> Result<(Trainer, Vec<Iteration>)> {
    let mut trainer = Trainer::new(task, config)?;
    let mut iterations = Vec::new();
    while !trainer.is_done() {
        iterations.push(trainer.iterate()?);
    }
    Ok((trainer, iterations))
}
