//! What a key means where a stored config lacks it. These values never change: tuning goes into the presets.

use fused_nn::OptimizerConfig;
use hier_policy::Schedule;

use super::{Config, EvalConfig, LanguageConfig, TrainConfig, VERSION};

/// The keys that the first release did not have. A name that ends in a dot stands for its table.
pub(super) const ADDED_KEYS: [&str; 5] =
    ["early_sleep", "grounding.", "language.repeat_share", "train.imagined_weight", "train.overlap"];

impl Config {
    pub(super) fn released() -> Self {
        Self {
            version: VERSION,
            preset: Default::default(),
            agent: Default::default(),
            domain: Default::default(),
            obs: Default::default(),
            textures: None,
            game: None,
            early_sleep: false,
            recordings: None,
            seed: 0,
            steps: 250_000,
            threads: 0,
            device: "cpu".into(),
            fused: true,
            checkpoint_every: 50_000,
            train: Default::default(),
            replay: Default::default(),
            model: Default::default(),
            policy: Default::default(),
            grounding: Default::default(),
            guide: Default::default(),
            language: Default::default(),
            eval: Default::default(),
        }
    }
}

impl Default for TrainConfig {
    fn default() -> Self {
        let mut real = Schedule::default();
        real.epochs = 3;
        real.minibatches = 8;
        real.lambda = 0.7;
        let mut optimizer = OptimizerConfig::default();
        optimizer.rate = 2e-3;
        Self {
            envs: 32,
            rollout: 64,
            interval: 8,
            ratio: 2.0,
            ratio_fade: 0,
            batch: 32,
            length: 8,
            starts: 64,
            horizon: 8,
            imagine_after: 200,
            shard: 16,
            overlap: false,
            decay_steps: 0,
            tile_codes: 48,
            worker_real: true,
            worker_imagined: true,
            imagined_weight: 1.0,
            replay_critic: 0.0,
            real,
            imagined: Schedule::default(),
            optimizer,
        }
    }
}

impl Default for LanguageConfig {
    fn default() -> Self {
        let encoder = lang_guide::MiniLm::DEFAULT.into();
        Self {
            encoder,
            threshold: 0.9,
            payouts: 1,
            repeat_share: 0.0,
            compress: true,
            hide: 0.1,
            recall: true,
            hints: false,
        }
    }
}

impl Default for EvalConfig {
    fn default() -> Self {
        Self { episodes: 100, max_steps: 30_000, greedy: false, guidance_scale: 4.0, reset_threshold: 0.9 }
    }
}
