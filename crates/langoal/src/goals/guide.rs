//! A guide as a source of goals, and a language model as a reader of free text.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lang_guide::TextEncoder;

use super::{GoalSource, Request, Situation};
use crate::config::Config;
use crate::guide::{FreeFormGoal, FreeFormReader, Guide, GuideError};
use crate::task::Task;
use crate::{Error, Result};

/// A guide, with the encoder for goals that are new to the agent. Clones share both.
#[derive(Clone)]
pub(crate) struct SharedGuide {
    guide: Arc<Mutex<Box<dyn Guide>>>,
    pub encoder: Option<Arc<dyn TextEncoder>>,
}

impl SharedGuide {
    pub fn new(guide: Box<dyn Guide>, encoder: Option<Arc<dyn TextEncoder>>) -> Self {
        Self { guide: Arc::new(Mutex::new(guide)), encoder }
    }

    /// The task's, if the agent is guided.
    pub fn of(task: &Task, config: &Config) -> Result<Option<Self>> {
        config.agent.is_guided().then(|| Ok(Self::new(task.guide(config)?, task.encoder(config)?))).transpose()
    }

    pub fn lock(&self) -> MutexGuard<'_, Box<dyn Guide>> {
        self.guide.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work`, and then puts the guide back as it was.
    pub fn borrowed<T>(guide: Option<&Self>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let saved = guide.map(|guide| guide.lock().save());
        let outcome = work();
        if let (Some(guide), Some(saved)) = (guide, saved) {
            guide.lock().restore(&saved)?;
        }
        outcome
    }
}

impl GoalSource for SharedGuide {
    /// The guide is asked about all rows in one call.
    fn set_goals(&mut self, requests: &mut Vec<Request>, now: &mut Situation) -> Result<()> {
        let asked: Vec<&Request> = requests.iter().filter(|request| !request.keeps_goal).collect();
        if asked.is_empty() || now.agent.vocabulary().is_none() {
            return Ok(());
        }
        let scenes: Option<Vec<_>> = asked.iter().map(|request| request.scene.clone()).collect();
        let scenes = scenes.ok_or_else(|| Error::Config("a player with a guide needs each step's scene".into()))?;
        let answers = self.lock().advise(&scenes)?;
        if answers.len() != scenes.len() {
            let problem = format!("the guide gave {} answers to {} scenes", answers.len(), scenes.len());
            return Err(GuideError::Other(problem.into()).into());
        }
        for (request, texts) in asked.into_iter().zip(answers) {
            let texts = texts.iter().take(now.agent.config.guide.goals);
            let ids = texts.map(|text| Ok(now.agent.knowledge.goal(text, self.encoder.as_deref())?.id));
            now.tracker.set_goals(request.row, ids.collect::<Result<_>>()?);
        }
        Ok(())
    }
}

/// A language model for orders, with the encoder that helps it. Clones share both.
pub(crate) type SharedReader = Arc<(Mutex<FreeFormReader>, Option<Arc<dyn TextEncoder>>)>;

/// Reads the orders and missions that the word rules cannot: by a model of its own, or else by the guide's.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub own: Option<&'a SharedReader>,
    pub guide: Option<&'a SharedGuide>,
    /// If neither of those has one.
    pub encoder: Option<&'a dyn TextEncoder>,
}

impl<'a> Reader<'a> {
    pub fn encoder(self) -> Option<&'a dyn TextEncoder> {
        self.own.map_or_else(|| self.guide?.encoder.as_deref(), |own| own.1.as_deref()).or(self.encoder)
    }

    /// What the language model makes of `text`, if there is one.
    pub fn read(self, text: FreeFormGoal) -> Result<Option<usize>, GuideError> {
        let text = text.with_encoder(self.encoder());
        match (self.own, self.guide) {
            (Some(own), _) => own.0.lock().unwrap_or_else(PoisonError::into_inner).read(text),
            (None, Some(guide)) => guide.lock().read(text),
            (None, None) => Ok(None),
        }
    }
}
