//! Everything that can go wrong.

use std::path::PathBuf;

/// Why the game refused a request. The game is unchanged after any of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An index names no action, cell or the like.
    #[error("{kind} {index} is out of range: it must be below {count}")]
    OutOfRange {
        /// What the index should have named.
        kind: &'static str,
        /// The index given.
        index: usize,
        /// How many there are.
        count: usize,
    },
    /// A step came after death or the time limit.
    #[error("the episode has ended: reset the game before the next step")]
    EpisodeOver,
    /// A size is too small or too large.
    #[error("{name} is {value}, but it must be from {min} to {max}")]
    Size {
        /// Which size.
        name: &'static str,
        /// The value given.
        value: usize,
        /// The least allowed.
        min: usize,
        /// The most allowed.
        max: usize,
    },
    /// A buffer or a view does not have the shape that the game needs.
    #[error("{name} has the shape {found:?}, but it must be {expected:?}")]
    Shape {
        /// Which argument.
        name: &'static str,
        /// The shape given.
        found: Vec<usize>,
        /// The shape needed.
        expected: Vec<usize>,
    },
    /// An array is transposed or has gaps.
    #[error("{name} must be contiguous and in row-major order")]
    Layout {
        /// Which argument.
        name: &'static str,
    },
    /// A file cannot be read or written.
    #[error("cannot use {path:?}: {source}")]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// A texture is missing, or is not a PNG of 16×16 pixels.
    #[error("cannot load the texture {path:?}: {reason}")]
    Texture {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A table of [`Rules`](crate::Rules) cannot be played.
    #[error("cannot use the rules{}: {reason}", path.as_ref().map(|path| format!(" in {path:?}")).unwrap_or_default())]
    Rules {
        /// The file, if they came from one.
        path: Option<PathBuf>,
        /// Which entry is wrong, and how.
        reason: String,
    },
    /// Bytes are not a snapshot that this version can restore.
    #[error("cannot restore the snapshot: {reason}")]
    Snapshot {
        /// What is wrong with them.
        reason: String,
    },
    /// A line of `stats.jsonl` is not an episode.
    #[error("the line is no episode's statistics: {reason}")]
    Stats {
        /// What is wrong with it.
        reason: String,
    },
    /// A score was asked of no episodes.
    #[error("the score needs a finished episode")]
    NoEpisodes,
    /// The threads of a batch did not start.
    #[error("cannot start the batch's threads: {reason}")]
    Threads {
        /// What the system said.
        reason: String,
    },
}

impl Error {
    pub(crate) fn check_size(name: &'static str, value: usize, min: usize, max: usize) -> Result<(), Self> {
        if (min..=max).contains(&value) { Ok(()) } else { Err(Self::Size { name, value, min, max }) }
    }

    pub(crate) fn check_shape(name: &'static str, found: &[usize], expected: &[usize]) -> Result<(), Self> {
        if found == expected {
            Ok(())
        } else {
            Err(Self::Shape { name, found: found.to_vec(), expected: expected.to_vec() })
        }
    }
}
