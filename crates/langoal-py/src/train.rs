//! Training in a run's folder.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use langoal::{Checkpoint, Identity, Run};
use pyo3::prelude::*;

use crate::caller::Caller;
use crate::functions::{Functions, with_functions};
use crate::task::{EnvParts, task};
use crate::verify::Domain;
use crate::{exception, settings_of, to_json};

/// The spec of the run in `folder` as JSON, if it has a checkpoint.
#[pyfunction]
pub fn stored_spec(folder: PathBuf) -> PyResult<Option<String>> {
    Checkpoint::task_of(folder).map_err(exception)?.map(|(_, spec)| to_json(&spec)).transpose()
}

/// Trains or resumes the `run` of this folder, label and environment's arguments, and returns its evaluation as JSON.
///
/// `env` is `None` for Crafter, and `functions` begin with the guide.
///
/// After each iteration `report` gets the step, the budget, a line of progress and the
/// metrics, and says whether to go on. If it or a signal handler raises, the run is saved before that is passed on.
#[pyfunction]
pub fn train(
    run: (PathBuf, Option<String>, Option<BTreeMap<String, String>>),
    settings: Vec<(String, String)>,
    env: Option<EnvParts>,
    domain: Option<&Domain>,
    functions: (Option<Py<PyAny>>, Functions),
    report: Bound<'_, PyAny>,
    progress: bool,
) -> PyResult<String> {
    let (out, label, arguments) = run;
    let (guide, functions) = functions;
    let py = report.py();
    let mut settings = settings_of(&settings);
    if env.is_some() && !Run::has_begun(&out) {
        settings = settings.for_own_task(domain.is_some() || guide.is_some());
    }
    let config = Run::config(&out, &settings).map_err(exception)?;
    let domain = domain.map(|domain| domain.verifier.domain().clone());
    let report = Arc::new(report.unbind());
    let evaluation = Caller::serve(py, config.threads, |caller| {
        let is_crafter = env.is_none();
        let task = task(caller, &config, env, config.train.envs == 1, domain, guide)?;
        let task = with_functions(task, functions, caller, is_crafter)?;
        let mut run = Run::open_as(&out, &task, &config, &Identity::new(label, arguments))?;
        caller.stop_on(run.trainer().stop_flag());
        caller.warn(run.warnings());
        caller.warn(run.trainer().warnings());
        if progress {
            let line = format!("\rgrounding: {}\n", run.trainer().agent().describe_grounding());
            // A closed stderr is no reason not to train.
            let _ =
                caller.call(move |py| py.import("sys")?.getattr("stderr")?.call_method1("write", (line,)).map(drop));
        }
        let mut warned = run.trainer().warnings().len();
        let evaluation = run.train_with(|trainer, iteration| {
            caller.warn(&trainer.warnings()[warned..]);
            warned = trainer.warnings().len();
            let progress = trainer.progress();
            let mut metrics = iteration.metrics.clone();
            metrics.retain(|_, value| value.is_finite());
            let news = (progress.step, progress.steps, progress.to_string(), metrics);
            let report = report.clone();
            match caller.call(move |py| report.bind(py).call1(news)?.is_truthy()) {
                Ok(true) => return ControlFlow::Continue(()),
                Ok(false) => {}
                Err(raised) => caller.interrupt(raised),
            }
            ControlFlow::Break(())
        })?;
        caller.warn(evaluation.warning().as_slice());
        Ok(evaluation)
    })?;
    to_json(&evaluation)
}
