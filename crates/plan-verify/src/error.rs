//! What can go wrong while reading or using a domain.

use std::path::PathBuf;

/// Why a domain, a state or a setting was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read, or what it holds is wrong.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// The operating system refused a read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The text is not well-formed TOML, JSON or PDDL.
    #[error("{0}")]
    Syntax(String),
    /// A value has the wrong type or is out of range.
    #[error("{place}: expected {expected}, found {found}")]
    Value {
        /// Where the value stands.
        place: String,
        /// What would be right.
        expected: String,
        /// What is there.
        found: String,
    },
    /// The same name is given twice.
    #[error("{place}: {name:?} is given twice")]
    Duplicate {
        /// Where the name stands.
        place: String,
        /// The name.
        name: String,
    },
    /// A name refers to nothing.
    #[error("{place}: unknown {kind} {name:?}{}", hint(closest))]
    Unknown {
        /// Where the name stands.
        place: String,
        /// What it should name: a goal, an item, a station or a key.
        kind: &'static str,
        /// The name.
        name: String,
        /// A known name that is spelled much like it.
        closest: Option<String>,
    },
    /// Goals wait for each other, so none of them could ever be first.
    #[error("goals wait for each other in a cycle: {}", cycle(path))]
    Cycle {
        /// Each goal comes `after` the next one; the last is the first again.
        path: Vec<String>,
    },
    /// An input is over one of the stated limits.
    #[error("more than {limit} {what}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
    },
    /// No sequence of steps to a goal was found.
    #[error("found no steps that lead to {goal}")]
    NoRoute {
        /// The goal.
        goal: String,
    },
    /// The search for a route stopped at a limit, so there may be one beyond it.
    #[error("the search for steps to {goal} reached its limit of {limit} {what}")]
    SearchLimit {
        /// The goal.
        goal: String,
        /// What was counted: `steps` or `states`.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
    },
    /// A PDDL file uses more than ADL with action costs.
    #[error("{place}: {feature} is not supported")]
    Unsupported {
        /// Where it stands.
        place: String,
        /// The construct, and the requirement that it belongs to.
        feature: String,
    },
}

impl Error {
    pub(crate) fn value(place: impl Into<String>, expected: impl Into<String>, found: impl ToString) -> Self {
        Self::Value { place: place.into(), expected: expected.into(), found: found.to_string() }
    }

    pub(crate) fn duplicate(place: impl Into<String>, name: &str) -> Self {
        Self::Duplicate { place: place.into(), name: shortened(name) }
    }

    pub(crate) fn unknown<'a>(
        place: impl Into<String>,
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let closest = crate::name::closest(name, known);
        Self::Unknown { place: place.into(), kind, name: shortened(name), closest }
    }
}

/// The path, with the middle of a long one left out.
fn cycle(path: &[String]) -> String {
    const SHOWN: usize = 4;
    let list = |goals: &[String]| goals.iter().map(|goal| shortened(goal)).collect::<Vec<_>>().join(" -> ");
    if path.len() <= 3 * SHOWN {
        return list(path);
    }
    format!("{} -> ({} more) -> {}", list(&path[..SHOWN]), path.len() - 2 * SHOWN, list(&path[path.len() - SHOWN..]))
}

/// As much of a name as a message shows.
pub(crate) fn shortened(name: &str) -> String {
    name.chars().take(100).collect()
}

fn hint(closest: &Option<String>) -> String {
    closest.as_ref().map(|name| format!(" (did you mean {name:?}?)")).unwrap_or_default()
}
