//! The presets, which are the TOML files in `presets/`. They hold every default.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::keys::{Keys, config_of, flatten};
use super::{AgentKind, Config, Preset};

/// A preset's file.
#[derive(Deserialize)]
struct File {
    #[serde(default, rename = "case")]
    cases: Vec<Case>,
    #[serde(flatten)]
    settings: Value,
}

/// Defaults that depend on other settings.
#[derive(Deserialize)]
pub(super) struct Case {
    /// Each of these keys must have one of its values.
    when: BTreeMap<String, Vec<Value>>,
    /// The case does not apply if the user has set any of these.
    #[serde(default)]
    pub unless_set: Vec<String>,
    set: Value,
}

impl Case {
    /// The keys that it sets in a config with `keys`.
    pub fn changes(&self, keys: &Keys) -> Keys {
        let applies = self.when.iter().all(|(key, values)| keys.get(key).is_some_and(|own| values.contains(own)));
        if applies { flatten(self.set.clone()) } else { Keys::new() }
    }
}

impl Preset {
    /// `quick`, and then the file that changes it.
    fn files(self) -> [File; 2] {
        let changes = match self {
            Self::Quick => "",
            Self::Cpu => include_str!("../../presets/cpu.toml"),
            Self::Paper => include_str!("../../presets/paper.toml"),
            Self::PaperSmall => include_str!("../../presets/paper-small.toml"),
            Self::General => include_str!("../../presets/general.toml"),
            Self::Dreamer => include_str!("../../presets/dreamer.toml"),
            Self::Missions => include_str!("../../presets/missions.toml"),
            Self::Hindsight => include_str!("../../presets/hindsight.toml"),
        };
        [include_str!("../../presets/quick.toml"), changes].map(|text| toml::from_str(text).expect("a preset is TOML"))
    }

    pub(super) fn cases(self) -> impl Iterator<Item = Case> {
        self.files().into_iter().flat_map(|file| file.cases)
    }
}

/// The `quick` preset of the `langoal` agent.
impl Default for Config {
    fn default() -> Self {
        Self::new(Preset::default(), AgentKind::default())
    }
}

impl Config {
    /// The settings of `agent` under `preset`.
    pub fn new(preset: Preset, agent: AgentKind) -> Self {
        let files = preset.files();
        let mut keys: Keys = files.iter().flat_map(|file| flatten(file.settings.clone())).collect();
        keys.insert("preset".into(), preset.to_string().into());
        keys.insert("agent".into(), agent.to_string().into());
        keys.insert("version".into(), super::VERSION.into());
        for case in files.iter().flat_map(|file| &file.cases) {
            keys.extend(case.changes(&keys));
        }
        config_of(&keys).expect("the presets hold every key, and no other")
    }
}
