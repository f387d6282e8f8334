//! Mirrors a run's `metrics.jsonl` in an event file that TensorBoard reads.
//!
//! The file is a sequence of TFRecords, each holding an `Event` protocol buffer. Scalars take six of its fields,
//! which are written here directly.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::files::{FileError, replace};
use crate::report::logs::{Metrics, read_metrics};

const PREFIX: &str = "events.out.tfevents.";
const SUFFIX: &str = ".langoal";

// Each key is a field's number and wire type, from TensorBoard's event.proto and summary.proto.
const EVENT_WALL_TIME: u8 = 1 << 3 | 1;
const EVENT_STEP: u8 = 2 << 3;
const EVENT_FILE_VERSION: u8 = 3 << 3 | 2;
const EVENT_SUMMARY: u8 = 5 << 3 | 2;
const SUMMARY_VALUE: u8 = 1 << 3 | 2;
const VALUE_TAG: u8 = 1 << 3 | 2;
const VALUE_SIMPLE: u8 = 2 << 3 | 5;

/// Brings the run's event file up to date with its `metrics.jsonl`, and returns the file's path.
///
/// A running TensorBoard keeps the file open and reads only what is added, so new lines are appended. If the log has
/// been cut back, as on resuming from an earlier checkpoint, a file with a later name takes the old one's place.
pub fn export(run_dir: &Path) -> Result<PathBuf, FileError> {
    let mut events = vec![field(EVENT_FILE_VERSION, b"brain.Event:2")];
    read_metrics(run_dir, |step, metrics| events.push(scalars(step, &metrics)))?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let records = |events: &[Vec<u8>]| -> Vec<u8> {
        events.iter().flat_map(|event| record(now.as_secs_f64().to_le_bytes(), event)).collect()
    };
    let path_of = |stamp: u64| run_dir.join(format!("{PREFIX}{stamp:010}{SUFFIX}"));

    let stamps = existing(run_dir)?;
    let newest = stamps.iter().copied().max();
    if let Some(path) = newest.map(path_of)
        && let Some(held) = fs::read(&path).ok().and_then(|bytes| events_held(&bytes, &events))
    {
        let append = OpenOptions::new().append(true).open(&path);
        append.and_then(|mut file| file.write_all(&records(&events[held..]))).map_err(FileError::write(&path))?;
        return Ok(path);
    }
    let path = path_of(now.as_secs().max(newest.map_or(0, |stamp| stamp.saturating_add(1))));
    replace(&path, &records(&events))?;
    for stale in stamps.into_iter().map(path_of).filter(|stale| *stale != path) {
        fs::remove_file(&stale).map_err(FileError::write(&stale))?;
    }
    Ok(path)
}

/// The time stamps in the names of the event files that earlier exports wrote.
fn existing(run_dir: &Path) -> Result<Vec<u64>, FileError> {
    let stamp = |name: &str| name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.parse().ok();
    let entries = fs::read_dir(run_dir).map_err(FileError::read(run_dir))?;
    Ok(entries.filter_map(|entry| stamp(entry.ok()?.file_name().to_str()?)).collect())
}

/// How many of `events` a file holds, if it holds their beginning and nothing else, at whatever times.
fn events_held(mut file: &[u8], events: &[Vec<u8>]) -> Option<usize> {
    const WALL_TIME_AT: usize = 8 + 4 + 1;
    let mut held = 0;
    while !file.is_empty() {
        let wall_time = *file.get(WALL_TIME_AT..)?.first_chunk()?;
        file = file.strip_prefix(&record(wall_time, events.get(held)?)[..])?;
        held += 1;
    }
    Some(held)
}

/// The fields of an event that follow its time.
fn scalars(step: u64, metrics: &Metrics) -> Vec<u8> {
    let value = |(tag, &number): (&String, &f64)| {
        let simple = (number as f32).to_le_bytes();
        field(SUMMARY_VALUE, &[&field(VALUE_TAG, tag.as_bytes())[..], &[VALUE_SIMPLE], &simple].concat())
    };
    let summary: Vec<u8> = metrics.iter().flat_map(value).collect();
    [vec![EVENT_STEP], varint(step), field(EVENT_SUMMARY, &summary)].concat()
}

/// A TFRecord: the length and then the event, each with its checksum.
fn record(wall_time: [u8; 8], fields: &[u8]) -> Vec<u8> {
    let checksum = |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let event = [&[EVENT_WALL_TIME][..], &wall_time, fields].concat();
    let length = (event.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), &event, &checksum(&event)].concat()
}

fn field(key: u8, bytes: &[u8]) -> Vec<u8> {
    [&[key][..], &varint(bytes.len() as u64), bytes].concat()
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_has_the_bytes_that_tensorboard_writes() {
        // The same event, through the `RecordWriter` of TensorBoard 2.22.0.
        let expected = "1a00000000000000129bd82d09000000000000f83f10ac022a0c0a0a0a03612f62150000803ef9cde7ed";
        let record = record(1.5f64.to_le_bytes(), &scalars(300, &[("a/b".into(), 0.25)].into()));
        assert_eq!(record.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), expected);
    }
}
