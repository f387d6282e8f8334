//! Finds the runs that the command line names.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::summary::{FORMAT, name_without_secrets, tail};
use crate::files::FileError;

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
            return Err(FileError::invalid(path, "found no stats.jsonl and no saved results in or under this folder"));
        }
    }
    let mut seen = BTreeSet::new();
    let (mut kept, mut places) = (Vec::new(), Vec::new());
    for source in sources {
        let (Source::Run(path) | Source::Stats(path) | Source::Saved(path)) = &source;
        // A pipe has no canonical path.
        let mut place = path.canonicalize().unwrap_or_else(|_| path.clone());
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
    if is_saved(path) {
        Source::Saved(path.into())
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
    if stats.is_file() {
        found.push(if dir.join("config.toml").is_file() { Source::Run(dir.into()) } else { Source::Stats(stats) });
        return Ok(());
    }
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(FileError::read(dir))?;
    let mut names: Vec<_> = entries.iter().map(fs::DirEntry::file_name).collect();
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort_by_cached_key(|name| (natural(&name.to_string_lossy()), name.clone()));
    for path in names.iter().map(|name| dir.join(name)) {
        if path.is_dir() && depth > 0 {
            search(&path, depth - 1, seen, found)?;
        } else if path.extension().is_some_and(|extension| extension == "jsonl") && is_saved(&path) {
            found.push(Source::Saved(path));
        }
    }
    Ok(())
}

fn is_saved(path: &Path) -> bool {
    let mut start = Vec::new();
    // Looking into a pipe would use up what it holds.
    path.is_file()
        && File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
        && String::from_utf8_lossy(&start).contains(FORMAT)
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

/// Each place's own name after its folder's, and after as many more as it takes to tell the folders apart.
fn names(places: &[PathBuf]) -> Vec<String> {
    let folders: BTreeSet<_> = places.iter().filter_map(|place| place.parent()).collect();
    let distinct = |&parts: &usize| folders.iter().map(|dir| tail(dir, parts)).collect::<BTreeSet<_>>().len();
    let parts = (1..32).find(|parts| distinct(parts) == folders.len()).unwrap_or(32);
    places.iter().map(|place| name_without_secrets(&tail(place, parts + 1))).collect()
}
