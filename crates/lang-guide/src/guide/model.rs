//! The guide that asks a language model, has the verifier correct it, and keeps to a budget.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use candle_core::Device;
use plan_verify::{CorrectionConfig, Corrector, Goal, State, Verifier};
use serde::{Deserialize, Serialize};

use super::Scene;
use super::counts::{Counts, Judged, Source, load_state, save_state};
use super::cues::correction;
use super::memory::{Answer, Facts, Memory};
use super::wording::{Coarsener, spoken};
use super::{Guide, GuideConfig, GuideError, GuideKind};
use crate::{Cached, ChatModel, Conversation, Error, Prompt, Situation, parse_goals};

const STATE_FORMAT: &str = "language-model guide, version 1";
/// After outages in a row the model rests for 16, 32, .. calls of `advise`, up to this many.
const LONGEST_REST: u32 = 4096;

/// A language model as a guide, in any domain.
///
/// A scene is made coarse, and its goals come from the first of these that has any:
///
/// 1. this run's earlier answer to the same coarse scene;
/// 2. while the budget lasts, the model or its cache file, with corrections and then ranking;
/// 3. past the budget, the nearest answered scene whose goals the verifier accepts here;
/// 4. the fallback, if there is one.
///
/// With [`GuideConfig::verify`] every goal, whatever its source, is valid and feasible in the exact scene.
pub struct ModelGuide {
    config: GuideConfig,
    verifier: Verifier,
    coarsener: Coarsener,
    prompt: Prompt,
    model: Cached,
    fallback: Option<Box<dyn Guide>>,
    progress: Progress,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    memory: Memory,
    counts: Counts,
    /// How many more calls of `advise` go straight to the fallback, and how many the last outage began with.
    resting: u32,
    last_rest: u32,
}

/// A scene, in each form that is needed.
struct Question {
    state: State,
    situation: Situation,
    facts: Facts,
    feasible: Vec<String>,
}

/// The exchange with the model about one question.
struct Dialogue {
    question: usize,
    conversation: Conversation,
    corrector: Corrector,
    /// The goals of the last answer, as written.
    proposals: Vec<String>,
    ranked: Vec<String>,
    requests: u64,
    paid: bool,
    failed: bool,
}

impl ModelGuide {
    /// A guide with the back end that `config` describes. `setting` tells the model what the game is, in a sentence
    /// or two; `seed` is for sampling.
    pub fn new(
        verifier: Verifier,
        setting: &str,
        config: &GuideConfig,
        seed: u64,
        device: &Device,
    ) -> Result<Self, GuideError> {
        Self::assemble(verifier, setting, config, |prompt| config.back_end(prompt.reply_start(), seed, device))
    }

    /// A guide with a model of your own, behind `config`'s cache. It is asked to rank only if `kind` is `local`.
    pub fn with_model(
        verifier: Verifier,
        setting: &str,
        config: &GuideConfig,
        model: Box<dyn ChatModel>,
    ) -> Result<Self, GuideError> {
        Self::assemble(verifier, setting, config, |_| {
            let cache = config.open_cache()?;
            Ok(if config.replay_only { Cached::replay(model.identity(), cache) } else { Cached::new(model, cache) })
        })
    }

    fn assemble(
        verifier: Verifier,
        setting: &str,
        config: &GuideConfig,
        model: impl FnOnce(&Prompt) -> Result<Cached, GuideError>,
    ) -> Result<Self, GuideError> {
        config.validate()?;
        let goals: Vec<String> = verifier.domain().goals().iter().map(Goal::phrase).collect();
        let prompt = Prompt::new(setting, &goals, config.goals);
        let (model, coarsener) = (model(&prompt)?, Coarsener::new(verifier.domain()));
        Ok(Self {
            config: config.clone(),
            verifier,
            coarsener,
            prompt,
            model,
            fallback: None,
            progress: Progress::default(),
        })
    }

    /// Asks `fallback` when the model is out of reach or gave no goal. Without one an outage is an error.
    pub fn with_fallback(mut self, fallback: Box<dyn Guide>) -> Self {
        self.fallback = Some(fallback);
        self
    }

    /// Adds a worked example to the prompt: a scene and good goals for it, best first.
    pub fn with_example(mut self, scene: &Scene, goals: &[impl AsRef<str>]) -> Self {
        let situation = self.coarsener.situation(scene, &scene.state());
        self.prompt.add_example(situation, &goals[..goals.len().min(self.config.goals)]);
        self
    }

    fn question(&mut self, scene: &Scene) -> Question {
        let state = scene.state();
        let situation = self.coarsener.situation(scene, &state);
        let feasible = self.verifier.domain().feasible(&state).into_iter().map(Goal::phrase).collect();
        Question { facts: self.progress.memory.facts(&situation), state, situation, feasible }
    }

    fn budget_left(&self) -> u64 {
        self.config.budget.saturating_sub(self.progress.counts.budget_used)
    }

    fn accepts(&self, question: &Question, goal: &str) -> bool {
        !self.config.verify || question.feasible.iter().any(|feasible| feasible == goal)
    }

