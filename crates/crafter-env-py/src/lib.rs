//! `crafter_env._native`: the crate `crafter-env` as Python classes.
//!
//! The public API is the Python package in `python/crafter_env`, which checks arguments and builds spaces and `info`.
//! `_native.pyi` there holds the types of everything here.

mod batch;
mod game;
mod tables;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

/// The game itself. Use `crafter_env`, whose API is stable.
#[pymodule]
mod _native {
    #[pymodule_export]
    use super::batch::{Batch, cores};
    #[pymodule_export]
    use super::game::{Game, Renderer};
    #[pymodule_export]
    use super::tables::tables;
}

/// The Python exception for an error of the game.
fn exception(error: crafter_env::Error) -> PyErr {
    match error {
        crafter_env::Error::Threads { .. } => PyOSError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
