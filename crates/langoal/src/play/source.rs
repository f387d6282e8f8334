//! Where a player's goals come from: the user's orders, or else the guide, over which a skill manager has the last word.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lang_guide::TextEncoder;

use super::Player;
use crate::agent::Grounding;
use crate::config::Config;
use crate::guide::{Guide, GuideError};
use crate::task::{Task, TimeStep};
use crate::{Error, Result, Scene};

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

impl Player {
    /// The goals in force in `row`, best first.
    pub fn goals(&self, row: usize) -> Vec<&str> {
        let goals = self.goals.state.rows.get(row).map_or(&[][..], |row| &row.segment.goals);
        let vocabulary = self.agent.vocabulary().into_iter();
        vocabulary.flat_map(|vocabulary| goals.iter().map(|&goal| vocabulary.text(goal))).collect()
    }

    /// Sets the goals of the rows that begin a segment. The guide is asked about all of them in one call.
    pub(super) fn renew_goals(&mut self, steps: &[Option<TimeStep>]) -> Result<()> {
        self.choice = None;
        self.offer = None;
        if self.agent.runs_errands() {
            return self.run_errands(steps);
        }
        let has_source = self.guide.is_some() || self.agent.networks.skills.is_some();
        let mut rows = Vec::new();
        let mut scenes = Vec::new();
        let mut asleep = Vec::new();
        for (row, step) in steps.iter().enumerate() {
            let Some(step) = step else { continue };
            self.advance_orders(row, step);
            if !self.goals.renews(row) || step.is_last() {
                continue;
            }
            if self.order(row).is_some() {
                if !self.keeps_goal(row) {
                    self.enforce_order(row, step.scene.as_ref());
                }
                continue;
            }
            if !has_source {
                continue;
            }
            if self.keeps_goal(row) {
                asleep.push(row);
                continue;
            }
            let mut scene = match (&step.scene, &self.guide) {
                _ if self.reads_own_scenes => self.own_scene(row),
                (Some(scene), _) => scene.clone(),
                (None, None) => continue,
                (None, Some(_)) if self.agent.can_play_alone() => self.own_scene(row),
                (None, Some(_)) => return Err(Error::Config("a player with a guide needs each step's scene".into())),
            };
            self.ground_scene(row, &mut scene);
            self.hide_guesses(row, &mut scene);
            rows.push(row);
            scenes.push(scene);
        }
        self.ask_guide(&rows, &scenes)?;
        self.offer_skills(&rows, &scenes, &asleep)?;
        self.count_guesses(&rows);
        Ok(())
    }

    /// Corrects `scene` by what the agent's map holds.
    pub(super) fn ground_scene(&self, row: usize, scene: &mut Scene) {
        let Some(grounding) = &self.agent.grounding else { return };
        if self.agent.config.grounding.memory {
            grounding.add_remembered(&self.agent.knowledge, &self.perception.maps[row], scene);
        }
        grounding.hide_scattered(&self.agent.knowledge, &self.perception.maps[row], scene);
    }

    /// A sleeping agent keeps its goal. A goal that takes longer than a segment could otherwise be replaced before it
    /// pays, and the worker would unlearn it.
    fn keeps_goal(&self, row: usize) -> bool {
        let is_asleep = |grounding: &Grounding| grounding.navigator.is_dormant(&self.perception.maps[row]);
        !self.goals.goals(row).is_empty() && self.agent.grounding.as_ref().is_some_and(is_asleep)
    }

    fn ask_guide(&mut self, rows: &[usize], scenes: &[Scene]) -> Result<()> {
        if rows.is_empty() || self.agent.vocabulary().is_none() {
            return Ok(());
        }
        let Some(guide) = &self.guide else {
            rows.iter().for_each(|&row| self.goals.set_goals(row, Vec::new()));
            return Ok(());
        };
        let answers = guide.lock().advise(scenes)?;
        if answers.len() != scenes.len() {
            let problem = format!("the guide gave {} answers to {} scenes", answers.len(), scenes.len());
            return Err(GuideError::Other(problem.into()).into());
        }
        for (&row, texts) in rows.iter().zip(answers) {
            let texts = texts.iter().take(self.agent.config.guide.goals);
            let ids = texts.map(|text| Ok(self.agent.knowledge.goal(text, guide.encoder.as_deref())?.id));
            self.goals.set_goals(row, ids.collect::<Result<_>>()?);
        }
        Ok(())
    }
}
