//! The names in a run's folder, and the rules that keep a run from destroying what it finds there.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::path::{Component, Path, PathBuf};

use super::store;
use crate::config::{Config, Settings};
use crate::task::Evaluation;
use crate::{Error, Result, files};

pub const CONFIG: &str = "config.toml";
pub const LOGS: [&str; 2] = ["stats.jsonl", "metrics.jsonl"];
pub const FINAL: &str = "final.json";
pub const IDENTITY: &str = "identity.json";
pub const ANSWERS: &str = "answers.jsonl";
pub const TRANSCRIPT: &str = "transcript.jsonl";
const LOCK: &str = ".lock";
/// Where a run puts what it would otherwise have to drop.
const SET_ASIDE: &str = "set-aside";
/// As on Linux, a longer chain of links is taken for a circle.
const MOST_LINKS: usize = 40;

pub fn has_begun(run: &Path) -> bool {
    let has_lines = |name: &&str| run.join(name).metadata().is_ok_and(|file| file.len() > 0);
    LOGS.iter().any(has_lines) || !store::list(run).is_empty()
}

/// The config that the folder holds, if training has left anything there.
pub fn begun_with(run: &Path) -> Result<Option<Config>> {
    if !has_begun(run) {
        return Ok(None);
    }
    let path = run.join(CONFIG);
    if !path.exists() {
        return Err(Error::damaged(run, "it holds logs but no config.toml, so it is not a run to resume"));
    }
    Settings::new().with_file(&path)?.config().map(Some).map_err(|error| Error::damaged(&path, error))
}

/// Keeps other trainers out of the folder until the file is dropped.
pub fn lock(run: &Path) -> Result<File> {
    fs::create_dir_all(run).map_err(Error::io("create", run))?;
    let path = run.join(LOCK);
    let file = OpenOptions::new().create(true).write(true).truncate(false).open(&path);
    let file = file.map_err(Error::io("create", &path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::Busy(run.into())),
        Err(TryLockError::Error(error)) => Err(Error::io("lock", &path)(error)),
    }
}

/// Refuses to begin a run over someone's own `config.toml`. A run creates its logs before it writes one.
pub fn refuse_foreign_config(run: &Path) -> Result<()> {
    let path = run.join(CONFIG);
    Error::require(path.symlink_metadata().is_err() || LOGS.iter().all(|name| run.join(name).exists()), || {
        format!(
            "{} belongs to no run, and training here would replace it; rename it, or train in another folder",
            path.display()
        )
    })
}

/// Refuses an answer cache in a place that the run writes to itself.
pub fn refuse_cache_among_own_files(run: &Path, config: &Config) -> Result<()> {
    let Some(cache) = &config.guide.cache else { return Ok(()) };
    let place = resolve(cache, MOST_LINKS);
    let mut own = [CONFIG, IDENTITY, FINAL, TRANSCRIPT, LOCK, store::CHECKPOINTS, store::REPLAY, super::best::BEST]
        .into_iter()
        .chain(LOGS);
    Error::require(!own.any(|name| place.starts_with(resolve(&run.join(name), MOST_LINKS))), || {
        format!("guide.cache ({}) is one of the run's own files; name another file", cache.display())
    })
}

/// Where `path` leads, also if it does not exist yet.
fn resolve(path: &Path, links_left: usize) -> PathBuf {
    let mut place = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if part == Component::ParentDir {
            place.pop();
            continue;
        }
        let next = place.join(part);
        place = match fs::read_link(&next) {
            Ok(target) if links_left > 0 => resolve(&place.join(target), links_left - 1),
            _ => next,
        };
    }
    place
}

/// `path` if nothing is there, and otherwise the first free one of `STEM-2.EXTENSION`, `STEM-3.EXTENSION` and so on.
pub fn unused(path: PathBuf) -> PathBuf {
    let mut candidate = path.clone();
    let mut number = 1;
    while candidate.symlink_metadata().is_ok() {
        number += 1;
        candidate.set_file_name(format!("{}-{number}", path.file_stem().unwrap_or_default().display()));
        candidate.set_extension(path.extension().unwrap_or_default());
    }
    candidate
}

/// A new path for what is taken out of the run's file `name`.
pub fn place_aside(run: &Path, name: &str) -> Result<PathBuf> {
    let folder = run.join(SET_ASIDE);
    fs::create_dir_all(&folder).map_err(Error::io("write", &folder))?;
    // Under its plain name, a `stats.jsonl` there would pass for a run of its own.
    Ok(unused(folder.join(format!("old-{name}"))))
}

/// Makes `config.toml` hold `config`. If it held `before` with comments or other edits, that file is kept.
pub fn store_config(run: &Path, config: &Config, before: Option<&Config>, warnings: &mut Vec<String>) -> Result<()> {
    let path = run.join(CONFIG);
    let text = config.to_toml()?;
    if let Some(before) = before {
        let as_written = before.to_toml()?;
        if as_written == text {
            return Ok(());
        }
        if files::read(&path, files::MOST_STORED)? != as_written.as_bytes() {
            let aside = place_aside(run, CONFIG)?;
            fs::copy(&path, &aside).map_err(Error::io("write", &aside))?;
            warnings.push(format!("{} is written anew; the old one is {}", path.display(), aside.display()));
        }
    }
    files::write(&path, text.as_bytes())
}

/// Makes `final.json` hold `evaluation`. Another result that it held is kept under a new name.
pub fn store_evaluation(run: &Path, evaluation: &Evaluation) -> Result<()> {
    let path = run.join(FINAL);
    if files::read_json::<Evaluation>(&path, u32::MAX).is_ok_and(|stored| stored == *evaluation) {
        return Ok(());
    }
    retire_evaluation(run, evaluation.step)?;
    files::write(&path, &[files::json(evaluation)?, b"\n".into()].concat())
}

/// Renames `final.json`, if there is one, after the step that it evaluated, or else after `step`.
pub fn retire_evaluation(run: &Path, step: u64) -> Result<()> {
    let path = run.join(FINAL);
    if !path.exists() {
        return Ok(());
    }
    let step = files::read_json::<Evaluation>(&path, u32::MAX).map_or(step, |evaluation| evaluation.step);
    let earlier = unused(run.join(format!("final-step-{step}.json")));
    fs::rename(&path, &earlier).map_err(Error::io("write", &earlier))
}
