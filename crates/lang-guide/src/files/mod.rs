//! A model's files, from a folder, the Hugging Face cache or the hub, in that order.

mod download;
mod gguf;
mod hub;
mod weights;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tokenizers::Tokenizer;

use download::Failure;
pub use download::{Download, on_download};
use gguf::Gguf;
use hub::Repository;
pub(crate) use weights::{Stored, Weights};

use crate::error::excerpt;
use crate::http::variable;
use crate::stop::Stop;
use crate::{Error, Result};

const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

/// Ask for the weights last: a cached model that has them counts as whole, and causes no request.
pub(crate) struct ModelFiles {
    model: String,
    /// Nothing for a folder.
    repository: Option<Repository>,
    /// The folder, or the cache's snapshot if it is whole.
    folder: Option<PathBuf>,
    /// Held while a model is fetched, so that two processes do not write one file.
    _lock: Option<File>,
    /// One file that stands for all the others.
    gguf: Option<Gguf>,
    stop: Stop,
}

impl ModelFiles {
    pub fn new(model: &str, stop: Stop) -> Result<Self> {
        if model.trim().is_empty() {
            return Err(Error::Config("no model is named: give a hub name or a folder".into()));
        }
        let mut files = Self { model: model.to_owned(), repository: None, folder: None, _lock: None, gguf: None, stop };
        let path = hub::expanded(model);
        let is_gguf = |path: &Path| path.to_string_lossy().to_lowercase().ends_with("gguf");
        if path.is_dir() {
            let has_gguf = fs::read_dir(&path).into_iter().flatten().flatten().any(|entry| is_gguf(&entry.path()));
            if has_gguf && !has_weights(&path) {
                return Err(files.unusable("it is a folder of GGUF files: give the path of one"));
            }
            files.folder = Some(path);
            return Ok(files);
        }
        if is_gguf(&path) && path.is_file() {
            files.gguf = Some(Gguf::open(&path).map_err(|cause| files.unusable(format!("as a GGUF file: {cause}")))?);
            return Ok(files);
        }
        if is_gguf(&path) {
            return Err(files.missing("there is no such file, and a GGUF file is not downloaded: give its path"));
        }
        if path.exists() {
            return Err(files.unusable("it is a file: give the folder that holds config.json and the weights"));
        }
        let Some(repository) = Repository::named(model) else {
            return Err(files.missing("it is neither a folder nor a hub name of the form owner/name[@revision]"));
        };
        let whole = || repository.snapshot().filter(|snapshot| has_weights(snapshot));
        files.folder = whole();
        if files.folder.is_none() && !hub::is_offline() {
            files._lock = repository.lock(&files.stop)?;
            files.folder = whole();
        }
        files.repository = Some(repository);
        Ok(files)
    }

    pub fn unusable(&self, reason: impl Display) -> Error {
        Error::BadModel { model: excerpt(&self.model), reason: excerpt(&reason.to_string()) }
    }

    fn missing(&self, reason: impl Display) -> Error {
        Error::MissingModel { model: excerpt(&self.model), reason: excerpt(&reason.to_string()) }
    }

    pub fn text(&self, file: &str) -> Result<String> {
        match self.gguf.as_ref().and_then(|gguf| gguf.json(file)) {
            Some(json) => Ok(json.to_string()),
            None => self.read(file, &self.get(file)?),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T> {
        self.parse(file, &self.text(file)?)
    }

    /// A file that not every model has.
    pub fn optional_text(&self, file: &str) -> Result<Option<String>> {
        let path = match (self.on_disk(file), &self.repository) {
            (None, Some(repository)) if self.folder.is_none() && !hub::is_offline() => {
                match download::fetch(repository, file, &self.stop)? {
                    Err(Failure::Absent(_)) => None,
                    fetched => Some(fetched.map_err(|failure| self.not_fetched(file, failure))?),
                }
            }
            (path, _) => path,
        };
        path.map(|path| self.read(file, &path)).transpose()
    }

    /// A JSON file that not every model has, or else null.
    pub fn optional_json(&self, file: &str) -> Result<serde_json::Value> {
        self.optional_text(file)?.map_or(Ok(serde_json::Value::Null), |text| self.parse(file, &text))
    }

    fn read(&self, file: &str, path: &Path) -> Result<String> {
        let text = fs::read(path).map_err(Into::into).and_then(|bytes| plan_verify::decode(&bytes));
        text.map_err(|cause| self.unusable(format!("{file}: {cause}")))
    }

    fn parse<T: DeserializeOwned>(&self, file: &str, text: &str) -> Result<T> {
        serde_json::from_str(text).map_err(|cause| self.unusable(format!("{file}: {cause}")))
    }

    /// The tokenizer, without whatever padding and truncation its file asks for.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        if let Some(gguf) = &self.gguf {
            return gguf.tokenizer().map_err(|cause| self.unusable(cause));
        }
        let unusable = |cause| self.unusable(format!("tokenizer.json: {cause}"));
        let mut tokenizer = Tokenizer::from_bytes(self.text("tokenizer.json")?).map_err(unusable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unusable)?;
        Ok(tokenizer)
    }

    /// Every tensor, in a GGUF file, in one safetensors file or in its shards.
    pub fn weights(&self) -> Result<Weights<'_>> {
        if let Some(gguf) = &self.gguf {
            return Ok(Weights::of_gguf(gguf));
        }
        let known_to_be_sharded = self.on_disk(WEIGHTS).is_none() && self.on_disk(SHARD_INDEX).is_some();
        let paths = if known_to_be_sharded {
            self.shards()?
        } else {
            match self.get(WEIGHTS) {
                Ok(path) => vec![path],
                Err(Error::Stopped) => return Err(Error::Stopped),
                Err(_) if self.get(SHARD_INDEX).is_ok() => self.shards()?,
                Err(error) => return Err(error),
            }
        };
        let mut weights = Weights::default();
        for path in paths {
            weights.add(&path).map_err(|cause| self.unusable(format!("{}: {cause}", path.display())))?;
        }
        Ok(weights)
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
        let Some(repository) = &self.repository else {
            return Err(self.missing(format!("the folder has no {file}")));
        };
        if hub::is_offline() {
            return Err(self.not_fetched(file, Failure::Other("HF_HUB_OFFLINE is set".into())));
        }
        download::fetch(repository, file, &self.stop)?.map_err(|failure| self.not_fetched(file, failure))
    }

    fn not_fetched(&self, file: &str, failure: Failure) -> Error {
        let (Failure::Absent(reason) | Failure::Other(reason)) = failure;
        self.missing(format!("{file} is not in {}, and {reason}", hub::cache_dir().display()))
    }

    fn on_disk(&self, file: &str) -> Option<PathBuf> {
        let folder = self.folder.clone().or_else(|| self.repository.as_ref()?.snapshot())?;
        Some(folder.join(file)).filter(|path| path.is_file())
    }
}

fn has_weights(folder: &Path) -> bool {
    let has_shards = || {
        let index: serde_json::Value = serde_json::from_slice(&fs::read(folder.join(SHARD_INDEX)).ok()?).ok()?;
        Some(
            index["weight_map"]
                .as_object()?
                .values()
                .filter_map(|name| name.as_str())
                .all(|name| folder.join(name).is_file()),
        )
    };
    folder.join(WEIGHTS).is_file() || has_shards() == Some(true)
}
