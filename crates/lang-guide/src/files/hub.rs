//! Hub names, and the cache that Python's `huggingface_hub` keeps them in.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use super::variable;
use crate::Result;
use crate::stop::{POLL, Stop};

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

    fn folder_name(&self) -> String {
        format!("models--{}--{}", self.owner, self.name)
    }

    /// The cache's folder for this revision, if it has one.
    pub fn snapshot(&self) -> Option<PathBuf> {
        let folder = cache_dir().join(self.folder_name());
        let commit =
            fs::read_to_string(folder.join("refs").join(&self.revision)).unwrap_or_else(|_| self.revision.clone());
        Some(folder.join("snapshots").join(commit.trim())).filter(|snapshot| snapshot.is_dir())
    }

    /// Waits until no other process is fetching this model. A cache that cannot be locked is used without a lock.
    pub fn lock(&self, stop: &Stop) -> Result<Option<File>> {
        let folder = cache_dir().join(".locks").join(self.folder_name());
        let Ok(file) = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lang-guide.lock"))) else {
            return Ok(None);
        };
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            stop.sleep(POLL)?;
        }
        Ok(Some(file))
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

pub(super) fn cache_dir() -> PathBuf {
    let path = |name| variable(name).map(|path| expanded(&path));
    let home = || {
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| expanded("~/.cache"));
        path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"))
    };
    path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| home().join("hub"))
}