    fn accepted(&self, question: &Question, answer: &Answer) -> Vec<String> {
        answer.goals.iter().filter(|goal| self.accepts(question, goal)).cloned().collect()
    }

    fn neighbour(&self, question: &Question) -> Option<(u32, &Answer)> {
        self.progress
            .memory
            .nearest(&question.facts, &question.situation.unreached, |goal| self.accepts(question, goal))
    }

    fn is_worth_asking(&self, question: &Question) -> bool {
        let left = self.budget_left();
        let is_hopeless = self.config.verify && question.feasible.is_empty();
        if left == 0 || is_hopeless || self.progress.memory.get(&question.facts).is_some() {
            return false;
        }
        // Each halving of what is left lets a neighbour one fact farther away stand in.
        let reach = if self.config.ration { (self.config.budget / left).ilog2() } else { 0 };
        reach == 0 || self.neighbour(question).is_none_or(|(distance, _)| distance > reach)
    }

    /// A dialogue for each distinct question that is worth a request.
    fn open(&self, questions: &[Question]) -> Vec<Dialogue> {
        let mut loop_config = CorrectionConfig::default();
        loop_config.goals = self.config.goals;
        loop_config.corrections = if self.config.verify { self.config.rounds } else { 0 };
        let mut dialogues: Vec<Dialogue> = Vec::new();
        for (index, question) in questions.iter().enumerate() {
            let is_repeat = dialogues.iter().any(|dialogue| questions[dialogue.question].facts == question.facts);
            if !is_repeat && (dialogues.len() as u64) < self.budget_left() && self.is_worth_asking(question) {
                dialogues.push(Dialogue {
                    question: index,
                    conversation: self.prompt.ask(&question.situation),
                    corrector: Corrector::new(&self.verifier, &question.state, &loop_config),
                    proposals: Vec::new(),
                    ranked: Vec::new(),
                    requests: 0,
                    paid: false,
                    failed: false,
                });
            }
        }
        dialogues
    }

    /// Runs the dialogues to their ends, each round of all of them together. Only the usage is recorded here, so
    /// an error leaves the guide as it was.
    fn converse(&mut self, dialogues: &mut [Dialogue], questions: &[Question]) -> Result<(), GuideError> {
        let mut left = self.budget_left();
        loop {
            let waiting =
                dialogues.iter_mut().filter(|dialogue| !dialogue.failed && dialogue.corrector.cue().is_some());
            let mut waiting: Vec<&mut Dialogue> = waiting.take(left.try_into().unwrap_or(usize::MAX)).collect();
            if waiting.is_empty() {
                break;
            }
            left -= waiting.len() as u64;
            let conversations: Vec<Conversation> =
                waiting.iter().map(|dialogue| dialogue.conversation.clone()).collect();
            let replies = self.model.complete(&conversations);
            replies.iter().flatten().for_each(|reply| self.progress.counts.usage += reply.usage);
            for (dialogue, reply) in waiting.iter_mut().zip(replies) {
                match reply {
                    Ok(reply) => {
                        dialogue.paid |= reply.usage.calls > 0;
                        self.hear(dialogue, &reply.text, &questions[dialogue.question]);
                    }
                    Err(error) if self.fallback.is_some() && is_outage(&error) => dialogue.failed = true,
                    Err(error) => return Err(error.into()),
                }
            }
        }

        if self.config.verify && self.config.rank && self.config.kind == GuideKind::Local {
            let stuck =
                |dialogue: &&mut Dialogue| !dialogue.failed && dialogue.corrector.clone().finish().goals.is_empty();
            for dialogue in dialogues.iter_mut().filter(stuck).take(left.try_into().unwrap_or(usize::MAX)) {
                let options: Vec<&str> = questions[dialogue.question].feasible.iter().map(String::as_str).collect();
                let ranking = self.model.rank(&dialogue.conversation, &options)?;
                self.progress.counts.usage += ranking.usage;
                dialogue.requests += 1;
                dialogue.ranked =
                    ranking.order().into_iter().take(self.config.goals).map(|i| options[i].into()).collect();
            }
        }
        Ok(())
    }

    /// Verifies an answer, and words the cue if there is to be another round.
    fn hear(&self, dialogue: &mut Dialogue, reply: &str, question: &Question) {
        dialogue.requests += 1;
        dialogue.proposals = parse_goals(reply, self.config.goals);
        dialogue.corrector.answer(&dialogue.proposals);
        let Some(cue) = dialogue.corrector.cue() else { return };
        let Question { situation, state, .. } = question;
        let correction = correction(self.config.cues, self.verifier.domain(), cue, situation, state);
        dialogue.conversation = self.prompt.ask(correction);
    }

    fn conclude(&self, dialogue: Dialogue, question: &Question) -> Answer {
        let correction = dialogue.corrector.finish();
        let ranked = !dialogue.ranked.is_empty();
        let goals = match (self.config.verify, ranked) {
            (false, _) => dialogue.proposals,
            (true, true) => dialogue.ranked,
            (true, false) => correction.goals.iter().map(|goal| spoken(goal)).collect(),
        };
        let was_news = goals.iter().any(|goal| question.situation.unreached.contains(goal));
        Answer { facts: question.facts.clone(), goals, was_news, ranked, judged: Judged::of(&correction.transcript) }
    }

