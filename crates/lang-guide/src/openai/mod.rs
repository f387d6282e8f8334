//! A client for OpenAI-compatible chat servers.

mod endpoint;
mod gate;
mod response;
pub(crate) mod retry;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use endpoint::Endpoint;
use gate::Gate;
use response::{Outcome, Problem};

use crate::error::excerpt;
use crate::http::{self, variable};
use crate::secrets::Secrets;
use crate::stop::Stop;
use crate::{ChatModel, Conversation, Error, Reply, Result, Role};

const MAX_BODY_BYTES: u64 = 32 * 1024 * 1024;

/// Which server and model to ask, and how. The API key is no part of it.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenAiConfig {
    /// The model's name on the server. There is no default.
    pub model: String,
    /// The server's base URL or its full endpoint. Without one: `OPENAI_BASE_URL`, else OpenAI's own.
    pub url: Option<String>,
    /// Whether `url` comes from data that someone else may have written. The key is then sent only if that is its own
    /// server: `OPENAI_BASE_URL`, else OpenAI's.
    pub url_is_stored: bool,
    /// The most tokens of a reply, reasoning included.
    pub max_tokens: u32,
    /// Sent only if set, since some models refuse it.
    pub temperature: Option<f64>,
    /// Texts that end a reply. Sent only if there are any.
    pub stop: Vec<String>,
    /// More fields for the body of each request, such as `reasoning_effort` or `response_format`.
    pub extra: Map<String, Value>,
    /// The longest that one request may take.
    pub timeout: Duration,
    /// How often a failed request is sent again.
    pub retries: u32,
    /// The first wait between attempts. It doubles up to 16 times this, unless the server names a wait. After a
    /// 429 that names none, waits are four times as long, so that the default retries outlast a limit by the minute.
    pub backoff: Duration,
    /// How long to wait for a server that says it is loading its model. This uses up no retries.
    pub load_timeout: Duration,
    /// The most requests in flight at once. It is halved whenever they fill the server's context together.
    pub concurrency: usize,
}

impl OpenAiConfig {
    /// The default settings for a model.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            url: None,
            url_is_stored: false,
            max_tokens: 2048,
            temperature: None,
            stop: Vec::new(),
            extra: Map::new(),
            timeout: Duration::from_secs(120),
            retries: 6,
            backoff: Duration::from_millis(500),
            load_timeout: Duration::from_secs(600),
            concurrency: 8,
        }
    }

    /// The [`ChatModel::identity`] of a client with these settings. It leaves out the URL, so a server may move.
    pub fn identity(&self) -> String {
        let Self { model, max_tokens, temperature, stop, extra, .. } = self;
        let temperature = temperature.map_or("default".into(), |temperature| temperature.to_string());
        let extra = if extra.is_empty() { String::new() } else { format!(" extra={}", json!(extra)) };
        format!("openai {model} max_tokens={max_tokens} temperature={temperature} stop={}{extra}", json!(stop))
    }
}

/// Why `extra` cannot be added to a request, if it cannot.
pub(crate) fn problem_with(extra: &Map<String, Value>) -> Option<String> {
    extra.keys().find_map(|field| match field.to_lowercase().replace('-', "_").as_str() {
        "model" | "messages" | "stream" => Some(format!("extra cannot set `{field}`, which the client sets")),
        "max_tokens" | "max_completion_tokens" => Some(format!("extra cannot set `{field}`: set max_tokens")),
        "key" | "api_key" | "apikey" | "authorization" => {
            Some(format!("extra is stored, so it cannot hold `{field}`: put the key in OPENAI_API_KEY"))
        }
        _ => None,
    })
}

/// The `response_format` that holds a server to a list of 1 to `most` of the `names`.
pub(crate) fn goals_format(names: &[String], most: usize) -> Value {
    let list = json!({ "type": "array", "items": one_of(names), "minItems": 1, "maxItems": most });
    response_format("goals", &list)
}

fn one_of(names: &[String]) -> Value {
    json!({ "type": "string", "enum": names })
}

fn response_format(field: &str, value: &Value) -> Value {
    let schema =
        json!({ "type": "object", "properties": { field: value }, "required": [field], "additionalProperties": false });
    json!({ "type": "json_schema", "json_schema": { "name": "goals", "strict": true, "schema": schema } })
}

/// How one request differs from the usual, for a server that has objected to that.
#[derive(Clone, Copy)]
struct Dialect {
    has_completion_tokens: bool,
    has_schema: bool,
}

