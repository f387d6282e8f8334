//! What a run will cost, known before it starts.

use std::fmt;
use std::time::{Duration, Instant};

use super::Trainer;
use super::progress::Clock;
use crate::agent::{Agent, GIB};
use crate::config::Config;
use crate::goals::SharedGuide;
use crate::guide::{Guide, GuideError};
use crate::task::Task;
use crate::{Result, Scene};

/// A model with more parameters is timed on one shard of its batch.
const LARGE: usize = 20_000_000;

/// The cost of a run. It displays as a few lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimate {
    /// The number of parameters.
    pub parameters: usize,
    /// Roughly the most bytes in use at once, without a local language model.
    pub memory: u64,
    /// The whole run at the pace of a rollout and some updates that were timed here, without a language model's time.
    pub time: Duration,
    /// About how often the guide is asked.
    pub questions: u64,
    /// The most requests that reach a language model in training.
    pub calls: u64,
    /// Settings that cannot do what they seem to.
    pub warnings: Vec<String>,
    /// What the config comes to in this environment.
    summary: Vec<(&'static str, String)>,
}

/// Stands in for a language model, which a dry run must not load or pay for.
struct Silent;

impl Guide for Silent {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        Ok(vec![Vec::new(); scenes.len()])
    }
}

impl Estimate {
    /// Builds the agent and times a little of its training. It writes nothing and asks no language model.
    pub fn measure(task: &Task, config: &Config) -> Result<Self> {
        config.validate()?;
        config.open_device()?;
        let asks_a_model = config.agent.is_guided() && config.guide.kind.is_model();
        let task = if asks_a_model { task.clone().with_guide(|_| Ok(Box::new(Silent))) } else { task.clone() };
        let guide = SharedGuide::of(&task, config)?;
        let counted = Agent::counted(&task, config, guide.as_ref().and_then(|guide| guide.encoder.as_deref()))?;
        counted.refuse_if_too_large()?;

        let train = &config.train;
        let mut trial = config.clone();
        trial.train.imagine_after = 0;
        trial.recordings = None;
        let parts = if counted.parameters() > LARGE { train.batch.div_ceil(train.shard) } else { 1 };
        if parts > 1 {
            trial.train.envs = train.envs.div_ceil(parts);
            trial.train.batch = train.batch.div_ceil(parts);
            trial.train.starts = train.starts.div_ceil(parts);
            trial.train.real.minibatches = 1;
            trial.train.imagined.minibatches = 1;
        }
        let mut trainer = Trainer::start(&task, &trial, guide)?;
        let time = trainer.pool.clone().install(|| -> Result<f64> {
            let playing = seconds(|| trainer.collect().and_then(|rollout| trainer.learn_from_real_steps(&rollout)))?;
            let updating = if config.agent.has_world_model() { seconds(|| trainer.update())? } else { 0.0 };
            let rollouts = config.steps as f64 / (trial.train.envs * train.rollout) as f64;
            Ok(playing * rollouts + updating * trial.train.updates_by(config.steps))
        })?;
        let questions = if config.agent.is_guided() { config.steps.div_ceil(train.interval as u64) } else { 0 };
        let requests = questions * (2 + config.guide.rounds as u64);
        Ok(Self {
            parameters: counted.parameters(),
            memory: counted.memory() as u64,
            time: Duration::try_from_secs_f64(time).unwrap_or(Duration::MAX),
            questions,
            calls: if asks_a_model && !config.guide.replay_only { requests.min(config.guide.budget) } else { 0 },
            warnings: config.warnings(),
            summary: counted.summary(),
        })
    }
}

/// The least time that `work` takes, over about half a second.
fn seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    let mut least = f64::INFINITY;
    while least.is_infinite() || began.elapsed() < Duration::from_millis(500) {
        let start = Instant::now();
        work()?;
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok(least)
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary.iter().try_for_each(|(label, text)| writeln!(f, "{label:12}{text}"))?;
        writeln!(f, "parameters  {}", self.parameters)?;
        writeln!(f, "memory      about {:.1} GiB", self.memory as f64 / GIB)?;
        let apart = if self.calls > 0 { ", and the language model's time" } else { "" };
        writeln!(f, "ETA         {}, measured here{apart}", Clock(self.time))?;
        writeln!(f, "LLM calls   at most {}, for about {} questions to the guide", self.calls, self.questions)
    }
}
