//! The checkpoints of a run, and the files of replay that they share.
//!
//! A checkpoint is a folder that gets its name only when it is complete. Its manifest holds the checksum of every
//! file that it needs. Nothing is removed but what a manifest lists or what has the exact form of a name given here.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::format::{self, VERSION};
use crate::{Error, Result, files, migrate};

pub const CHECKPOINTS: &str = "checkpoints";
pub const REPLAY: &str = "replay";
const MANIFEST: &str = "manifest.json";
/// How the names of the hindsight values' files of replay begin.
const OF_VALUES: &str = "hindsight-";
const KEPT: usize = 2;
/// How often a reader starts again because a trainer has replaced the checkpoints under it.
const MOST_RESTARTS: usize = 100;

/// A file, as it was written.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    name: String,
    bytes: u64,
    crc32: u32,
}

/// A file of the replay's chunks from `first` up to `end`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Segment {
    pub first: u64,
    pub end: u64,
    /// The replay is that of the hindsight values, and not the world model's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_values: bool,
    file: Entry,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub step: u64,
    files: Vec<Entry>,
    pub replay: Vec<Segment>,
}

impl Entry {
    fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<Self> {
        files::write(&folder.join(name), bytes)?;
        Ok(Self { name: name.into(), bytes: bytes.len() as u64, crc32: crc32fast::hash(bytes) })
    }

    /// A manifest cannot name a file outside its folder.
    fn path(&self, folder: &Path) -> PathBuf {
        folder.join(Path::new(&self.name).file_name().unwrap_or_default())
    }

    fn read(&self, folder: &Path) -> Result<Vec<u8>> {
        let path = self.path(folder);
        let bytes = files::read(&path, files::MOST_STORED)?;
        let whole = bytes.len() as u64 == self.bytes && crc32fast::hash(&bytes) == self.crc32;
        if whole { Ok(bytes) } else { Err(Error::damaged(&path, "it is not what was written")) }
    }
}

impl Segment {
    pub fn write(run: &Path, of_values: bool, Range { start: first, end }: Range<u64>, bytes: &[u8]) -> Result<Self> {
        let folder = run.join(REPLAY);
        fs::create_dir_all(&folder).map_err(Error::io("write", &folder))?;
        let prefix = if of_values { OF_VALUES } else { "" };
        let file =
            Entry::write(&folder, &(prefix.to_owned() + &segment_name(first, end, format::REPLAY_EXTENSION)), bytes)?;
        files::sync_folder(&folder);
        Ok(Self { first, end, of_values, file })
    }

    /// Moves what is left of the file out of the replay's folder.
    pub fn set_aside(&self, run: &Path) -> Result<()> {
        let path = self.file.path(&run.join(REPLAY));
        let Some(name) = path.file_name().filter(|_| path.exists()) else { return Ok(()) };
        fs::rename(&path, super::folder::place_aside(run, &name.to_string_lossy())?).map_err(Error::io("move", &path))
    }

    pub fn columns(&self, run: &Path) -> Result<fused_nn::NamedTensors> {
        let folder = run.join(REPLAY);
        format::replay_columns(&self.file.path(&folder), &self.file.read(&folder)?)
    }
}

impl Manifest {
    fn of(checkpoint: &Path) -> Result<Self> {
        files::read_json(&checkpoint.join(MANIFEST), VERSION)
    }

    /// The checked content of one of the checkpoint's own files.
    pub fn read(&self, checkpoint: &Path, name: &str) -> Result<Vec<u8>> {
        let entry = self.files.iter().find(|entry| entry.name == name);
        entry.ok_or_else(|| Error::damaged(&checkpoint.join(MANIFEST), format!("it lists no {name}")))?.read(checkpoint)
    }
}

fn segment_name(first: u64, end: u64, extension: &str) -> String {
    format!("{first:08}-{end:08}.{extension}")
}

fn is_segment_name(name: &str) -> bool {
    let name = name.strip_prefix(OF_VALUES).unwrap_or(name);
    let bounds = name.split_once('.').and_then(|(stem, _)| stem.split_once('-'));
    let Some((Ok(first), Ok(end))) = bounds.map(|(first, end)| (first.parse(), end.parse())) else { return false };
    [format::REPLAY_EXTENSION, migrate::REPLAY_EXTENSION_1]
        .iter()
        .any(|extension| name == segment_name(first, end, extension))
}

fn checkpoint_name(number: u64, step: u64) -> String {
    format!("{number:06}-step-{step}")
}

/// The names and paths in a folder, or none if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
}

