//! A run's newest agent, opened to be looked at.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use super::store::{self, Found, Manifest};
use crate::agent::{DESCRIPTION, WEIGHTS};
use crate::env::Adviser;
use crate::{Agent, Config, Error, Evaluation, Moment, Result, Task};

/// The agent and the guide of a run's newest checkpoint that is whole. Nothing in the run's folder is changed.
pub struct Checkpoint {
    agent: Agent,
    task: Task,
    adviser: Option<Adviser>,
    step: u64,
    warnings: Vec<String>,
}

/// The folder of the newest checkpoint whose agent is whole, and its manifest.
pub(crate) fn newest_agent(run: &Path) -> Result<Found<(PathBuf, Manifest)>> {
    let found = store::newest(run, |folder, manifest| {
        [DESCRIPTION, WEIGHTS, super::GUIDE].iter().try_for_each(|name| manifest.read(folder, name).map(drop))?;
        Ok((folder.to_owned(), manifest))
    })?;
    found.ok_or_else(|| Error::damaged(run, "it holds no checkpoint and no exported agent"))
}

impl Checkpoint {
    /// Opens the run in `folder`, under a config from [`Run::config`](crate::Run::config).
    pub fn open(folder: impl AsRef<Path>, task: &Task, config: &Config) -> Result<Self> {
        config.validate()?;
        let Found { content: (folder, manifest), skipped } = newest_agent(folder.as_ref())?;
        let mut agent = Agent::read(&folder, config.backend()?)?;
        agent.config.allows(config)?;
        agent.config = config.clone();
        Error::require(task.spec()? == agent.spec, || "the run was trained on another environment".into())?;
        let (mut adviser, guide) = (task.adviser(config)?, manifest.read(&folder, super::GUIDE)?);
        adviser.iter_mut().try_for_each(|adviser| adviser.guide.restore(&guide))?;
        let warnings = skipped.into_iter().map(|(_, warning)| warning).collect();
        Ok(Self { agent, task: task.clone(), adviser, step: manifest.step, warnings })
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
