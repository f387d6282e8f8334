//! The verifier's answer on one proposal, and its reasons.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Verifier;
use crate::name::spoken;

/// What the verifier found for one proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The proposal, cut to [`Verifier::MAX_PHRASE_BYTES`].
    pub text: String,
    /// The name of the goal that it means (Eq. 1), if it means exactly one.
    pub goal: Option<String>,
    /// How often it asks for that goal: 3 for "collect 3 wood", if each time gives one.
    #[serde(default = "once", skip_serializing_if = "is_once")]
    pub times: u32,
    /// Whether it means a goal and that goal can be achieved now (Eq. 4).
    pub feasible: bool,
    /// Why not. Empty exactly when it is feasible.
    pub reasons: Vec<Reason>,
}

fn once() -> u32 {
    1
}

fn is_once(times: &u32) -> bool {
    *times == 1
}

impl Verdict {
    pub(crate) fn new(text: &str, goal: Option<String>, reasons: Vec<Reason>) -> Self {
        let text = text[..text.floor_char_boundary(Verifier::MAX_PHRASE_BYTES)].to_owned();
        Self { text, goal, times: 1, feasible: reasons.is_empty(), reasons }
    }

    /// Whether the proposal means a goal of the domain, feasible or not.
    pub fn is_valid(&self) -> bool {
        self.goal.is_some()
    }

    /// The reasons in one line: `need 2 wood, have 1; need table nearby`.
    pub fn explain(&self) -> String {
        self.reasons.iter().map(Reason::to_string).collect::<Vec<_>>().join("; ")
    }
}

/// One reason to reject a proposal. `Display` words it for a person or a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The proposal has no words.
    Empty,
    /// The proposal is too long to be one goal.
    TooLong {
        /// The most bytes that are read.
        limit: usize,
    },
    /// The proposal says not to do something.
    Negated,
    /// The proposal is no goal of the domain.
    NoSuchGoal {
        /// Its words that the domain does not know.
        unknown_words: Vec<String>,
        /// Up to three goals that share the most words with it.
        closest: Vec<String>,
    },
    /// The proposal could mean any of these goals.
    Ambiguous {
        /// Their names.
        goals: Vec<String>,
    },
    /// The proposal names more than one goal.
    SeveralGoals {
        /// The first two.
        goals: Vec<String>,
    },
    /// Under the plain cosine rule, no goal is similar enough.
    Dissimilar {
        /// The most similar goal.
        nearest: String,
        /// Its similarity.
        similarity: f32,
        /// The least that is accepted.
        threshold: f32,
    },
    /// The similarity measure failed, so the proposal could not be judged.
    SimilarityFailed {
        /// Its error.
        cause: String,
    },
    /// Too few of an item that the goal uses up.
    MissingItem {
        /// The item.
        item: String,
        /// How many are needed.
        need: u32,
        /// How many are held.
        have: u32,
    },
    /// Too few of an item that the goal needs and keeps.
    MissingTool {
        /// The item.
        item: String,
        /// How many are needed.
        need: u32,
        /// How many are held.
        have: u32,
    },
    /// A station is not near.
    NotNear {
        /// The station.
        station: String,
    },
    /// Too many of an item.
    TooMuch {
        /// The item.
        item: String,
        /// The count must be under this.
        below: u32,
        /// How many are held.
        have: u32,
    },
    /// A goal that must come first has not been achieved.
    NotAchieved {
        /// That goal.
        goal: String,
    },
    /// The goal can be achieved, but less often than was asked. The reasons after this one are about the next time.
    RunsOut {
        /// How often it can be achieved.
        done: u32,
        /// How often it was asked for.
        times: u32,
    },
    /// The proposal asks for more repetitions than are checked.
    TooOften {
        /// The most repetitions.
        limit: u32,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &[String], joint| spoken(&names.join(joint));
        match self {
            Self::Empty => write!(f, "names no goal"),
            Self::TooLong { limit } => write!(f, "longer than {limit} bytes"),
            Self::Negated => write!(f, "says what not to do"),
            Self::NoSuchGoal { unknown_words, closest } => {
                write!(f, "no such goal")?;
                if !unknown_words.is_empty() {
                    write!(f, " (unknown: {})", unknown_words.join(", "))?;
                }
                if !closest.is_empty() {
                    write!(f, ", closest is {}", list(closest, " or "))?;
                }
                Ok(())
            }
            Self::Ambiguous { goals } => write!(f, "could mean {}", list(goals, " or ")),
            Self::SeveralGoals { goals } => write!(f, "more than one goal: {}", list(goals, " and ")),
            Self::Dissimilar { nearest, similarity, threshold } => {
                write!(f, "similarity to {} is {similarity:.2}, under {threshold:.2}", spoken(nearest))
            }
            Self::SimilarityFailed { cause } => write!(f, "the similarity measure failed: {cause}"),
            Self::MissingTool { item, need: 1, .. } => write!(f, "need {}, have none", spoken(item)),
            Self::MissingItem { item, need, have } | Self::MissingTool { item, need, have } => {
                write!(f, "need {need} {}, have {have}", spoken(item))
            }
            Self::NotNear { station } => write!(f, "need {} nearby", spoken(station)),
            Self::TooMuch { item, below, have } => write!(f, "need {} under {below}, have {have}", spoken(item)),
            Self::NotAchieved { goal } => write!(f, "need to {} first", spoken(goal)),
            Self::RunsOut { done, times } => write!(f, "only {done} of {times} can be done"),
            Self::TooOften { limit } => write!(f, "asks for more than {limit} repetitions"),
        }
    }
}
