//! Every migration of what earlier releases stored. Each works on stored data, and never on today's types.

mod agent;
mod checkpoint;

use serde_json::Value;

pub(crate) use agent::agent;
pub(crate) use checkpoint::{REPLAY_EXTENSION_1, STATE_1, replay_columns, state};

/// Gives a stored `config` the keys that were added after it was written, with the meaning that it had for them.
pub(crate) fn config(config: &mut Value) {
    fill(config, toml::from_str(include_str!("added_keys.toml")).expect("the file is TOML"));
}

fn fill(stored: &mut Value, added: Value) {
    let (Value::Object(stored), Value::Object(added)) = (stored, added) else { return };
    for (key, value) in added {
        match stored.get_mut(&key) {
            Some(own) => fill(own, value),
            None => _ = stored.insert(key, value),
        }
    }
}
