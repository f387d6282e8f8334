//! A guide that is written in Python, and a text encoder that a trained agent may never need.

use std::sync::{Arc, OnceLock};

use lang_guide::MiniLm;
use langoal::guide::{Guide, GuideError};
use langoal::{Config, Device, Scene, TextEncoder};
use plan_verify::Verifier;
use pyo3::prelude::*;

use crate::caller::Caller;

/// Calls a function from the scenes, as JSON, to the goals for each.
#[derive(Clone)]
pub struct PythonGuide {
    function: Arc<Py<PyAny>>,
    /// Puts the goals that it understands into the domain's words, so that they are grounded.
    verifier: Option<Verifier>,
    /// Without one, the function is called on the thread that asks.
    caller: Option<Arc<Caller>>,
}

impl PythonGuide {
    pub fn new(function: Py<PyAny>, verifier: Option<Verifier>, caller: Option<Arc<Caller>>) -> Self {
        Self { function: Arc::new(function), verifier, caller }
    }
}

impl Guide for PythonGuide {
    fn advise(&mut self, scenes: &[Scene]) -> Result<Vec<Vec<String>>, GuideError> {
        let function = self.function.clone();
        let scenes = crate::to_json(&scenes);
        let ask = move |py: Python<'_>| function.bind(py).call1((scenes?,))?.extract();
        let answers: PyResult<Vec<Vec<String>>> = match &self.caller {
            Some(caller) => caller.call(ask),
            None => Python::attach(ask),
        };
        let mut answers = answers.map_err(|raised| GuideError::Other(raised.into()))?;
        for text in answers.iter_mut().flatten() {
            if let Some(goal) = self.verifier.as_ref().and_then(|verifier| verifier.recognise(text).ok()) {
                *text = goal.phrase();
            }
        }
        Ok(answers)
    }
}

/// The config's encoder, which is loaded when the first goal turns up that the agent has never met.
pub struct LateEncoder {
    name: String,
    loaded: OnceLock<MiniLm>,
}

impl LateEncoder {
    pub fn new(config: &Config) -> Self {
        // The working folder may have changed by the time that it is loaded.
        let name = &config.language.encoder;
        let folder = std::fs::canonicalize(name).ok().and_then(|folder| folder.into_os_string().into_string().ok());
        Self { name: folder.unwrap_or_else(|| name.clone()), loaded: OnceLock::new() }
    }
}

impl TextEncoder for LateEncoder {
    fn dim(&self) -> usize {
        self.loaded.get().map_or(0, MiniLm::dim)
    }

    fn encode(&self, texts: &[&str]) -> lang_guide::Result<Vec<Vec<f32>>> {
        // The global pool would not survive a fork.
        let pool = langoal::fused_nn::thread_pool(1).map_err(|error| lang_guide::Error::Config(error.to_string()))?;
        pool.install(|| match self.loaded.get() {
            Some(encoder) => encoder.encode(texts),
            None => {
                MiniLm::load(&self.name, &Device::Cpu).and_then(|new| self.loaded.get_or_init(|| new).encode(texts))
            }
        })
    }
}
