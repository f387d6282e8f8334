//! A run's newest agent, opened to be looked at.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use fused_nn::Backend;

use super::store::{self, Found};
use crate::agent::{DESCRIPTION, WEIGHTS};
use crate::env::Adviser;
use crate::{Agent, Config, Error, Evaluation, Moment, Result, Spec, Task};

/// The agent and the guide of a run's newest checkpoint that is whole. Nothing in the run's folder is changed.
pub struct Checkpoint {
    agent: Agent,
    task: Task,
    adviser: Option<Adviser>,
    step: u64,
    warnings: Vec<String>,
}

/// What it takes to play a checkpoint.
pub(crate) struct Saved {
    pub agent: Agent,
    guide_state: Vec<u8>,
    step: u64,
}

/// The newest checkpoint whose agent is whole. It is read in one go, as a trainer may soon remove it.
pub(crate) fn newest_agent(run: &Path, backend: &Backend) -> Result<Found<Saved>> {
    let found = store::newest(run, |folder, manifest| {
        let guide_state = manifest.read(folder, super::GUIDE)?;
        for name in [DESCRIPTION, WEIGHTS] {
            manifest.read(folder, name)?;
        }
        Ok(Saved { agent: Agent::read(folder, backend.clone())?, guide_state, step: manifest.step })
    })?;
    found.ok_or_else(|| Error::damaged(run, "it holds no checkpoint and no exported agent"))
}

impl Checkpoint {
    /// Opens the run in `folder`, under a config from [`Run::config`](crate::Run::config). It may be training.
    pub fn open(folder: impl AsRef<Path>, task: &Task, config: &Config) -> Result<Self> {
        let run = folder.as_ref();
        config.validate()?;
        super::folder::refuse_cache_among_own_files(run, config)?;
        let Found { content: Saved { mut agent, guide_state, step }, skipped } = newest_agent(run, &config.backend()?)?;
        agent.config.allows(config)?;
        agent.config = config.clone();
        Error::require(task.spec()? == agent.spec, || "the run was trained on another environment".into())?;
        let mut adviser = task.adviser(config)?;
        if let Some(adviser) = &mut adviser {
            adviser.guide.restore(&guide_state)?;
        }
        let warnings = skipped.into_iter().map(|(_, warning)| warning).collect();
        Ok(Self { agent, task: task.clone(), adviser, step, warnings })
    }

    /// The environment that the run in `folder` trains on, or `None` if it has no checkpoint. No weights are read.
    pub fn spec_of(folder: impl AsRef<Path>) -> Result<Option<Spec>> {
        let found = store::newest(folder.as_ref(), |checkpoint, manifest| {
            manifest.read(checkpoint, DESCRIPTION)?;
            Agent::described(checkpoint)
        })?;
        Ok(found.map(|Found { content: (_, spec), .. }| spec))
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

    /// The final protocol. With the run's own settings it repeats `final.json`.
    pub fn evaluate(&mut self) -> Result<Evaluation> {
        let Self { agent, task, adviser, step, .. } = self;
        let evaluate = || crate::evaluate::evaluate(agent, task, adviser.as_mut(), *step, &AtomicBool::new(false));
        crate::training::pool(agent.config.threads)?.install(evaluate)
    }

    /// Plays fresh worlds, and measures by name how well the world model predicts, whether the worker follows the
    /// manager, and whether both follow the guide. An agent without a world model is refused.
    pub fn diagnose(&mut self) -> Result<BTreeMap<String, f64>> {
        let Self { agent, task, adviser, .. } = self;
        crate::training::pool(agent.config.threads)?
            .install(|| crate::diagnose::diagnose(agent, task, adviser.as_mut()))
    }

    /// Up to `steps` moments of an episode in the world of `seed`.
    pub fn watch(&mut self, seed: u64, steps: usize) -> Result<Vec<Moment>> {
        let Self { agent, task, adviser, .. } = self;
        let watch = || crate::watch::watch(agent, task, adviser.as_mut(), seed, steps);
        crate::training::pool(agent.config.threads)?.install(watch)
    }
}
