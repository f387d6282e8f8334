//! Training in a run's folder, while the interpreter's main thread watches for signals.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use langoal::{Config, Run, Settings, Task, crafter};
use plan_verify::Verifier;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::task::{PythonGuide, gymnasium_task};
use crate::verify::Domain;
use crate::{exception, to_json, value_error};

/// The longest that a signal waits to be seen.
const POLL: Duration = Duration::from_millis(100);

/// The step, the budget, a line of progress, and the trainer's warnings so far.
type Report = (u64, u64, String, Vec<String>);

/// The task's name, its spec as JSON, and a maker of adapters.
type EnvParts = (String, String, Py<PyAny>);

fn task(config: &Config, env: Option<EnvParts>, domain: Option<&Domain>, guide: Option<Py<PyAny>>) -> PyResult<Task> {
    let mut verifier = domain.map(|domain| domain.verifier.clone());
    let mut task = match env {
        Some((name, spec, make)) => {
            gymnasium_task(serde_json::from_str(&spec).map_err(value_error)?, make).with_name(&name)
        }
        None => {
            verifier = Some(Verifier::new(crafter::domain()));
            crafter::task(config).map_err(exception)?
        }
    };
    if let Some(domain) = domain {
        task = task.with_domain(domain.verifier.domain().clone());
    }
    let Some(function) = guide else { return Ok(task) };
    let guide = PythonGuide { function: Arc::new(function), verifier };
    Ok(task.with_guide(move |_| Ok(Box::new(guide.clone()))))
}

/// Trains or resumes the run in `out`, and returns its `final.json`.
///
/// `env` is `None` for Crafter. `report` is
/// called with each new [`Report`]. If it or a signal handler raises, the run is saved before that is passed on.
#[pyfunction]
#[pyo3(signature = (out, settings, env, domain, guide, report))]
pub fn train(
    out: PathBuf,
    settings: Vec<(String, String)>,
    env: Option<EnvParts>,
    domain: Option<&Domain>,
    guide: Option<Py<PyAny>>,
    report: Bound<'_, PyAny>,
) -> PyResult<String> {
    let py = report.py();
    let mut settings = settings.iter().fold(Settings::new(), |all, (key, value)| all.with(key, value));
    if env.is_some() && !Run::has_begun(&out) {
        settings = settings.for_own_task(domain.is_some() || guide.is_some());
    }
    let config = Run::config(&out, &settings).map_err(exception)?;
    let task = task(&config, env, domain, guide)?;
    let mut run = py.detach(|| Run::open(&out, &task, &config)).map_err(exception)?;
    let stop = run.trainer().stop_flag();
    let opening = run.warnings().to_vec();
    let (sender, receiver) = mpsc::channel::<Report>();
    let receiver = Mutex::new(receiver);
    std::thread::scope(|scope| {
        let training = std::thread::Builder::new().spawn_scoped(scope, move || {
            run.train(|trainer| {
                let progress = trainer.progress();
                let warnings = [&opening, trainer.warnings()].concat();
                // The receiver outlives this thread.
                let _ = sender.send((progress.step, progress.steps, progress.to_string(), warnings));
            })
        })?;
        let mut raised = None;
        loop {
            let news = py.detach(|| receiver.lock().map(|receiver| receiver.recv_timeout(POLL)).ok());
            let seen = match news {
                Some(Ok(news)) if raised.is_none() => report.call1(news).map(drop),
                Some(Ok(_) | Err(RecvTimeoutError::Timeout)) => Ok(()),
                Some(Err(RecvTimeoutError::Disconnected)) | None => break,
            };
            if let Err(error) = seen.and_then(|()| py.check_signals()) {
                stop.store(true, Ordering::Relaxed);
                raised.get_or_insert(error);
            }
        }
        let outcome = py.detach(|| training.join()).map_err(|_| PyRuntimeError::new_err("the trainer panicked"))?;
        match (outcome, raised) {
            (Ok(evaluation), None) => to_json(&evaluation),
            (Ok(_) | Err(langoal::Error::Stopped), Some(raised)) => Err(raised),
            (Err(error), _) => Err(exception(error)),
        }
    })
}
