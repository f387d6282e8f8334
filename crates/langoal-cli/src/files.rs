//! Reads text files within size limits, and writes outputs without destroying anything else.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::failure::Failure;

/// The most that a settings file, or one line of a log, may hold.
pub const SMALL: u64 = 1 << 20;
/// The most that a whole log may hold.
const LOG: u64 = 4 << 30;
/// How much of a file is looked at to tell its kind.
const HEAD: u64 = 4096;
/// No output may have one of these names, even where the file is still empty.
const RUN_FILES: [&str; 8] = [
    "transcript.jsonl",
    "stats.jsonl",
    "metrics.jsonl",
    "answers.jsonl",
    "final.json",
    "config.toml",
    "identity.json",
    ".lock",
];

/// A file that cannot be used, and why.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{}: {reason}", path.display())]
    Invalid { path: PathBuf, reason: String },
    #[error("{}, line {line}: {reason}", path.display())]
    Line { path: PathBuf, line: usize, reason: String },
}

impl FileError {
    pub fn read(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Read { path: path.into(), source }
    }

    pub fn write(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write { path: path.into(), source }
    }

    pub fn invalid(path: &Path, reason: impl ToString) -> Self {
        Self::Invalid { path: path.into(), reason: reason.to_string() }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        let message = crate::output::printable(&error.to_string());
        if matches!(error, FileError::Write { .. }) { Self::Other(message) } else { Self::Input(message) }
    }
}

/// Parses an argument as an absolute path, since a task's own code may change the working folder.
pub fn absolute() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(std::path::absolute)
}

fn read_up_to(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
}

/// The start of a file, or nothing if it cannot be read. Looking into a pipe would use up what it holds.
pub fn head(path: &Path) -> Vec<u8> {
    if path.is_file() { read_up_to(path, HEAD).unwrap_or_default() } else { Vec::new() }
}

/// Reads a text file of up to `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String, FileError> {
    let bytes = read_up_to(path, limit + 1).map_err(FileError::read(path))?;
    if bytes.len() as u64 > limit {
        return Err(FileError::invalid(path, format!("the file is larger than {} MiB", limit >> 20)));
    }
    langoal::decode_cut(&bytes).map_err(|error| FileError::invalid(path, error))
}

/// Reads a small TOML file. An error does not quote its line, which may hold a URL with a key.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, FileError> {
    let text = read_text(path, SMALL)?;
    toml::from_str(&text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        FileError::Line { path: path.into(), line, reason: error.message().trim().into() }
    })
}

/// Reads a JSON file of up to `limit` bytes. `what` names its kind, as in `a trace`.
pub fn read_json<T: DeserializeOwned>(path: &Path, limit: u64, what: &str) -> Result<T, FileError> {
    serde_json::from_str(&read_text(path, limit)?)
        .map_err(|error| FileError::invalid(path, format!("not {what}: {error}")))
}

/// Hands each line of a JSON Lines file to `take`, whose complaint is reported with the line's number.
///
/// A writer that is running or was killed leaves a torn line at the end, and one that carried on from there leaves it
/// in front of a whole one. Torn lines are skipped, and the number of the first is returned.
pub fn read_lines<T: DeserializeOwned>(
    path: &Path,
    mut take: impl FnMut(T) -> Result<(), String>,
) -> Result<Option<usize>, FileError> {
    let log = read_text(path, LOG)?;
    let mut lines = (1..).zip(log.lines().map(str::trim)).filter(|(_, text)| !text.is_empty()).peekable();
    let mut torn = None;
    while let Some((line, text)) = lines.next() {
        let fault = |reason| FileError::Line { path: path.into(), line, reason };
        if text.len() as u64 > SMALL {
            return Err(fault("the line is longer than 1 MiB".into()));
        }
        let value: Value = match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => {
                torn.get_or_insert(line);
                if error.is_eof() && lines.peek().is_none() {
                    break;
                }
                let reason = format!("expected one JSON object a line (fault at column {})", error.column());
                after_torn_line(text).ok_or_else(|| fault(reason))?
            }
        };
        take(T::deserialize(value).map_err(|error| fault(error.to_string()))?).map_err(fault)?;
    }
    Ok(torn)
}

/// The object at the end of `line`, if the unfinished start of another stands before it.
fn after_torn_line(line: &str) -> Option<Value> {
    let (torn, whole) = line.split_at(line.rfind('{')?);
    let unfinished = serde_json::from_str::<Value>(torn).is_err_and(|error| error.is_eof());
    serde_json::from_str(whole).ok().filter(|_| unfinished)
}

/// Refuses an output that would replace anything but an earlier output of its kind, whose start holds `mark`.
///
/// No input has the mark of an output, so this also keeps a command from writing over what it reads.
pub fn check_output(path: &Path, what: &str, mark: &str) -> Result<(), FileError> {
    let place = path.canonicalize().unwrap_or_else(|_| path.into());
    let start = head(path);
    let problem = if path.is_dir() {
        "this is a folder".into()
    } else if RUN_FILES.iter().any(|name| place.ends_with(name)) {
        "this is the name of a run's own file".into()
    } else if !start.is_empty() && !start.windows(mark.len()).any(|part| part == mark.as_bytes()) {
        format!("this file does not hold {what}, and writing would replace it")
    } else {
        return Ok(());
    };
    Err(FileError::invalid(path, format!("{problem}; name another file to write")))
}

/// Writes a file, and the folders that lead to it. A reader meets either all of the old contents or all of the new.
pub fn replace(path: &Path, contents: &[u8]) -> Result<(), FileError> {
    // Renaming over a link, a pipe or a device such as /dev/stdout would replace it, not write to it.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, contents).map_err(FileError::write(path));
    }
    let folder = fs::create_dir_all(path.parent().unwrap_or(path));
    folder.and_then(|()| langoal::write_atomically(path, contents)).map_err(FileError::write(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "{\"step\": 12, \"é\\n\": -1.5e-3, \"gap\": null}";

    /// How many lines are read of a log, and which is torn.
    fn read(log: &[u8]) -> (usize, Option<usize>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, log).unwrap();
        let mut lines = 0;
        let count = |_: Value| {
            lines += 1;
            Ok(())
        };
        let torn = read_lines(file.path(), count).unwrap();
        (lines, torn)
    }

    #[test]
    fn a_log_cut_at_any_byte_gives_its_whole_lines() {
        let whole = format!("{LINE}\n").into_bytes();
        for end in 1..LINE.len() {
            let torn = &whole[..end];
            assert_eq!(read(&[&whole, torn].concat()), (1, Some(2)));
            if str::from_utf8(torn).is_ok() {
                assert_eq!(read(&[&whole, torn, b"\r\n"].concat()), (1, Some(2)));
                assert_eq!(read(&[&whole, torn, &whole, &whole].concat()), (3, Some(2)), "{end}");
            }
        }
    }

    #[test]
    fn a_byte_order_mark_tells_the_encoding() {
        let text = format!("\u{feff}{LINE}\r\n{LINE}");
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!([read(text.as_bytes()), read(&utf16)], [(2, None); 2]);
    }
}
