//! Asking a model about scenes: a question, corrections, and last a ranking.

use plan_verify::{CorrectionConfig, Corrector};

use super::{ModelGuide, Question};
use crate::guide::counts::VerdictCounts;
use crate::guide::cues::Hint;
use crate::guide::memory::Answer;
use crate::guide::student::Opinion;
use crate::guide::wording::spoken;
use crate::guide::{GuideError, GuideKind, Round};
use crate::{ChatModel, Conversation, Error, parse_goals};

/// If so many requests fail before a run has had any answer, a setting is at fault and not the questions.
const FAILURES_AT_START: u32 = 8;
/// The same later on, for requests that the server refuses without saying that the question is why.
const REFUSALS_IN_A_ROW: u32 = 64;

/// The exchange with the model about one question.
pub(super) struct Dialogue {
    /// The index of the question.
    pub question: usize,
    /// Whether the model answered, and not only its cache.
    pub is_fresh: bool,
    pub rounds: Vec<Round>,
    /// What the student thought before the answer.
    pub expected: Opinion,
    /// A local model's score of each option.
    pub scores: Vec<f64>,
    is_spot_check: bool,
    /// What is to be sent next.
    conversation: Conversation,
    corrector: Corrector,
    /// The goals of the last answer, as written.
    proposals: Vec<String>,
    ranked: Vec<String>,
    failure: Option<Failure>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Failure {
    /// The model is out of reach. The question may be put again.
    Outage,
    /// The question was declined, or its reply cut short. It stays without an answer.
    Unanswered,
}

impl Dialogue {
    pub fn met_outage(&self) -> bool {
        self.failure == Some(Failure::Outage)
    }

    /// What it takes of the budget.
    pub fn requests(&self) -> u64 {
        self.rounds.len() as u64 + u64::from(!self.ranked.is_empty())
    }

    fn record(&mut self, reply: String, error: Option<&Error>) {
        let asked = self.rounds.len();
        self.corrector.answer(&self.proposals);
        self.rounds.push(Round {
            messages: self.conversation.messages().cloned().collect(),
            reply,
            error: error.map(Error::to_string),
            verdicts: self.corrector.clone().finish().transcript.into_iter().nth(asked).unwrap_or_default(),
        });
    }
}

impl ModelGuide {
    pub(super) fn begin(&self, index: usize, question: &Question, is_spot_check: bool) -> Result<Dialogue, GuideError> {
        let loop_config = CorrectionConfig {
            goals: self.config.goals,
            corrections: if self.config.verify && !self.config.choose { self.config.rounds } else { 0 },
            ..CorrectionConfig::default()
        };
        let mut conversation = self.prompter.ask(&question.view, None)?;
        self.prompter.offer(&mut conversation, &question.options());
        Ok(Dialogue {
            question: index,
            is_fresh: false,
            rounds: Vec::new(),
            expected: self.progress.student.opinion(&question.choice),
            scores: Vec::new(),
            is_spot_check,
            conversation,
            corrector: Corrector::new(&self.verifier, &question.state, &loop_config),
            proposals: Vec::new(),
            ranked: Vec::new(),
            failure: None,
        })
    }

    /// Runs the dialogues to their ends, each round of all of them together. Only the usage is recorded here, so
    /// after an error the same scenes can be asked about again.
    pub(super) fn converse(&mut self, dialogues: &mut [Dialogue], questions: &[Question]) -> Result<(), GuideError> {
        if self.config.choose && self.config.kind == GuideKind::Local {
            return dialogues.iter_mut().try_for_each(|dialogue| self.choose(dialogue, &questions[dialogue.question]));
        }
        let mut left = usize::try_from(self.budget_left()).unwrap_or(usize::MAX);
        let mut has_answered = self.progress.counts.budget_used > self.progress.unanswered;
        loop {
            let is_open = |dialogue: &&mut Dialogue| dialogue.failure.is_none() && dialogue.corrector.cue().is_some();
            let waiting: Vec<&mut Dialogue> = dialogues.iter_mut().filter(is_open).take(left).collect();
            if waiting.is_empty() {
                break;
            }
            left -= waiting.len();
            let conversations: Vec<Conversation> =
                waiting.iter().map(|dialogue| dialogue.conversation.clone()).collect();
            let replies = self.model.complete(&conversations);
            for reply in replies.iter().flatten() {
                self.progress.counts.usage += reply.usage;
                has_answered = true;
            }
            for (dialogue, reply) in waiting.into_iter().zip(replies) {
                match reply {
                    Ok(reply) => {
                        self.failures = 0;
                        dialogue.is_fresh |= reply.usage.calls > 0;
                        self.hear(dialogue, reply.text, &questions[dialogue.question])?;
                    }
                    Err(error) => self.bear(dialogue, error, has_answered)?,
                }
            }
        }

        if self.config.verify && self.config.rank && self.config.kind == GuideKind::Local {
            let is_stuck = |dialogue: &&mut Dialogue| {
                dialogue.failure.is_none() && dialogue.corrector.clone().finish().goals.is_empty()
            };
            for dialogue in dialogues.iter_mut().filter(is_stuck).take(left) {
                let options: Vec<&str> =
                    questions[dialogue.question].view.feasible.iter().map(String::as_str).collect();
                let ranking = match self.model.rank(&dialogue.conversation, &options) {
                    Err(Error::Declined(_)) => continue,
                    ranking => ranking?,
                };
                self.progress.counts.usage += ranking.usage;
                dialogue.ranked =
                    ranking.order().into_iter().take(self.config.goals).map(|i| options[i].into()).collect();
            }
        }
        Ok(())
    }

