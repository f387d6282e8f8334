//! What can go wrong, and whose fault it is.

use std::fmt::Display;
use std::path::PathBuf;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded or asked. No message holds a secret, or a control character from a server.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument is wrong.
    #[error("{0}")]
    Config(String),
    /// A model is neither on disk nor within reach.
    #[error(
        "the model {model} is missing: {reason}. Give a folder that holds its config.json, tokenizer.json and \
         model.safetensors in place of the name, or set HF_HUB_CACHE to a Hugging Face cache that has it"
    )]
    MissingModel {
        /// The hub name or the folder.
        model: String,
        /// What was tried.
        reason: String,
    },
    /// A model's files are damaged, or are those of another kind of model.
    #[error("cannot use the model {model}: {reason}")]
    BadModel {
        /// The hub name or the folder.
        model: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The server turned the request down, and would do so again.
    #[error("{url} refused the request with status {status}: {message}")]
    Refused {
        /// The endpoint, without its query.
        url: String,
        /// The HTTP status.
        status: u16,
        /// The server's words, and what to check.
        message: String,
    },
    /// The model will not or cannot answer this question, as when a content filter stops it or it is too long.
    /// Other questions may well be answered.
    #[error("the question was declined: {0}")]
    Declined(String),
    /// The server gave no usable reply, however often it was tried.
    #[error("no answer from {url} after {attempts} attempt(s): {reason}")]
    Unavailable {
        /// The endpoint, without its query.
        url: String,
        /// How many requests were sent.
        attempts: u32,
        /// The last failure.
        reason: String,
    },
    /// The model used up its tokens before it began to answer.
    #[error(
        "the model used all of its {max_tokens} tokens before it answered: raise max_tokens, or turn its reasoning down"
    )]
    Truncated {
        /// The limit that was sent.
        max_tokens: u32,
    },
    /// A replay met a question that the cache does not hold.
    #[error("replay only, and the cache holds no answer of {model} to this question: {question}")]
    NotCached {
        /// The model and its settings.
        model: String,
        /// The start of the question.
        question: String,
    },
    /// The file given as a cache cannot serve as one.
    #[error("cannot use {} as an answer cache: {reason}", path.display())]
    BadCache {
        /// The file.
        path: PathBuf,
        /// Why not.
        reason: String,
    },
    /// An open cache could not be read or written.
    #[error("cannot update the answer cache {}: {reason}", path.display())]
    CacheIo {
        /// The file.
        path: PathBuf,
        /// What the system said.
        reason: String,
    },
    /// A tensor operation or a tokenizer failed.
    #[error("the model failed: {0}")]
    Compute(String),
    /// The stop flag was raised.
    #[error("stopped on request")]
    Stopped,
}

impl Error {
    /// Whether a setting or a file must change. Otherwise the same call may succeed later.
    pub fn is_input(&self) -> bool {
        match self {
            Self::Config(_) | Self::MissingModel { .. } | Self::BadModel { .. } => true,
            Self::NotCached { .. } | Self::BadCache { .. } | Self::Declined(_) => true,
            Self::Refused { status, .. } => !matches!(status, 402 | 429),
            Self::Unavailable { .. } | Self::Truncated { .. } | Self::CacheIo { .. } | Self::Compute(_) => false,
            Self::Stopped => false,
        }
    }

    /// Whether the server found fault with the request's body. That may be the question, or a setting.
    pub(crate) fn is_bad_request(&self) -> bool {
        matches!(self, Self::Refused { status: 400 | 413 | 422, .. })
    }

    pub(crate) fn compute(cause: impl Display) -> Self {
        Self::Compute(cause.to_string())
    }
}

impl From<candle_core::Error> for Error {
    fn from(cause: candle_core::Error) -> Self {
        Self::compute(cause)
    }
}

/// Someone else's text as one short line that is safe to print.
pub(crate) fn excerpt(text: &str) -> String {
    const LIMIT: usize = 300;
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control() || is_invisible(c)).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(LIMIT).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// Zero-width characters, and those that turn the direction of a terminal's text.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}
