//! What can go wrong.

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a layer could not be built, run or trained.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// candle refused an operation.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
    /// A size or setting is impossible.
    #[error("{0}")]
    Setting(String),
    /// A tensor does not fit the layer that it was given to.
    #[error("{what} has shape {found:?}, expected {expected:?}")]
    Shape {
        /// The tensor's role.
        what: String,
        /// The shape that would fit.
        expected: Vec<usize>,
        /// The shape given.
        found: Vec<usize>,
    },
    /// Saved tensors lack one that is needed.
    #[error("the saved tensors have no `{0}`")]
    Missing(String),
    /// A gradient held NaN or infinity. No parameter was changed.
    #[error("the gradient of `{0}` is NaN or infinite")]
    NotFinite(String),
}

impl Error {
    /// `Ok` if `holds`, else a [`Error::Setting`] that says `message`.
    pub fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
        if holds { Ok(()) } else { Err(Self::Setting(message())) }
    }

    /// Puts the path of a config's `table` before the key that a [`Error::Setting`] begins with.
    pub fn in_table(self, table: &str) -> Self {
        match self {
            Self::Setting(message) => Self::Setting(format!("{table}.{message}")),
            other => other,
        }
    }

    /// `Ok` if the setting `key` lies in the closed range, else a [`Error::Setting`] that begins with the key.
    pub fn within<T: PartialOrd + std::fmt::Display>(key: &str, value: T, least: T, most: T) -> Result<()> {
        Self::require(least <= value && value <= most, || format!("{key} ({value}) must be from {least} to {most}"))
    }

    /// `Ok` if the shapes are equal, else a [`Error::Shape`].
    pub fn same_shape(what: &str, found: &[usize], expected: &[usize]) -> Result<()> {
        if found == expected {
            return Ok(());
        }
        Err(Self::Shape { what: what.into(), expected: expected.to_vec(), found: found.to_vec() })
    }
}
