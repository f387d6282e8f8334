//! What is refused in a config, and what is warned of.

use super::keys::{covers, keys_of};
use super::{AgentKind, Config, Obs, VERSION};
use crate::{Error, Result};

fn within<T: PartialOrd + std::fmt::Display>(key: &str, value: T, least: T, most: T) -> Result<()> {
    Ok(fused_nn::Error::within(key, value, least, most)?)
}

fn multiple((key, value): (&str, usize), (of_key, of): (&str, usize)) -> Result<()> {
    Error::require(value.is_multiple_of(of), || format!("{key} ({value}) must be a multiple of {of_key} ({of})"))
}

impl Config {
    /// Checks the settings, with an error that names the key at fault.
    pub fn validate(&self) -> Result<()> {
        let Self { version, agent, train, .. } = self;
        Error::require(*version == VERSION, || {
            format!("the config's version is {version}, and this program reads version {VERSION}")
        })?;
        self.check_ranges()?;
        multiple(("train.rollout", train.rollout), ("train.interval", train.interval))?;
        Error::require(self.policy.hierarchy == agent.has_latent_manager(), || {
            "policy.hierarchy follows from the agent: only langoal and director have the latent manager".into()
        })?;
        Error::require(train.worker_real || train.worker_imagined && agent.has_world_model(), || {
            "the worker would never learn: turn train.worker_real on".into()
        })?;
        Error::require(self.recordings.is_none() || agent.has_world_model(), || {
            format!("recordings train a world model, and the {agent} agent has none")
        })?;
        if train.worker_real {
            within("train.real.minibatches", train.real.minibatches, 1, train.envs * train.rollout)?;
        }
        if agent.has_world_model() {
            multiple(("train.rollout", train.rollout), ("train.length", train.length))?;
            multiple(("train.horizon", train.horizon), ("train.interval", train.interval))?;
            let rows = train.shard.min(train.starts) * train.horizon;
            within("train.imagined.minibatches", train.imagined.minibatches, 1, rows)?;
        }
        if agent.has_world_model() && agent.is_guided() {
            within("model.reached_span", self.model.reached_span, 1, train.length)?;
            multiple(("train.interval", train.interval), ("model.reached_span", self.model.reached_span))?;
            Error::require(self.guide.goals == 1, || format!("guide.goals must be 1 for the {agent} agent"))?;
        }
        if self.hindsight.prior > 0.0 {
            self.check_hindsight()?;
        }
        if agent.is_guided() {
            self.guide.validate()?;
        }
        Ok(())
    }

    fn check_hindsight(&self) -> Result<()> {
        let Self { agent, hindsight, .. } = self;
        Error::require(hindsight.state_scale == 0.0 || agent.has_world_model(), || {
            format!("hindsight.state_scale needs a world model, and the {agent} agent has none")
        })?;
        let is_captioned = self.can_recall() && self.language.recall && hindsight.things == 0;
        Error::require(hindsight.imagined_weight == 0.0 || is_captioned, || {
            "hindsight.imagined_weight needs v_inv to name every goal: a world model with language.recall, and \
             hindsight.things = 0"
                .into()
        })
    }

