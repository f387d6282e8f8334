//! An environment that is written in Python.

use std::sync::{Arc, OnceLock};

use langoal::{Config, Env, Error, Observation, Outcome, Rendering, Result, Scene, Spec, Task, TimeStep, crafter};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray3, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use plan_verify::{Domain, Verifier};
use pyo3::prelude::*;

use crate::caller::Caller;
use crate::guide::PythonGuide;
use crate::value_error;

/// The task's name, its spec as JSON, and a maker of adapters.
pub type EnvParts = (String, String, Py<PyAny>);

/// One field of an observation, as `Reading.pack` gives it.
#[derive(FromPyObject)]
pub enum Values<'py> {
    Numbers(PyReadonlyArray1<'py, f32>),
    Bytes(PyReadonlyArrayDyn<'py, u8>),
}

/// The observation's fields, the scene as JSON if there is one, the deeds, and which actions are allowed.
pub type Shown<'py> = (Vec<Values<'py>>, Option<String>, Vec<usize>, Option<Vec<bool>>);

/// The step that showed this after `outcome`, which gets the deeds.
pub fn time_step(spec: &Spec, (values, scene, deeds, allowed): Shown, mut outcome: Outcome) -> PyResult<TimeStep> {
    let fields = spec.space.fields().iter().zip(values);
    let observation = fields.fold(Observation::new(), |observation, ((name, _), values)| match values {
        Values::Numbers(array) => observation.with_numbers(name, array.as_array().to_vec()),
        Values::Bytes(array) => {
            let bytes = array.as_array().as_standard_layout().as_slice().unwrap_or_default().to_vec();
            observation.with_bytes(name, array.shape(), bytes)
        }
    });
    outcome.deeds = deeds;
    let mut step = TimeStep::new(observation, Some(outcome));
    step.scene = scene.map(|json| serde_json::from_str(&json)).transpose().map_err(value_error)?;
    step.allowed = allowed;
    Ok(step)
}

/// An array for each field of `observation`, as `Reading.unpack` takes them.
pub fn arrays<'py>(py: Python<'py>, observation: &Observation) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let array = |(name, shape): (&str, &[usize])| match observation.numbers(name) {
        Some(numbers) => Ok(PyArray1::from_slice(py, numbers).into_any()),
        None => Ok(PyArray1::from_slice(py, observation.bytes(name).unwrap_or_default()).reshape(shape)?.into_any()),
    };
    observation.shapes().map(array).collect()
}

/// What the environments of a task share.
struct Shared {
    spec: Spec,
    make: Py<PyAny>,
    /// Whether only one environment is played at a time.
    is_single: bool,
    caller: Arc<Caller>,
}

/// Drives an `_adapter.Adapter`, and keeps what its last reset or step showed.
struct PythonEnv {
    shared: Arc<Shared>,
    /// Made at the first call, since the trainer also makes environments only to ask for their spec.
    adapter: Arc<OnceLock<Py<PyAny>>>,
    shown: TimeStep,
}

impl PythonEnv {
    fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Bound<'_, PyAny>, &Spec) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        if self.shared.caller.is_interrupted() {
            return Err(Error::Stopped);
        }
        let shared = self.shared.clone();
        let adapter = self.adapter.clone();
        let outcome = self.shared.caller.call(move |py| {
            let adapter = match adapter.get() {
                Some(adapter) => adapter,
                None => shared.make.call1(py, (shared.is_single,)).map(|made| adapter.get_or_init(|| made))?,
            };
            call(adapter.bind(py), &shared.spec)
        });
        outcome.map_err(Error::env)
    }

    fn advance(
        &mut self,
        method: &'static str,
        argument: impl for<'py> IntoPyObject<'py> + Send + 'static,
    ) -> Result<Outcome> {
        self.shown = self.call(move |adapter, spec| {
            let (shown, reward, terminated, truncated) = adapter.call_method1(method, (argument,))?.extract()?;
            let mut outcome = Outcome::new(reward, terminated);
            outcome.truncated = truncated;
            time_step(spec, shown, outcome)
        })?;
        Ok(self.shown.outcome.take().unwrap_or_default())
    }
}

/// Each evaluation in training makes new environments, so the old ones are closed as they go.
impl Drop for PythonEnv {
    fn drop(&mut self) {
        let adapter = self.adapter.clone();
        let close = move |py: Python<'_>| {
            let failure = adapter.get().and_then(|adapter| adapter.call_method0(py, "close").err());
            failure.into_iter().for_each(|raised| raised.write_unraisable(py, None));
        };
        self.shared.caller.post(Box::new(move || Python::attach(close)));
    }
}

impl Env for PythonEnv {
    fn spec(&self) -> Spec {
        self.shared.spec.clone()
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.advance("reset", seed).map(drop)
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        self.advance("step", action)
    }

    fn step_continuous(&mut self, action: &[f32]) -> Result<Outcome> {
        self.advance("step", action.to_vec())
    }

    fn observe(&self) -> Result<Observation> {
        Ok(self.shown.observation.clone())
    }

    fn scene(&self) -> Scene {
        self.shown.scene.clone().unwrap_or_default()
    }

    fn allowed(&self) -> Option<Vec<bool>> {
        self.shown.allowed.clone()
    }

    fn render(&self) -> Result<Option<Rendering>> {
        let picture = self.call(|adapter, _| {
            let picture: Option<PyReadonlyArray3<u8>> = adapter.call_method0("render")?.extract()?;
            Ok(picture.map(|picture| picture.as_array().as_standard_layout().into_owned()))
        })?;
        picture.map(|rgb| Rendering::new([rgb.dim().1, rgb.dim().0], rgb.as_slice().unwrap_or_default())).transpose()
    }
}

/// The task of `env`, or else Crafter, with any `domain` and `guide`. The `caller` steps a whole batch at a time.
pub fn task(
    caller: &Arc<Caller>,
    config: &Config,
    env: Option<EnvParts>,
    is_single: bool,
    domain: Option<Domain>,
    guide: Option<Py<PyAny>>,
) -> Result<Task> {
    let (mut task, domain) = match env {
        Some((name, spec, make)) => {
            let spec = serde_json::from_str(&spec).map_err(|error| Error::Config(format!("its spaces: {error}")))?;
            let shared = Arc::new(Shared { spec, make, is_single, caller: caller.clone() });
            let blank = TimeStep::new(Observation::new(), None);
            let env = move || Ok(PythonEnv { shared: shared.clone(), adapter: Arc::default(), shown: blank.clone() });
            let caller = caller.clone();
            let task = Task::new(env).with_name(&name).with_executor(move |job| caller.post(job));
            (domain.iter().cloned().fold(task, Task::with_domain), domain)
        }
        None => (crafter::task(config)?, Some(crafter::domain())),
    };
    if let Some(function) = guide {
        let guide = PythonGuide::new(function, domain.map(Verifier::new), Some(caller.clone()));
        task = task.with_guide(move |_| Ok(Box::new(guide.clone())));
    }
    Ok(task)
}