/// The run's checkpoints with their numbers, newest first. A copy such as `000003-step-900.bak` is not one.
pub fn list(run: &Path) -> Vec<(u64, PathBuf)> {
    let numbered = |(name, path): (String, PathBuf)| {
        let (number, step) = name.split_once("-step-")?;
        let number = number.parse().ok()?;
        (name == checkpoint_name(number, step.parse().ok()?)).then_some((number, path))
    };
    let mut found: Vec<_> = entries(&run.join(CHECKPOINTS)).filter_map(numbered).collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

/// What [`newest`] found.
pub struct Found<T> {
    pub content: T,
    /// Newer checkpoints that are damaged, each with a warning that says how.
    pub skipped: Vec<(PathBuf, String)>,
}

/// What `open` makes of the newest checkpoint that is whole, or `None` if the run has no checkpoints.
///
/// A trainer may remove a checkpoint while it is read, but only after adding a newer one. The search then starts again.
pub fn newest<T>(run: &Path, mut open: impl FnMut(&Path, Manifest) -> Result<T>) -> Result<Option<Found<T>>> {
    'search: for _ in 0..MOST_RESTARTS {
        let checkpoints = list(run);
        let mut skipped = Vec::new();
        let mut causes = Vec::new();
        for (_, folder) in &checkpoints {
            match Manifest::of(folder).and_then(|manifest| open(folder, manifest)) {
                Ok(content) => return Ok(Some(Found { content, skipped })),
                Err(Error::Damaged { .. } | Error::Io { .. }) if list(run).first() != checkpoints.first() => {
                    continue 'search;
                }
                Err(error @ (Error::Damaged { .. } | Error::Io { .. })) => {
                    let warning = format!("a checkpoint is damaged, so the previous one is used: {error}");
                    skipped.push((folder.clone(), warning));
                    causes.push(error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
        if causes.is_empty() {
            return Ok(None);
        }
        let reason = format!("no checkpoint is whole ({}); train in another folder", causes.join("; "));
        return Err(Error::damaged(&run.join(CHECKPOINTS), reason));
    }
    Err(Error::Busy(run.into()))
}

/// Adds a checkpoint of `contents`, then removes what the newest two do not need.
pub fn save(run: &Path, step: u64, contents: &[(&str, Vec<u8>)], replay: &[Segment]) -> Result<()> {
    let parent = run.join(CHECKPOINTS);
    let older = list(run);
    let number = older.first().map_or(0, |newest| newest.0.saturating_add(1));

    let partial =
        fs::create_dir_all(&parent).and_then(|()| tempfile::Builder::new().prefix(files::PARTIAL).tempdir_in(&parent));
    let mut partial = partial.map_err(Error::io("write", &parent))?;
    let written = contents.iter().map(|(name, bytes)| Entry::write(partial.path(), name, bytes));
    let manifest = Manifest { version: VERSION, step, files: written.collect::<Result<_>>()?, replay: replay.into() };
    files::write(&partial.path().join(MANIFEST), &files::json(&manifest)?)?;
    files::sync_folder(partial.path());
    let named = parent.join(checkpoint_name(number, step));
    fs::rename(partial.path(), &named).map_err(Error::io("write", &named))?;
    partial.disable_cleanup(true);
    files::sync_folder(&parent);

    // What cannot be removed now costs only room, and is tried again next time.
    for (_, folder) in older.iter().skip(KEPT - 1) {
        remove_checkpoint(folder);
    }
    remove_unused_segments(run, replay);
    Ok(())
}

/// Removes the files that the checkpoint's manifest lists, and the folder if that empties it.
fn remove_checkpoint(folder: &Path) {
    // Whoever made a link keeps what it leads to.
    let Some(manifest) = Manifest::of(folder).ok().filter(|_| !folder.is_symlink()) else { return };
    for entry in &manifest.files {
        let _ = fs::remove_file(entry.path(folder));
    }
    let _ = fs::remove_file(folder.join(MANIFEST));
    let _ = fs::remove_dir(folder);
}

fn remove_unused_segments(run: &Path, newest: &[Segment]) {
    let manifests = list(run).into_iter().filter_map(|(_, folder)| Manifest::of(&folder).ok());
    let segments = manifests.flat_map(|manifest| manifest.replay).chain(newest.iter().cloned());
    let needed: BTreeSet<String> = segments.map(|segment| segment.file.name).collect();
    for (name, path) in entries(&run.join(REPLAY)) {
        if is_segment_name(&name) && !needed.contains(&name) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Removes what a process that was killed had begun to write. The caller holds the run's lock.
pub fn remove_partial_writes(run: &Path) {
    for (name, path) in entries(&run.join(CHECKPOINTS)).chain(entries(&run.join(REPLAY))) {
        if name.starts_with(files::PARTIAL) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}
