//! The program's `report`.

use std::path::PathBuf;

use langoal_cli::{Failure, ReportOptions};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

use crate::value_error;

/// The report on `paths` as Markdown and as JSON. `outputs` are `html`, `svg`, `csv`, `figures` and `save`.
#[pyfunction]
pub fn report(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    labels: Vec<(String, String)>,
    outputs: [Option<PathBuf>; 5],
    budget: Option<u64>,
) -> PyResult<(String, String)> {
    let mut options = ReportOptions::default();
    options.paths = paths;
    options.labels = labels.into_iter().flat_map(<[String; 2]>::from).collect();
    [options.html, options.svg, options.csv, options.figures, options.save] = outputs;
    options.budget = budget;
    let report = py.detach(|| langoal_cli::report(&options)).map_err(|failure| match failure {
        Failure::Input(cause) => value_error(cause),
        Failure::Other(cause) => PyOSError::new_err(cause),
    })?;
    Ok((report.text, report.json))
}
