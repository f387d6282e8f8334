//! A model's files, from a folder, the Hugging Face cache or the hub, in that order.

mod download;
mod gguf;
mod hub;
#[cfg(feature = "hub")]
mod transfer;
mod weights;

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tokenizers::Tokenizer;

use download::Failure;
pub use download::{Download, on_download, stop_downloads};
use gguf::Gguf;
use hub::Repository;
pub(crate) use weights::{Stored, Weights};

use crate::error::excerpt;
use crate::http::variable;
use crate::stop::Stop;
use crate::{Error, Result};

const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

/// A file that the cache has, or knows to be absent, causes no request.
pub(crate) struct ModelFiles {
    model: String,
    /// Nothing for a folder.
    repository: Option<Repository>,
    /// The folder, or the cache's snapshot if it had the weights from the start.
    folder: Option<PathBuf>,
    /// The hub could not be asked for an optional file, so it is not asked for others.
    has_outage: Cell<bool>,
    /// One file that stands for all the others.
    gguf: Option<Gguf>,
    stop: Stop,
}

impl ModelFiles {
    pub fn new(model: &str, stop: Stop) -> Result<Self> {
        if model.trim().is_empty() {
            return Err(Error::Config("no model is named: give a hub name or a folder".into()));
        }
        let mut files = Self {
            model: model.to_owned(),
            repository: None,
            folder: None,
            has_outage: false.into(),
            gguf: None,
            stop,
        };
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
            files.refuse_pointer(&path)?;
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
        files.folder = repository.snapshot().filter(|snapshot| has_weights(snapshot));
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

    /// A file that not every model has. A cached model goes without one that the hub cannot be asked for.
    pub fn optional_text(&self, file: &str) -> Result<Option<String>> {
        let path = match self.has_outage.get() {
            true => self.on_disk(file),
            false => match self.find(file)? {
                Ok(path) => Some(path),
                Err(Failure::Absent) => None,
                Err(Failure::Other(_)) if self.folder.is_some() => {
                    self.has_outage.set(true);
                    None
                }
                Err(failure) => return Err(self.not_fetched(file, failure)),
            },
        };
        path.map(|path| self.read(file, &path)).transpose()
    }

    /// As [`optional_json`](Self::optional_json), but the file must be there or be known to be absent.
    pub fn decisive_json(&self, file: &str) -> Result<serde_json::Value> {
        match self.find(file)? {
            Err(failure @ Failure::Other(_)) => Err(self.not_fetched(file, failure)),
            _ => self.optional_json(file),
        }
    }

    /// A JSON file that not every model has, or else null.
    pub fn optional_json(&self, file: &str) -> Result<serde_json::Value> {
        self.optional_text(file)?.map_or(Ok(serde_json::Value::Null), |text| self.parse(file, &text))
    }

    fn refuse_pointer(&self, path: &Path) -> Result<()> {
        let mut start = [0; 23];
        if File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"version https://git-lfs"
        {
            let name = path.file_name().unwrap_or_default().display();
            return Err(self.unusable(format!("{name} is a Git LFS pointer: fetch the file with `git lfs pull`")));
        }
        Ok(())
    }

    fn read(&self, file: &str, path: &Path) -> Result<String> {
        self.refuse_pointer(path)?;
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
            match self.find(WEIGHTS)? {
                Ok(path) => vec![path],
                Err(Failure::Absent) if self.find(SHARD_INDEX)?.is_ok() => self.shards()?,
                Err(failure) => return Err(self.not_fetched(WEIGHTS, failure)),
            }
        };
        let mut weights = Weights::default();
        for path in paths {
            self.refuse_pointer(&path)?;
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
        self.find(file)?.map_err(|failure| self.not_fetched(file, failure))
    }

    /// The file on disk, or else from the hub. The outer error is a stop.
    fn find(&self, file: &str) -> Result<Result<PathBuf, Failure>> {
        let path = self.on_disk(file);
        let absence = || self.repository.as_ref()?.absence(file);
        let is_unknown = path.is_none() && !absence().is_some_and(|marker| marker.exists());
        let Some(repository) = self.repository.as_ref().filter(|_| is_unknown) else {
            return Ok(path.ok_or(Failure::Absent));
        };
        if hub::is_offline() {
            return Ok(Err(Failure::Other("HF_HUB_OFFLINE is set".into())));
        }
        let fetched = download::fetch(repository, file, &self.stop)?;
        if let (Err(Failure::Absent), Some(marker)) = (&fetched, absence()) {
            // A cache that cannot be written only costs the request again.
            let _ = marker.parent().map(|folder| fs::create_dir_all(folder).and_then(|()| File::create(&marker)));
        }
        Ok(fetched)
    }

    fn not_fetched(&self, file: &str, failure: Failure) -> Error {
        self.missing(match failure {
            Failure::Absent if self.repository.is_none() => format!("the folder has no {file}"),
            Failure::Absent => format!("the hub has no {file} under this name"),
            Failure::Other(reason) => format!("{} has no whole {file}, and {reason}", hub::cache_dir().display()),
        })
    }

    fn on_disk(&self, file: &str) -> Option<PathBuf> {
        match &self.repository {
            Some(repository) => repository.cached(file),
            None => Some(self.folder.as_ref()?.join(file)).filter(|path| path.is_file()),
        }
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
