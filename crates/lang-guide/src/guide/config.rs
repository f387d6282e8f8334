//! The `[guide]` table of a run's config, and the back end that it describes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use candle_core::Device;
use plan_verify::Domain;
use serde::{Deserialize, Serialize};

use super::prompts::Prompter;
use super::{Cues, Fallback, GuideError, GuideKind, Prompts};
use crate::{AnswerCache, Cached, LocalConfig, LocalModel, OpenAi, OpenAiConfig};

/// Which guide to use, and what it may cost. An API key is never part of it: that is `OPENAI_API_KEY`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuideConfig {
    /// What answers.
    pub kind: GuideKind,
    /// For `local` a folder, a GGUF file or a hub name, which may end in `@revision`. By default it is [`Self::DEFAULT_LOCAL_MODEL`]. `openai` has no default.
    pub model: Option<String>,
    /// The bits of a `local` model's weights: 32, 16 or 8. A GGUF file keeps its own.
    pub bits: u8,
    /// The server of `openai`. Without one: `OPENAI_BASE_URL`, else OpenAI's own.
    pub url: Option<String>,
    /// Whether `url` was read from a stored run or agent, and not named by this user. `OPENAI_API_KEY` is then sent
    /// only if that is the key's own server: `OPENAI_BASE_URL`, else OpenAI's. It is no setting, and is never stored.
    #[serde(skip)]
    pub url_is_stored: bool,
    /// The most goals for a scene: LLMV-AgE's k, from 1 to 32.
    pub goals: usize,
    /// Whether the model chooses among the verifier's useful goals, or among all goals if `verify` is off, and reads
    /// missions: a `local` one by calibrated likelihood, and a server through structured output. Otherwise it answers
    /// freely and is corrected, as in LLMV-AgE.
    pub choose: bool,
    /// Whether only valid and feasible goals are passed on.
    pub verify: bool,
    /// How often a model whose goals were all rejected is asked again, up to 16.
    pub rounds: usize,
    /// What it is told then.
    pub cues: Cues,
    /// Whether a `local` model that stays wrong ranks the feasible goals by likelihood instead.
    pub rank: bool,
    /// The file that keeps answers between runs. Without one they are kept only in the guide's saved state.
    pub cache: Option<PathBuf>,
    /// Answer from `cache` alone, with no model. A question that it lacks is an error.
    pub replay_only: bool,
    /// The most requests of a run: questions, corrections and rankings. Those that the cache file answers count
    /// too, so that a run does not depend on what the file held.
    pub budget: u64,
    /// Whether the budget is paced to last any run, and spent where the student is least sure. The share spent after q
    /// scenes is about √(q / (q + 12 × budget)). Otherwise every new scene is asked about until none is left.
    pub ration: bool,
    /// What stands in for the model.
    pub fallback: Fallback,
    /// From 0 to 2. Without one, `local` is greedy and a server uses its default.
    pub temperature: Option<f64>,
    /// The most tokens of a reply. Without one, 2,048 for a server, and 8 for each goal for `local`.
    pub max_tokens: Option<u32>,
    /// The seconds that one request to a server may take.
    pub timeout: u64,
    /// How often a failed request is sent again.
    pub retries: u32,
    /// The most requests in flight at once.
    pub concurrency: usize,
    /// Whether a model is shown exact vitals, counts and distances, as a planner is. Scenes then rarely recur.
    pub exact: bool,
    /// Whether a server is held to a JSON schema that allows only the domain's goals.
    pub structured: bool,
    /// More fields for the body of each request to a server, such as `reasoning_effort`.
    pub extra: serde_json::Map<String, serde_json::Value>,
    /// The templates of a model's prompts.
    pub prompts: Prompts,
}

impl Default for GuideConfig {
    fn default() -> Self {
        let server = OpenAiConfig::new("");
        Self {
            kind: GuideKind::Rules,
            model: None,
            bits: 32,
            url: None,
            url_is_stored: false,
            goals: 1,
            choose: false,
            verify: true,
            rounds: 2,
            cues: Cues::Options,
            rank: true,
            cache: None,
            replay_only: false,
            budget: 3000,
            ration: true,
            fallback: Fallback::None,
            temperature: None,
            max_tokens: None,
            timeout: server.timeout.as_secs(),
            retries: server.retries,
            concurrency: server.concurrency,
            exact: false,
            structured: false,
            extra: server.extra,
            prompts: Prompts::default(),
        }
    }
}

impl GuideConfig {
    /// What `local` runs if no model is named.
    pub const DEFAULT_LOCAL_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

    /// Checks the settings, without loading a model or opening a file.
    pub fn validate(&self) -> Result<(), GuideError> {
        let Self { goals, rounds, concurrency, .. } = self;
        let problem = if !(1..=32).contains(goals) {
            format!("guide.goals ({goals}) must be from 1 to 32")
        } else if ![32, 16, 8].contains(&self.bits) {
            format!("guide.bits ({}) must be 32, 16 or 8", self.bits)
        } else if *rounds > 16 {
            format!("guide.rounds ({rounds}) must be at most 16")
        } else if !(1..=256).contains(concurrency) {
            format!("guide.concurrency ({concurrency}) must be from 1 to 256")
        } else if let Some(temperature) = self.temperature.filter(|temperature| !(0.0..=2.0).contains(temperature)) {
            format!("guide.temperature ({temperature}) must be from 0 to 2")
        } else if self.max_tokens == Some(0) {
            "guide.max_tokens must be at least 1".into()
        } else if self.timeout == 0 {
            "guide.timeout must be at least 1".into()
        } else if self.kind == GuideKind::OpenAi && self.model_name().is_none() {
            "the openai guide has no default model: name one with --llm-model or guide.model".into()
        } else if self.kind.is_model() && self.replay_only && self.cache.is_none() {
            "guide.replay_only needs the file of answers in guide.cache".into()
        } else if self.kind == GuideKind::Local && (self.structured || !self.extra.is_empty()) {
            "guide.structured and guide.extra are for a server: use the openai guide".into()
        } else if let Some(problem) = crate::openai::problem_with(&self.extra) {
            format!("guide.{problem}")
        } else if self.prompts != Prompts::default() {
            return Prompter::new(self, "", &[]).map(drop);
        } else {
            return Ok(());
        };
        Err(GuideError::Config(problem))
    }

