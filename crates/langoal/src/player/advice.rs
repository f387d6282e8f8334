//! Where a player's goals come from: the guide, the skill manager, or the user's orders.

use candle_core::Tensor;
use fused_nn::Noise;
use hier_policy::{Control, Renew};
use lang_guide::{TextEncoder, Vocabulary};
use rand::Rng;

use super::Player;
use crate::agent::Grounding;
use crate::guide::GuideError;
use crate::{Error, Result, Scene, TimeStep};

fn goal_id(vocabulary: &mut Vocabulary, text: &str, encoder: Option<&dyn TextEncoder>) -> Result<u16> {
    match (vocabulary.find(text), encoder) {
        (Some(id), _) => Ok(id),
        (None, Some(encoder)) => Ok(vocabulary.intern(text, encoder)?),
        (None, None) => Err(Error::Config(format!("the goal {text:.80?} is new, and needs a text encoder"))),
    }
}

impl Player {
    /// The goals in force in `row`, best first.
    pub fn goals(&self, row: usize) -> Vec<&str> {
        let goals = self.goals.state.rows.get(row).map_or(&[][..], |row| &row.segment.goals);
        self.agent.vocabulary.iter().flat_map(|vocabulary| goals.iter().map(|&goal| vocabulary.text(goal))).collect()
    }

    /// Orders `row` to pursue `goal` in place of the guide's, until [`release`](Self::release) or the episode's end.
    /// The order is read as by [`Actor::follow`](crate::Actor::follow).
    pub fn follow(&mut self, row: usize, goal: &str) -> Result<()> {
        Error::require(row < self.rows(), || format!("there is no row {row} among {}", self.rows()))?;
        let encoder = self.adviser.as_ref().and_then(|adviser| adviser.encoder.clone());
        let goal = self.understand(goal, encoder.as_deref())?;
        self.order(row, goal);
        Ok(())
    }

    /// Lifts the order in `row`, so that the guide sets the next goal.
    pub fn release(&mut self, row: usize) {
        if let Some(row) = self.goals.state.rows.get_mut(row) {
            row.ordered = false;
        }
    }

    /// The id of an order. With a domain, what the agent has not met is read by the verifier.
    pub(crate) fn understand(&mut self, order: &str, encoder: Option<&dyn TextEncoder>) -> Result<u16> {
        let kind = self.agent.config.agent;
        let vocabulary = self.agent.vocabulary.as_mut();
        let vocabulary = vocabulary.ok_or_else(|| Error::Config(format!("the {kind} agent follows no goals")))?;
        let mut text = order.replace('_', " ");
        if let Some(verifier) = self.agent.verifier.as_ref().filter(|_| vocabulary.find(&text).is_none()) {
            let refusal = |reason| Error::Config(format!("the order {order:.80?} is refused: {reason}"));
            text = verifier.recognise(order).map_err(refusal)?.phrase();
        }
        goal_id(vocabulary, &text, encoder)
    }

    pub(crate) fn order(&mut self, row: usize, goal: u16) {
        if self.goals.goals(row) != [goal] {
            self.goals.set_goals(row, vec![goal]);
        }
        self.goals.state.rows[row].ordered = true;
    }

    /// The caption that the first goal of `row` counts as: the nearest one if it would be paid for, or else none.
    pub(super) fn goal_caption(&self, row: usize) -> u16 {
        let goal = self.goals.first_goal(row);
        let Some(vocabulary) = &self.agent.vocabulary else { return goal };
        let class = vocabulary.class(goal);
        if class == goal || vocabulary.reward(goal, class, self.goals.rules.threshold) > 0.0 {
            class
        } else {
            vocabulary.nothing()
        }
    }

    pub(super) fn goal_embeddings(&self) -> Result<Option<Tensor>> {
        let Some(vocabulary) = &self.agent.vocabulary else { return Ok(None) };
        let embeddings = (0..self.rows()).flat_map(|row| vocabulary.summary(self.goals.goals(row)));
        Ok(Some(self.agent.backend().matrix(embeddings.collect(), self.rows())?))
    }

    /// Asks the guide, in one call, about the rows that begin a segment. A skill manager then has the last word.
    pub(super) fn renew_goals(&mut self, steps: &[Option<TimeStep>]) -> Result<()> {
        self.choice = None;
        if self.adviser.is_none() && self.agent.networks.skills.is_none() {
            return Ok(());
        }
        let mut rows = Vec::new();
        let mut scenes = Vec::new();
        let mut dormant = Vec::new();
        for (row, step) in steps.iter().enumerate() {
            let is_due = self.goals.renews(row) && !self.goals.state.rows[row].ordered;
            let Some(step) = step.as_ref().filter(|step| is_due && !step.is_last()) else { continue };
            if self.keeps_goal(row) {
                dormant.push(row);
                continue;
            }
            let mut scene = match (&step.scene, &self.adviser) {
                (Some(scene), _) => scene.clone(),
                (None, None) => continue,
                (None, Some(_)) => return Err(Error::Config("a player with a guide needs each step's scene".into())),
            };
            if let Some(grounding) = self.agent.grounding.as_ref().filter(|_| self.agent.config.grounding.memory) {
                grounding.add_remembered(&self.perception.maps[row], &mut scene);
            }
            rows.push(row);
            scenes.push(scene);
        }
        self.ask_guide(&rows, &scenes)?;
        self.choose_skills(&rows, &scenes, &dormant)
    }

