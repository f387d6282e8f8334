//! What every chat back end takes and gives.

use std::ops::AddAssign;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Who speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The standing instructions.
    System,
    /// The one who asks.
    User,
    /// The model.
    Assistant,
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// What is said.
    pub content: String,
}

impl Message {
    /// Standing instructions.
    pub fn system(content: impl Into<String>) -> Self {
        Self { role: Role::System, content: content.into() }
    }

    /// A question.
    pub fn user(content: impl Into<String>) -> Self {
        Self { role: Role::User, content: content.into() }
    }

    /// An answer.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self { role: Role::Assistant, content: content.into() }
    }
}

/// The messages that a model is to answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conversation {
    /// What many conversations start with: instructions and worked examples. A local model reads it once.
    pub preamble: Vec<Message>,
    /// The rest, ending with a user's message.
    pub turns: Vec<Message>,
    /// What it was [offered](Self::offer).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// Whether it may take several of those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_several: bool,
}

impl Conversation {
    /// One question after a preamble, which may be empty.
    pub fn new(preamble: Vec<Message>, question: impl Into<String>) -> Self {
        Self { preamble, turns: vec![Message::user(question)], ..Self::default() }
    }

    /// Ends the last turn with `choices`, and asks for the best in JSON: `{"goal": ..}`, or `{"goals": [..]}` if it
    /// `takes_several`. A server is held to them by structured output, if it has that.
    pub fn offer(&mut self, choices: Vec<String>, takes_several: bool) {
        let place = if takes_several { "first in the list \"goals\"" } else { "as \"goal\"" };
        let request = format!("\nReply in JSON, with the best of these {place}: {}", choices.join(", "));
        self.turns.last_mut().into_iter().for_each(|turn| turn.content += &request);
        self.choices = choices;
        self.takes_several = takes_several;
    }

    /// The preamble, then the turns.
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.preamble.iter().chain(&self.turns)
    }

    /// The same for a model that takes no system turn: the instructions open the first question.
    pub(crate) fn without_system_turn(&self) -> Self {
        let is_system = |message: &Message| message.role == Role::System;
        let instructions = self.messages().filter(|message| is_system(message));
        let instructions: String = instructions.map(|message| format!("{}\n\n", message.content)).collect();
        let mut folded = self.clone();
        folded.preamble.retain(|message| !is_system(message));
        folded.turns.retain(|message| !is_system(message));
        if let Some(first) = folded.preamble.iter_mut().chain(&mut folded.turns).next() {
            first.content.insert_str(0, &instructions);
        }
        folded
    }
}

/// What answers cost. An answer from a cache costs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Answers and rankings that the model gave.
    pub calls: u64,
    /// Tokens of their prompts, including those that the back end had read before.
    pub prompt_tokens: u64,
    /// Tokens that the model wrote or scored.
    pub completion_tokens: u64,
}

impl Usage {
    /// The cost of one call.
    pub fn call(prompt_tokens: u64, completion_tokens: u64) -> Self {
        Self { calls: 1, prompt_tokens, completion_tokens }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        // The counts come from servers, which may say anything.
        self.calls = self.calls.saturating_add(other.calls);
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
    }
}

/// A model's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The answer, without any reasoning before it; empty if the model declined.
    pub text: String,
    /// What it cost.
    pub usage: Usage,
}

impl Reply {
    /// An answer and its cost.
    pub fn new(text: impl Into<String>, usage: Usage) -> Self {
        Self { text: text.into(), usage }
    }
}

/// How likely a model finds each of several answers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ranking {
    /// The log-likelihood of each option, in the order given.
    pub scores: Vec<f64>,
    /// What it cost.
    pub usage: Usage,
}

impl Ranking {
    /// Scores and their cost.
    pub fn new(scores: Vec<f64>, usage: Usage) -> Self {
        Self { scores, usage }
    }

    /// The options' indices, likeliest first.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.scores.len()).collect();
        order.sort_by(|&a, &b| self.scores[b].total_cmp(&self.scores[a]));
        order
    }
}

/// A language model that answers conversations.
pub trait ChatModel: Send {
    /// The model's name and every setting that can change an answer. Caches key on it, so it holds no secret.
    fn identity(&self) -> String;

    /// One result for each conversation, in order. They are answered together, and one's failure loses no other's answer.
    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply>>;

    /// Scores each option as the answer to a conversation. Only back ends that see likelihoods can.
    fn rank(&mut self, _conversation: &Conversation, _options: &[&str]) -> Result<Ranking> {
        Err(Error::Config(format!("{} cannot rank answers", self.identity())))
    }

    /// While `flag` is raised, questions that are not yet answered end with [`Error::Stopped`]. The back ends of this
    /// crate notice within about a second.
    fn stop_on(&mut self, _flag: Arc<AtomicBool>) {}
}