    /// The language model that answers, if one does.
    pub fn model_name(&self) -> Option<&str> {
        let named = self.model.as_deref().map(str::trim).filter(|name| !name.is_empty());
        match self.kind {
            GuideKind::Rules | GuideKind::Random | GuideKind::Nearest | GuideKind::Own => None,
            GuideKind::Local => named.or(Some(Self::DEFAULT_LOCAL_MODEL)),
            GuideKind::OpenAi => named,
        }
    }

    /// The guide in a few words, to stand beside any result.
    pub fn describe(&self) -> String {
        match (self.kind, self.model_name()) {
            (GuideKind::Rules, _) => "rules (a planner, not a language model)".into(),
            (GuideKind::Random, _) => "random (any useful goal, not a language model)".into(),
            (GuideKind::Nearest, _) => "nearest (the nearest useful goal, not a language model)".into(),
            (GuideKind::Own, _) => "the task's own".into(),
            (kind, model) => {
                let verified = if self.verify { "verified" } else { "unverified" };
                let notes = [
                    (self.choose, ", choosing"),
                    (self.bits == 16, ", 16 bits"),
                    (self.bits == 8, ", 8 bits"),
                    (self.exact, ", exact scenes"),
                    (self.structured, ", structured"),
                    (!self.prompts.are_default(), ", own prompts"),
                ];
                let notes: String = notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
                format!("{kind} ({}, {verified}{notes})", model.unwrap_or("no model").escape_debug())
            }
        }
    }

    /// As [`describe`](Self::describe), for a guide with these [counts](super::Guide::counts). It tells of goals that
    /// came from the fallback, and of a model that gave none.
    pub fn describe_given(&self, counts: &BTreeMap<String, f64>) -> String {
        let count = |key: &str| counts.get(key).copied().unwrap_or(0.0);
        let own: f64 = ["source_model", "source_cache", "source_ranked", "source_student"].map(count).iter().sum();
        let fallback = count("source_fallback");
        let model = self.describe();
        match (own > 0.0, fallback > 0.0) {
            (true, true) => format!("{model}, with the rules fallback for {fallback} of {} answers", own + fallback),
            (false, true) => format!("rules (a planner, not a language model), as the fallback: {model} gave no goal"),
            // A chooser may have spent its requests on reading missions.
            (false, false) if count("budget_used") > 0.0 && !self.choose => format!("none: {model} gave no goal"),
            (false, false) if self.kind.is_model() && count("budget_used") == 0.0 && count("questions") > 0.0 => {
                format!("rules (a planner, not a language model): {model} was never asked")
            }
            _ => model,
        }
    }

    pub(super) fn open_cache(&self) -> Result<AnswerCache, GuideError> {
        Ok(match &self.cache {
            Some(path) if self.replay_only => AnswerCache::open_read_only(path)?,
            Some(path) => AnswerCache::open(path)?,
            None => AnswerCache::in_memory(),
        })
    }

    /// A local model behind this guide's cache. A replay loads no model.
    pub(super) fn local(&self, config: LocalConfig, device: &Device) -> Result<Cached, GuideError> {
        let cache = self.open_cache()?;
        if self.replay_only {
            return Ok(Cached::replay(config.identity(), cache));
        }
        Ok(Cached::new(Box::new(LocalModel::load(config, device)?), cache))
    }

    /// The model behind its cache. A replay loads no model and makes no client.
    pub(super) fn back_end(
        &self,
        prompter: &Prompter,
        domain: Option<&Domain>,
        seed: u64,
        device: &Device,
    ) -> Result<Cached, GuideError> {
        let Some(model) = self.model_name() else {
            return Err(GuideError::Config("guide.kind must be local or openai for a language model".into()));
        };
        if self.kind == GuideKind::Local {
            let config = LocalConfig {
                model: model.into(),
                bits: self.bits,
                max_tokens: self.max_tokens.unwrap_or(8 * self.goals as u32),
                temperature: self.temperature.unwrap_or(0.0),
                seed,
                reply_start: prompter.reply_start().into(),
                // Whatever follows the last goal that is read would be written for nothing.
                stop: if self.goals == 1 { vec!["\n".into(), ",".into()] } else { vec!["\n".into()] },
            };
            return self.local(config, device);
        }
        let mut config = OpenAiConfig::new(model);
        config.url.clone_from(&self.url);
        config.url_is_stored = self.url_is_stored;
        config.max_tokens = self.max_tokens.unwrap_or(config.max_tokens);
        config.temperature = self.temperature;
        config.timeout = Duration::from_secs(self.timeout);
        config.retries = self.retries;
        config.extra.clone_from(&self.extra);
        if let Some(domain) = domain.filter(|_| self.structured) {
            config.extra.entry("response_format").or_insert_with(|| prompter.response_format(domain));
        }
        config.concurrency = self.concurrency;
        let cache = self.open_cache()?;
        if self.replay_only {
            return Ok(Cached::replay(config.identity(), cache));
        }
        Ok(Cached::new(Box::new(OpenAi::new(config)?), cache))
    }
}
