//! A whole model in one safetensors file.

use std::path::Path;

use candle_core::{Device, Tensor, safetensors};
use fused_nn::{Backend, NamedTensors, Params};
use serde::{Deserialize, Serialize};

use crate::{Error, Language, Result, RssmConfig, Space, WorldModel};

const VERSION: u32 = 1;
/// The tensors that are not parameters: the header as JSON, and the captions' embeddings.
const HEADER: &str = "rssm/header";
const CAPTIONS: &str = "rssm/captions";

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    config: RssmConfig,
    space: Space,
    actions: usize,
    recall: usize,
    own_encoder: bool,
}

fn failed<'a, E: ToString>(verb: &'a str, path: &'a Path) -> impl Fn(E) -> Error + 'a {
    move |error| Error::Setting(format!("cannot {verb} the model {}: {}", path.display(), error.to_string()))
}

fn read(path: &Path) -> Result<(Header, NamedTensors)> {
    let tensors = safetensors::load(path, &Device::Cpu)?;
    let json: Vec<u8> = tensors.get(HEADER).ok_or_else(|| Error::Missing(HEADER.into()))?.to_vec1()?;
    let header: serde_json::Value = serde_json::from_slice(&json).map_err(candle_core::Error::wrap)?;
    Error::require(header["version"] == VERSION, || {
        format!("its version is {}, and this library reads version {VERSION}", header["version"])
    })?;
    Ok((serde_json::from_value(header).map_err(candle_core::Error::wrap)?, tensors))
}

impl WorldModel {
    /// Writes the settings, the space and every parameter in the model's scope. An old file is replaced only once the
    /// new one is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let header = Header {
            version: VERSION,
            config: self.config.clone(),
            space: self.space.clone(),
            actions: self.actions,
            recall: self.recall,
            own_encoder: self.has_own_encoder,
        };
        let unscoped = |(name, tensor): (String, Tensor)| (name[self.params.prefix().len()..].to_owned(), tensor);
        let mut tensors: NamedTensors = self.params.tensors().into_iter().map(unscoped).collect();
        let json = serde_json::to_vec(&header).map_err(failed("write", path))?;
        tensors.insert(HEADER.into(), Tensor::new(json, &Device::Cpu)?);
        tensors.extend(self.heads.language.as_ref().map(|language| (CAPTIONS.into(), language.captions.clone())));
        let partial = path.with_added_extension("partial");
        safetensors::save(&tensors, &partial).map_err(failed("write", path))?;
        std::fs::rename(partial, path).map_err(failed("write", path))
    }

    /// The model that was [saved](Self::save) at `path`. Its [`params`](Self::params) can be trained further.
    pub fn load(path: impl AsRef<Path>, backend: &Backend) -> Result<Self> {
        let load = || {
            let (Header { config, space, actions, recall, own_encoder, .. }, tensors) = read(path.as_ref())?;
            Error::require(!own_encoder, || "it has an encoder of its own: build it, and call `load_weights`".into())?;
            let captions = tensors.get(CAPTIONS).map(|captions| captions.to_device(backend.device())).transpose()?;
            let language = captions.map(|captions| Language::new(captions).with_recall(recall));
            // A damaged header must not make it allocate more than the file holds.
            let sizes = Params::counting();
            Self::new(&sizes, &config, &space, actions, language.as_ref())?;
            let held: usize = tensors.values().map(Tensor::elem_count).sum();
            Error::require(sizes.count() <= held, || "it has fewer weights than its settings ask for".into())?;
            let model = Self::new(&Params::new(0, backend.clone()), &config, &space, actions, language.as_ref())?;
            model.set_weights(tensors).map(|()| model)
        };
        load().map_err(failed("read", path.as_ref()))
    }

    /// Sets every parameter in this model's scope from a [saved](Self::save) one that was built the same way.
    pub fn load_weights(&self, path: impl AsRef<Path>) -> Result<()> {
        let load = || {
            let (header, tensors) = read(path.as_ref())?;
            Error::require(header.config == self.config && header.space == self.space, || {
                "it has other settings or another space".into()
            })?;
            self.set_weights(tensors)
        };
        load().map_err(failed("read", path.as_ref()))
    }

    fn set_weights(&self, mut tensors: NamedTensors) -> Result<()> {
        tensors.remove(HEADER);
        for (name, tensor) in &tensors {
            let is_finite = fused_nn::to_vec::<f32>(tensor)?.iter().all(|weight| weight.is_finite());
            Error::require(is_finite, || format!("`{name}` holds NaN or infinity"))?;
        }
        let scoped = |(name, tensor)| (format!("{}{name}", self.params.prefix()), tensor);
        self.params.load(&tensors.into_iter().map(scoped).collect())
    }

    /// The scope that the model was built in.
    pub fn params(&self) -> &Params {
        &self.params
    }
}
