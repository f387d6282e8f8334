//! `langoal._native`: the crates `langoal` and `plan-verify` as Python classes.
//!
//! The public API is the Python package in `python/langoal`, which checks arguments and converts spaces. Specs, scenes
//! and results cross as JSON. `_native.pyi` there holds the types of everything here.

mod agent;
mod caller;
mod functions;
mod guide;
mod report;
mod stored;
mod task;
mod train;
mod verify;

use langoal::guide::GuideError;
use langoal::{Error, Settings};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// Every layer returns a new tensor, so training spends a tenth of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The trainer and the verifier. Use `langoal`, whose API is stable.
#[pymodule]
mod _native {
    #[pymodule_export]
    use super::agent::Agent;
    #[pymodule_export]
    use super::report::report;
    #[pymodule_export]
    use super::stored::Stored;
    #[pymodule_export]
    use super::train::{stored_spec, train};
    #[pymodule_export]
    use super::url_without_secrets;
    #[pymodule_export]
    use super::verify::{Domain, Pddl, name};
}

/// The URL as files may hold it.
#[pyfunction]
fn url_without_secrets(url: &str) -> String {
    lang_guide::url_without_secrets(url)
}

/// The Python exception for an error. One that the user's own code raised comes back as it was, with its traceback.
fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Env(cause) | Error::Function { source: cause, .. } | Error::Guide(GuideError::Other(cause)) => {
            cause.downcast::<PyErr>().map_or_else(|_| PyValueError::new_err(message), |raised| *raised)
        }
        Error::Stopped => PyKeyboardInterrupt::new_err(()),
        Error::Io { source, .. } => std::io::Error::new(source.kind(), message).into(),
        Error::Busy(_) => PyOSError::new_err(message),
        _ if error.is_input() => PyValueError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

fn value_error(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

fn settings_of(pairs: &[(String, String)]) -> Settings {
    pairs.iter().fold(Settings::new(), |all, (key, value)| all.with(key, value))
}

fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(value_error)
}
