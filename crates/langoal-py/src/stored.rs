//! A stored agent, played in its environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use langoal::guide::GuideKind;
use langoal::{Agent, Checkpoint, Device, Result, Run};
use langoal_cli::Gif;
use pyo3::prelude::*;

use crate::caller::Caller;
use crate::guide::LateEncoder;
use crate::task::{EnvParts, task};
use crate::{exception, settings_of, to_json, value_error};

/// The most steps of a GIF.
const MOST_STEPS: usize = 10_000;

/// The settings, the environment unless it is Crafter, and a function as the guide.
type Setup = (Vec<(String, String)>, Option<EnvParts>, Option<Py<PyAny>>);

/// The agent in `folder`, or else the one that is built in.
pub fn load(folder: Option<&Path>) -> Result<Agent> {
    folder.map_or_else(langoal_cli::trained_agent, |folder| Agent::load(folder, &Device::Cpu))
}

/// A run, an exported agent or the built-in one.
#[pyclass(frozen, module = "langoal._native")]
pub struct Stored {
    /// The folder, if it is a run's.
    run: Option<PathBuf>,
    agent: Agent,
    /// The environment's spec, as JSON.
    #[pyo3(get)]
    spec: String,
    #[pyo3(get)]
    is_crafter: bool,
    #[pyo3(get)]
    task_name: Option<String>,
}

#[pymethods]
impl Stored {
    #[new]
    fn new(py: Python<'_>, folder: Option<PathBuf>) -> PyResult<Self> {
        let folder = folder.map(std::path::absolute).transpose()?;
        let agent = py.detach(|| load(folder.as_deref())).map_err(exception)?;
        Ok(Self {
            run: folder.filter(|folder| Run::has_begun(folder)),
            spec: to_json(agent.spec())?,
            is_crafter: agent.spec().is_crafter() && agent.spec().interface.is_none(),
            task_name: agent.task_name().map(String::from),
            agent,
        })
    }

    fn evaluate(&self, py: Python<'_>, setup: Setup, alone: bool) -> PyResult<String> {
        let evaluate = |checkpoint: &mut Checkpoint, caller: &Caller| {
            let evaluation = if alone { checkpoint.evaluate_alone() } else { checkpoint.evaluate() };
            evaluation.inspect(|evaluation| caller.warn(evaluation.warning().as_slice()))
        };
        to_json(&self.play(py, setup, false, evaluate)?)
    }

    fn diagnose(&self, py: Python<'_>, setup: Setup) -> PyResult<BTreeMap<String, f64>> {
        self.play(py, setup, true, |checkpoint, _| checkpoint.diagnose())
    }

    /// `sizes` are the seed, the steps, the scale and the steps a second.
    fn watch(
        &self,
        py: Python<'_>,
        setup: Setup,
        out: PathBuf,
        orders: Vec<String>,
        sizes: (u64, usize, usize, u16),
    ) -> PyResult<()> {
        let (seed, steps, scale, fps) = sizes;
        langoal::fused_nn::Error::within("steps", steps, 1, MOST_STEPS).map_err(value_error)?;
        let gif = Gif::new(out, scale, fps).map_err(exception)?;
        let orders: Vec<&str> = orders.iter().map(String::as_str).collect();
        let written = self.play(py, setup, false, |checkpoint, _| {
            // The first moment is the reset, which is no step.
            let moments = checkpoint.watch(seed, steps + 1, &orders)?;
            Ok(gif.write(checkpoint, &moments))
        })?;
        Ok(written.map(drop)?)
    }
}

impl Stored {
    /// Work that `is_wide` plays more environments side by side than training did.
    fn play<T: Send>(
        &self,
        py: Python<'_>,
        (settings, env, guide): Setup,
        is_wide: bool,
        work: impl FnOnce(&mut Checkpoint, &Caller) -> Result<T> + Send,
    ) -> PyResult<T> {
        let settings = settings_of(&settings);
        let config = match &self.run {
            Some(run) => Run::config(run, &settings),
            None => settings.resume(self.agent.config()),
        };
        let config = config.map_err(exception)?;
        let needs_function = config.agent.is_guided() && config.guide.kind == GuideKind::Own;
        if needs_function && guide.is_none() {
            return Err(value_error("a function guided this run: pass it as guide"));
        }
        // The result would bear the name of the run's own guide.
        if guide.is_some() && !needs_function && (self.agent.domain().is_some() || !config.agent.is_guided()) {
            return Err(value_error("no function guided this run: leave guide out, or give it to an Agent"));
        }
        Caller::serve(py, config.threads, |caller| {
            let task =
                task(caller, &config, env, config.train.envs == 1 && !is_wide, self.agent.domain().cloned(), guide)?;
            let task = task.with_encoder(LateEncoder::new(&config));
            let mut checkpoint = match &self.run {
                Some(run) => Checkpoint::open(run, &task, &config)?,
                None => Checkpoint::of_agent(self.agent.clone(), &task, &config)?,
            };
            caller.stop_on(checkpoint.stop_flag());
            caller.warn(checkpoint.warnings());
            work(&mut checkpoint, caller)
        })
    }
}
