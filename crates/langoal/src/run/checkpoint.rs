//! A run's newest agent, opened to be looked at.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use candle_core::Device;
use fused_nn::Backend;
use lang_guide::TextEncoder;

use super::store::{self, Found};
use crate::agent::{Agent, DESCRIPTION, Description, WEIGHTS};
use crate::config::Config;
use crate::evaluation::{Moment, Obedience};
use crate::goals::{SharedGuide, SharedReader};
use crate::guide::{FreeFormReader, GuideKind};
use crate::play::Player;
use crate::recording::Recording;
use crate::task::{Evaluation, Spec, Task};
use crate::{Error, Result, evaluation};

/// The agent and the guide of a run's newest checkpoint that is whole. Nothing in the run's folder is changed.
pub struct Checkpoint {
    agent: Agent,
    task: Task,
    guide: Option<SharedGuide>,
    reader: Option<SharedReader>,
    step: u64,
    warnings: Vec<String>,
    stop: Arc<AtomicBool>,
}

/// What it takes to play a checkpoint.
struct Saved {
    agent: Agent,
    guide_state: Vec<u8>,
    step: u64,
}

/// The newest checkpoint whose agent is whole. It is read in one go, as a trainer may soon remove it.
fn newest_agent(run: &Path, backend: &Backend) -> Result<Found<Saved>> {
    let found = store::newest(run, |folder, manifest| {
        let guide_state = manifest.read(folder, super::GUIDE)?;
        for name in [DESCRIPTION, WEIGHTS] {
            manifest.read(folder, name)?;
        }
        Ok(Saved { agent: Agent::read(folder, backend.clone())?, guide_state, step: manifest.step })
    })?;
    found.ok_or_else(|| Error::damaged(run, "it holds no checkpoint and no exported agent"))
}

/// The newest `agent.json` of a run that is whole.
pub(super) fn newest_description(run: &Path) -> Result<Option<Description>> {
    let found = store::newest(run, |checkpoint, manifest| {
        manifest.read(checkpoint, DESCRIPTION)?;
        Description::read(checkpoint)
    })?;
    Ok(found.map(|found| found.content))
}

impl Agent {
    /// Loads what [`save`](Self::save) wrote, or a checkpoint, or a run's newest checkpoint that is whole.
    /// It needs no replay, guide or text encoder.
    pub fn load(folder: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let folder = folder.as_ref();
        let backend = Backend::for_device(device.clone());
        if folder.join(DESCRIPTION).exists() {
            Self::read(folder, backend)
        } else {
            Ok(newest_agent(folder, &backend)?.content.agent)
        }
    }
}

impl Checkpoint {
    /// Opens the run in `folder`, under a config from [`Run::config`](crate::Run::config). It may be training.
    pub fn open(folder: impl AsRef<Path>, task: &Task, config: &Config) -> Result<Self> {
        let run = folder.as_ref();
        config.validate()?;
        super::folder::refuse_cache_among_own_files(run, config)?;
        let Found { content: Saved { agent, guide_state, step }, skipped } = newest_agent(run, &config.backend()?)?;
        let opened = Self::of_agent(agent, task, config)?;
        opened.guide.iter().try_for_each(|guide| guide.lock().restore(&guide_state))?;
        Ok(Self { step, warnings: skipped.into_iter().map(|(_, warning)| warning).collect(), ..opened })
    }

    /// An exported agent with a new guide, under its own config or one that a run could be resumed with.
    /// Its [step](Self::step) is taken to be its budget.
    pub fn of_agent(agent: Agent, task: &Task, config: &Config) -> Result<Self> {
        let agent = agent.reconfigured(task, config)?;
        Ok(Self {
            agent,
            task: task.clone(),
            guide: SharedGuide::of(task, config)?,
            reader: None,
            step: config.steps,
            warnings: Vec::new(),
            stop: Arc::default(),
        })
    }

    /// Lets a language model read the orders to [watch](Self::watch) that the word rules cannot.
    pub fn with_reader(self, reader: FreeFormReader, encoder: Option<Arc<dyn TextEncoder>>) -> Self {
        Self { reader: Some(Arc::new((reader.into(), encoder))), ..self }
    }

