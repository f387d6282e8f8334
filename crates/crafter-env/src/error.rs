//! Everything that can go wrong.

/// Why the game refused a request.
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
}
