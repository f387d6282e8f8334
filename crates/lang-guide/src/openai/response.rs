//! What a server's response means. Servers differ, so every field may be missing or of another type.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use ureq::http::HeaderMap;

use super::retry::{requested_wait, wait_in_words};
use crate::parse::{answer, answer_if_cut_short};
use crate::{Reply, Usage};

/// How services say that they object to one question: for its content, or for its length.
const ABOUT_QUESTION: [&str; 16] = [
    "content_filter",
    "content filter",
    "content_policy",
    "content policy",
    "content management",
    "invalid_prompt",
    "flagged",
    "moderation",
    "safety",
    "prohibited",
    "inappropriate",
    "context_length",
    "context length",
    "context size",
    "context window",
    "too long",
];

pub(super) enum Outcome {
    Answer(Reply),
    /// The token limit came before any answer.
    Truncated,
    Failed(Problem),
}

pub(super) struct Problem {
    /// None if no response came, or if it did not say what kind of failure it was.
    pub status: Option<u16>,
    pub message: String,
    /// The error's `code`, `type` and `param`.
    tags: Vec<String>,
    should_retry: Option<bool>,
    pub wait: Option<Duration>,
}

impl Problem {
    pub fn new(status: Option<u16>, message: String) -> Self {
        Self { status, message, tags: Vec::new(), should_retry: None, wait: None }
    }

    fn mentions(&self, word: &str) -> bool {
        self.tags.iter().chain([&self.message]).any(|text| text.to_lowercase().contains(word))
    }

    pub fn is_transient(&self) -> bool {
        !self.mentions("insufficient_quota")
            && self.should_retry.unwrap_or(matches!(self.status, None | Some(408 | 409 | 429 | 500..)))
    }

    pub fn is_loading(&self) -> bool {
        self.status == Some(503) && self.mentions("loading")
    }

    /// llama.cpp's requests share one context, which they can fill together. A prompt that is too long by itself
    /// has another type.
    pub fn is_crowded(&self) -> bool {
        (self.mentions("context size has been exceeded") || self.mentions("kv cache"))
            && matches!(self.status, None | Some(500..))
            && !self.mentions("exceed_context_size_error")
    }

    pub fn is_about_question(&self) -> bool {
        matches!(self.status, Some(400 | 403 | 413 | 422 | 451 | 500))
            && ABOUT_QUESTION.iter().any(|word| self.mentions(word))
    }

    /// llama.cpp reports a chat template's objection as a 500.
    pub fn objects_to_system_turn(&self) -> bool {
        let names_it = (self.mentions("system") || self.mentions("developer"))
            && ["role", "message", "prompt", "instruction", "turn"].iter().any(|word| self.mentions(word));
        let names_roles = self.mentions("role") && (self.mentions("alternate") || self.mentions("assistant"));
        matches!(self.status, Some(400 | 422 | 500)) && (names_it || names_roles)
    }

    /// Servers word this in every way, so any refusal of a request is worth one try without.
    pub fn may_object_to_schema(&self) -> bool {
        let names_it = ["schema", "response_format", "grammar"].iter().any(|word| self.mentions(word));
        matches!(self.status, Some(400 | 422)) || (names_it && matches!(self.status, Some(404 | 415 | 500 | 501)))
    }

    pub fn objects_to_max_tokens(&self) -> bool {
        matches!(self.status, Some(400 | 422))
            && (self.mentions("max_tokens") || self.mentions("max_completion_tokens"))
    }
}

pub(super) fn read(status: u16, headers: &HeaderMap, body: &str) -> Outcome {
    let json: Value = parse(body);
    let choice = &json["choices"][0];
    // Gemini wraps its errors in a list.
    let error = [&json["error"], &choice["error"], &json[0]["error"]].into_iter().find(|error| !error.is_null());
    let succeeded = (200..300).contains(&status);
    if succeeded && error.is_none() && choice.is_object() && choice["finish_reason"] != "error" {
        return reply(choice, &json["usage"]);
    }

    let details = error.unwrap_or(&json);
    let mut message = message_of(details).unwrap_or(body).to_owned();
    // A gateway passes on its provider's error, as JSON or as text that holds it.
    let raw = &details["metadata"]["raw"];
    let inner = raw.as_str().map_or_else(|| raw.clone(), parse);
    if let Some(reason) = [&inner["error"], &inner[0]["error"], &inner, raw].into_iter().find_map(message_of) {
        message = format!("{message}: {reason}");
    }
    let mut problem = if succeeded {
        let code = details["code"].as_u64().or_else(|| details["code"].as_str()?.parse().ok());
        let status = code.filter(|code| (400..600).contains(code)).map(|code| code as u16);
        Problem::new(status, if error.is_some() { message } else { format!("not a chat completion: {message}") })
    } else {
        Problem::new(Some(status), message)
    };
    problem.tags = ["code", "type", "param"].iter().filter_map(|&tag| details[tag].as_str()).map(Into::into).collect();
    if problem.status.is_none() && problem.mentions("insufficient_quota") {
        problem.status = Some(429);
    }
    problem.should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok()?.trim().parse().ok());
    problem.wait = requested_wait(headers, SystemTime::now()).or_else(|| wait_in_words(body));
    if problem.status == Some(400) && problem.mentions("output limit") {
        return Outcome::Truncated;
    }
    Outcome::Failed(problem)
}

fn message_of(error: &Value) -> Option<&str> {
    [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str)
}

/// The first JSON value of a body. A stream of events, which some servers send unasked, is joined into one.
fn parse(body: &str) -> Value {
    if let Some(Ok(json)) = serde_json::Deserializer::from_str(body).into_iter().next() {
        return json;
    }
    let events = body.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
    let events: Vec<Value> = events.collect();
    let is_whole = |event: &&Value| !event["error"].is_null() || event["choices"][0]["message"].is_object();
    if let Some(whole) = events.iter().rfind(is_whole) {
        return whole.clone();
    }
    let choices = || events.iter().map(|event| &event["choices"][0]);
    let finish_reason = choices().rev().find_map(|choice| choice["finish_reason"].as_str());
    if finish_reason.is_none() && !body.contains("[DONE]") {
        return Value::Null;
    }
    let content: String = choices().filter_map(|choice| choice["delta"]["content"].as_str()).collect();
    let usage = events.iter().map(|event| &event["usage"]).rfind(|usage| usage.is_object());
    json!({ "choices": [{ "message": { "content": content }, "finish_reason": finish_reason }], "usage": usage })
}

fn reply(choice: &Value, usage: &Value) -> Outcome {
    let mut content = match &choice["message"]["content"] {
        Value::Array(parts) => {
            parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str()).collect()
        }
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    let finish_reason = choice["finish_reason"].as_str().unwrap_or_default().to_lowercase();
    let is_cut_short = finish_reason.ends_with("length") || finish_reason == "max_tokens";
    // A schema that holds from the first token leaves no tag that closes the reasoning, so the answer is filed as that.
    if content.trim().is_empty() && !is_cut_short {
        let filed =
            ["reasoning_content", "reasoning"].into_iter().filter_map(|field| choice["message"][field].as_str());
        content
            .extend(filed.filter(|text| serde_json::from_str::<Value>(text).is_ok_and(|own| own.is_object())).take(1));
    }
    let text = if is_cut_short { answer_if_cut_short(&content) } else { answer(&content) };
    if text.is_empty() && is_cut_short {
        return Outcome::Truncated;
    }
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    Outcome::Answer(Reply::new(text, Usage::call(count("prompt_tokens"), count("completion_tokens"))))
}
