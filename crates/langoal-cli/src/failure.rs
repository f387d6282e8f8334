//! How a command fails, and the exit code that follows.

use std::fmt::Display;
use std::process::ExitCode;

use langoal::guide::GuideError;

use crate::output::note;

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
    pub(crate) fn input(cause: impl Display) -> Self {
        Self::Input(cause.to_string())
    }

    pub(crate) fn other(cause: impl Display) -> Self {
        Self::Other(cause.to_string())
    }

    /// The same failure, with what followed from it.
    pub(crate) fn and(self, sequel: impl Display) -> Self {
        match self {
            Self::Input(cause) => Self::Input(format!("{cause}; {sequel}")),
            Self::Other(cause) => Self::Other(format!("{cause}; {sequel}")),
        }
    }
}

/// Reports a command's failure, if it failed, and gives its exit code.
pub fn conclude(outcome: Result<(), Failure>) -> ExitCode {
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    format!("error: {failure}").lines().for_each(note);
    ExitCode::from(if matches!(failure, Failure::Input(_)) { 2 } else { 1 })
}

/// Prints the help or the version, or reports wrong arguments. clap quotes those, and they may hold a secret.
pub fn usage(error: &clap::Error) -> ExitCode {
    if error.use_stderr() {
        error.to_string().lines().for_each(note);
        return ExitCode::from(2);
    }
    match error.print() {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            conclude(Err(Failure::other(format!("cannot write to stdout: {error}"))))
        }
        _ => ExitCode::SUCCESS,
    }
}

impl From<GuideError> for Failure {
    fn from(error: GuideError) -> Self {
        if error.is_input() { Self::input(error) } else { Self::other(error) }
    }
}

impl From<langoal::Error> for Failure {
    fn from(error: langoal::Error) -> Self {
        if error.is_input() { Self::input(error) } else { Self::other(error) }
    }
}
