//! A config as dotted keys, and setting one of them from text.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Config;
use crate::{Error, Result};

/// The one table whose keys are the user's own. They keep their spelling, and the table counts as one value.
pub(super) const EXTRA: &str = "guide.extra";

/// The keys of the table `[crafter]`. A run's config holds them at its top level, where they may be given too.
const CRAFTER_KEYS: [&str; 4] = ["obs", "textures", "game", "early_sleep"];

/// Values by dotted key.
pub(super) type Keys = BTreeMap<String, Value>;

/// The keys of a tree of tables.
pub(super) fn flatten(tree: Value) -> Keys {
    fn add(key: &str, value: Value, keys: &mut Keys) {
        match value {
            Value::Object(table) if key != EXTRA => {
                let path = |name| spelt(format!("{key}.{name}").trim_start_matches('.'));
                table.into_iter().for_each(|(name, value)| add(&path(name), value, keys));
            }
            value => _ = keys.insert(key.into(), value),
        }
    }
    let mut keys = Keys::new();
    add("", tree, &mut keys);
    keys
}

/// Whether `key` is one of `names`, or lies in a table that one of them stands for by ending in a dot.
pub(super) fn covers(names: &[&str], key: &str) -> bool {
    names.iter().any(|name| key == *name || name.ends_with('.') && key.starts_with(name))
}

pub(super) fn spelt(key: &str) -> String {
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
    text.map(flatten).map_err(|error| Error::Config(format!("cannot write the config: {error}")))
}

pub(super) fn config_of(keys: &Keys) -> serde_json::Result<Config> {
    let mut tree = Value::Null;
    for (key, value) in keys {
        *key.split('.').fold(&mut tree, |table, name| &mut table[name]) = value.clone();
    }
    serde_json::from_value(tree)
}

/// `given` as a value of the same kind as `old`, or what is wanted instead.
fn read_as(old: &Value, given: &Value) -> Result<Value, &'static str> {
    let text = given.as_str().map_or_else(|| given.to_string(), |text| text.trim().into());
    let literal = text.to_lowercase().parse::<toml::Value>().ok();
    let count = literal.as_ref().and_then(toml::Value::as_integer);
    let number = literal.as_ref().and_then(toml::Value::as_float).or(count.map(|count| count as f64));
    let number = number.filter(|number| number.is_finite());
    match old {
        _ if text.is_empty() => Ok(Value::Null),
        _ if given.is_array() => Err("it must be one value"),
        Value::Bool(_) => literal.and_then(|flag| flag.as_bool()).map(Value::from).ok_or("it must be true or false"),
        Value::Number(old) if old.is_f64() => number.map(Value::from).ok_or("it must be a finite number"),
        Value::Number(_) => {
            let whole = number.filter(|number| number.fract() == 0.0 && *number < 1e15).map(|number| number as i64);
            count.or(whole).filter(|&count| count >= 0).map(Value::from).ok_or("it must be a whole number, 0 or more")
        }
        _ => Ok(text.into()),
    }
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

pub(super) fn set(keys: &mut Keys, key: &str, given: &Value) -> Result<()> {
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
    let old = keys.get(key).ok_or_else(|| unknown(key, keys))?;
    // An optional key that is unset does not show its kind.
    let kind = match key {
        "guide.temperature" | "model.dynamics_free_nats" => &Value::from(0.0),
        "guide.max_tokens" => &Value::from(0),
        _ => old,
    };
    let accepted = read_as(kind, given).map_err(String::from).and_then(|value| {
        keys.insert(key.into(), value);
        config_of(keys).map_err(|error| error.to_string())
    });
    let Err(wanted) = accepted else { return Ok(()) };
    let given = given.to_string();
    let given = if given.contains("://") {
        lang_guide::url_without_secrets(given.trim_matches(['[', ']', '"']))
    } else {
        given
    };
    Err(Error::Config(format!("{key} cannot be {given:.80}: {wanted}")))
}
