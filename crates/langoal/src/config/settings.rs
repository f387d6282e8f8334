//! From what users type to a [`Config`]: a preset, then a file, then single keys.

use std::path::Path;

use serde_json::Value;

use super::keys::{EXTRA, Keys, config_of, covers, flatten, keys_of, set, spelt};
use super::{AgentKind, Config, Preset};
use crate::{Error, Result, files, migrate};

const MOST_BYTES: u64 = 1 << 20;

/// Keys that a resumed run may change. A name that ends in a dot stands for its table.
const CHANGEABLE: &[&str] = &[
    "steps",
    "threads",
    "device",
    "fused",
    "checkpoint_every",
    "eval.",
    "guide.url",
    "guide.timeout",
    "guide.retries",
    "guide.concurrency",
    "guide.cache",
    "guide.replay_only",
    "guide.fallback",
    "guide.max_tokens",
    "guide.structured",
    EXTRA,
    "guide.prompts.",
];

/// Changes to a preset, of which later ones win.
///
/// ```
/// let config = langoal::Settings::new().with("agent", "ppo").with("policy.worker.hidden", 64).config()?;
/// assert_eq!((config.policy.hierarchy, config.policy.worker.hidden), (false, 64));
///
/// let misspelt = langoal::Settings::new().with("model.detr", 512).config().unwrap_err();
/// assert!(misspelt.to_string().contains("did you mean `model.deter`?"));
/// # Ok::<(), langoal::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    layers: Vec<Keys>,
}

/// Where a TOML file goes wrong. The line is not quoted, as it may hold a URL with a key.
fn syntax_error(text: &str, error: &toml::de::Error) -> String {
    let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[..start].matches('\n').count() + 1;
    let column = text[line_start..start].chars().count() + 1;
    format!("line {line}, column {column}: {}", error.message().trim())
}

/// The preset and agent that `layers` name, or else those of `otherwise`.
fn base<'a>(layers: impl Iterator<Item = &'a Keys>, otherwise: (Preset, AgentKind)) -> Result<Config> {
    let mut keys = keys_of(&Config::new(otherwise.0, otherwise.1))?;
    for (key, value) in layers.flatten().filter(|(key, _)| ["preset", "agent"].contains(&key.as_str())) {
        set(&mut keys, key, value)?;
    }
    let named = config_of(&keys).map_err(|error| Error::Config(error.to_string()))?;
    Ok(Config::new(named.preset, named.agent))
}

impl Settings {
    /// No changes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one dotted key, such as `train.ratio`. An empty value unsets a key that is optional.
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.layers.push(Keys::from([(spelt(key), value.to_string().into())]));
        self
    }

    /// Sets the keys of a TOML file of up to 1 MiB, such as a run's `config.toml`.
    ///
    /// A file with a `version` is a run's record, so a key that was added after it was written keeps its old meaning.
    pub fn with_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = plan_verify::decode(&files::read(path, MOST_BYTES)?).map_err(|error| Error::damaged(path, error))?;
        let table: toml::Table = text.parse().map_err(|error| Error::damaged(path, syntax_error(&text, &error)))?;
        let mut tree = serde_json::to_value(table).map_err(|error| Error::damaged(path, error))?;
        if tree.get("version").is_some() {
            migrate::config(&mut tree);
        }
        self.layers.push(flatten(tree));
        Ok(self)
    }

    /// These settings for a new run on a task other than Crafter, which `is_guided` if it brings a guide or a domain.
    ///
    /// Unless they say otherwise, the agent is `langoal` if there is a guide or a domain here or there, and `ppo` if not.
    /// The preset is `dreamer` for that agent and `director`, and else `general`. A guide that is named for a task
    /// without a domain gets learned rules.
    pub fn for_own_task(self, is_guided: bool) -> Self {
        let is_set = |key: &str| self.layers.iter().any(|layer| layer.contains_key(key));
        let learns_rules = !is_guided && is_set("guide.kind") && !is_set("domain");
        let agent = if is_guided || learns_rules || is_set("domain") { AgentKind::Langoal } else { AgentKind::Ppo };
        // A name that is no agent's is refused by `config`.
        let named = base(self.layers.iter(), (Preset::General, agent)).map_or(agent, |config| config.agent);
        let preset = if named.has_world_model() && !named.is_guided() { Preset::Dreamer } else { Preset::General };
        let mut settings = Self::new().with("agent", agent).with("preset", preset);
        if learns_rules && named.is_guided() {
            settings = settings.with("domain", "learned");
        }
        settings.layers.extend(self.layers);
        settings
    }

    /// The checked config for a new run. A default that depends on another key follows what these settings make that.
    pub fn config(&self) -> Result<Config> {
        let config = self.over(base(self.layers.iter(), Default::default())?)?;
        let is_set = |key: &String| self.layers.iter().any(|layer| layer.contains_key(key));
        let mut keys = keys_of(&config)?;
        for case in config.preset.cases().filter(|case| !case.unless_set.iter().any(is_set)) {
            keys.extend(case.changes(&keys).into_iter().filter(|(key, _)| !is_set(key)));
        }
        let config = config_of(&keys).map_err(|error| Error::Config(error.to_string()))?;
        config.validate().map(|()| config)
    }

    /// The config for carrying on a run that was started with `saved`. A key that cannot change is refused by name.
    pub fn resume(&self, saved: &Config) -> Result<Config> {
        let named = base(self.layers.iter(), (saved.preset, saved.agent))?;
        saved.allows(&Config { preset: named.preset, agent: named.agent, ..saved.clone() })?;
        let mut config = self.over(saved.clone())?;
        let names_url = self.layers.iter().any(|layer| layer.contains_key("guide.url"));
        config.guide.url_is_stored = config.guide.url.is_some() && !names_url;
        config.validate()?;
        saved.allows(&config).map(|()| config)
    }

    fn over(&self, start: Config) -> Result<Config> {
        let mut keys = keys_of(&start)?;
        for layer in &self.layers {
            // A complete file repeats its own preset's and agent's values, which must not undo the choice of others.
            let own = keys_of(&base([layer].into_iter(), (start.preset, start.agent))?)?;
            let overruled = ["preset", "agent"].iter().any(|&key| own[key] != keys[key]);
            for (key, value) in layer.iter().filter(|(key, _)| !["preset", "agent"].contains(&key.as_str())) {
                if !(overruled && own.get(key) == Some(value)) {
                    set(&mut keys, key, value)?;
                }
            }
        }
        config_of(&keys).map_err(|error| Error::Config(error.to_string()))
    }
}

impl Config {
    /// Refuses `next` if it differs in a key that a run cannot change.
    pub(crate) fn allows(&self, next: &Self) -> Result<()> {
        let old = keys_of(self)?;
        let new = keys_of(next)?;
        let changed = old.iter().filter(|(key, value)| new[*key] != **value && !covers(CHANGEABLE, key));
        let shown = |value: &Value| if value.is_null() { "unset".into() } else { value.to_string() };
        let changes: Vec<_> =
            changed.map(|(key, was)| format!("{key} (was {}, now {})", shown(was), shown(&new[key]))).collect();
        Error::require(changes.is_empty(), || {
            format!("a run that has begun cannot change {}; train in another folder", changes.join(", "))
        })
    }
}
