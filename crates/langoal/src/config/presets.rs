//! The presets, which are the TOML files in `presets/`, and what each agent changes in them.

use super::{AgentKind, Config, Preset};

const QUICK: &str = include_str!("../../presets/quick.toml");
const CPU: &str = include_str!("../../presets/cpu.toml");
const PAPER: &str = include_str!("../../presets/paper.toml");
const GENERAL: &str = include_str!("../../presets/general.toml");
const DREAMER: &str = include_str!("../../presets/dreamer.toml");
const MISSIONS: &str = include_str!("../../presets/missions.toml");

/// The `quick` preset of the `langoal` agent.
impl Default for Config {
    fn default() -> Self {
        Self::new(Preset::Quick, AgentKind::Langoal)
    }
}

fn merge(base: &mut toml::Table, changes: toml::Table) {
    for (key, value) in changes {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(table)), toml::Value::Table(changes)) => merge(table, changes),
            (_, value) => _ = base.insert(key, value),
        }
    }
}

impl Config {
    /// The settings of `agent` under `preset`.
    pub fn new(preset: Preset, agent: AgentKind) -> Self {
        let changes = match preset {
            Preset::Quick => "",
            Preset::Cpu => CPU,
            Preset::Paper => PAPER,
            Preset::General => GENERAL,
            Preset::Dreamer => DREAMER,
            Preset::Missions => MISSIONS,
        };
        let mut table = toml::Table::new();
        for text in [QUICK, changes] {
            let mut preset: toml::Table = text.parse().expect("the presets are TOML");
            let crafter = preset.remove("crafter");
            let unguided = preset.remove("unguided").filter(|_| !agent.is_guided());
            let hierarchical = preset.remove("hierarchical").filter(|_| agent.has_latent_manager());
            for changes in [Some(preset.into()), crafter, unguided, hierarchical].into_iter().flatten() {
                merge(&mut table, changes.try_into().expect("these are tables"));
            }
        }
        let mut config = Self { preset, agent, ..table.try_into().expect("the presets hold only known keys") };
        config.policy.hierarchy = agent.has_latent_manager();
        if !agent.has_world_model() {
            config.train.worker_real = true;
            config.train.worker_imagined = false;
        }
        if agent.has_world_model() && !agent.is_guided() {
            // Without a guide, real steps pay so rarely that imagined ones are worth as much.
            config.train.imagined_weight = 1.0;
        }
        if agent == AgentKind::LangoalSkills {
            // Few goals are on offer at a time, so no share of the entropy over all of them can be a target.
            config.policy.manager.entropy_target = 0.0;
            config.policy.manager.entropy = 0.12;
            config.policy.manager.hidden = 128;
            config.policy.manager.bin_range = if preset == Preset::General { 8.0 } else { 4.0 };
            config.policy.manager.optimizer.rate = 1.5e-3;
            config.policy.manager_discount = 0.988;
            config.policy.explore_weight = 3.0;
        }
        if matches!(agent, AgentKind::LlmvAge | AgentKind::Ellm) {
            config.guide.goals = 3;
            config.guide.verify = agent == AgentKind::LlmvAge;
            // Goals that no verifier has put into the captions' words must be able to pay too.
            config.language.threshold = 0.6;
        }
        config
    }
}
