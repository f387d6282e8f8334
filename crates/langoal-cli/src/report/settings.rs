//! A run's settings as a flat map of dotted keys, so that any version's `config.toml` can be compared.

use std::collections::BTreeMap;
use std::path::Path;

use toml::{Table, Value};

use crate::files::{FileError, read_toml};
use crate::numbers;

/// Values by dotted key, such as `guide.kind`.
pub type Settings = BTreeMap<String, Value>;

/// Settings that say where and how fast a run goes, and not what it learns.
pub const MACHINE_KEYS: [&str; 8] = [
    "threads",
    "device",
    "fused",
    "checkpoint_every",
    "eval.every",
    "guide.timeout",
    "guide.retries",
    "guide.concurrency",
];

/// Flattens nested tables. Fails on a key that is given both quoted and nested.
pub fn flatten(table: Table) -> Result<Settings, String> {
    let mut settings = Settings::new();
    let mut pending: Vec<(String, Value)> = table.into_iter().collect();
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Table(inner) => pending.extend(inner.into_iter().map(|(name, v)| (format!("{key}.{name}"), v))),
            _ if settings.contains_key(&key) => return Err(format!("`{key}` is given twice")),
            _ => _ = settings.insert(key, value),
        }
    }
    Ok(settings)
}

/// Reads a run's `config.toml`.
pub fn read(run: &Path) -> Result<Settings, FileError> {
    let path = run.join("config.toml");
    flatten(read_toml(&path)?).map_err(|reason| FileError::invalid(&path, reason))
}

/// A value as people write it: a string without its quotes, and a number without the noise of widening an `f32`.
pub fn plain(value: &Value) -> String {
    match *value {
        Value::String(ref text) => text.clone(),
        Value::Float(number) if f64::from(number as f32) == number => (number as f32).to_string(),
        Value::Float(number) => number.to_string(),
        _ => value.to_string(),
    }
}

/// Whether a setting holds a URL, which may hold a secret.
pub fn is_url(key: &str, value: &str) -> bool {
    key.trim().eq_ignore_ascii_case("guide.url") || value.contains("://")
}

/// A count, which may be written as `1000000`, `1e6` or `"1000000"`.
pub fn count(value: &Value) -> Option<u64> {
    numbers::whole_from_text(&plain(value))
}