/// A model behind `POST /chat/completions`: OpenAI, llama.cpp, Ollama, vLLM, OpenRouter and the like.
///
#[doc = include_str!("behaviour.md")]
pub struct OpenAi {
    client: Arc<Client>,
    stop: Stop,
}

/// What the threads that send requests share.
struct Client {
    config: OpenAiConfig,
    endpoint: Endpoint,
    agent: ureq::Agent,
    key: Option<String>,
    /// Whether there is a key that this server may not have.
    withholds_key: bool,
    secrets: Secrets,
    /// Starts false, because Ollama ignores the newer field silently, while OpenAI objects to the older one aloud.
    wants_completion_tokens: AtomicBool,
    refuses_system_turn: AtomicBool,
    refuses_schemas: AtomicBool,
    /// The most requests in flight that the server has not been found too small for.
    concurrency: AtomicUsize,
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
        if let Some(problem) = problem_with(&config.extra) {
            return Err(Error::Config(problem));
        }
        let default_url = variable("OPENAI_BASE_URL").unwrap_or_else(|| "https://api.openai.com/v1".into());
        let endpoint = Endpoint::new(config.url.as_ref().filter(|url| !url.trim().is_empty()).unwrap_or(&default_url))?;
        let is_default = Endpoint::new(&default_url).is_ok_and(|default| default.shown() == endpoint.shown());
        let withholds_key = key.is_some() && config.url_is_stored && !is_default;
        let agent = http::agent(&endpoint.url, config.timeout)?;
        let secrets = Secrets::new(&endpoint.url, key);
        let key = key.filter(|_| !withholds_key).map(Into::into);
        let client = Client {
            concurrency: AtomicUsize::new(config.concurrency),
            config,
            endpoint,
            agent,
            key,
            withholds_key,
            secrets,
            wants_completion_tokens: AtomicBool::new(false),
            refuses_system_turn: AtomicBool::new(false),
            refuses_schemas: AtomicBool::new(false),
        };
        Ok(Self { client: Arc::new(client), stop: Stop::default() })
    }
}

impl Client {
    fn ask(&self, conversation: &Conversation, batch: &Batch) -> Result<Reply> {
        let stop = &batch.abandoned;
        let url = self.endpoint.shown().to_owned();
        let started = Instant::now();
        let has_system_turn = conversation.messages().any(|message| message.role == Role::System);
        let mut folds = has_system_turn && self.refuses_system_turn.load(Ordering::Relaxed);
        // The prompt asks for JSON too, so the schemas of this crate can be done without. A user's own cannot.
        let is_structured = self.config.extra.get("response_format").map(|own| own["json_schema"]["name"] == "goals");
        let can_drop_schema = !conversation.choices.is_empty() || is_structured == Some(true);
        let mut drops_schema = can_drop_schema && self.refuses_schemas.load(Ordering::Relaxed);
        let mut attempts = 0u32;
        let mut failures = 0u32;
        loop {
            let newer_field = self.wants_completion_tokens.load(Ordering::Relaxed);
            attempts = attempts.saturating_add(1);
            let asked = if folds { &conversation.without_system_turn() } else { conversation };
            let dialect = Dialect { has_completion_tokens: newer_field, has_schema: !drops_schema };
            let send = |allowed| stop.check().map(|()| (self.send(asked, dialect), allowed));
            let (outcome, allowed) = batch.gate.pass(&self.concurrency, send)?;
            let problem = match outcome {
                Outcome::Answer(reply) => {
                    self.refuses_system_turn.fetch_or(folds, Ordering::Relaxed);
                    self.refuses_schemas.fetch_or(drops_schema, Ordering::Relaxed);
                    return Ok(Reply::new(self.secrets.hide_in_reply(&reply.text), reply.usage));
                }
                Outcome::Truncated => return Err(Error::Truncated { max_tokens: self.config.max_tokens }),
                Outcome::Failed(problem) => problem,
            };
            let message = excerpt(&self.secrets.hide_in_error(&problem.message));
            if problem.is_crowded() && allowed > 1 {
                self.concurrency.fetch_min(allowed / 2, Ordering::Relaxed);
                continue;
            }
            // Other clients may be filling the context, so only the last try blames the question.
            if problem.is_about_question() && !(problem.is_crowded() && failures < self.config.retries) {
                return Err(Error::Declined(format!("{url} says: {message}")));
            }
            if !newer_field && problem.objects_to_max_tokens() {
                self.wants_completion_tokens.store(true, Ordering::Relaxed);
                continue;
            }
            if has_system_turn && !folds && problem.objects_to_system_turn() {
                folds = true;
                continue;
            }
            if can_drop_schema && !drops_schema && problem.may_object_to_schema() {
                drops_schema = true;
                continue;
            }
            let is_transient = problem.is_transient();
            if let Some(status @ 300..500) = problem.status.filter(|_| !is_transient) {
                return Err(Error::Refused { url, status, message: message + advice(status, self.withholds_key) });
            }
            if !(problem.is_loading() && started.elapsed() < self.config.load_timeout) {
                failures += 1;
            }
            if !is_transient || failures > self.config.retries {
                let status = problem.status.map(|status| format!("status {status}: ")).unwrap_or_default();
                return Err(Error::Unavailable { url, attempts, reason: status + &message });
            }
            stop.sleep(problem.wait.unwrap_or_else(|| retry::backoff(self.config.backoff, attempts, problem.status)))?;
        }
    }

