//! An environment and a guide that are written in Python.

use std::sync::Arc;

use langoal::guide::{Guide, GuideError};
use langoal::{Env, Error, Observation, Outcome, Result, Scene, Spec, Task};
use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use plan_verify::Verifier;
use pyo3::prelude::*;

/// One field of an observation, as `_spaces.pack` gives it.
#[derive(FromPyObject)]
pub enum Values<'py> {
    Numbers(PyReadonlyArray1<'py, f32>),
    Bytes(PyReadonlyArrayDyn<'py, u8>),
}

/// The observation whose fields hold `values`, in the order of `spec`'s space.
pub fn observation(spec: &Spec, values: Vec<Values>) -> Observation {
    let fields = spec.space.fields().iter().zip(values);
    fields.fold(Observation::new(), |observation, ((name, _), values)| match values {
        Values::Numbers(array) => observation.with_numbers(name, array.as_array().to_vec()),
        Values::Bytes(array) => {
            observation.with_bytes(name, array.shape(), array.as_array().iter().copied().collect::<Vec<_>>())
        }
    })
}

/// Drives an `_adapter.Adapter`, and keeps what its last reset or step showed.
struct PythonEnv {
    spec: Arc<Spec>,
    make: Arc<Py<PyAny>>,
    /// Made at the first reset, since the trainer also makes environments only to ask for their spec.
    adapter: Option<Py<PyAny>>,
    observation: Observation,
    scene: Scene,
}

/// The observation, the scene as JSON if there is one, the reward, `terminated`, `truncated` and the deeds.
type Shown<'py> = (Vec<Values<'py>>, Option<String>, f64, bool, bool, Vec<usize>);

impl PythonEnv {
    fn call(&mut self, method: &str, argument: impl for<'py> IntoPyObject<'py>) -> Result<Outcome> {
        let outcome = Python::attach(|py| -> PyResult<Outcome> {
            let adapter = match &self.adapter {
                Some(adapter) => adapter,
                None => self.adapter.insert(self.make.call0(py)?),
            };
            let shown = adapter.bind(py).call_method1(method, (argument,))?;
            let (values, scene, reward, terminated, truncated, deeds): Shown = shown.extract()?;
            self.observation = observation(&self.spec, values);
            let scene = scene.map(|json| serde_json::from_str(&json)).transpose();
            self.scene = scene.map_err(crate::value_error)?.unwrap_or_default();
            let mut outcome = Outcome::new(reward, terminated);
            outcome.truncated = truncated;
            outcome.deeds = deeds;
            Ok(outcome)
        });
        outcome.map_err(Error::env)
    }
}

impl Env for PythonEnv {
    fn spec(&self) -> Spec {
        Spec::clone(&self.spec)
    }

    fn reset(&mut self, seed: u64) -> Result<()> {
        self.call("reset", seed).map(drop)
    }

    fn step(&mut self, action: usize) -> Result<Outcome> {
        self.call("step", action)
    }

    fn step_continuous(&mut self, action: &[f32]) -> Result<Outcome> {
        self.call("step", action.to_vec())
    }

    fn observe(&self) -> Result<Observation> {
        Ok(self.observation.clone())
    }

    fn scene(&self) -> Scene {
        self.scene.clone()
    }
}

/// The task of the adapters that `make` returns. A batch of them is stepped under one hold of the GIL.
pub fn gymnasium_task(spec: Spec, make: Py<PyAny>) -> Task {
    let spec = Arc::new(spec);
    let make = Arc::new(make);
    let env = move || {
        Ok(PythonEnv {
            spec: spec.clone(),
            make: make.clone(),
            adapter: None,
            observation: Observation::new(),
            scene: Scene::default(),
        })
    };
    Task::new(env).with_serial_steps(|step| Python::attach(|_| step()))
}

/// Calls a function from the scenes, as JSON, to the goals for each.
#[derive(Clone)]
pub struct PythonGuide {
    pub function: Arc<Py<PyAny>>,
    /// Puts the goals that it understands into the domain's words, so that they are grounded.
    pub verifier: Option<Verifier>,
}

impl Guide for PythonGuide {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let ask = |py: Python<'_>| self.function.bind(py).call1((crate::to_json(&scenes)?,))?.extract();
        let answers: PyResult<Vec<Vec<String>>> = Python::attach(ask);
        let mut answers = answers.map_err(|raised| GuideError::Other(raised.into()))?;
        for text in answers.iter_mut().flatten() {
            if let Some(goal) = self.verifier.as_ref().and_then(|verifier| verifier.recognise(text).ok()) {
                *text = goal.phrase();
            }
        }
        Ok(answers)
    }
}
