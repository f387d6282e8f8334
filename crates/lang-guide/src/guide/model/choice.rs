//! A model that chooses among the verifier's options, and reads missions.

use plan_verify::Goal;

use super::{ModelGuide, Question};
use crate::guide::counts::VerdictCounts;
use crate::guide::memory::Answer;
use crate::guide::wording::PromptScene;
use crate::guide::{FreeFormGoal, GuideError, GuideKind, Scene, mission};
use crate::{ChatModel, Conversation};

/// Half of the budget is spent after a third of this many scenes, and the rest never quite.
const PACE: f64 = 40_000.0;

impl ModelGuide {
    /// Whether the budget allows one more request by now, after those that are `waiting`. It goes by the scenes met
    /// and not by the run's length, so that extending a run changes nothing before its end.
    pub(super) fn is_within_pace(&self, waiting: usize) -> bool {
        let counts = &self.progress.counts;
        let scenes = (counts.questions() + 1) as f64;
        ((counts.budget_used + waiting as u64) as f64) < self.config.budget as f64 * (scenes / (scenes + PACE)).sqrt()
    }

    /// The useful goals, or else the feasible ones.
    pub(super) fn options(&self, question: &Question) -> Vec<String> {
        let useful: Vec<String> =
            self.verifier.domain().useful(&question.state).into_iter().map(Goal::phrase).collect();
        if useful.is_empty() { question.view.feasible.clone() } else { useful }
    }

    /// Holds a server's answer to the options.
    pub(super) fn offer(&self, conversation: &mut Conversation, question: &Question) {
        if self.config.choose && self.config.kind != GuideKind::Local {
            conversation.choices = self.options(question);
            let list = format!(
                "\nReply in JSON, with the best of these first in the list \"goals\": {}",
                conversation.choices.join(", ")
            );
            conversation.turns.last_mut().into_iter().for_each(|turn| turn.content += &list);
        }
    }

    /// The options, best first, by their log-likelihood after `conversation` less that after a scene with nothing in it.
    /// The model is shown no list of them, so their order cannot matter.
    pub(super) fn by_likelihood(
        &mut self,
        conversation: &Conversation,
        question: &Question,
    ) -> crate::Result<Vec<String>> {
        let all: Vec<String> = self.verifier.domain().goals().iter().map(Goal::phrase).collect();
        let blank =
            PromptScene { vitals: question.view.vitals.clone(), unreached: all.clone(), ..PromptScene::default() };
        let blank = self.prompter.ask(&blank, None).map_err(|error| crate::Error::Config(error.to_string()))?;
        let bias = self.model.rank(&blank, &all.iter().map(String::as_str).collect::<Vec<_>>())?;
        let options = self.options(question);
        let mut ranking = self.model.rank(conversation, &options.iter().map(String::as_str).collect::<Vec<_>>())?;
        self.progress.counts.usage += bias.usage;
        self.progress.counts.usage += ranking.usage;
        for (score, option) in ranking.scores.iter_mut().zip(&options) {
            *score -= all.iter().position(|goal| goal == option).map_or(0.0, |goal| bias.scores[goal]);
        }
        Ok(ranking.order().into_iter().take(self.config.goals).map(|option| options[option].clone()).collect())
    }

    /// A reading takes one request of the budget, and is remembered like any answer.
    pub(super) fn read_free_form(&mut self, request: FreeFormGoal) -> Result<Option<usize>, GuideError> {
        let facts = [format!("wishes {}", request.text), format!("among {}", request.goals.join(", "))];
        if let Some(answer) = self.progress.memory.get(&self.progress.memory.key(&facts)) {
            return Ok(request.goals.iter().position(|goal| answer.goals.contains(goal)));
        }
        if self.budget_left() == 0 {
            return Ok(None);
        }
        let is_local = self.config.kind == GuideKind::Local;
        let goal = request.read_by(&mut self.model, is_local, &mut self.progress.counts.usage)?;
        self.progress.counts.budget_used += 1;
        let facts = self.progress.memory.learn(&facts);
        let goals = goal.iter().map(|&goal| request.goals[goal].clone()).collect();
        self.progress.memory.insert(Answer {
            facts,
            goals,
            was_news: false,
            ranked: is_local,
            judged: VerdictCounts::default(),
        });
        Ok(goal)
    }

    /// The next step of the scene's mission. A model that answers freely is shown the mission instead.
    pub(super) fn mission_step(&mut self, scene: &Scene) -> Result<Option<String>, GuideError> {
        if !self.config.choose {
            return Ok(None);
        }
        let mut routes = std::mem::take(&mut self.routes);
        let step =
            mission::next_step(&self.verifier.clone(), &mut routes, scene, |request| self.read_free_form(request));
        self.routes = routes;
        step
    }
}
