//! Intrinsic rewards and captioners that are written in Python.

use std::sync::Arc;

use langoal::{Action, FunctionResult, Observation, Result, Shown, Step, StepFunction, Task};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes};

use crate::caller::Caller;
use crate::task::arrays;
use crate::to_json;

/// The rewards by name, and the captioner, each as a `_functions.Batched`.
pub type Functions = (Vec<(String, Py<PyAny>)>, Option<Py<PyAny>>);

#[derive(Clone)]
struct PythonFunction {
    batched: Arc<Py<PyAny>>,
    caller: Arc<Caller>,
    /// Crafter's. Python has the steps of its own environments, and needs only their episodes' seeds.
    deeds: Option<Arc<[String]>>,
}

/// `task` with `functions`.
pub fn with_functions(
    task: Task,
    (rewards, captioner): Functions,
    caller: &Arc<Caller>,
    is_crafter: bool,
) -> Result<Task> {
    let deeds = is_crafter.then(|| task.spec()).transpose()?.map(|spec| Arc::from(spec.deeds));
    let wrap = |batched| PythonFunction { batched: Arc::new(batched), caller: caller.clone(), deeds: deeds.clone() };
    let task = rewards.into_iter().fold(task, |task, (name, reward)| task.with_reward(&name, wrap(reward)));
    Ok(captioner.into_iter().map(wrap).fold(task, Task::with_captioner))
}

/// A step as `_functions.crafter_step` takes it.
fn crafter_step<'py>(py: Python<'py>, step: &Step, names: &[String]) -> PyResult<Bound<'py, PyAny>> {
    let fields = |own: &Observation| own.shapes().map(|(name, _)| name).zip(arrays(py, own)?).into_py_dict(py);
    let shown = |own: &Shown| PyResult::Ok((fields(&own.observation)?, to_json(&own.scene)?, fields(&own.info)?));
    let Step { episode, before, action, outcome, after, .. } = step;
    let action = if let Action::Discrete(index) = action { Some(index) } else { None };
    let deeds: Vec<_> = outcome.deeds.iter().map(|&deed| &names[deed]).collect();
    let result = (outcome.reward, outcome.terminated, outcome.truncated, deeds);
    (episode, shown(before)?, action, result, shown(after)?).into_bound_py_any(py)
}

impl<T: for<'py> FromPyObjectOwned<'py> + Send + 'static> StepFunction<T> for PythonFunction {
    fn call(&mut self, steps: &[Step]) -> FunctionResult<Vec<T>> {
        let Self { batched, deeds, .. } = self.clone();
        let steps = steps.to_vec();
        Ok(self.caller.call(move |py| {
            let convert = |step: &Step| match &deeds {
                Some(names) => crafter_step(py, step, names),
                None => step.episode.into_bound_py_any(py),
            };
            batched.bind(py).call1((steps.iter().map(convert).collect::<PyResult<Vec<_>>>()?,))?.extract()
        })?)
    }

    fn save(&self) -> FunctionResult<Vec<u8>> {
        let batched = self.batched.clone();
        Ok(self.caller.call(move |py| batched.bind(py).call_method0("save")?.extract())?)
    }

    fn restore(&mut self, state: &[u8]) -> FunctionResult<()> {
        let batched = self.batched.clone();
        let state = state.to_vec();
        Ok(self
            .caller
            .call(move |py| batched.bind(py).call_method1("restore", (PyBytes::new(py, &state),)).map(drop))?)
    }
}