    /// The goals that the run's answers hold for a question. `paid` tells that the model has just given them.
    fn recall(&self, question: &Question, paid: bool, outage: bool) -> (Vec<String>, Source, Judged) {
        let own = self.progress.memory.get(&question.facts);
        let judged = own.map(|answer| answer.judged).unwrap_or_default();
        let goals = own.map(|answer| self.accepted(question, answer)).unwrap_or_default();
        if !goals.is_empty() {
            let unranked = if paid { Source::Model } else { Source::Cache };
            return (goals, if own.is_some_and(|answer| answer.ranked) { Source::Ranked } else { unranked }, judged);
        }
        let was_spared = self.budget_left() == 0 || (own.is_none() && !outage);
        match was_spared.then(|| self.neighbour(question)).flatten() {
            Some((_, answer)) => (self.accepted(question, answer), Source::Neighbour, judged),
            None => (Vec::new(), Source::None, judged),
        }
    }

    /// Asks the fallback about the scenes that have no goal yet.
    fn fall_back(&mut self, scenes: &[Scene], advice: &mut [(Vec<String>, Source, Judged)]) -> Result<(), GuideError> {
        let lacking: Vec<usize> = (0..scenes.len()).filter(|&i| advice[i].0.is_empty()).collect();
        let Some(fallback) = self.fallback.as_mut().filter(|_| !lacking.is_empty()) else { return Ok(()) };
        let answers = fallback.advise(&lacking.iter().map(|&i| scenes[i].clone()).collect::<Vec<_>>())?;
        for (i, mut goals) in lacking.into_iter().zip(answers) {
            if self.config.verify {
                let verdicts = self.verifier.check_each(&goals, &scenes[i].state()).into_iter();
                goals = verdicts
                    .filter(|verdict| verdict.feasible)
                    .filter_map(|verdict| Some(spoken(&verdict.goal?)))
                    .collect();
            }
            goals.truncate(self.config.goals);
            if !goals.is_empty() {
                (advice[i].0, advice[i].1) = (goals, Source::Fallback);
            }
        }
        Ok(())
    }
}

/// Whether a fallback may stand in. It must not hide a wrong key, a wrong name or a full disk.
fn is_outage(error: &Error) -> bool {
    !error.is_input() && matches!(error, Error::Unavailable { .. } | Error::Refused { .. } | Error::Truncated { .. })
}

impl Guide for ModelGuide {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let questions: Vec<Question> = scenes.iter().map(|scene| self.question(scene)).collect();
        let resting = self.progress.resting > 0 && self.fallback.is_some();
        let mut dialogues = if resting { Vec::new() } else { self.open(&questions) };
        self.converse(&mut dialogues, &questions)?;

        // Without a rest, each step of a long outage would sit through all the retries.
        let failed = dialogues.iter().filter(|dialogue| dialogue.failed).count();
        let progress = &mut self.progress;
        if dialogues.is_empty() {
            progress.resting = progress.resting.saturating_sub(1);
        } else {
            progress.last_rest = if failed == dialogues.len() {
                progress.last_rest.saturating_mul(2).clamp(16, LONGEST_REST)
            } else {
                0
            };
            progress.resting = progress.last_rest;
        }
        let mut paid = vec![false; scenes.len()];
        for dialogue in dialogues {
            self.progress.counts.budget_used += dialogue.requests;
            paid[dialogue.question] = dialogue.paid;
            if !dialogue.failed {
                let question = &questions[dialogue.question];
                let answer = self.conclude(dialogue, question);
                self.progress.memory.insert(answer);
            }
        }

        let recall = |(question, paid)| self.recall(question, paid, resting || failed > 0);
        let mut advice: Vec<_> = questions.iter().zip(paid).map(recall).collect();
        self.fall_back(scenes, &mut advice)?;
        advice.iter().for_each(|&(_, source, judged)| self.progress.counts.add(source, judged));
        Ok(advice.into_iter().map(|(goals, ..)| goals).collect())
    }

    fn stop_on(&mut self, flag: Arc<AtomicBool>) {
        if let Some(fallback) = &mut self.fallback {
            fallback.stop_on(flag.clone());
        }
        self.model.stop_on(flag);
    }

    fn counts(&self) -> BTreeMap<String, f64> {
        self.progress.counts.to_map()
    }

    fn save(&self) -> Vec<u8> {
        save_state(STATE_FORMAT, &(&self.progress, self.fallback.as_ref().map(|fallback| fallback.save())))
    }

    fn restore(&mut self, state: &[u8]) -> Result<(), GuideError> {
        let (progress, fallback_state): (Progress, Option<Vec<u8>>) = load_state(STATE_FORMAT, state)?;
        // A fallback may be added or dropped between two parts of a run.
        if let (Some(fallback), Some(state)) = (&mut self.fallback, fallback_state) {
            fallback.restore(&state)?;
        }
        self.progress = progress;
        Ok(())
    }
}
