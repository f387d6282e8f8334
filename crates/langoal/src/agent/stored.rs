//! An agent on disk: `agent.json` and `weights.safetensors`.

use std::path::Path;

use candle_core::Device;
use fused_nn::{Backend, Params};
use serde::{Deserialize, Serialize};

use super::{Agent, Senses};
use crate::{Config, Error, Result, Spec, files, run};

pub(crate) const DESCRIPTION: &str = "agent.json";
pub(crate) const WEIGHTS: &str = "weights.safetensors";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    config: Config,
    spec: Spec,
    senses: Senses,
}

impl Agent {
    /// Exports the agent to a folder, as `agent.json` and `weights.safetensors`.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        self.files()?.iter().try_for_each(|(name, bytes)| files::write(&folder.join(name), bytes))
    }

    /// Loads what [`save`](Self::save) wrote, or a checkpoint, or a run's newest checkpoint that is whole.
    /// It needs no replay, guide or text encoder.
    pub fn load(folder: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let folder = folder.as_ref();
        let backend = Backend::for_device(device.clone());
        match folder.join(DESCRIPTION).exists() {
            true => Self::read(folder, backend),
            false => Ok(run::newest_agent(folder, &backend)?.content.agent),
        }
    }

    /// The settings and the environment of the agent in `folder`.
    pub(crate) fn described(folder: &Path) -> Result<(Config, Spec)> {
        files::read_json(&folder.join(DESCRIPTION), VERSION).map(|Description { config, spec, .. }| (config, spec))
    }

    pub(crate) fn read(folder: &Path, backend: Backend) -> Result<Self> {
        let path = folder.join(DESCRIPTION);
        let Description { config, spec, senses, .. } = files::read_json(&path, VERSION)?;
        let fits = config.validate().and_then(|()| spec.check()).and_then(|()| senses.fit(&config, &spec));
        if !fits.map_err(|error| Error::damaged(&path, error))? {
            return Err(Error::damaged(&path, "its codebook or vocabulary does not fit its settings"));
        }
        let path = folder.join(WEIGHTS);
        let weights = files::read_tensors(&path, &Device::Cpu)?;
        // Counting first keeps a wrong size in the settings from being allocated.
        let wanted = Self::new(&config, spec.clone(), senses.clone(), Params::counting())?.parameters();
        let found: usize = weights.values().map(|tensor| tensor.elem_count()).sum();
        if found != wanted {
            return Err(Error::damaged(&path, format!("it holds {found} parameters, and the agent has {wanted}")));
        }
        let agent = Self::new(&config, spec, senses, Params::new(0, backend))?;
        agent.params.load(&weights).map_err(|error| match error {
            fused_nn::Error::Missing(_) | fused_nn::Error::Shape { .. } => Error::damaged(&path, error),
            of_the_device => of_the_device.into(),
        })?;
        Ok(agent)
    }

    /// The name and content of each file. An agent that has diverged is refused.
    pub(crate) fn files(&self) -> Result<[(&'static str, Vec<u8>); 2]> {
        let weights = self.params.tensors();
        for (name, tensor) in &weights {
            if !tensor.sum_all()?.to_scalar::<f32>()?.is_finite() {
                return Err(Error::Diverged(name.clone()));
            }
        }
        let (config, spec, senses) = (self.config.without_secrets(), self.spec.clone(), self.senses.clone());
        let description = files::json(&Description { version: VERSION, config, spec, senses })?;
        Ok([(WEIGHTS, files::tensor_bytes(&weights)?), (DESCRIPTION, description)])
    }
}
