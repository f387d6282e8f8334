//! What an agent is trained on.

mod env;
mod functions;
mod label;
mod rendering;
mod rules;
mod scores;
mod spec;
pub(crate) mod vec_env;

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use lang_guide::{MiniLm, TextEncoder};
use plan_verify::{Domain, Verifier};
use rayon::prelude::*;

use crate::config::Config;
use crate::guide::{Guide, GuideBuilder};
use crate::{Device, Error, Result};
pub use env::{Env, Outcome, TimeStep};
use functions::MakeFunction;
pub use functions::{FunctionNames, FunctionResult, Shown, Step, StepFunction};
pub use rendering::Rendering;
pub(crate) use rules::unlearnable;
pub use scores::{Episode, Evaluation, ModelUse, Scores, figure};
pub(crate) use spec::MOVEMENTS;
pub use spec::Spec;
pub use vec_env::VecEnv;

type MakeEnv = dyn Fn() -> Result<Box<dyn Env>> + Send + Sync;
type MakeGuide = dyn Fn(&Config) -> Result<Box<dyn Guide>> + Send + Sync;
type MakeGuides = fn(Verifier, &Config) -> GuideBuilder;
type Executor = dyn Fn(Box<dyn FnOnce() + Send>) + Send + Sync;

/// How to make an environment and, for guided agents, a guide.
#[derive(Clone)]
pub struct Task {
    pub(crate) name: Option<String>,
    env: Arc<MakeEnv>,
    guide: Option<Arc<MakeGuide>>,
    /// The guides for the task's rules, if it brings no guide of its own.
    pub(crate) guides: MakeGuides,
    encoder: Option<Arc<dyn TextEncoder>>,
    pub(crate) verifier: Option<Verifier>,
    executor: Option<Arc<Executor>>,
    rewards: BTreeMap<String, MakeFunction<f32>>,
    captioner: Option<MakeFunction<Option<String>>>,
}

impl Task {
    /// A task without a guide, for the `dreamer`, `ppo` and `random` agents.
    pub fn new<E: Env + 'static>(make: impl Fn() -> Result<E> + Send + Sync + 'static) -> Self {
        Self {
            name: None,
            env: Arc::new(move || Ok(Box::new(make()?))),
            guide: None,
            guides: |verifier, _| GuideBuilder::new(verifier),
            encoder: None,
            verifier: None,
            executor: None,
            rewards: BTreeMap::new(),
            captioner: None,
        }
    }

    /// Names the task. A run keeps the name, and refuses to resume on a task that has another.
    pub fn with_name(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The name from [`with_name`](Self::with_name).
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Adds the task's rules, in which each goal has the name of a [deed](Spec::deeds).
    ///
    /// Goals are grounded, rewards shaped and orders verified by it. Unless the task is given a guide of its own, it
    /// also gets the one that `config.guide` describes.
    pub fn with_domain(self, domain: Domain) -> Self {
        Self { verifier: Some(Verifier::new(domain)), ..self }
    }

    /// Adds a guide, which is made only if the agent uses one.
    pub fn with_guide(self, make: impl Fn(&Config) -> Result<Box<dyn Guide>> + Send + Sync + 'static) -> Self {
        Self { guide: Some(Arc::new(make)), ..self }
    }

    /// Embeds goals and captions with `encoder`, instead of the model that `language.encoder` names.
    pub fn with_encoder(self, encoder: impl TextEncoder + 'static) -> Self {
        Self { encoder: Some(Arc::new(encoder)), ..self }
    }

    /// Steps a batch of environments one after another, in a job that `executor` must run, on any thread.
    ///
    /// This suits environments that are bound to one thread, or that share a lock.
    pub fn with_executor(self, executor: impl Fn(Box<dyn FnOnce() + Send>) + Send + Sync + 'static) -> Self {
        Self { executor: Some(Arc::new(executor)), ..self }
    }

    /// Does `work` for each of `jobs`, which each hold an environment.
    pub(crate) fn map_envs<J: Send + 'static, T: Send + 'static>(
        &self,
        jobs: &mut Vec<J>,
        work: impl Fn(&mut J) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let Some(executor) = &self.executor else { return jobs.par_iter_mut().map(work).collect() };
        let mut lent = std::mem::take(jobs);
        let (sender, receiver) = mpsc::channel();
        executor(Box::new(move || {
            let results = lent.iter_mut().map(work).collect();
            // The receiver waits for this.
            let _ = sender.send((lent, results));
        }));
        let (returned, results) =
            receiver.recv().map_err(|_| Error::Config("the task did not run the steps that it was given".into()))?;
        *jobs = returned;
        results
    }

    /// A new environment.
    pub fn env(&self) -> Result<Box<dyn Env>> {
        (self.env)()
    }

    /// The environment's spec, checked.
    pub fn spec(&self) -> Result<Spec> {
        let spec = self.env()?.spec();
        spec.check().map(|()| spec)
    }

    /// Whether an episode begins with an action mask.
    pub(crate) fn has_masks(&self) -> Result<bool> {
        let has_mask = |env: &mut Box<dyn Env>| env.reset(0).map(|()| env.allowed().is_some());
        Ok(self.map_envs(&mut vec![self.env()?], has_mask)?.contains(&true))
    }

    /// The task's own guide, or else the one that `config` describes for its rules.
    pub fn guide(&self, config: &Config) -> Result<Box<dyn Guide>> {
        match (&self.guide, self.rules_for_guide(config)?) {
            (Some(make), _) => make(config),
            (None, Some(verifier)) => {
                Ok((self.guides)(verifier, config).build(&config.guide, config.seed, &config.open_device()?)?)
            }
            (None, None) => {
                Err(Error::Config(format!("the task has no guide for the {} agent; use dreamer or ppo", config.agent)))
            }
        }
    }

    /// The text encoder, if the agent is guided.
    pub(crate) fn encoder(&self, config: &Config) -> Result<Option<Arc<dyn TextEncoder>>> {
        if !config.agent.is_guided() {
            return Ok(None);
        }
        if let Some(encoder) = &self.encoder {
            return Ok(Some(encoder.clone()));
        }
        // A goal is embedded once, so the CPU is enough, and gives the same bits on every device.
        let encoder = MiniLm::load(&config.language.encoder, &Device::Cpu).map_err(|error| match error {
            lang_guide::Error::Stopped => Error::Stopped,
            _ if error.is_input() => Error::Config(format!("language.encoder: {error}")),
            _ => error.into(),
        })?;
        Ok(Some(Arc::new(encoder)))
    }
}
