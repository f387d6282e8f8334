//! Reads text files within size limits, and writes outputs without destroying anything else.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::failure::Failure;

/// The most that a settings file, or one line of a log, may hold.
pub const SMALL: u64 = 1 << 20;
/// How much of a file is looked at to tell its kind.
const HEAD: u64 = 4096;
/// No output may have one of these names, even where the file is still empty.
const RUN_FILES: [&str; 7] =
    ["transcript.jsonl", "stats.jsonl", "metrics.jsonl", "answers.jsonl", "final.json", "config.toml", ".lock"];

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

/// A file's text as UTF-8, without its byte-order mark. One that says UTF-16 is honoured.
fn open_text(path: &Path) -> io::Result<impl Read + use<>> {
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?))
}

/// The start of a text file, or nothing if it cannot be read. Looking into a pipe would use up what it holds.
pub fn head(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = open_text(path).and_then(|text| text.take(HEAD).read_to_end(&mut bytes));
    }
    bytes
}

fn as_text(bytes: &[u8]) -> Result<&str, &'static str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or("this is not UTF-8 text; save it as UTF-8")
}

/// Reads a text file of up to `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    open_text(path).and_then(|text| text.take(limit + 1).read_to_end(&mut bytes)).map_err(FileError::read(path))?;
    if bytes.len() as u64 > limit {
        return Err(FileError::invalid(path, format!("the file is larger than {} MiB", limit >> 20)));
    }
    as_text(&bytes).map(str::to_owned).map_err(|reason| FileError::invalid(path, reason))
}

/// A remark on a line that failed to parse, if it has a character that only looks like the right one.
pub fn lookalike(line: &str) -> String {
    let name = |c: char| match c {
        '\u{a0}' | '\u{202f}' => Some("a no-break space"),
        '\u{2000}'..='\u{200d}' | '\u{3000}' | '\u{feff}' => Some("an unusual or invisible space"),
        '‘' | '’' | '“' | '”' | '„' => Some("a curly quote"),
        '–' | '−' => Some("a typographic dash"),
        _ => None,
    };
    let remark = |c| Some(format!("; the line has {} (U+{:04X})", name(c)?, u32::from(c)));
    line.chars().find_map(remark).unwrap_or_default()
}

/// Reads a small TOML file.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, FileError> {
    let text = read_text(path, SMALL)?;
    toml::from_str(&text).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        let index = before.iter().filter(|&&byte| byte == b'\n').count();
        let remark = lookalike(text.lines().nth(index).unwrap_or_default());
        FileError::Line { path: path.into(), line: index + 1, reason: format!("{}{remark}", error.message().trim()) }
    })
}

/// Reads a JSON file of up to `limit` bytes. `what` names its kind, as in `a trace`.
pub fn read_json<T: DeserializeOwned>(path: &Path, limit: u64, what: &str) -> Result<T, FileError> {
    let text = read_text(path, limit)?;
    serde_json::from_str(&text).map_err(|error| {
        let remark = lookalike(text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default());
        FileError::invalid(path, format!("not {what}: {error}{remark}"))
    })
}

/// Hands each line of a JSON Lines file to `take`, whose complaint is reported with the line's number.
///
/// A writer that is running or was killed leaves a torn line at the end, and one that carried on from there leaves it
/// in front of a whole one. Torn lines are skipped, and the number of the first is returned.
pub fn read_lines<T: DeserializeOwned>(
    path: &Path,
    mut take: impl FnMut(T) -> Result<(), String>,
) -> Result<Option<usize>, FileError> {
    let mut reader = BufReader::new(open_text(path).map_err(FileError::read(path))?);
    let mut buffer = Vec::new();
    let mut torn = None;
    for line in 1.. {
        let fault = |reason| FileError::Line { path: path.into(), line, reason };
        buffer.clear();
        match reader.by_ref().take(SMALL + 1).read_until(b'\n', &mut buffer).map_err(FileError::read(path))? as u64 {
            0 => break,
            length if length > SMALL => return Err(fault("the line is longer than 1 MiB".into())),
            _ => {}
        }
        let text = buffer.trim_ascii();
        if text.is_empty() {
            continue;
        }
        let value: Value = match serde_json::from_slice(text) {
            Ok(value) => value,
            Err(error) => {
                torn.get_or_insert(line);
                let is_last = !buffer.ends_with(b"\n") || reader.fill_buf().is_ok_and(<[u8]>::is_empty);
                if error.is_eof() && is_last {
                    break;
                }
                let remark = lookalike(as_text(text).map_err(|reason| fault(reason.into()))?);
                let reason = format!("expected one JSON object a line (fault at column {}){remark}", error.column());
                after_torn_line(text).ok_or_else(|| fault(reason))?
            }
        };
        take(T::deserialize(value).map_err(|error| fault(error.to_string()))?).map_err(fault)?;
    }
    Ok(torn)
}

/// The object at the end of `line`, if the unfinished start of another stands before it.
fn after_torn_line(line: &[u8]) -> Option<Value> {
    let (torn, whole) = line.split_at(line.iter().rposition(|&byte| byte == b'{')?);
    let unfinished = serde_json::from_slice::<Value>(torn).is_err_and(|error| error.is_eof());
    serde_json::from_slice(whole).ok().filter(|_| unfinished)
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
    } else if !start.is_empty() && !String::from_utf8_lossy(&start).contains(mark) {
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
            assert_eq!(read(&[&whole, torn, b"\r\n"].concat()), (1, Some(2)));
            if str::from_utf8(torn).is_ok() {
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
