//! From what users type to a [`Config`]: a preset, then a file, then single keys.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::defaults::ADDED_KEYS;
use super::{AgentKind, Config, Preset};
use crate::guide::GuideKind;
use crate::{Error, Result, files};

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

/// The one table whose keys are the user's own. They keep their spelling, and the table counts as one value.
const EXTRA: &str = "guide.extra";

/// The keys of the table `[crafter]`. A run's config holds them at its top level, where they may be given too.
const CRAFTER_KEYS: [&str; 4] = ["obs", "textures", "game", "early_sleep"];

/// Values by dotted key.
type Keys = BTreeMap<String, Value>;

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

fn flatten(prefix: &str, value: Value, keys: &mut Keys) {
    match value {
        Value::Object(table) if spelt(prefix.trim_end_matches('.')) != EXTRA => {
            table.into_iter().for_each(|(key, value)| flatten(&format!("{prefix}{key}."), value, keys))
        }
        value => _ = keys.insert(spelt(prefix.trim_end_matches('.')), value),
    }
}

/// Whether `key` is one of `names`, or lies in a table that one of them stands for by ending in a dot.
pub(super) fn covers(names: &[&str], key: &str) -> bool {
    names.iter().any(|name| key == *name || name.ends_with('.') && key.starts_with(name))
}

fn spelt(key: &str) -> String {
    let key = key.trim();
    match key.split_at_checked(EXTRA.len() + 1) {
        Some((table, field)) if table.eq_ignore_ascii_case(&format!("{EXTRA}.")) => format!("{EXTRA}.{field}"),
        _ => {
            let key = key.to_lowercase().replace('-', "_");
            key.strip_prefix("crafter.").filter(|name| CRAFTER_KEYS.contains(name)).unwrap_or(&key).into()
        }
    }
}

/// Sets `guide.extra`, or the field at `path` in it. Text is read as JSON if it is that, and empty text unsets.
fn set_extra(keys: &mut Keys, path: &str, given: &Value) -> Result<()> {
    fn without_nulls(value: &mut Value) {
        if let Value::Object(table) = value {
            table.retain(|_, value| !value.is_null());
            table.values_mut().for_each(without_nulls);
        }
    }
    let value = match given.as_str().map(str::trim) {
        Some("") => Value::Null,
        Some(text) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
        None => given.clone(),
    };
    let extra = keys.entry(EXTRA.into()).or_default();
    let mut place = &mut *extra;
    for name in path.split('.').filter(|name| !name.is_empty()).take(16) {
        if !place.is_object() {
            *place = Value::Null;
        }
        place = &mut place[name];
    }
    *place = value;
    if extra.is_null() {
        *extra = Value::Object(Default::default());
    }
    // TOML has no null.
    without_nulls(extra);
    Error::require(extra.is_object(), || format!("{EXTRA} must be a table, as in {EXTRA}.reasoning_effort=low"))
}

/// Every key of `config`; those without a value are null.
pub(super) fn keys_of(config: &Config) -> Result<Keys> {
    // By way of text, an `f32` keeps the digits that were written.
    let text = serde_json::to_string(config).and_then(|text| serde_json::from_str(&text));
    let mut keys = Keys::new();
    flatten("", text.map_err(|error| Error::Config(format!("cannot write the config: {error}")))?, &mut keys);
    Ok(keys)
}

fn config_of(keys: &Keys) -> serde_json::Result<Config> {
    let mut tree = Value::Null;
    for (key, value) in keys {
        *key.split('.').fold(&mut tree, |table, name| &mut table[name]) = value.clone();
    }
    serde_json::from_value(tree)
}

/// What `given` may mean, best first: people quote numbers, write `1e6` for a count, and name a model `3`.
fn readings(given: &Value) -> Vec<Value> {
    let text = given.as_str().map_or_else(|| given.to_string(), |text| text.trim().into());
    let word = text.to_lowercase();
    let digits = text.replace('_', "");
    let number = digits.parse::<f64>().ok().filter(|number| number.is_finite());
    let count =
        number.filter(|number| number.fract() == 0.0 && (0.0..1e15).contains(number)).map(|number| number as u64);
    let unquoted = ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote));
    let readings = [
        digits.parse::<u64>().ok().or(count).map(Value::from),
        number.map(Value::from),
        word.parse::<bool>().ok().map(Value::from),
        text.is_empty().then_some(Value::Null),
        (!given.is_array() && !given.is_null()).then(|| unquoted.unwrap_or(&text).into()),
        (!given.is_array() && !given.is_null()).then(|| word.into()),
    ];
    readings.into_iter().flatten().collect()
}

fn unknown(key: &str, known: &Keys) -> Error {
    let last = |key: &str| key.rsplit('.').next().unwrap_or(key).to_owned();
    let typed: String = key.chars().take(80).collect();
    let distance = |other: &String| {
        strsim::damerau_levenshtein(&typed, other).min(1 + strsim::damerau_levenshtein(&last(&typed), &last(other)))
    };
    let in_table = known.keys().filter(|other| other.strip_prefix(key).is_some_and(|rest| rest.starts_with('.')));
    let nearest = known.keys().min_by_key(|other| (distance(other), strsim::levenshtein(&typed, other)));
    let hint = match (in_table.map(String::as_str).collect::<Vec<_>>(), nearest) {
        (keys, _) if !keys.is_empty() => format!("it is a table with the keys {}", keys.join(", ")),
        (_, Some(nearest)) if distance(nearest) <= 3 => format!("did you mean `{nearest}`?"),
        _ => "a run's config.toml lists the keys".into(),
    };
    Error::Config(format!("there is no setting `{}`; {hint}", typed.escape_debug()))
}