    /// The [name](Task::with_name) and the spec of the task that the run in `folder` trains on, or `None` if it has no
    /// checkpoint. No weights are read.
    pub fn task_of(folder: impl AsRef<Path>) -> Result<Option<(Option<String>, Spec)>> {
        Ok(newest_description(folder.as_ref())?.map(|agent| (agent.task_name, agent.spec)))
    }

    /// The agent.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The steps that it was trained for.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// What a user should know, such as that a newer checkpoint was damaged.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A player of `rows` episodes with the run's guide, whose actions are drawn with the run's seed.
    ///
    /// With [`Config::evaluation_rows`] rows, on [`VecEnv::for_evaluation`](crate::VecEnv::for_evaluation), it plays
    /// the episodes of [`evaluate`](Self::evaluate).
    pub fn player(&self, rows: usize) -> Player {
        Player::new(&self.agent, rows, self.agent.config.seed).with_shared_guide(self.guide.clone())
    }

    /// Runs `work` on the configured threads, and leaves the guide as it was.
    fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let pool = fused_nn::thread_pool(self.agent.config.threads)?;
        SharedGuide::borrowed(self.guide.as_ref(), || pool.install(work))
    }

    /// The final protocol. With the run's own settings it repeats `final.json`.
    pub fn evaluate(&mut self) -> Result<Evaluation> {
        self.run(|| evaluation::evaluate(&self.agent, &self.task, self.guide.as_ref(), self.step, &self.stop))
    }

    /// A flag that any thread can raise, to end [`evaluate`](Self::evaluate) with [`Error::Stopped`].
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    /// The final protocol for the agent [on its own](Player::on_its_own), which gets nothing but observations.
    pub fn evaluate_alone(&mut self) -> Result<Evaluation> {
        self.run(|| evaluation::evaluate_alone(&self.agent, &self.task, self.step, &self.stop))
    }

    /// Measures on `eval.episodes` fresh worlds how often each feasible goal happens when it is ordered, and when
    /// another is. It needs a guided agent and a domain.
    pub fn obedience(&mut self) -> Result<Obedience> {
        self.run(|| evaluation::obedience(self.player(self.agent.config.evaluation_rows()), &self.task))
    }

    /// Plays fresh worlds, and measures by name how well the world model predicts, whether the worker follows the
    /// manager, and whether both follow the guide. An agent without a world model is refused.
    pub fn diagnose(&mut self) -> Result<BTreeMap<String, f64>> {
        self.run(|| evaluation::diagnose(&self.agent, &self.task, self.guide.as_ref()))
    }

    /// Plays `episodes` fresh worlds one after another, and hands each to `keep`.
    pub fn record(&mut self, episodes: u64, keep: impl FnMut(Recording) -> Result<()> + Send) -> Result<()> {
        self.run(|| crate::recording::record(self.player(1), &self.task, episodes, keep))
    }

    /// Up to `steps` moments of an episode in the world of `seed`, under any `orders`, which are read as by
    /// [`Actor::follow`](crate::Actor::follow).
    ///
    /// Each stands until it has happened, and after the last the guide takes over. An agent that was trained under
    /// `nearest`, or has learned to expect the goals of Crafter's planner, plays [on its own](Player::on_its_own) instead, if it can.
    pub fn watch(&mut self, seed: u64, steps: usize, orders: &[&str]) -> Result<Vec<Moment>> {
        let mut player = Player::new(&self.agent, 1, seed).with_shared_guide(self.guide.clone());
        player.sources.reader.clone_from(&self.reader);
        let kind = self.agent.config.guide.kind;
        let imitates_planner = kind == GuideKind::Rules && self.agent.expects_goals() && self.agent.spec.is_crafter();
        if imitates_planner || (kind == GuideKind::Nearest && self.agent.can_play_alone()) {
            player = player.on_its_own()?;
        }
        self.run(|| evaluation::watch(player, &self.task, seed, steps, orders))
    }
}
