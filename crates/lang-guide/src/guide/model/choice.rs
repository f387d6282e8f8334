//! A model that chooses among the verifier's options, and reads missions.

use plan_verify::{Domain, Goal, State};

use super::{ModelGuide, Question};
use crate::guide::memory::{self, Answer};
use crate::guide::wording::PromptScene;
use crate::guide::{FreeFormGoal, GuideError, GuideKind, Scene, mission};
use crate::{ChatModel, Conversation, Ranking, Usage};

/// The useful goals, or else the feasible ones. Without the verifier, every goal that `view` shows.
pub(in crate::guide) fn options(domain: &Domain, state: &State, view: &PromptScene, verify: bool) -> Vec<String> {
    if !verify {
        return [&view.unreached[..], &view.achieved].concat();
    }
    let useful = domain.useful(state);
    if useful.is_empty() { domain.feasible(state) } else { useful }.into_iter().map(Goal::phrase).collect()
}

impl Question {
    pub(super) fn options(&self) -> Vec<&str> {
        self.choice.options.iter().map(|(goal, _)| goal.as_str()).collect()
    }
}

impl ModelGuide {
    /// The goal of a scene that leaves a model no choice.
    pub(super) fn only_option<'a>(&self, question: &'a Question) -> Option<&'a String> {
        match &question.choice.options[..] {
            [(goal, _)] if self.config.choose => Some(goal),
            _ => None,
        }
    }

    /// Each option's log-likelihood after `conversation`, less that after a scene with nothing in it. The model is
    /// shown no list of them, so their order cannot matter.
    pub(super) fn by_likelihood(&mut self, conversation: &Conversation, question: &Question) -> crate::Result<Ranking> {
        let all: Vec<String> = self.verifier.domain().goals().iter().map(Goal::phrase).collect();
        let blank =
            PromptScene { vitals: question.view.vitals.clone(), unreached: all.clone(), ..PromptScene::default() };
        let blank = self.prompter.ask(&blank, None).map_err(|error| crate::Error::Config(error.to_string()))?;
        let served = self.model.served;
        let bias = self.model.rank(&blank, &all.iter().map(String::as_str).collect::<Vec<_>>())?;
        // Every choice shares that ranking, so it is no part of what this one costs.
        self.model.served = served;
        let options = question.options();
        let mut ranking = self.model.rank(conversation, &options)?;
        self.progress.counts.usage += bias.usage;
        self.progress.counts.usage += ranking.usage;
        for (score, option) in ranking.scores.iter_mut().zip(&options) {
            *score -= all.iter().position(|goal| goal == option).map_or(0.0, |goal| bias.scores[goal]);
        }
        Ok(ranking)
    }

    /// A reading takes one request of the budget, and is remembered like any answer.
    pub(super) fn read_free_form(&mut self, request: FreeFormGoal) -> Result<Option<usize>, GuideError> {
        let key = memory::key(vec![format!("wishes {}", request.text), format!("among {}", request.goals.join(", "))]);
        if let Some(answer) = self.progress.memory.get(&key) {
            return Ok(request.goals.iter().position(|goal| answer.goals.contains(goal)));
        }
        if self.budget_left() == 0 {
            return Ok(None);
        }
        let is_local = self.config.kind == GuideKind::Local;
        self.model.served = Usage::default();
        let goal = request.read_by(&mut self.model, is_local, &mut self.progress.counts.usage)?;
        self.progress.counts.budget_used += 1;
        self.progress.cost += self.model.served;
        let goals = goal.iter().map(|&goal| request.goals[goal].clone()).collect();
        self.progress.memory.insert(key, Answer { goals, ranked: is_local, ..Answer::default() });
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
