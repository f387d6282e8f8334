//! The values of every key, for each preset and agent.

use fused_nn::OptimizerConfig;
use hier_policy::{PolicyConfig, Schedule};
use rssm::RssmConfig;

use super::{AgentKind, Config, EvalConfig, LanguageConfig, Obs, Preset, ReplayConfig, TrainConfig, VERSION};
use crate::guide::GuideConfig;

/// The `quick` preset of the `langoal` agent.
impl Default for Config {
    fn default() -> Self {
        Self {
            version: VERSION,
            preset: Preset::Quick,
            agent: AgentKind::Langoal,
            obs: Obs::Pixels,
            textures: None,
            seed: 0,
            steps: 250_000,
            threads: 0,
            device: "cpu".into(),
            fused: true,
            checkpoint_every: 50_000,
            train: TrainConfig::default(),
            replay: ReplayConfig::default(),
            model: RssmConfig::default(),
            policy: PolicyConfig::default(),
            guide: GuideConfig::default(),
            language: LanguageConfig::default(),
            eval: EvalConfig::default(),
        }
    }
}

impl Default for TrainConfig {
    fn default() -> Self {
        let mut real = Schedule::default();
        (real.epochs, real.minibatches, real.lambda) = (3, 8, 0.7);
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
            decay_steps: 0,
            tile_codes: 48,
            worker_real: true,
            worker_imagined: true,
            real,
            imagined: Schedule::default(),
            optimizer,
        }
    }
}

impl Default for ReplayConfig {
    fn default() -> Self {
        Self { capacity: 1_000_000, recent: 20_000, recent_share: 0.4, deed_share: 0.35 }
    }
}

impl Default for LanguageConfig {
    fn default() -> Self {
        let encoder = lang_guide::MiniLm::DEFAULT.into();
        Self { encoder, threshold: 0.9, payouts: 1, compress: true, hide: 0.1, recall: true }
    }
}

impl Default for EvalConfig {
    fn default() -> Self {
        Self { episodes: 100, guidance_scale: 4.0, reset_threshold: 0.9 }
    }
}

impl Config {
    /// The settings of `agent` under `preset`.
    pub fn new(preset: Preset, agent: AgentKind) -> Self {
        let mut config = Self { preset, agent, ..Self::default() };
        match preset {
            Preset::Quick => {}
            Preset::Cpu => config.for_a_million_steps(),
            Preset::Paper => config.as_in_table_3(),
        }
        config.policy.hierarchy = agent == AgentKind::Langoal;
        if !agent.has_world_model() {
            (config.train.worker_real, config.train.worker_imagined) = (true, false);
        }
        if matches!(agent, AgentKind::LlmvAge | AgentKind::Ellm) {
            (config.guide.goals, config.guide.verify) = (3, agent == AgentKind::LlmvAge);
            // Goals that no verifier has put into the captions' words must be able to pay too.
            config.language.threshold = 0.6;
        }
        config
    }

    fn for_a_million_steps(&mut self) {
        (self.steps, self.checkpoint_every, self.eval.episodes) = (1_000_000, 100_000, 200);
        (self.train.ratio, self.train.ratio_fade, self.train.decay_steps) = (8.0, 40_000, 1_000_000);
    }

    /// What Table 3 leaves out is DreamerV3's, at its largest size, or Director's.
    fn as_in_table_3(&mut self) {
        let Self { train, replay, model, policy, language, .. } = self;
        let mut optimizer = OptimizerConfig::default();
        (optimizer.rate, optimizer.warmup) = (4e-5, 1000);
        (train.envs, train.ratio, train.batch, train.length, train.starts) = (16, 512.0, 16, 64, 1024);
        (train.imagine_after, train.shard, train.tile_codes, train.worker_real) = (0, 8, 0, false);
        (replay.recent, replay.recent_share, replay.deed_share) = (1024, 1.0 / 512.0, 0.0);
        (model.deter, model.hidden, model.latents, model.classes, model.conv_depth) = (4096, 1024, 32, 32, 96);
        (model.decoder_layers, model.head_layers, model.bins, model.bin_range) = (5, 5, 255, 20.0);
        (model.egocentric, model.copy, model.reached_span, model.head_weight) = (false, false, 8, 1.0);
        (model.fresh_blocks, model.action_scale, model.prior_stages) = (0, 1.0, 1);
        (model.unimix, model.free_nats, train.horizon, language.threshold) = (0.01, 1.0, 16, 0.6);
        (policy.discount, policy.manager_discount, policy.worker_reads_guide) = (0.997, 0.997, false);
        (policy.state_scale, policy.guide_scale, policy.goal_scale) = (1.0, 1.0, 1.0);
        (policy.goals.relative, policy.goals.latents, policy.goals.kl_target) = (false, 8, 10.0);
        (policy.guidance_weight, policy.goal_weight, policy.worker.entropy) = (1.0, 1.0, 3e-4);
        (policy.goals.hidden, policy.goals.layers) = (1024, 5);
        for level in [&mut policy.worker, &mut policy.manager] {
            (level.hidden, level.layers, level.bins, level.bin_range) = (1024, 5, 255, 20.0);
            (level.shared, level.standardize, level.unimix) = (false, false, 0.01);
            (level.value_weight, level.slow_critic, level.optimizer) = (1.0, 0.02, optimizer.clone());
        }
        (train.optimizer, policy.goals.optimizer) = (optimizer.clone(), optimizer);
        (language.compress, language.recall) = (false, false);
        (self.steps, self.checkpoint_every, self.guide.verify) = (5_000_000, 10_000, false);
    }
}
