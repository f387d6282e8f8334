//! The sweep file, read and checked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use crate::files::{FileError, read_toml};
use crate::report::settings::{Settings, count, flatten};

const VERSION: u64 = 1;

/// The variant that leaves no trace in folder names. A file without variants has this one.
pub const DEFAULT_VARIANT: &str = "default";

/// Settings to vary, each with its values.
pub type Axes = BTreeMap<String, Vec<Value>>;

/// One variant, with what it inherits from the rest of the file filled in.
#[derive(Debug)]
pub struct Variant {
    pub name: String,
    /// What all of its runs share.
    pub fixed: Settings,
    /// What it varies, `agent` and `seed` included.
    pub axes: Axes,
}

/// A whole sweep file.
#[derive(Debug)]
pub struct Sweep {
    /// The folder that holds the runs.
    pub out: PathBuf,
    pub variants: Vec<Variant>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    version: Option<Value>,
    out: Option<PathBuf>,
    set: Table,
    grid: Table,
    variants: BTreeMap<String, Table>,
    #[serde(flatten)]
    top: Table,
}

impl Sweep {
    /// Reads `path`. The settings in `overrides` win over all that the file says.
    pub fn read(path: &Path, overrides: &Settings) -> Result<Self, FileError> {
        let mut written: Written = read_toml(path)?;
        let out = written.out.take().unwrap_or_else(|| Path::new("runs").join(path.file_stem().unwrap_or_default()));
        Ok(Self { out, variants: variants(written, overrides).map_err(|reason| FileError::invalid(path, reason))? })
    }
}

fn variants(mut written: Written, overrides: &Settings) -> Result<Vec<Variant>, String> {
    if let Some(version) = written.version.filter(|version| count(version) != Some(VERSION)) {
        return Err(format!("this is a sweep file of version {version}; this program reads version {VERSION}"));
    }
    const TOP: [&str; 4] = ["agents", "seeds", "preset", "steps"];
    if let Some(key) = written.top.keys().find(|key| !TOP.contains(&key.as_str())) {
        return Err(format!(
            "unknown key `{key}`: a sweep file has version, out, {}, [set], [grid] and [variants.NAME], \
             and other settings of a run go under [set]",
            TOP.join(", ")
        ));
    }
    let (mut fixed, mut axes) = split(written.top)?;
    let (set, more_axes) = split(written.set)?;
    let grid = flatten(written.grid)?.into_iter().map(|(key, values)| Ok((key.clone(), list(&key, values)?)));
    let grid: Axes = grid.collect::<Result<_, String>>()?;
    let mut keys: Vec<_> =
        fixed.keys().chain(set.keys()).chain(axes.keys()).chain(more_axes.keys()).chain(grid.keys()).collect();
    keys.sort();
    if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(format!("`{}` is given twice", pair[0]));
    }
    if keys.is_empty() && written.variants.is_empty() {
        return Err("there is nothing to sweep: give `agents`, `seeds`, a [grid] or [variants.NAME]".into());
    }
    fixed.extend(set);
    axes.extend(more_axes.into_iter().chain(grid));
    if written.variants.is_empty() {
        written.variants.insert(DEFAULT_VARIANT.into(), Table::new());
    }
    let inherit = |(name, table)| {
        let (own_fixed, own_axes) = split(table)?;
        let mut variant = Variant { name, fixed: fixed.clone(), axes: axes.clone() };
        variant.axes.extend(own_axes);
        for (key, value) in own_fixed.into_iter().chain(overrides.clone()) {
            // A varied setting stays an axis, of one value, so that it keeps its place in the folder's name.
            match variant.axes.get_mut(&key) {
                Some(values) => *values = vec![value],
                None => _ = variant.fixed.insert(key, value),
            }
        }
        Ok(variant)
    };
    written.variants.into_iter().map(inherit).collect()
}

/// Takes the lists `agents` and `seeds` out of a table of settings.
fn split(table: Table) -> Result<(Settings, Axes), String> {
    let mut fixed = flatten(table)?;
    let mut axes = Axes::new();
    for (plural, key) in [("agents", "agent"), ("seeds", "seed")] {
        if let Some(values) = fixed.remove(plural) {
            if fixed.contains_key(key) {
                return Err(format!("give `{key}` or `{plural}`, not both"));
            }
            axes.insert(key.into(), list(plural, values)?);
        }
    }
    Ok((fixed, axes))
}

fn list(key: &str, values: Value) -> Result<Vec<Value>, String> {
    match values {
        Value::Array(values) if values.is_empty() => Err(format!("`{key}` is an empty list, which leaves no runs")),
        Value::Array(values) => Ok(values),
        other => Err(format!("`{key}` must be a list of values, as in {key} = [{other}]")),
    }
}