    /// An agent that cannot act, as in sleep, keeps its goal. A goal that takes longer than a segment could otherwise
    /// be replaced before it pays, and the worker would unlearn it.
    fn keeps_goal(&self, row: usize) -> bool {
        let is_dormant = |grounding: &Grounding| grounding.navigator.is_dormant(&self.perception.maps[row]);
        !self.goals.goals(row).is_empty() && self.agent.grounding.as_ref().is_some_and(is_dormant)
    }

    fn ask_guide(&mut self, rows: &[usize], scenes: &[Scene]) -> Result<()> {
        let Some(vocabulary) = self.agent.vocabulary.as_mut().filter(|_| !rows.is_empty()) else { return Ok(()) };
        let Some(adviser) = &self.adviser else {
            rows.iter().for_each(|&row| self.goals.set_goals(row, Vec::new()));
            return Ok(());
        };
        let answers = adviser.guide().advise(scenes)?;
        if answers.len() != scenes.len() {
            let problem = format!("the guide gave {} answers to {} scenes", answers.len(), scenes.len());
            return Err(GuideError::Other(problem.into()).into());
        }
        for (&row, texts) in rows.iter().zip(answers) {
            let texts = texts.iter().take(self.agent.config.guide.goals);
            let goals = texts.map(|text| goal_id(vocabulary, text, adviser.encoder.as_deref()));
            self.goals.set_goals(row, goals.collect::<Result<_>>()?);
        }
        Ok(())
    }

    /// Replaces the advice in `rows` by the skill manager's choice among it, the useful goals, and no goal.
    /// The `dormant` rows are offered only their own goal, so that the critic learns their values too.
    fn choose_skills(&mut self, rows: &[usize], scenes: &[Scene], dormant: &[usize]) -> Result<()> {
        let agent = &self.agent;
        let (Some(manager), Some(verifier), Some(vocabulary)) =
            (&agent.networks.skills, &agent.verifier, &agent.vocabulary)
        else {
            return Ok(());
        };
        // Training needs the manager's values at every step, to bootstrap from at the rollout's last.
        if rows.is_empty() && !self.trains {
            return Ok(());
        }
        let count = self.rows();
        let width = vocabulary.captions();
        let nothing = vocabulary.nothing();
        let advice: Vec<u16> = (0..count).map(|row| self.goal_caption(row)).collect();
        let mut options = vec![0f32; count * width];
        for (row, &advised) in advice.iter().enumerate() {
            options[row * width + usize::from(nothing)] = f32::from(!dormant.contains(&row));
            options[row * width + usize::from(advised)] = 1.0;
        }
        for (&row, scene) in rows.iter().zip(scenes) {
            let useful = verifier.domain().useful(&scene.state()).into_iter();
            for goal in useful.filter_map(|goal| vocabulary.find(&goal.phrase())).filter(|&goal| goal < nothing) {
                options[row * width + usize::from(goal)] = 1.0;
            }
        }
        let mut view = agent.view(self.perception.percept(), self.goal_embeddings()?, None)?;
        view.favoured =
            Some(agent.one_hot(advice.iter().map(|&goal| (goal != nothing).then_some(goal.into())), width)?);
        let mask = agent.column((0..count).map(|row| rows.contains(&row) || dormant.contains(&row)))?;
        let hide = if self.trains { agent.config.language.hide } else { 0.0 };
        let hidden = agent.column((0..count).map(|_| self.rng.random::<f32>() < hide))?;
        let mut control = Control::default();
        control.renew = Renew::Rows(&mask);
        control.hide_guide = Some(&hidden);
        control.guidance_scale = self.guidance_scale;
        let noise = Noise::new(count, &mut self.rng, agent.backend())?;
        let choice = manager.choose(&view, &agent.backend().matrix(options, count)?, control, &noise)?;
        for (row, goal) in choice.goals()?.into_iter().enumerate() {
            if let Some(goal) = goal.map(|goal| goal as u16) {
                self.goals.set_goals(row, if goal == nothing { Vec::new() } else { vec![goal] });
            }
        }
        self.choice = Some(choice);
        Ok(())
    }
}
