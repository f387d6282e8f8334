//! How a command fails, and the exit code that follows.

use std::fmt::Display;

/// Why a command stopped.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The arguments, or a file that they name, are wrong.
    #[error("{0}")]
    Input(String),
    /// Anything else.
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn input(cause: impl Display) -> Self {
        Self::Input(cause.to_string())
    }

    pub fn other(cause: impl Display) -> Self {
        Self::Other(cause.to_string())
    }

    /// The same failure, with what followed from it.
    pub fn and(self, sequel: impl Display) -> Self {
        match self {
            Self::Input(cause) => Self::Input(format!("{cause}; {sequel}")),
            Self::Other(cause) => Self::Other(format!("{cause}; {sequel}")),
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Other(_) => 1,
        }
    }
}

impl From<langoal::Error> for Failure {
    fn from(error: langoal::Error) -> Self {
        if error.is_input() { Self::input(error) } else { Self::other(error) }
    }
}
