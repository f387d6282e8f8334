//! What a server's response means. Servers differ, so every field may be missing or of another type.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use ureq::http::HeaderMap;

use super::retry::requested_wait;
use crate::parse::answer;
use crate::{Reply, Usage};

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

    pub fn objects_to_max_tokens(&self) -> bool {
        self.status == Some(400) && (self.mentions("max_tokens") || self.mentions("max_completion_tokens"))
    }
}

pub(super) fn read(status: u16, headers: &HeaderMap, body: &str) -> Outcome {
    let json: Value = serde_json::from_str(body.trim_start_matches('\u{feff}')).unwrap_or_default();
    let choice = &json["choices"][0];
    // Gemini wraps its errors in a list.
    let error = [&json["error"], &choice["error"], &json[0]["error"]].into_iter().find(|error| !error.is_null());
    let succeeded = (200..300).contains(&status);
    if succeeded && error.is_none() && choice.is_object() && choice["finish_reason"] != "error" {
        return reply(choice, &json["usage"]);
    }

    let details = error.unwrap_or(&json);
    let message =
        [details, &details["message"], &details["detail"]].into_iter().find_map(Value::as_str).unwrap_or(body);
    let mut problem = if succeeded {
        let code = details["code"].as_u64().or_else(|| details["code"].as_str()?.parse().ok());
        let status = code.filter(|code| (400..600).contains(code)).map(|code| code as u16);
        Problem::new(status, if error.is_some() { message.into() } else { format!("not a chat completion: {message}") })
    } else {
        Problem::new(Some(status), message.into())
    };
    problem.tags = ["code", "type", "param"].iter().filter_map(|&tag| details[tag].as_str()).map(Into::into).collect();
    if problem.status.is_none() && problem.mentions("insufficient_quota") {
        problem.status = Some(429);
    }
    problem.should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok()?.trim().parse().ok());
    problem.wait = requested_wait(headers, SystemTime::now());
    Outcome::Failed(problem)
}

fn reply(choice: &Value, usage: &Value) -> Outcome {
    let content = match &choice["message"]["content"] {
        Value::Array(parts) => {
            parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str()).collect()
        }
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    let text = answer(&content);
    if text.is_empty() && choice["finish_reason"] == "length" {
        return Outcome::Truncated;
    }
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    Outcome::Answer(Reply::new(text, Usage::call(count("prompt_tokens"), count("completion_tokens"))))
}
