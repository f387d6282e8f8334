//! What was said between a guide and its model.

use plan_verify::Verdict;
use serde::{Deserialize, Serialize};

use crate::Message;

/// All that was said about one scene. It is a line of a run's `transcript.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exchange {
    /// The format's version: [`Exchange::VERSION`].
    pub version: u32,
    /// The step of the run at which the scene was met, if the guide was [told](super::Guide::set_step).
    pub step: Option<u64>,
    /// How many requests the run had made by its end. It rises from each exchange to the next.
    pub requests: u64,
    /// What a model that chooses had to choose from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<Offer>,
    /// The question, then each correction.
    pub rounds: Vec<Round>,
    /// The goals that the agent was given.
    pub followed: Vec<String>,
    /// Where they came from: `model`, `ranked`, `student`, `fallback` or `none`.
    pub source: String,
}

impl Exchange {
    /// The version that this build writes.
    pub const VERSION: u32 = 1;
}

/// One option of a choice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Offer {
    /// The goal.
    pub goal: String,
    /// A local model's calibrated log-likelihood. A server gives none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The student's probability, before it heard the answer.
    pub student: f32,
}

/// One request, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Round {
    /// All that the model was shown.
    pub messages: Vec<Message>,
    /// Its answer, without any reasoning.
    pub reply: String,
    /// Why there was no answer, if there was none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The verdict on each goal that the answer names.
    pub verdicts: Vec<Verdict>,
}
