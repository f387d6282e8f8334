//! The question that LanGoal asks (its Appendix B), for any task, in fixed words.

use std::fmt::{self, Display};

use crate::{Conversation, Message};

/// What the model is told about one moment of play. Each entry is a short phrase, such as `2 wood`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[deprecated(note = "no guide uses it: describe the moment as a `guide::Scene`")]
pub struct Situation {
    /// What ails the player; nothing if all is well.
    pub status: Vec<String>,
    /// What the player holds.
    pub inventory: Vec<String>,
    /// What is in view.
    pub nearby: Vec<String>,
    /// The goals that are not yet reached. The instructions list all goals, so the reached ones are the rest.
    pub unreached: Vec<String>,
}

impl Situation {
    /// The lines on status, inventory and what is nearby. `Display` puts the unreached goals before them.
    pub fn surroundings(&self) -> String {
        let [status, inventory, nearby] =
            [list(&self.status, "fine"), list(&self.inventory, "nothing"), list(&self.nearby, "nothing")];
        format!("Status: {status}\nInventory: {inventory}\nNearby: {nearby}")
    }
}

impl Display for Situation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Unreached: {}\n{}", list(&self.unreached, "none"), self.surroundings())
    }
}

fn list(entries: &[String], empty: &str) -> String {
    if entries.is_empty() { empty.into() } else { entries.join(", ") }
}

/// Builds conversations that ask for goals. All that never changes goes in their preamble.
#[derive(Clone, Debug)]
#[deprecated(note = "no guide uses it: use `guide::GuideBuilder`, or build a `Conversation`")]
pub struct Prompt {
    preamble: Vec<Message>,
    label: &'static str,
}

impl Prompt {
    /// Asks for up to `count` of `goals`. `setting` is a sentence or two on what the game is.
    pub fn new(setting: &str, goals: &[impl AsRef<str>], count: usize) -> Self {
        let goals: Vec<&str> = goals.iter().map(AsRef::as_ref).collect();
        let (label, task, form) = if count > 1 {
            ("Goals:", format!("up to {count} goals"), "the goals, separated by commas")
        } else {
            ("Goal:", "the one goal".to_owned(), "the goal")
        };
        let instructions = format!(
            "{setting} The player wants to reach all of these goals: {}.\n\
             You are told the player's situation. Choose {task} that the player can reach soonest. Prefer unreached \
             goals, but repeat a reached one when it is needed. Reply in one line: \"{label}\" and then {form}.",
            goals.join(", ")
        );
        Self { preamble: vec![Message::system(instructions.trim_start())], label }
    }

    /// What a reply should start with. See [`LocalConfig::reply_start`](crate::LocalConfig::reply_start).
    pub fn reply_start(&self) -> &'static str {
        self.label
    }

    /// A reply that names `goals`, in the form that the instructions ask for.
    pub fn reply(&self, goals: &[impl AsRef<str>]) -> String {
        let goals: Vec<&str> = goals.iter().map(AsRef::as_ref).collect();
        format!("{} {}", self.label, goals.join(", ")).trim_end().to_owned()
    }

    /// Adds a worked example: a situation or a correction, and the goals that answer it.
    pub fn add_example(&mut self, question: impl Display, goals: &[impl AsRef<str>]) {
        self.preamble.extend([Message::user(question.to_string()), Message::assistant(self.reply(goals))]);
    }

    /// The conversation that asks about a [`Situation`], or puts any other question.
    pub fn ask(&self, question: impl Display) -> Conversation {
        Conversation::new(self.preamble.clone(), question.to_string())
    }
}
