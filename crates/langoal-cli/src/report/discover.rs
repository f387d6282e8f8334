//! Finds the runs that the command line names.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::method::method;
use super::score_file;
use super::summary::{FORMAT, name_without_secrets, tail};
use crate::files::{self, FileError};

/// How many folders deep a run may lie.
const MAX_DEPTH: usize = 6;

/// Something that holds results.
#[derive(Debug)]
pub enum Source {
    /// A folder that `train` wrote.
    Run(PathBuf),
    /// A file of episodes with no config beside it.
    Stats(PathBuf),
    /// A file that `report --save` wrote.
    Saved(PathBuf),
    /// A file of the reference's published scores.
    Scores(PathBuf),
}

impl Source {
    pub fn path(&self) -> &Path {
        let (Self::Run(path) | Self::Stats(path) | Self::Saved(path) | Self::Scores(path)) = self;
        path
    }
}

/// The sources in `paths`, in the order given and each only once, with a short name for each.
pub fn discover(paths: &[PathBuf]) -> Result<Vec<(Source, String)>, FileError> {
    let mut sources = Vec::new();
    for path in paths {
        let before = sources.len();
        if fs::metadata(path).map_err(FileError::read(path))?.is_dir() {
            search(path, MAX_DEPTH, &mut BTreeSet::new(), &mut sources)?;
        } else {
            sources.push(of_file(path));
        }
        if sources.len() == before {
            return Err(FileError::invalid(
                path,
                "found no stats.jsonl, saved results or published scores in or under this folder",
            ));
        }
    }
    let mut seen = BTreeSet::new();
    let mut kept = Vec::new();
    let mut places = Vec::new();
    for source in sources {
        let path = source.path();
        // A pipe has no canonical path.
        let mut place = path.canonicalize().unwrap_or_else(|_| path.into());
        if place.ends_with("stats.jsonl") {
            place.pop();
        }
        if seen.insert(place.clone()) {
            kept.push(source);
            places.push(place);
        }
    }
    Ok(kept.into_iter().zip(names(&places)).collect())
}

fn of_file(path: &Path) -> Source {
    let head = head(path);
    if is_saved(&head) {
        Source::Saved(path.into())
    } else if head.trim_start().starts_with('[') {
        Source::Scores(path.into())
    } else if path.ends_with("stats.jsonl") && path.with_file_name("config.toml").is_file() {
        Source::Run(Path::new(".").join(path).with_file_name(""))
    } else {
        Source::Stats(path.into())
    }
}

fn search(dir: &Path, depth: usize, seen: &mut BTreeSet<PathBuf>, found: &mut Vec<Source>) -> Result<(), FileError> {
    // Links may lead in a circle.
    if !seen.insert(dir.canonicalize().map_err(FileError::read(dir))?) {
        return Ok(());
    }
    let stats = dir.join("stats.jsonl");
    let is_run = stats.is_file();
    if is_run {
        found.push(if dir.join("config.toml").is_file() { Source::Run(dir.into()) } else { Source::Stats(stats) });
    }
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(FileError::read(dir))?;
    let mut names: Vec<_> = entries.iter().map(fs::DirEntry::file_name).collect();
    // A trainer removes checkpoints at any moment, and they hold no results.
    names.retain(|name| !(name.as_encoded_bytes().starts_with(b".") || is_run && name == "checkpoints"));
    names.sort_by_cached_key(|name| (natural(&name.to_string_lossy()), name.clone()));
    for path in names.iter().map(|name| dir.join(name)) {
        let extension = path.extension().unwrap_or_default();
        if path.is_dir() && depth > 0 {
            search(&path, depth - 1, seen, found)?;
        // Results that are saved in a run's own folder would only repeat it.
        } else if extension == "jsonl" && !is_run && is_saved(&head(&path)) {
            found.push(Source::Saved(path));
        } else if extension == "json" && score_file::recognises(&head(&path)) {
            found.push(Source::Scores(path));
        }
    }
    Ok(())
}

fn head(path: &Path) -> String {
    langoal::decode_cut(&files::head(path)).unwrap_or_default()
}

fn is_saved(head: &str) -> bool {
    head.lines().next().is_some_and(|line| line.contains(FORMAT))
}

/// A key that puts `seed-2` before `seed-10`, and `0.25` before `0.5`.
fn natural(name: &str) -> Vec<(usize, Vec<u8>)> {
    let mut after_point = false;
    let chunks = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |chunk: &[u8]| {
        let whole_number = chunk[0].is_ascii_digit() && !after_point;
        after_point = chunk == b".";
        (if whole_number { chunk.len() } else { 0 }, chunk.to_vec())
    };
    chunks.map(key).collect()
}

/// Each place's own name after its folder's, and after as many more as it takes to tell folders and methods apart.
fn names(places: &[PathBuf]) -> Vec<String> {
    const MOST_PARTS: usize = 32;
    let distinct = |parts: usize| {
        let folders: BTreeSet<_> = places.iter().filter_map(|place| Some(tail(place.parent()?, parts - 1))).collect();
        let methods: BTreeSet<_> = places.iter().map(|place| method(&tail(place, parts))).collect();
        [folders.len(), methods.len()]
    };
    let in_full = distinct(MOST_PARTS);
    let parts = (2..MOST_PARTS).find(|&parts| distinct(parts) == in_full).unwrap_or(MOST_PARTS);
    places.iter().map(|place| name_without_secrets(&tail(place, parts))).collect()
}
