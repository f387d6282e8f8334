//! Hub names, and the cache that Python's `huggingface_hub` keeps them in.

use std::fs;
use std::path::{Path, PathBuf};

use super::variable;
use super::weights::Weights;

#[derive(Clone)]
pub(super) struct Repository {
    pub owner: String,
    pub name: String,
    /// A branch, a tag or a commit.
    pub revision: String,
}

impl Repository {
    /// Reads `owner/name` or `owner/name@revision`.
    pub fn named(model: &str) -> Option<Self> {
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let (id, revision) = model.split_once('@').unwrap_or((model, "main"));
        let (owner, name) = id.split_once('/')?;
        let is_valid = [owner, name].into_iter().chain(revision.split('/')).all(is_plain);
        is_valid.then(|| Self { owner: owner.into(), name: name.into(), revision: revision.into() })
    }

    pub fn folder_name(&self) -> String {
        format!("models--{}--{}", self.owner, self.name)
    }

    /// The cache's folder for this revision, if it has one.
    pub fn snapshot(&self) -> Option<PathBuf> {
        let folder = cache_dir().join(self.folder_name());
        let commit =
            fs::read_to_string(folder.join("refs").join(&self.revision)).unwrap_or_else(|_| self.revision.clone());
        Some(folder.join("snapshots").join(commit.trim())).filter(|snapshot| snapshot.is_dir())
    }

    /// The cache's copy of `file`, unless it is cut short.
    pub fn cached(&self, file: &str) -> Option<PathBuf> {
        Some(self.snapshot()?.join(file)).filter(|path| is_whole(path, file))
    }

    /// The empty file by which the cache remembers that this revision has no `file`.
    pub fn absence(&self, file: &str) -> Option<PathBuf> {
        let commit = self.snapshot()?.file_name()?.to_owned();
        Some(cache_dir().join(self.folder_name()).join(".no_exist").join(commit).join(file))
    }
}

/// Whether `path` holds all of `file`, as far as its format can tell.
pub(super) fn is_whole(path: &Path, file: &str) -> bool {
    let is_cut = |json: &[u8]| serde_json::from_slice::<serde::de::IgnoredAny>(json).is_err_and(|error| error.is_eof());
    match file.rsplit('.').next() {
        Some("safetensors") => Weights::default().add(path).is_ok(),
        Some("json") => fs::read(path).is_ok_and(|json| !is_cut(&json)),
        _ => path.is_file(),
    }
}

pub(super) fn is_offline() -> bool {
    let value = variable("HF_HUB_OFFLINE").or_else(|| variable("TRANSFORMERS_OFFLINE")).unwrap_or_default();
    matches!(value.trim().to_uppercase().as_str(), "1" | "ON" | "YES" | "TRUE")
}

/// A path with `~` and `$VARIABLES` filled in.
pub(super) fn expanded(path: &str) -> PathBuf {
    let home = || Some(std::env::home_dir()?.to_str()?.to_owned());
    shellexpand::full_with_context_no_errors(path, home, variable).as_ref().into()
}

fn path_in(name: &str) -> Option<PathBuf> {
    variable(name).map(|path| expanded(&path))
}

fn home() -> PathBuf {
    let caches = path_in("XDG_CACHE_HOME").unwrap_or_else(|| expanded("~/.cache"));
    path_in("HF_HOME").unwrap_or_else(|| caches.join("huggingface"))
}

pub(super) fn cache_dir() -> PathBuf {
    path_in("HF_HUB_CACHE").or_else(|| path_in("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| home().join("hub"))
}

/// The token in the environment, or else the one that `hf auth login` has stored.
#[cfg(feature = "hub")]
pub(super) fn token() -> Option<String> {
    let stored = || fs::read_to_string(path_in("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"))).ok();
    let token = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(stored)?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}