    fn send(&self, conversation: &Conversation, dialect: Dialect) -> Outcome {
        let messages: Vec<_> = conversation.messages().collect();
        // Some servers stream unless they are told not to.
        let mut body = json!({ "model": self.config.model, "messages": messages, "stream": false });
        let limit = if dialect.has_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        body[limit] = json!(self.config.max_tokens);
        if let Some(temperature) = self.config.temperature {
            body["temperature"] = json!(temperature);
        }
        if !self.config.stop.is_empty() {
            body["stop"] = json!(self.config.stop);
        }
        for (field, value) in &self.config.extra {
            body[field] = value.clone();
        }
        let choices = &conversation.choices;
        if !dialect.has_schema {
            body.as_object_mut().map(|body| body.remove("response_format"));
        } else if conversation.takes_several {
            body["response_format"] = goals_format(choices, choices.len());
        } else if !choices.is_empty() {
            body["response_format"] = response_format("goal", &one_of(choices));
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
}

fn advice(status: u16, withholds_key: bool) -> &'static str {
    match status {
        300..=399 => " (a redirect: give the URL that it leads to)",
        401 | 403 if withholds_key => {
            " (OPENAI_API_KEY was not sent, as this URL comes from a stored run; if you trust the server, name it in \
             the setting guide.url or in OPENAI_BASE_URL)"
        }
        401 | 403 => " (check OPENAI_API_KEY; a key in the URL is never stored, so it must be given again)",
        404 => " (check the URL and the model's name; Ollama needs `ollama pull` first)",
        _ => "",
    }
}

impl ChatModel for OpenAi {
    fn identity(&self) -> String {
        self.client.config.identity()
    }

    /// A blocked socket cannot be interrupted, so requests have threads of their own. A stop leaves those behind to
    /// time out, and they send nothing more.
    fn complete(&mut self, conversations: &[Conversation]) -> Vec<Result<Reply>> {
        let batch = Arc::new(Batch { conversations: conversations.to_vec(), ..Batch::default() });
        let (sender, receiver) = mpsc::channel();
        if self.stop.check().is_ok() {
            for _ in 0..self.client.config.concurrency.min(conversations.len()) {
                let client = self.client.clone();
                let batch = batch.clone();
                let sender = sender.clone();
                std::thread::spawn(move || batch.work(&client, &sender));
            }
        }
        drop(sender);
        let mut results = vec![Err(Error::Stopped); conversations.len()];
        while let Ok(Some((index, result))) = self.stop.receive(&receiver) {
            results[index] = result;
            if self.stop.check().is_err() {
                break;
            }
        }
        batch.abandoned.raise();
        receiver.try_iter().filter(|(_, result)| result.is_ok()).for_each(|(index, result)| results[index] = result);
        results
    }

    fn stop_on(&mut self, flag: Arc<AtomicBool>) {
        self.stop = Stop(flag);
    }
}

/// The questions of one call, which threads take in turn.
#[derive(Default)]
struct Batch {
    conversations: Vec<Conversation>,
    next: AtomicUsize,
    /// Once the server has failed for good, the questions still waiting fail with it and are not sent.
    fatal: OnceLock<Error>,
    abandoned: Stop,
    gate: Gate,
}

impl Batch {
    fn work(&self, client: &Client, results: &mpsc::Sender<(usize, Result<Reply>)>) {
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(conversation) = self.conversations.get(index) else { return };
            let result = self.fatal.get().cloned().map_or_else(|| client.ask(conversation, self), Err);
            if let Err(error @ (Error::Refused { .. } | Error::Unavailable { .. })) = &result
                && !error.is_bad_request()
            {
                self.fatal.get_or_init(|| error.clone());
            }
            if results.send((index, result)).is_err() {
                return;
            }
        }
    }
}