    fn check_ranges(&self) -> Result<()> {
        let Self { agent, train, hindsight, grounding, language, eval, .. } = self;
        // TOML has no larger integer.
        within("seed", self.seed, 0, i64::MAX as u64)?;
        let steps = [
            ("steps", self.steps, 1),
            ("checkpoint_every", self.checkpoint_every, 1),
            ("eval.every", eval.every, 0),
            ("train.decay_steps", train.decay_steps, 0),
            ("train.ratio_fade", train.ratio_fade, 0),
            ("train.imagine_after", train.imagine_after, 0),
        ];
        steps.into_iter().try_for_each(|(key, value, least)| within(key, value, least, 1_000_000_000_000))?;
        let sizes = [
            ("threads", self.threads, 0, 1024),
            ("train.envs", train.envs, 1, 4096),
            ("train.rollout", train.rollout, 1, 65_536),
            ("train.interval", train.interval, 1, 1024),
            ("train.batch", train.batch, 1, 65_536),
            ("train.length", train.length, 1, 4096),
            ("train.starts", train.starts, 1, 1 << 20),
            ("train.horizon", train.horizon, 1, 1024),
            ("train.shard", train.shard, 1, 65_536),
            ("hindsight.things", hindsight.things, 0, 96),
            ("language.payouts", language.payouts, 0, 100),
            ("eval.episodes", eval.episodes, 1, 1_000_000),
            ("eval.max_steps", eval.max_steps, 1, 1_000_000_000),
        ];
        sizes.into_iter().try_for_each(|(key, value, least, most)| within(key, value, least, most))?;
        if train.tile_codes > 0 {
            within("train.tile_codes", train.tile_codes, 4, 256)?;
        }
        let amounts = [
            ("train.ratio", train.ratio, 1e4),
            ("train.imagined_weight", train.imagined_weight, 1.0),
            ("train.replay_critic", train.replay_critic, 100.0),
            ("hindsight.prior", hindsight.prior, 20.0),
            ("hindsight.names", hindsight.names, 20.0),
            ("hindsight.state_scale", hindsight.state_scale, 100.0),
            ("hindsight.imagined_weight", hindsight.imagined_weight, 100.0),
            ("hindsight.manager", hindsight.manager, 100.0),
            ("grounding.action_prior", grounding.action_prior, 20.0),
            ("grounding.item_reward", grounding.item_reward, 1e6),
            ("grounding.vital_reward", grounding.vital_reward, 1e6),
            ("grounding.discovery_reward", grounding.discovery_reward, 1e6),
            ("language.threshold", language.threshold, 1.0),
            ("language.caption_threshold", language.caption_threshold, 1.0),
            ("language.repeat_share", language.repeat_share, 1.0),
            ("language.hide", language.hide, 1.0),
            ("eval.guidance_scale", eval.guidance_scale, 100.0),
            ("eval.reset_threshold", eval.reset_threshold, 1.0),
        ];
        amounts.into_iter().try_for_each(|(key, value, most)| within(key, value, 0.0, most))?;
        // A table that the agent does not use may hold anything.
        let tables = [
            ("train.real", true, train.real.check()),
            ("train.imagined", true, train.imagined.check()),
            ("train.optimizer", agent.has_world_model(), train.optimizer.check()),
            ("hindsight.values", hindsight.prior > 0.0, hindsight.values.check()),
            ("replay", true, self.replay.check()),
            ("model", agent.has_world_model(), self.model.check()),
            ("policy", *agent != AgentKind::Random, self.policy.check()),
        ];
        let mut used = tables.into_iter().filter(|(_, is_used, _)| *is_used);
        used.try_for_each(|(table, _, outcome)| Ok(outcome.map_err(|error| error.in_table(table))?))
    }

    /// Settings that are allowed but cannot do what they seem to, such as a changed key that this agent never reads.
    pub fn warnings(&self) -> Vec<String> {
        let Self { agent, train, model, .. } = self;
        let mut warnings = self.unused_keys();
        if agent.has_world_model() && train.ratio == 0.0 {
            let idle = if train.worker_real { "the world model" } else { "with train.worker_real off, the agent" };
            warnings.push(format!("train.ratio is 0, so {idle} never learns"));
        }
        if agent.has_world_model() && model.fresh_blocks > model.blocks {
            let fresh = model.fresh_blocks;
            let blocks = model.blocks;
            warnings.push(format!("model.fresh_blocks ({fresh}) is above model.blocks ({blocks}), so all are fresh"));
        }
        if agent.has_world_model() && self.language.recall && !self.can_recall() {
            warnings.push(
                "language.recall has no effect without model.reached_span = 1 and with model.regress_language".into(),
            );
        }
        if self.policy.hierarchy && self.policy.goals.relative && train.length < train.interval {
            warnings.push("train.length is below train.interval, so the goal autoencoder sees no whole segment".into());
        }
        warnings
    }

