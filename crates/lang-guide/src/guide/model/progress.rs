//! What a model's guide saves, and what of it holds under other settings.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Usage;
use crate::guide::counts::{Counts, VerdictCounts, load_state, save_state};
use crate::guide::memory::{self, Answer, Memory};
use crate::guide::student::Student;
use crate::guide::{GuideConfig, GuideError};

const FORMAT: &str = "language-model guide, version 3";
const FORMAT_2: &str = "language-model guide, version 2";
const FORMAT_1: &str = "language-model guide, version 1";

/// Stored by position: a new field needs a new format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub memory: Memory,
    pub counts: Counts,
    /// How many more calls of `advise` go straight to the fallback.
    pub resting: u32,
    /// How many the last outage began with.
    pub last_rest: u32,
    /// The requests that were declined or cut short.
    pub unanswered: u64,
    /// What the requests cost when they were first answered, in this run or in the one that filled the cache.
    pub cost: Usage,
    pub student: Student,
    /// The answers that the student's choice was compared with, and those that it equalled.
    pub spot_checks: u64,
    pub agreed: u64,
}

/// Before version 3: the first four fields of [`Progress`]. An answer's facts are bits that index a list of them.
type Early = ((Vec<String>, Vec<EarlyAnswer>), Counts, u32, u32);
type EarlyAnswer = (Vec<u64>, Vec<String>, bool, bool, VerdictCounts);

/// What the remembered answers were given under.
#[derive(Serialize, Deserialize)]
pub(super) struct Conditions {
    /// A hash of all that words the prompts.
    wording: [u8; 32],
    /// Version 1 knew no other wording.
    has_default_wording: bool,
    /// The model and its settings.
    model: String,
}

impl Conditions {
    pub fn new(config: &GuideConfig, setting: &str, model: String) -> Self {
        let templates = config.prompts.templates().map(|(_, text)| text.trim());
        let wording = Sha256::digest(serde_json::json!([templates, setting, config.exact]).to_string()).into();
        Self { wording, has_default_wording: config.prompts.are_default() && !config.exact, model }
    }
}

impl Progress {
    pub fn save(&self, conditions: &Conditions, fallback: Option<Vec<u8>>) -> Vec<u8> {
        save_state(FORMAT, &(self, conditions, fallback))
    }

    /// The progress and the fallback's state. Answers to other prompts are forgotten, with what the student learned from
    /// them. So are the failures of a model with other settings, such as fewer tokens.
    pub fn load(bytes: &[u8], now: &Conditions) -> Result<(Self, Option<Vec<u8>>), GuideError> {
        let (mut progress, has_same_wording, has_same_model, fallback) = if let Ok((early, fallback)) =
            load_state(FORMAT_1, bytes)
        {
            (Self::of_early(early, 0), now.has_default_wording, true, fallback)
        } else if let Ok((early, unanswered, then, fallback)) = load_state::<(_, _, Conditions, _)>(FORMAT_2, bytes) {
            // The default templates have since gained a branch.
            let is_same = then.wording == now.wording || (then.has_default_wording && now.has_default_wording);
            (Self::of_early(early, unanswered), is_same, then.model == now.model, fallback)
        } else {
            let (progress, then, fallback): (Self, Conditions, _) = load_state(FORMAT, bytes)?;
            (progress, then.wording == now.wording, then.model == now.model, fallback)
        };
        progress.memory.retain(|_, answer| has_same_wording && (has_same_model || !answer.goals.is_empty()));
        if !has_same_wording {
            progress.student = Student::default();
        }
        Ok((progress, fallback))
    }

    /// The student learns from these answers as their scenes recur.
    fn of_early(((facts, answers), counts, resting, last_rest): Early, unanswered: u64) -> Self {
        let answer = |(bits, goals, _, ranked, judged): EarlyAnswer| {
            let holds = |fact: &usize| bits.get(fact / 64).is_some_and(|word| word >> (fact % 64) & 1 == 1);
            let key = memory::key((0..facts.len()).filter(holds).map(|fact| facts[fact].clone()).collect());
            (key, Answer { goals, is_taught: false, ranked, judged })
        };
        let memory = answers.into_iter().map(answer).collect();
        Self { memory, cost: counts.usage, counts, resting, last_rest, unanswered, ..Self::default() }
    }
}
