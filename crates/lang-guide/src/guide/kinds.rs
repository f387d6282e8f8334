//! The guide's settings that are chosen by name.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::GuideError;

/// What answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum GuideKind {
    /// A planner: the task's own, or else the verifier's route to the nearest unreached goal. It is not a language
    /// model.
    #[default]
    Rules,
    /// A chat model run in-process.
    Local,
    /// Any OpenAI-compatible server.
    OpenAi,
    /// Any of the goals that the verifier finds useful, drawn uniformly. It is not a language model.
    Random,
    /// A guide that the task brings and no setting describes, such as a Python function.
    Own,
    /// The nearest goal that the verifier finds useful, with new and urgent ones first. It is not a language model.
    Nearest,
}

/// What a model is told when its goals are rejected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Cues {
    /// What each goal lacks and which goals supply it, as in LLMV-AgE's §2.3. Those may be infeasible too.
    Reasons,
    /// What each goal lacks, and feasible goals for the model to choose from.
    #[default]
    Options,
}

/// What stands in for a model that is out of reach or gave no goal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Fallback {
    /// Nothing: an outage is an error, and a scene may go without a goal.
    #[default]
    None,
    /// The rule-based planner.
    Rules,
}

impl GuideKind {
    /// Whether a language model answers. Only then are there prompts, a budget and an answer cache.
    pub fn is_model(self) -> bool {
        matches!(self, Self::Local | Self::OpenAi)
    }
}

/// Reads each of these types from a variant's name, in any case and with any white space around it.
macro_rules! read_by_name {
    ($($kind:ty),+) => {$(
        impl FromStr for $kind {
            type Err = GuideError;

            fn from_str(name: &str) -> Result<Self, GuideError> {
                let names: Vec<String> = Self::VARIANTS.iter().map(Self::to_string).collect();
                match names.iter().position(|known| known.eq_ignore_ascii_case(name.trim())) {
                    Some(index) => Ok(Self::VARIANTS[index]),
                    None => Err(GuideError::Config(format!("{name:?} is not one of: {}", names.join(", ")))),
                }
            }
        }

        impl TryFrom<String> for $kind {
            type Error = GuideError;

            fn try_from(name: String) -> Result<Self, GuideError> {
                name.parse()
            }
        }
    )+};
}

read_by_name!(GuideKind, Cues, Fallback);
