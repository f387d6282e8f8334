//! From a model's reply to the goals that it names.
//!
//! Reasoning is taken out first. Of the rest, the most explicit form counts: tags, JSON, a label, a bare phrase or a
//! list, and last a sentence that states a choice. Where that leaves doubt there is no goal, since asking again is
//! better than pursuing what the model only considered.

mod label;
mod markup;
mod phrase;
mod prose;

use serde_json::Value;

use label::{Label, classify, labelled};
use phrase::{is_command, listed, sentences, tidy, words};

/// How much of an answer is read, after any reasoning.
const MAX_ANSWER_BYTES: usize = 16 * 1024;

/// The first `limit` distinct goals of a reply, in the model's own words.
///
/// It reads labelled answers (`Goal: a, b`), tagged ones, JSON, lists, bare phrases and sentences that state a choice.
/// It skips reasoning, whether a tag or a label marks it. Any bytes will do. The first 16 KiB of the answer are read,
/// and a goal is one line of at most 80 characters with no control character.
///
/// ```
/// use lang_guide::parse_goals;
///
/// assert_eq!(parse_goals("Sure!\n**Goal:** collect wood.", 1), ["collect wood"]);
/// assert_eq!(parse_goals(r#"{"goals": ["eat cow", "place table"]}"#, 3), ["eat cow", "place table"]);
/// assert_eq!(parse_goals("<reasoning>My goal is iron.</reasoning> Action: sleep", 1), ["sleep"]);
/// ```
pub fn parse_goals(reply: impl AsRef<[u8]>, limit: usize) -> Vec<String> {
    let reply = String::from_utf8_lossy(reply.as_ref());
    let text = unfenced(&markup::untagged(answer(&reply)).text);
    let found = boxed(&text).or_else(|| from_json(&text)).unwrap_or_else(|| prose::goals(&text));
    let mut goals: Vec<String> = Vec::new();
    for goal in found {
        if goals.len() < limit && !goals.iter().any(|known| known.eq_ignore_ascii_case(&goal)) {
            goals.push(goal);
        }
    }
    goals
}

/// What follows a reply's reasoning, cut to a size worth keeping. If nothing does, it is an answer that was plainly
/// given before the reasoning, or else nothing.
pub(crate) fn answer(reply: &str) -> &str {
    let cut = |text| -> &str {
        let text = str::trim(text);
        &text[..text.floor_char_boundary(MAX_ANSWER_BYTES)]
    };
    let reasoning = markup::reasoning(reply);
    let Some(last) = reasoning.last() else { return cut(reply) };
    let after = cut(&reply[last.end..]);
    if markup::untagged(after).text.contains(char::is_alphanumeric) {
        return after;
    }
    let start = reasoning.iter().rev().nth(1).map_or(0, |earlier| earlier.end);
    let before = cut(&reply[start..last.start]);
    let earlier = markup::untagged(before);
    if earlier.is_marked || prose::has_label(&earlier.text) { before } else { "" }
}

/// The answer of a reply that the token limit cut short. Some servers leave out the tag that opens reasoning, so
/// unless reasoning was closed, only a reply that starts with its answer has one.
pub(crate) fn answer_if_cut_short(reply: &str) -> &str {
    let text = answer(reply);
    if !markup::reasoning(reply).is_empty() {
        return text;
    }
    let is_answer = |line: &&str| {
        let line = markup::untagged(line);
        let first = sentences(&line.text).into_iter().find(|sentence| tidy(sentence).is_some());
        line.is_marked
            || first.is_none_or(|first| match labelled(first) {
                Some((label, rest)) => {
                    let is_at_start = words(first).len() <= words(rest).len() + 3;
                    label > Label::Steps && is_at_start && !first.ends_with('?')
                }
                None => is_command(first) || first.trim_start().starts_with(['{', '[']),
            })
    };
    let length: usize = text.split_inclusive('\n').take_while(is_answer).map(str::len).sum();
    let opening = text[..length].trim_end();
    let is_taken_back = text.lines().flat_map(sentences).any(prose::takes_back);
    if is_taken_back || parse_goals(opening, 1).is_empty() { "" } else { opening }
}

/// `text` without its code fences, and without what a fence calls reasoning.
fn unfenced(text: &str) -> String {
    let mut kept = String::new();
    let mut is_reasoning = false;
    for line in text.lines().map(str::trim) {
        let line = match line.strip_prefix("```").or_else(|| line.strip_prefix("~~~")) {
            Some(name) if name.chars().all(char::is_alphanumeric) => {
                is_reasoning = classify(name) == Some(Label::Aside);
                ""
            }
            Some(rest) => rest.strip_prefix("json").unwrap_or(rest).trim_end_matches('`').trim(),
            None => line,
        };
        if !is_reasoning {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

/// LaTeX's `\boxed{...}`, in which models trained on mathematics answer.
fn boxed(text: &str) -> Option<Vec<String>> {
    let (inside, _) = text.rsplit_once("\\boxed{")?.1.split_once('}')?;
    Some(first_goals(&inside.rsplit('{').next()?.replace('\\', "")))
}

fn from_json(text: &str) -> Option<Vec<String>> {
    fn collect(value: &Value, goals: &mut Vec<String>) {
        match value {
            Value::String(text) => goals.extend(first_goals(labelled(text).map_or(text, |(_, rest)| rest))),
            Value::Array(values) => values.iter().for_each(|value| collect(value, goals)),
            Value::Object(fields) => {
                let label = |key: &str| match key {
                    "arguments" | "parameters" => Some(Label::Answer),
                    "name" => Some(Label::Steps),
                    _ => classify(key).or((fields.len() == 1).then_some(Label::Steps)),
                };
                let best = fields.keys().filter_map(|key| label(key)).max().filter(|&best| best != Label::Aside);
                for (_, value) in fields.iter().filter(|(key, _)| best.is_some() && label(key) == best) {
                    collect(value, goals);
                }
            }
            _ => {}
        }
    }
    let start = text.find(['{', '['])?;
    let first_value = |text: &str| {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        Some((values.next()?.ok()?, values.byte_offset()))
    };
    let (before, rest) = text.split_at(start);
    // Python writes its dictionaries with single quotes.
    let (value, length) = first_value(rest).or_else(|| first_value(&rest.replace('\'', "\"")))?;
    // After a label such as `Inventory:`, or beside a labelled answer, the bracket is a remark.
    let is_aside = before.rsplit('\n').next().and_then(labelled).is_some_and(|(label, _)| label == Label::Aside);
    if is_aside || prose::has_label(before) || prose::has_label(&rest[length..]) {
        return None;
    }
    let mut goals = Vec::new();
    collect(&value, &mut goals);
    (before.trim().is_empty() || !goals.is_empty()).then_some(goals)
}

/// The goals of the first sentence that names any.
fn first_goals(text: &str) -> Vec<String> {
    text.lines().flat_map(sentences).map(listed).find(|goals| !goals.is_empty()).unwrap_or_default()
}
