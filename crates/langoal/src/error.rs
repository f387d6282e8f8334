//! What can go wrong, and whose fault it is.

use std::path::{Path, PathBuf};

use crate::guide::GuideError;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an agent could not be built, trained, saved or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument is wrong.
    #[error("{0}")]
    Config(String),
    /// A field of an observation has another shape than its environment's [`Spec`](crate::Spec) says.
    #[error("the observation's field `{field}` has shape {found:?}, but its space says {expected:?}")]
    Shape {
        /// The field's name.
        field: String,
        /// The shape in the space.
        expected: Vec<usize>,
        /// The shape observed.
        found: Vec<usize>,
    },
    /// The environment failed, or broke its own [`Spec`](crate::Spec) in another way.
    #[error("the environment failed: {0}")]
    Env(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// An intrinsic reward or a captioner of the user's failed.
    #[error("{name} failed: {source}")]
    Function {
        /// Which one, in words.
        name: String,
        /// What it returned, or what is wrong with that.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// An action is of the wrong kind, out of bounds or NaN.
    #[error("the action is refused: {0}")]
    Action(String),
    /// The guide failed. The trainer is back where the iteration began, and can be saved.
    #[error(transparent)]
    Guide(GuideError),
    /// The text encoder failed.
    #[error(transparent)]
    Encoder(#[from] lang_guide::Error),
    /// A tensor operation failed.
    #[error(transparent)]
    Network(fused_nn::Error),
    /// The named parameter, or its gradient, is no longer finite.
    #[error("training diverged: `{0}` or its gradient is NaN or infinite")]
    Diverged(String),
    /// A file could not be read or written.
    #[error("cannot {doing} {}: {source}", path.display())]
    Io {
        /// What was tried: `read`, `write` and so on.
        doing: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// A stored file is not what was written, or is of a later format.
    #[error("cannot use {}: {reason}", path.display())]
    Damaged {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// Another process is training in this folder.
    #[error("{} is in use by another process", .0.display())]
    Busy(PathBuf),
    /// The stop flag was raised.
    #[error("stopped on request")]
    Stopped,
}

impl Error {
    /// An [`Error::Env`], for an [`Env`](crate::Env) to return. It takes a message or any error.
    pub fn env(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Env(cause.into())
    }

    /// Whether a setting or a file must change. Otherwise the same call may succeed later.
    pub fn is_input(&self) -> bool {
        match self {
            Self::Config(_) | Self::Shape { .. } | Self::Action(_) | Self::Damaged { .. } => true,
            Self::Guide(error) => error.is_input(),
            Self::Encoder(error) => error.is_input(),
            Self::Io { doing, .. } => matches!(*doing, "read" | "create"),
            Self::Env(_)
            | Self::Function { .. }
            | Self::Network(_)
            | Self::Diverged(_)
            | Self::Busy(_)
            | Self::Stopped => false,
        }
    }

    /// Whether it interrupted a rollout and left the trainer as it was before that, so that a run saves first.
    pub fn is_resumable(&self) -> bool {
        matches!(
            self,
            Self::Stopped
                | Self::Guide(_)
                | Self::Encoder(_)
                | Self::Env(_)
                | Self::Function { .. }
                | Self::Shape { .. }
        )
    }

    pub(crate) fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
        if holds { Ok(()) } else { Err(Self::Config(message())) }
    }

    pub(crate) fn io(doing: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { doing, path: path.into(), source }
    }

    pub(crate) fn damaged(path: &Path, reason: impl std::fmt::Display) -> Self {
        Self::Damaged { path: path.into(), reason: reason.to_string() }
    }
}

impl From<GuideError> for Error {
    fn from(error: GuideError) -> Self {
        if error.is_stopped() { Self::Stopped } else { Self::Guide(error) }
    }
}

impl From<fused_nn::Error> for Error {
    fn from(error: fused_nn::Error) -> Self {
        match error {
            fused_nn::Error::Setting(message) => Self::Config(message),
            fused_nn::Error::NotFinite(name) => Self::Diverged(name),
            other => Self::Network(other),
        }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Network(error.into())
    }
}
