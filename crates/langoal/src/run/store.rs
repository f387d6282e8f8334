//! The checkpoints of a run, and the files of replay that they share.
//!
//! A checkpoint is a folder that gets its name only when it is complete. Its manifest holds the checksum of every
//! file that it needs.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, files};

const VERSION: u32 = 1;
pub const CHECKPOINTS: &str = "checkpoints";
const REPLAY: &str = "replay";
const MANIFEST: &str = "manifest.json";
const KEPT: usize = 2;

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
    file: Entry,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    pub step: u64,
    files: Vec<Entry>,
    pub replay: Vec<Segment>,
}

impl Entry {
    fn write(folder: &Path, name: &str, bytes: &[u8]) -> Result<Self> {
        files::write(&folder.join(name), bytes)?;
        Ok(Self { name: name.into(), bytes: bytes.len() as u64, crc32: crc32fast::hash(bytes) })
    }

    fn read(&self, folder: &Path) -> Result<Vec<u8>> {
        let path = folder.join(Path::new(&self.name).file_name().unwrap_or_default());
        let bytes = files::read(&path, files::MOST_STORED)?;
        let whole = bytes.len() as u64 == self.bytes && crc32fast::hash(&bytes) == self.crc32;
        if whole { Ok(bytes) } else { Err(Error::damaged(&path, "it is not what was written")) }
    }
}

impl Segment {
    pub fn write(run: &Path, first: u64, end: u64, bytes: &[u8]) -> Result<Self> {
        let folder = run.join(REPLAY);
        fs::create_dir_all(&folder).map_err(Error::io("write", &folder))?;
        let file = Entry::write(&folder, &format!("{first:08}-{end:08}.bin"), bytes)?;
        files::sync_folder(&folder);
        Ok(Self { first, end, file })
    }

    pub fn read(&self, run: &Path) -> Result<Vec<u8>> {
        self.file.read(&run.join(REPLAY))
    }
}

impl Manifest {
    /// The checked content of one of the checkpoint's own files.
    pub fn read(&self, checkpoint: &Path, name: &str) -> Result<Vec<u8>> {
        let entry = self.files.iter().find(|entry| entry.name == name);
        entry.ok_or_else(|| Error::damaged(&checkpoint.join(MANIFEST), format!("it lists no {name}")))?.read(checkpoint)
    }
}

/// The run's checkpoints with their numbers, newest first.
pub fn list(run: &Path) -> Vec<(u64, PathBuf)> {
    let numbered = |entry: fs::DirEntry| {
        let number = entry.file_name().to_str()?.split_once("-step-")?.0.parse().ok()?;
        Some((number, entry.path()))
    };
    let mut found: Vec<_> =
        fs::read_dir(run.join(CHECKPOINTS)).into_iter().flatten().flatten().filter_map(numbered).collect();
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
pub fn newest<T>(run: &Path, mut open: impl FnMut(&Path, Manifest) -> Result<T>) -> Result<Option<Found<T>>> {
    let (mut skipped, mut causes) = (Vec::new(), Vec::new());
    for (_, folder) in list(run) {
        match files::read_json(&folder.join(MANIFEST), VERSION).and_then(|manifest| open(&folder, manifest)) {
            Ok(content) => return Ok(Some(Found { content, skipped })),
            Err(error @ (Error::Damaged { .. } | Error::Io { .. })) => {
                skipped.push((folder, format!("a checkpoint is damaged, so the previous one is used: {error}")));
                causes.push(error.to_string());
            }
            Err(error) => return Err(error),
        }
    }
    if causes.is_empty() {
        return Ok(None);
    }
    let reason = format!("no checkpoint is whole ({}); remove this folder to train from the start", causes.join("; "));
    Err(Error::damaged(&run.join(CHECKPOINTS), reason))
}

/// Adds a checkpoint of `contents`, then removes what the newest two do not need.
pub fn save(run: &Path, step: u64, contents: &[(&str, Vec<u8>)], replay: &[Segment]) -> Result<()> {
    let (parent, older) = (run.join(CHECKPOINTS), list(run));
    let (partial, number) = (parent.join("partial"), older.first().map_or(0, |newest| newest.0.saturating_add(1)));
    let write = || {
        let _ = fs::remove_dir_all(&partial);
        fs::create_dir_all(&partial).map_err(Error::io("write", &partial))?;
        let files = contents.iter().map(|(name, bytes)| Entry::write(&partial, name, bytes)).collect::<Result<_>>()?;
        files::write(
            &partial.join(MANIFEST),
            &files::json(&Manifest { version: VERSION, step, files, replay: replay.into() })?,
        )?;
        files::sync_folder(&partial);
        let named = parent.join(format!("{number:06}-step-{step}"));
        fs::rename(&partial, &named).map_err(Error::io("write", &named))
    };
    write().inspect_err(|_| _ = fs::remove_dir_all(&partial))?;
    files::sync_folder(&parent);

    // What cannot be removed now costs only room, and is tried again next time.
    older.iter().skip(KEPT - 1).for_each(|(_, folder)| _ = fs::remove_dir_all(folder));
    let manifests =
        list(run).into_iter().map(|(_, folder)| files::read_json::<Manifest>(&folder.join(MANIFEST), VERSION));
    let needed: Vec<String> =
        manifests.flatten().flat_map(|manifest| manifest.replay).map(|segment| segment.file.name).collect();
    for entry in fs::read_dir(run.join(REPLAY)).into_iter().flatten().flatten() {
        if !replay
            .iter()
            .map(|segment| &segment.file.name)
            .chain(&needed)
            .any(|name| entry.file_name() == name.as_str())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
