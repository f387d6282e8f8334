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
    /// A PDDL step names no action of the domain.
    NoSuchAction {
        /// The word in the action's place.
        name: String,
        /// An action that is spelled much like it.
        closest: Option<String>,
    },
    /// A PDDL step has a word that is no object of the problem.
    NoSuchObject {
        /// The word.
        name: String,
        /// An object that is spelled much like it.
        closest: Option<String>,
    },
    /// A PDDL step names too few objects or too many.
    WrongArity {
        /// Its action.
        action: String,
        /// The number of the action's parameters.
        need: usize,
        /// The number of objects in the step.
        have: usize,
    },
    /// An object in a PDDL step has not the type of its parameter.
    WrongType {
        /// The object.
        object: String,
        /// It would have to be one of these.
        types: Vec<String>,
    },
    /// A fact of a PDDL precondition or goal does not hold.
    MissingFact {
        /// The fact, as `(clear a)`.
        fact: String,
    },
    /// A fact holds that a PDDL precondition or goal denies.
    ForbiddenFact {
        /// The fact, as `(locked door)`.
        fact: String,
    },
    /// A disjunction or an `exists` of a PDDL precondition or goal does not hold.
    UnmetCondition {
        /// The formula, in negation normal form.
        condition: String,
    },
    /// A PDDL step's cost is a function to which the problem gives no value.
    MissingValue {
        /// The function, as `(length a b)`.
        function: String,
    },
    /// A PDDL step in plain words goes on with another action.
    SecondAction {
        /// The word that starts it.
        name: String,
    },
    /// Plain words name a PDDL action, but not exactly one step of it. Any reasons before this one say why.
    WriteAs {
        /// The form that is always read, as `(move ?from ?to)`.
        form: String,
    },
    /// A PDDL step has a lower number or time than an earlier one.
    OutOfOrder {
        /// Its own.
        number: f64,
        /// The earlier one's.
        after: f64,
    },
    /// A PDDL step has the same time as another, and one of them changes a fact that the other tests or changes back.
    Interferes {
        /// The fact.
        fact: String,
    },
    /// Judging a PDDL step or goal would pass a limit.
    TooLarge {
        /// What was counted.
        what: String,
        /// The most that is allowed.
        limit: usize,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A step in PDDL's form keeps its underscores.
        let said = |name: &String| if name.starts_with('(') { name.clone() } else { spoken(name) };
        let list = |names: &[String], joint| names.iter().map(said).collect::<Vec<_>>().join(joint);
        let suggest =
            |name: &Option<String>| name.as_ref().map(|name| format!(", closest is {name}")).unwrap_or_default();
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
            Self::NoSuchAction { name, closest } => write!(f, "no such action: {name}{}", suggest(closest)),
            Self::NoSuchObject { name, closest } => write!(f, "no such object: {name}{}", suggest(closest)),
            Self::WrongArity { action, need: 1, have } => write!(f, "{action} takes 1 object, not {have}"),
            Self::WrongArity { action, need, have } => write!(f, "{action} takes {need} objects, not {have}"),
            Self::WrongType { object, types } => write!(f, "{object} is not of type {}", types.join(" or ")),
            Self::MissingFact { fact } => write!(f, "need {fact}"),
            Self::ForbiddenFact { fact } => write!(f, "need (not {fact})"),
            Self::UnmetCondition { condition } => write!(f, "need {condition}"),
            Self::MissingValue { function } => write!(f, "its cost {function} has no value"),
            Self::SecondAction { name } => write!(f, "{name} starts a second step"),
            Self::WriteAs { form } => write!(f, "write it as {form}"),
            Self::OutOfOrder { number, after } => write!(f, "{number} comes after {after}: put the steps in order"),
            Self::Interferes { fact } => write!(f, "clashes over {fact} with another step at the same time"),
            Self::TooLarge { what, limit } => write!(f, "more than {limit} {what}"),
        }
    }
}