    /// A warning for each group of keys that differ from the preset and are never read.
    fn unused_keys(&self) -> Vec<String> {
        let Self { agent, train, guide, .. } = self;
        let has_manager = agent.has_latent_manager() || *agent == AgentKind::LangoalSkills;
        let groups: [(bool, &str, &[&str]); 12] = [
            (agent.has_world_model(), "the agent has no world model", WORLD_MODEL_KEYS),
            (agent.is_guided(), "the agent has no guide", GUIDED_KEYS),
            (self.learns_rules(), "the rules are not learned", &["language.hints"]),
            (guide.kind.is_model() || self.language.hints, "the guide is not a language model", LANGUAGE_MODEL_KEYS),
            (
                has_manager,
                "the agent has no manager",
                &["policy.manager.", "policy.manager_discount", "policy.explore_weight", "language.hide"],
            ),
            (self.policy.hierarchy, "the agent has no latent manager", LATENT_MANAGER_KEYS),
            (self.imagines(), "nothing learns in imagination", IMAGINATION_KEYS),
            (
                self.critic_learns_from_replay(),
                "only the dreamer agent learns so, with model.copy and language.recall off",
                &["train.replay_critic"],
            ),
            (
                self.can_learn_off_policy() || self.policy.action_critic.members == 0,
                "only the dreamer agent learns so, with train.worker_real and language.recall off",
                &["policy.action_critic."],
            ),
            (self.hindsight.prior > 0.0, "hindsight.prior is 0", VALUE_KEYS),
            (train.worker_real, "train.worker_real is off", &["train.real."]),
            (self.obs == Obs::Pixels, "the observation is symbolic", &["train.tile_codes"]),
        ];
        let (Ok(mut own), Ok(preset)) = (keys_of(self), keys_of(&Self::new(self.preset, *agent))) else {
            return Vec::new();
        };
        own.retain(|key, value| preset.get(key) != Some(value));
        let mut warnings = Vec::new();
        for (_, reason, names) in groups.into_iter().filter(|(is_used, ..)| !is_used) {
            let is_unused = |key: &String| covers(names, key) && !ENCODER_KEYS.contains(&key.as_str());
            let unused: Vec<String> = own.extract_if(.., |key, _| is_unused(key)).map(|(key, _)| key).collect();
            if !unused.is_empty() {
                warnings.push(format!("{} will have no effect: {reason}", unused.join(", ")));
            }
        }
        warnings
    }
}

/// These keys of `[model]` shape a policy's encoder too.
const ENCODER_KEYS: [&str; 3] = ["model.standardize", "model.egocentric", "model.conv_depth"];
const WORLD_MODEL_KEYS: &[&str] = &[
    "model.",
    "replay.",
    "train.ratio",
    "train.ratio_fade",
    "train.batch",
    "train.length",
    "train.shard",
    "train.overlap",
    "train.optimizer.",
    "train.worker_imagined",
    "policy.state_scale",
    "language.recall",
];
const VALUE_KEYS: &[&str] = &[
    "hindsight.things",
    "hindsight.mirror",
    "hindsight.state_scale",
    "hindsight.imagined_weight",
    "hindsight.values.",
];
const IMAGINATION_KEYS: &[&str] = &["train.starts", "train.imagine_after", "train.imagined.", "train.imagined_weight"];
const GUIDED_KEYS: &[&str] = &[
    "domain",
    "early_sleep",
    "guide.",
    "language.encoder",
    "language.threshold",
    "language.caption_threshold",
    "language.payouts",
    "language.repeat_share",
    "language.compress",
    "policy.guidance_weight",
    "policy.guide_scale",
    "hindsight.names",
    "hindsight.manager",
    "grounding.pointer",
    "grounding.action_prior",
    "grounding.renew_when_reached",
    "grounding.item_reward",
    "grounding.vital_reward",
];
const LANGUAGE_MODEL_KEYS: &[&str] = &[
    "guide.model",
    "guide.bits",
    "guide.url",
    "guide.choose",
    "guide.rounds",
    "guide.cues",
    "guide.rank",
    "guide.cache",
    "guide.replay_only",
    "guide.budget",
    "guide.ration",
    "guide.fallback",
    "guide.temperature",
    "guide.max_tokens",
    "guide.timeout",
    "guide.retries",
    "guide.concurrency",
    "guide.exact",
    "guide.structured",
    "guide.extra",
    "guide.prompts.",
];
const LATENT_MANAGER_KEYS: &[&str] = &[
    "hindsight.manager",
    "policy.goals.",
    "policy.goal_weight",
    "policy.goal_progress",
    "policy.goal_scale",
    "policy.worker_reads_guide",
    "policy.cosine_goal_reward",
    "policy.explore_by_goal_distance",
];
