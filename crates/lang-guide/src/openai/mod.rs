//! A client for OpenAI-compatible chat servers.

mod endpoint;
mod response;
mod retry;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use endpoint::Endpoint;
#[cfg(feature = "hub")]
pub(crate) use endpoint::agent;
use response::{Outcome, Problem};

use crate::error::excerpt;
use crate::files::variable;
use crate::{ChatModel, Conversation, Error, Reply, Result};

const MAX_BODY_BYTES: u64 = 32 * 1024 * 1024;
/// Shorter keys are the placeholders that local servers take, and hiding them would garble ordinary words.
const SHORTEST_SECRET: usize = 7;

/// Which server and model to ask, and how. The API key is no part of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OpenAiConfig {
    /// The model's name on the server. There is no default.
    pub model: String,
    /// The server's base URL or its full endpoint. Without one: `OPENAI_BASE_URL`, else OpenAI's own.
    pub url: Option<String>,
    /// The most tokens of a reply, reasoning included.
    pub max_tokens: u32,
    /// Sent only if set, since some models refuse it.
    pub temperature: Option<f64>,
    /// Texts that end a reply. Sent only if there are any.
    pub stop: Vec<String>,
    /// The longest that one request may take.
    pub timeout: Duration,
    /// How often a failed request is sent again.
    pub retries: u32,
    /// The first wait between attempts. It doubles up to 16 times this, unless the server names a wait.
    pub backoff: Duration,
    /// How long to wait for a server that says it is loading its model. This uses up no retries.
    pub load_timeout: Duration,
    /// The most requests in flight at once.
    pub concurrency: usize,
}

impl OpenAiConfig {
    /// The default settings for a model.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            url: None,
            max_tokens: 2048,
            temperature: None,
            stop: Vec::new(),
            timeout: Duration::from_secs(120),
            retries: 6,
            backoff: Duration::from_millis(500),
            load_timeout: Duration::from_secs(600),
            concurrency: 8,
        }
    }

    /// The [`ChatModel::identity`] of a client with these settings. It leaves out the URL, so a server may move.
    pub fn identity(&self) -> String {
        let Self { model, max_tokens, temperature, stop, .. } = self;
        let temperature = temperature.map_or("default".into(), |temperature| temperature.to_string());
        format!("openai {model} max_tokens={max_tokens} temperature={temperature} stop={}", json!(stop))
    }
}

/// A model behind `POST /chat/completions`: OpenAI, llama.cpp, Ollama, vLLM, OpenRouter and the like.
pub struct OpenAi {
    config: OpenAiConfig,
    endpoint: Endpoint,
    agent: ureq::Agent,
    key: Option<String>,
    /// Starts false, because Ollama ignores the newer field silently, while OpenAI objects to the older one aloud.
    wants_completion_tokens: AtomicBool,
}

impl OpenAi {
    /// A client whose key, if any, is `OPENAI_API_KEY`. It sends nothing yet.
    pub fn new(config: OpenAiConfig) -> Result<Self> {
        Self::with_key(config, variable("OPENAI_API_KEY").as_deref())
    }

