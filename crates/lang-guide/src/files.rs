//! A model's files, from a folder, the Hugging Face cache or the hub, in that order.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use candle_core::{Device, Tensor};
use serde::de::DeserializeOwned;
use tokenizers::Tokenizer;

use crate::error::excerpt;
use crate::stop::Stop;
use crate::{Error, Result};

const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

pub(crate) struct ModelFiles {
    model: String,
    is_folder: bool,
    stop: Stop,
}

impl ModelFiles {
    pub fn new(model: &str, stop: Stop) -> Result<Self> {
        let files = Self { model: model.to_owned(), is_folder: Path::new(model).is_dir(), stop };
        if model.trim().is_empty() {
            return Err(Error::Config("no model is named: give a hub name or a folder".into()));
        }
        let plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_hub_name = model.split_once('/').is_some_and(|(owner, name)| plain(owner) && plain(name));
        if files.is_folder || is_hub_name {
            Ok(files)
        } else {
            Err(files.missing("it is neither a folder nor a hub name of the form owner/name"))
        }
    }

    pub fn unusable(&self, reason: impl Display) -> Error {
        Error::BadModel { model: excerpt(&self.model), reason: excerpt(&reason.to_string()) }
    }

    fn missing(&self, reason: impl Display) -> Error {
        Error::MissingModel { model: excerpt(&self.model), reason: excerpt(&reason.to_string()) }
    }

    pub fn text(&self, file: &str) -> Result<String> {
        fs::read_to_string(self.get(file)?).map_err(|cause| self.unusable(format!("{file}: {cause}")))
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T> {
        let text = self.text(file)?;
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| self.unusable(format!("{file}: {cause}")))
    }

    /// The tokenizer, without whatever padding and truncation its file asks for.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let unusable = |cause| self.unusable(format!("tokenizer.json: {cause}"));
        let mut tokenizer = Tokenizer::from_bytes(self.text("tokenizer.json")?).map_err(unusable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unusable)?;
        Ok(tokenizer)
    }

    /// Every tensor, from one safetensors file or from its shards.
    pub fn weights(&self, device: &Device) -> Result<HashMap<String, Tensor>> {
        let known_to_be_sharded = self.on_disk(WEIGHTS).is_none() && self.on_disk(SHARD_INDEX).is_some();
        let paths = if known_to_be_sharded {
            self.shards()?
        } else {
            match self.get(WEIGHTS) {
                Ok(path) => vec![path],
                Err(_) if self.get(SHARD_INDEX).is_ok() => self.shards()?,
                Err(error) => return Err(error),
            }
        };
        let mut tensors = HashMap::new();
        for path in paths {
            let loaded = candle_core::safetensors::load(&path, device);
            tensors.extend(loaded.map_err(|cause| self.unusable(format!("{}: {cause}", path.display())))?);
        }
        Ok(tensors)
    }

    fn shards(&self) -> Result<Vec<PathBuf>> {
        #[derive(serde::Deserialize)]
        struct Index {
            weight_map: HashMap<String, String>,
        }
        let names: BTreeSet<String> = self.json::<Index>(SHARD_INDEX)?.weight_map.into_values().collect();
        if let Some(name) = names.iter().find(|name| name.contains(['/', '\\'])) {
            return Err(self.unusable(format!("{SHARD_INDEX} names {name}, which is outside the model's folder")));
        }
        names.iter().map(|name| self.get(name)).collect()
    }

    fn get(&self, file: &str) -> Result<PathBuf> {
        if let Some(path) = self.on_disk(file) {
            return Ok(path);
        }
        if self.is_folder {
            return Err(self.missing(format!("the folder has no {file}")));
        }
        let offline = variable("HF_HUB_OFFLINE")
            .is_some_and(|value| matches!(value.trim().to_uppercase().as_str(), "1" | "ON" | "YES" | "TRUE"));
        let fetched = if offline { Err("HF_HUB_OFFLINE is set".to_owned()) } else { self.download(file)? };
        fetched.map_err(|reason| self.missing(format!("{file} is not in {}, and {reason}", cache_dir().display())))
    }

    /// A blocked socket cannot be interrupted, so the download has a thread of its own, which a stop leaves behind.
    fn download(&self, file: &str) -> Result<Result<PathBuf, String>> {
        self.stop.check()?;
        let (sender, receiver) = std::sync::mpsc::channel();
        let model = self.model.clone();
        let file = file.to_owned();
        std::thread::spawn(move || sender.send(download(&model, &file)));
        Ok(self.stop.receive(&receiver)?.unwrap_or_else(|| Err("the download failed".into())))
    }

    fn on_disk(&self, file: &str) -> Option<PathBuf> {
        let folder = if self.is_folder {
            PathBuf::from(&self.model)
        } else {
            let repository = cache_dir().join(format!("models--{}", self.model.replace('/', "--")));
            let revision = fs::read_to_string(repository.join("refs").join("main")).ok()?;
            repository.join("snapshots").join(revision.trim())
        };
        Some(folder.join(file)).filter(|path| path.is_file())
    }
}

/// An environment variable; an empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The cache that Python's `huggingface_hub` uses.
fn cache_dir() -> PathBuf {
    let path = |name| variable(name).map(PathBuf::from);
    path("HF_HUB_CACHE").or_else(|| Some(path("HF_HOME")?.join("hub"))).unwrap_or_else(|| {
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
        caches.join("huggingface").join("hub")
    })
}

#[cfg(feature = "hub")]
fn download(model: &str, file: &str) -> Result<PathBuf, String> {
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let endpoint = endpoint.trim().trim_end_matches('/');
    // hf-hub sets no timeout, so on a dead network it would hang for minutes. Any status shows that the hub is there.
    let probe = format!("{endpoint}/{model}/resolve/main/config.json");
    crate::openai::agent(&probe, std::time::Duration::from_secs(10))
        .head(&probe)
        .call()
        .map_err(|cause| format!("the hub cannot be reached ({cause})"))?;

    let (owner, name) = hf_hub::split_id(model);
    let client = hf_hub::HFClient::builder().endpoint(endpoint).cache_dir(cache_dir()).retry_max_attempts(2);
    client
        .build_sync()
        .and_then(|client| client.model(owner, name).download_file().filename(file).send())
        .map_err(|cause| format!("the download failed ({cause})"))
}

#[cfg(not(feature = "hub"))]
fn download(_model: &str, _file: &str) -> Result<PathBuf, String> {
    Err("this build cannot download, as it lacks the `hub` feature".into())
}
