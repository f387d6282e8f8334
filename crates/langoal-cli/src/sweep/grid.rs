//! Expands a sweep into its runs, each with a folder and a `train` command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use toml::Value;

use super::file::{DEFAULT_VARIANT, Sweep, Variant};
use crate::report::settings::{Settings, count, is_url, plain};

const MAX_RUNS: usize = 10_000;
/// Well within the 255 bytes that file systems allow.
const MAX_NAME: usize = 120;

/// One training run of a sweep.
#[derive(Debug)]
pub struct Run {
    /// `<out>/<setting>/seed-<n>`.
    pub dir: PathBuf,
    /// What the sweep sets. The rest comes from the preset and the agent.
    pub settings: Settings,
}

impl Run {
    /// The program's arguments that start or resume this run.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut out = OsString::from("--out=");
        out.push(&self.dir);
        let settings = self.settings.iter().map(|(key, value)| match key.as_str() {
            "preset" | "agent" | "seed" | "steps" => format!("--{key}={}", plain(value)).into(),
            _ => format!("--set={key}={}", plain(value)).into(),
        });
        ["train".into(), out].into_iter().chain(settings).collect()
    }
}

/// All runs, with every setting's first seed before any second one. A sweep that is cut short then still has a
/// whole table, and adding seeds leaves the earlier indices as they were.
pub fn expand(sweep: &Sweep) -> Result<Vec<Run>, String> {
    let size = |variant: &Variant| variant.axes.values().map(Vec::len).fold(1, usize::saturating_mul);
    if sweep.variants.iter().map(size).fold(0, usize::saturating_add) > MAX_RUNS {
        return Err(format!("the sweep has more than {MAX_RUNS} runs"));
    }
    let mut runs = Vec::new();
    for variant in &sweep.variants {
        let only_seed = [variant.fixed.get("seed").cloned().unwrap_or(Value::Integer(0))];
        let seeds = variant.axes.get("seed").map_or(&only_seed[..], Vec::as_slice);
        for shared in combinations(variant) {
            for (rank, seed) in seeds.iter().enumerate() {
                let mut settings = shared.clone();
                settings.insert("seed".into(), seed.clone());
                normalise(&mut settings)?;
                let dir = sweep.out.join(folder_name(variant, &settings)).join(format!("seed-{}", settings["seed"]));
                runs.push((rank, Run { dir, settings }));
            }
        }
    }
    runs.sort_by_key(|&(rank, _)| rank);
    // Some file systems do not tell upper from lower case.
    let mut taken = BTreeMap::new();
    match runs.iter().find_map(|(_, run)| taken.insert(run.dir.to_string_lossy().to_lowercase(), &run.dir)) {
        Some(dir) => Err(format!(
            "two runs would share the folder {}: is a value listed twice, or do two URLs differ only in their secrets?",
            dir.display()
        )),
        None => Ok(runs.into_iter().map(|(_, run)| run).collect()),
    }
}

/// Every choice of one value from each axis but the seed.
fn combinations(variant: &Variant) -> Vec<Settings> {
    let mut all = vec![variant.fixed.clone()];
    for (key, values) in variant.axes.iter().filter(|(key, _)| *key != "seed") {
        let with = |settings: &Settings, value: &Value| {
            settings.clone().into_iter().chain([(key.clone(), value.clone())]).collect()
        };
        all = all.iter().flat_map(|settings| values.iter().map(|value| with(settings, value))).collect();
    }
    all
}

/// Checks the types of the settings that the sweep itself relies on. `train` judges the rest.
fn normalise(settings: &mut Settings) -> Result<(), String> {
    for (key, value) in settings {
        match key.as_str() {
            "seed" | "steps" => match count(value).and_then(|number| number.try_into().ok()) {
                Some(number) => *value = Value::Integer(number),
                None => return Err(format!("`{key}` must be a whole number, 0 or more, not {value}")),
            },
            "agent" | "preset" if !value.is_str() => return Err(format!("`{key}` must be a name, not {value}")),
            _ => {}
        }
    }
    Ok(())
}

/// The agent, the variant and the grid's values, as in `langoal_as-printed_obs=pixels`.
fn folder_name(variant: &Variant, settings: &Settings) -> String {
    let mut parts: Vec<String> = settings.get("agent").map(plain).into_iter().collect();
    parts.extend((variant.name != DEFAULT_VARIANT).then(|| variant.name.clone()));
    let varied = variant.axes.keys().filter(|key| *key != "agent" && *key != "seed");
    for key in varied {
        let value = plain(&settings[key]);
        parts.push(format!(
            "{key}={}",
            if is_url(key, &value) { lang_guide::url_without_secrets(&value) } else { value }
        ));
    }
    let name = parts.join("_");
    if name.is_empty() {
        return DEFAULT_VARIANT.into();
    }
    let safe = |c: char| if c.is_ascii_alphanumeric() || "._-=+".contains(c) { c } else { '-' };
    let cleaned: String = name.trim_matches(['.', '-']).chars().map(safe).take(MAX_NAME).collect();
    // The checksum keeps apart the names that cleaning would make equal.
    if cleaned == name { name } else { format!("{cleaned}_{:08x}", crc32c::crc32c(name.as_bytes())) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_two_values_get_two_plain_folders_inside_the_sweep(name in ".{0,8}", a in ".{0,200}", b in "[./\\\\a]{0,6}") {
            prop_assume!(a.to_lowercase() != b);
            let axes = [("key".to_owned(), vec![Value::String(a), Value::String(b)])].into();
            let variants = vec![Variant { name, fixed: Settings::new(), axes }];
            let runs = expand(&Sweep { out: "out".into(), variants }).unwrap();
            prop_assert_eq!(runs.len(), 2);
            for run in runs {
                let parts: Vec<_> = run.dir.to_str().unwrap().split(['/', '\\']).collect();
                prop_assert!(parts.len() == 3 && !parts[1].starts_with('.') && parts[1].len() < 255, "{parts:?}");
            }
        }

        #[test]
        fn train_reads_a_setting_as_the_file_gave_it(text in "a[a-z \\\\'\"=\n]{0,12}z", number in 0.0..100f32) {
            let settings = [("textures", Value::from(&*text)), ("train.ratio", Value::from(number))];
            let run = Run { dir: "out".into(), settings: settings.map(|(key, value)| (key.to_owned(), value)).into() };
            let arguments = run.arguments();
            let sent = arguments.iter().filter_map(|word| word.to_str()?.strip_prefix("--set=")?.split_once('='));
            let config = sent.fold(langoal::Settings::new(), |all, (key, value)| all.with(key, value)).config().unwrap();
            prop_assert_eq!((config.textures, config.train.ratio), (Some(text.into()), number));
        }
    }
}