fn set(keys: &mut Keys, key: &str, given: &Value) -> Result<()> {
    if let Some(path) = key.strip_prefix(EXTRA).filter(|path| path.is_empty() || path.starts_with('.')) {
        return set_extra(keys, path, given);
    }
    #[cfg(feature = "crafter")]
    if let ("game", Some(given)) = (key, given.as_str()) {
        keys.insert(key.into(), crate::crafter::game_setting(given)?.into());
        return Ok(());
    }
    // A template keeps its quotes, and its lines keep their numbers.
    if key.starts_with("guide.prompts.")
        && keys.contains_key(key)
        && given.as_str().is_some_and(|text| !text.trim().is_empty())
    {
        keys.insert(key.into(), given.clone());
        return Ok(());
    }
    let old = keys.get(key).cloned().ok_or_else(|| unknown(key, keys))?;
    let mut refusal = None;
    for reading in readings(given) {
        keys.insert(key.into(), reading);
        match config_of(keys) {
            Ok(_) => return Ok(()),
            Err(error) => refusal = Some(error),
        }
    }
    // An earlier layer may have given a fraction's key a whole number, so the old value does not tell the type.
    keys.insert(key.into(), 0.5.into());
    let wanted = match old {
        Value::Bool(_) => "it must be true or false".into(),
        Value::Number(_) if config_of(keys).is_ok() => "it must be a finite number".into(),
        Value::Number(_) => "it must be a whole number, 0 or more".into(),
        _ => refusal.map_or("it must be one value".into(), |error| error.to_string()),
    };
    let given = given.to_string();
    let given = if given.contains("://") {
        lang_guide::url_without_secrets(given.trim_matches(['[', ']', '"']))
    } else {
        given
    };
    Err(Error::Config(format!("{key} cannot be {given:.80}: {wanted}")))
}

/// Where a TOML file goes wrong. The line is not quoted, as it may hold a URL with a key.
fn syntax_error(text: &str, error: &toml::de::Error) -> String {
    let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[..start].matches('\n').count() + 1;
    let column = text[line_start..start].chars().count() + 1;
    let unseen = text[line_start..].lines().next().unwrap_or_default().chars().find_map(|c| match c {
        '\u{a0}' | '\u{202f}' => Some(("a no-break space", c)),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => Some(("an invisible character", c)),
        '\u{2018}'..='\u{201f}' => Some(("a curly quote", c)),
        _ if c.is_whitespace() && !c.is_ascii() => Some(("an unusual space", c)),
        _ => None,
    });
    let hint = unseen.map(|(name, c)| format!("; the line holds {name} (U+{:04X}), so retype it", u32::from(c)));
    format!("line {line}, column {column}: {}{}", error.message().trim(), hint.unwrap_or_default())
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
        let mut keys = Keys::new();
        flatten("", serde_json::to_value(table).map_err(|error| Error::damaged(path, error))?, &mut keys);
        if keys.contains_key("version") {
            for (key, released) in keys_of(&Config::released())?.into_iter().filter(|(key, _)| covers(&ADDED_KEYS, key))
            {
                keys.entry(key).or_insert(released);
            }
        }
        self.layers.push(keys);
        Ok(self)
    }

    /// These settings for a new run on a task other than Crafter. Unless they say otherwise, the agent is `langoal` if
    /// the task `is_guided` and `ppo` if not. The preset is `dreamer` for that agent and `director`, and else `general`.
    pub fn for_own_task(self, is_guided: bool) -> Self {
        let agent = if is_guided { AgentKind::Langoal } else { AgentKind::Ppo };
        // A name that is no agent's is refused by `config`.
        let named = base(self.layers.iter(), (Preset::General, agent)).map_or(agent, |config| config.agent);
        let preset = if named.has_world_model() && !named.is_guided() { Preset::Dreamer } else { Preset::General };
        let mut settings = Self::new().with("agent", agent).with("preset", preset);
        settings.layers.extend(self.layers);
        settings
    }

    /// The checked config for a new run. Unless the settings say otherwise, the guide under learned rules is `nearest`,
    /// and a local model [chooses](crate::guide::GuideConfig::choose) for LanGoal's agents.
    pub fn config(&self) -> Result<Config> {
        let mut config = self.over(base(self.layers.iter(), Default::default())?)?;
        let is_set = |key: &str| self.layers.iter().any(|layer| layer.contains_key(key));
        if config.learns_rules() && !is_set("guide.kind") {
            config.guide.kind = GuideKind::Nearest;
        }
        let is_of_free_answers = ["guide.choose", "guide.rounds", "guide.cues", "guide.rank"].into_iter().any(is_set);
        if config.guide.kind == GuideKind::Local && config.agent.has_world_model() && !is_of_free_answers {
            config.guide.choose = config.guide.verify;
        }
        Ok(config)
    }

    /// The config for carrying on a run that was started with `saved`. A key that cannot change is refused by name.
    pub fn resume(&self, saved: &Config) -> Result<Config> {
        let named = base(self.layers.iter(), (saved.preset, saved.agent))?;
        saved.allows(&Config { preset: named.preset, agent: named.agent, ..saved.clone() })?;
        let config = self.over(saved.clone())?;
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
        let config = config_of(&keys).map_err(|error| Error::Config(error.to_string()))?;
        config.validate().map(|()| config)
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
