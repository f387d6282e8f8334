//! What an agent is trained on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lang_guide::{MiniLm, TextEncoder};
use plan_verify::{Domain, Verifier};
use rayon::prelude::*;

use crate::guide::{Guide, GuideBuilder};
use crate::{Config, Device, Env, Error, Result, Spec};

type MakeEnv = dyn Fn() -> Result<Box<dyn Env>> + Send + Sync;
type MakeGuide = dyn Fn(&Config) -> Result<Box<dyn Guide>> + Send + Sync;
type StepScope = dyn Fn(&mut dyn FnMut()) + Send + Sync;

/// How to make an environment and, for guided agents, a guide.
#[derive(Clone)]
pub struct Task {
    pub(crate) name: Option<String>,
    env: Arc<MakeEnv>,
    guide: Option<Arc<MakeGuide>>,
    encoder: Option<Arc<dyn TextEncoder>>,
    pub(crate) verifier: Option<Arc<Verifier>>,
    pub(crate) step_scope: Option<Arc<StepScope>>,
}

impl Task {
    /// A task without a guide, for the `dreamer`, `ppo` and `random` agents.
    pub fn new<E: Env + 'static>(make: impl Fn() -> Result<E> + Send + Sync + 'static) -> Self {
        Self {
            name: None,
            env: Arc::new(move || Ok(Box::new(make()?))),
            guide: None,
            encoder: None,
            verifier: None,
            step_scope: None,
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
        Self { verifier: Some(Arc::new(Verifier::new(domain))), ..self }
    }

    /// Adds a guide, which is made only if the agent uses one.
    pub fn with_guide(self, make: impl Fn(&Config) -> Result<Box<dyn Guide>> + Send + Sync + 'static) -> Self {
        Self { guide: Some(Arc::new(make)), ..self }
    }

    /// Embeds goals and captions with `encoder`, instead of the model that `language.encoder` names.
    pub fn with_encoder(self, encoder: impl TextEncoder + 'static) -> Self {
        Self { encoder: Some(Arc::new(encoder)), ..self }
    }

    /// Steps a batch of environments one after another, within one call of `scope`, instead of on many threads.
    ///
    /// This suits environments that share a lock, such as an interpreter's. `scope` must call what it is given, once.
    pub fn with_serial_steps(self, scope: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static) -> Self {
        Self { step_scope: Some(Arc::new(scope)), ..self }
    }

    /// Does `work` for each of `jobs`, which each hold an environment.
    pub(crate) fn map_envs<J: Send, T: Send>(
        &self,
        jobs: Vec<J>,
        work: impl Fn(J) -> Result<T> + Send + Sync,
    ) -> Result<Vec<T>> {
        let Some(scope) = &self.step_scope else { return jobs.into_par_iter().map(work).collect() };
        let mut jobs = jobs.into_iter();
        let mut results = Err(Error::Config("the scope of `with_serial_steps` did not call its argument".into()));
        scope(&mut || results = jobs.by_ref().map(&work).collect());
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

    /// The guide and the encoder, if the agent is guided.
    pub(crate) fn adviser(&self, config: &Config) -> Result<Option<Adviser>> {
        if !config.agent.is_guided() {
            return Ok(None);
        }
        let guide = match (&self.guide, &self.verifier) {
            (Some(make), _) => make(config)?,
            (None, Some(verifier)) => GuideBuilder::new(Verifier::clone(verifier)).build(
                &config.guide,
                config.seed,
                &config.open_device()?,
            )?,
            (None, None) => {
                let agent = config.agent;
                return Err(Error::Config(format!("the task has no guide for the {agent} agent; use dreamer or ppo")));
            }
        };
        Ok(Some(Adviser::new(guide, self.encoder(config)?)))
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
        let encoder = MiniLm::load(&config.language.encoder, &Device::Cpu).map_err(|error| {
            if error.is_input() { Error::Config(format!("language.encoder: {error}")) } else { error.into() }
        })?;
        Ok(Some(Arc::new(encoder)))
    }
}

/// Where a guided agent's goals and their embeddings come from. Clones share the guide.
#[derive(Clone)]
pub(crate) struct Adviser {
    guide: Arc<Mutex<Box<dyn Guide>>>,
    pub encoder: Option<Arc<dyn TextEncoder>>,
}

impl Adviser {
    pub fn new(guide: Box<dyn Guide>, encoder: Option<Arc<dyn TextEncoder>>) -> Self {
        Self { guide: Arc::new(Mutex::new(guide)), encoder }
    }

    pub fn guide(&self) -> MutexGuard<'_, Box<dyn Guide>> {
        self.guide.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work`, and then puts the guide back as it was.
    pub fn borrowed<T>(adviser: Option<&Self>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let saved = adviser.map(|adviser| adviser.guide().save());
        let outcome = work();
        if let (Some(adviser), Some(saved)) = (adviser, saved) {
            adviser.guide().restore(&saved)?;
        }
        outcome
    }
}