    /// A client with the given key, or none.
    pub fn with_key(config: OpenAiConfig, key: Option<&str>) -> Result<Self> {
        let key = key.map(str::trim).filter(|key| !key.is_empty());
        let checks = [
            (config.model.trim().is_empty(), "no model is named: give the name that the server knows it by"),
            (config.max_tokens == 0, "max_tokens must be at least 1"),
            (config.concurrency == 0, "concurrency must be at least 1"),
            (config.timeout.is_zero(), "timeout must be more than 0"),
            (config.temperature.is_some_and(|t| !(0.0..=2.0).contains(&t)), "temperature must be from 0 to 2"),
            (
                key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())),
                "the API key holds a space or a character that is not printable ASCII",
            ),
        ];
        if let Some((_, problem)) = checks.iter().find(|(failed, _)| *failed) {
            return Err(Error::Config((*problem).into()));
        }
        let url = config.url.clone().filter(|url| !url.trim().is_empty()).or_else(|| variable("OPENAI_BASE_URL"));
        let endpoint = Endpoint::new(url.as_deref().unwrap_or("https://api.openai.com/v1"))?;
        let agent = endpoint::agent(&endpoint.url, config.timeout);
        Ok(Self { config, endpoint, agent, key: key.map(Into::into), wants_completion_tokens: AtomicBool::new(false) })
    }

    fn ask(&self, conversation: &Conversation) -> Result<Reply> {
        let url = self.endpoint.shown().to_owned();
        let started = Instant::now();
        let (mut attempts, mut failures) = (0u32, 0u32);
        loop {
            let newer_field = self.wants_completion_tokens.load(Ordering::Relaxed);
            attempts = attempts.saturating_add(1);
            let problem = match self.send(conversation, newer_field) {
                Outcome::Answer(reply) => return Ok(Reply::new(self.without_key(&reply.text), reply.usage)),
                Outcome::Truncated => return Err(Error::Truncated { max_tokens: self.config.max_tokens }),
                Outcome::Failed(problem) => problem,
            };
            if !newer_field && problem.objects_to_max_tokens() {
                self.wants_completion_tokens.store(true, Ordering::Relaxed);
                continue;
            }
            let message = excerpt(&self.without_key(&problem.message));
            let is_transient = problem.is_transient();
            if let Some(status @ 300..500) = problem.status.filter(|_| !is_transient) {
                return Err(Error::Refused { url, status, message: message + advice(status) });
            }
            if !(problem.is_loading() && started.elapsed() < self.config.load_timeout) {
                failures += 1;
            }
            if !is_transient || failures > self.config.retries {
                let status = problem.status.map(|status| format!("status {status}: ")).unwrap_or_default();
                return Err(Error::Unavailable { url, attempts, reason: status + &message });
            }
            std::thread::sleep(problem.wait.unwrap_or_else(|| retry::backoff(self.config.backoff, attempts)));
        }
    }

    fn send(&self, conversation: &Conversation, newer_field: bool) -> Outcome {
        let mut body = json!({ "model": self.config.model, "messages": conversation.messages().collect::<Vec<_>>() });
        body[if newer_field { "max_completion_tokens" } else { "max_tokens" }] = json!(self.config.max_tokens);
        if let Some(temperature) = self.config.temperature {
            body["temperature"] = json!(temperature);
        }
        if !self.config.stop.is_empty() {
            body["stop"] = json!(self.config.stop);
        }
        let mut request = self.agent.post(&self.endpoint.url).content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let received = request.send(body.to_string()).and_then(|mut response| {
            let body = response.body_mut().with_config().limit(MAX_BODY_BYTES).read_to_vec()?;
            Ok(response::read(response.status().as_u16(), response.headers(), &String::from_utf8_lossy(&body)))
        });
        received.unwrap_or_else(|cause| Outcome::Failed(Problem::new(None, cause.to_string())))
    }

    /// Servers quote a key that they reject.
    fn without_key(&self, text: &str) -> String {
        match &self.key {
            Some(key) if key.len() >= SHORTEST_SECRET => text.replace(key, "[key]"),
            _ => text.to_owned(),
        }
    }
}

fn advice(status: u16) -> &'static str {
    match status {
        300..=399 => " (a redirect: give the URL that it leads to)",
        401 | 403 => " (check OPENAI_API_KEY)",
        404 => " (check the URL and the model's name; Ollama needs `ollama pull` first)",
        _ => "",
    }
}

impl ChatModel for OpenAi {
    fn identity(&self) -> String {
        self.config.identity()
    }

    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply>> {
        let results: Vec<OnceLock<Result<Reply>>> = conversations.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        // Once the server has failed for good, the questions still waiting fail with it and are not sent.
        let fatal = OnceLock::<Error>::new();
        let work = || {
            loop {
                let i = next.fetch_add(1, Ordering::Relaxed);
                let Some(conversation) = conversations.get(i) else { break };
                let result =
                    results[i].get_or_init(|| fatal.get().cloned().map_or_else(|| self.ask(conversation), Err));
                if let Err(error @ (Error::Refused { .. } | Error::Unavailable { .. })) = result {
                    fatal.get_or_init(|| error.clone());
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.config.concurrency.min(conversations.len()) {
                scope.spawn(work);
            }
            work();
        });
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