    fn choose(&mut self, dialogue: &mut Dialogue, question: &Question) -> Result<(), GuideError> {
        match self.by_likelihood(&dialogue.conversation, question) {
            Ok(ranking) => {
                let options = question.options();
                let best = ranking.order().into_iter().take(self.config.goals);
                dialogue.proposals = best.map(|option| options[option].into()).collect();
                dialogue.scores = ranking.scores;
                dialogue.is_fresh = true;
                dialogue.record(dialogue.proposals.join(", "), None);
                Ok(())
            }
            Err(error) => self.bear(dialogue, error, self.progress.counts.budget_used > self.progress.unanswered),
        }
    }

    /// Verifies an answer, and words the correction if there is to be another round.
    fn hear(&self, dialogue: &mut Dialogue, reply: String, question: &Question) -> Result<(), GuideError> {
        dialogue.proposals = parse_goals(&reply, self.config.goals);
        dialogue.record(reply, None);
        if let Some(cue) = dialogue.corrector.cue() {
            let hint = Hint::new(self.config.cues, self.verifier.domain(), cue, &question.view, &question.state);
            dialogue.conversation = self.prompter.ask(&question.view, Some(&hint))?;
        }
        Ok(())
    }

    /// Ends a dialogue that met an error, unless the error must end the call. A fallback covers an outage, but must
    /// not hide a wrong key, a wrong name or a full disk.
    fn bear(&mut self, dialogue: &mut Dialogue, error: Error, has_answered: bool) -> Result<(), GuideError> {
        let is_about_question = matches!(error, Error::Declined(_) | Error::Truncated { .. });
        let is_outage = matches!(error, Error::Unavailable { .. } | Error::Refused { .. }) && !error.is_input();
        if is_outage && self.fallback.is_some() {
            self.fail(dialogue, Failure::Outage, &error);
            return Ok(());
        }
        self.failures = self.failures.saturating_add(u32::from(is_about_question || error.is_bad_request()));
        let is_bearable = if is_about_question {
            has_answered || self.fallback.is_some() || self.failures < FAILURES_AT_START
        } else {
            error.is_bad_request() && has_answered && self.failures < REFUSALS_IN_A_ROW
        };
        if !is_bearable {
            return Err(error.into());
        }
        dialogue.proposals.clear();
        dialogue.record(String::new(), Some(&error));
        self.fail(dialogue, Failure::Unanswered, &error);
        Ok(())
    }

    fn fail(&mut self, dialogue: &mut Dialogue, failure: Failure, error: &Error) {
        dialogue.failure = Some(failure);
        if self.warnings.iter().all(|(earlier, _)| *earlier != failure) {
            let trouble = match failure {
                Failure::Outage => "the language model is out of reach",
                Failure::Unanswered => "not every question gets an answer from the language model",
            };
            let remedy = if self.fallback.is_some() { ", so the fallback stands in" } else { "" };
            self.warnings.push((failure, format!("{trouble}{remedy}: {error}")));
        }
    }

    /// Counts a dialogue's requests, and remembers what came of it.
    pub(super) fn conclude(&mut self, dialogue: &Dialogue, question: &Question) {
        self.progress.counts.budget_used += dialogue.requests();
        self.progress.unanswered += u64::from(dialogue.failure == Some(Failure::Unanswered));
        if dialogue.met_outage() {
            return;
        }
        let correction = dialogue.corrector.clone().finish();
        let ranked = !dialogue.ranked.is_empty();
        let goals: Vec<String> = match (self.config.verify, ranked) {
            (false, _) => dialogue.proposals.clone(),
            (true, true) => dialogue.ranked.clone(),
            (true, false) => correction.goals.iter().map(|goal| spoken(goal)).collect(),
        };
        if let Some(goal) = goals.first().filter(|_| dialogue.is_spot_check) {
            self.progress.spot_checks += 1;
            self.progress.agreed +=
                u64::from(dialogue.expected.best().is_some_and(|own| question.options()[own] == goal));
        }
        let judged = VerdictCounts::of(&correction.transcript);
        self.progress.memory.insert(question.key, Answer { goals, is_taught: false, ranked, judged });
    }
}
