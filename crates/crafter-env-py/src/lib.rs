//! `crafter_env._native`: the crate `crafter-env` as Python classes.
//!
//! The public API is the Python package in `python/crafter_env`, which checks arguments and builds spaces and `info`.
//! `_native.pyi` there holds the types of everything here.

mod batch;
mod game;
mod tables;

use std::sync::{Mutex, MutexGuard, TryLockError};

use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// The game itself. Use `crafter_env`, whose API is stable.
#[pymodule]
mod _native {
    #[pymodule_export]
    use super::batch::{Batch, cores};
    #[pymodule_export]
    use super::game::{Game, Renderer};
    #[pymodule_export]
    use super::tables::{load_rules, parse_rules, tables};
}

/// The Python exception for an error of the game.
fn exception(error: crafter_env::Error) -> PyErr {
    match error {
        crafter_env::Error::Threads { .. } => PyOSError::new_err(error.to_string()),
        crafter_env::Error::Io { ref source, .. } => std::io::Error::new(source.kind(), error.to_string()).into(),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// The state of an environment, unless another thread is working on it with the GIL released.
fn claim<T>(state: &Mutex<T>) -> PyResult<MutexGuard<'_, T>> {
    match state.try_lock() {
        Ok(guard) => Ok(guard),
        Err(TryLockError::Poisoned(error)) => Ok(error.into_inner()),
        Err(TryLockError::WouldBlock) => Err(PyRuntimeError::new_err(
            "another thread is using this environment: give each thread its own, or hold a lock around each call",
        )),
    }
}
