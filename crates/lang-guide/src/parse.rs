//! From a model's reply to the goals that it names.

use serde_json::Value;

/// How much of an answer is read, after any reasoning.
const MAX_ANSWER_BYTES: usize = 16 * 1024;
const MAX_GOAL_CHARS: usize = 80;
/// Words that open a reply without being part of a goal.
const PLEASANTRIES: [&str; 9] = ["sure", "ok", "okay", "yes", "certainly", "of course", "well", "alright", "sorry"];

/// The first `limit` distinct goals of a reply, in the model's own words.
///
/// It reads `Goal: a, b`, numbered and bulleted lists, JSON, fenced markdown and bare phrases, and skips
/// `<think>` blocks. Any bytes will do. The first 16 KiB of the answer are read, and a goal is one line of at most
/// 80 characters with no control character.
///
/// ```
/// use lang_guide::parse_goals;
///
/// assert_eq!(parse_goals("Sure!\n**Goal:** collect wood.", 1), ["collect wood"]);
/// assert_eq!(parse_goals(r#"{"goals": ["eat cow", "place table"]}"#, 3), ["eat cow", "place table"]);
/// ```
pub fn parse_goals(reply: impl AsRef<[u8]>, limit: usize) -> Vec<String> {
    let reply = String::from_utf8_lossy(reply.as_ref());
    let lines: Vec<&str> = answer(&reply).lines().map(unfenced).filter(|line| !line.is_empty()).collect();
    let entries = from_json(&lines.join("\n")).unwrap_or_else(|| from_lines(&lines));

    let mut goals: Vec<String> = Vec::new();
    for goal in entries.iter().flat_map(|entry| phrases(entry)) {
        if goals.len() == limit {
            break;
        }
        if !goals.iter().any(|known| known.eq_ignore_ascii_case(&goal)) {
            goals.push(goal);
        }
    }
    goals
}

/// What follows a reply's reasoning, cut to a size worth keeping. Reasoning that never ends leaves nothing.
pub(crate) fn answer(reply: &str) -> &str {
    let rest = reply.rsplit_once("</think>").map_or(reply, |(_, rest)| rest);
    let rest = if rest.contains("<think>") { "" } else { rest.trim() };
    &rest[..rest.floor_char_boundary(MAX_ANSWER_BYTES)]
}

/// A line without its code fence. A lone word after a fence names a language.
fn unfenced(line: &str) -> &str {
    let line = line.trim().trim_start_matches('\u{feff}');
    match line.strip_prefix("```").or_else(|| line.strip_prefix("~~~")) {
        Some(rest) if rest.chars().all(char::is_alphanumeric) => "",
        Some(rest) => rest.strip_prefix("json").unwrap_or(rest).trim_end_matches('`').trim(),
        None => line,
    }
}

fn from_json(text: &str) -> Option<Vec<String>> {
    fn collect(value: &Value, entries: &mut Vec<String>) {
        match value {
            Value::String(text) => entries.push(labelled(text).unwrap_or(text).to_owned()),
            Value::Array(values) => values.iter().for_each(|value| collect(value, entries)),
            Value::Object(fields) => {
                let named = |word: &str| -> Vec<&Value> {
                    let is_answer = |key: &str| key.contains(word) && !key.contains("reached");
                    fields.iter().filter(|(key, _)| is_answer(&key.to_lowercase())).map(|field| field.1).collect()
                };
                let found = ["goal", "answer", "action", "name"].into_iter().map(named).find(|found| !found.is_empty());
                let only = || fields.values().filter(|_| fields.len() == 1).collect();
                found.unwrap_or_else(only).into_iter().for_each(|value| collect(value, entries));
            }
            _ => {}
        }
    }
    let start = text.find(['{', '['])?;
    // A goal that is stated before the bracket is the answer, and the bracket a remark.
    if text[..start].lines().filter_map(labelled).any(|rest| !phrases(rest).is_empty()) {
        return None;
    }
    let value = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>().next()?.ok()?;
    let mut entries = Vec::new();
    collect(&value, &mut entries);
    (start == 0 || !entries.is_empty()).then_some(entries)
}

/// Lines labelled as goals if there are any, else list items, else every line that is no heading.
fn from_lines(lines: &[&str]) -> Vec<String> {
    fn plain(line: &str) -> Option<&str> {
        (!line.trim_end_matches(['*', '_']).ends_with(':')).then_some(line)
    }
    let read = |reading: fn(&str) -> Option<&str>| -> Vec<String> {
        let entries = lines.iter().filter_map(|line| reading(line));
        entries.filter(|entry| !phrases(entry).is_empty()).map(str::to_owned).collect()
    };
    [labelled, list_item, plain].into_iter().map(read).find(|entries| !entries.is_empty()).unwrap_or_default()
}

/// What follows `Goal:`, `Goal 2 -`, `The next goal is`, or a `goal` that opens the line.
fn labelled(line: &str) -> Option<&str> {
    let lower = line.to_ascii_lowercase();
    lower.match_indices("goal").find_map(|(at, word)| {
        if lower[..at].trim_end().ends_with("reached") {
            return None;
        }
        let rest = &line[at + word.len()..];
        let rest = rest.strip_prefix(['s', 'S']).unwrap_or(rest);
        if rest.starts_with(char::is_alphabetic) {
            return None;
        }
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || " \t*_\"'`#".contains(c));
        let opens_line = !lower[..at].contains(char::is_alphabetic);
        let verbs = ["is to ", "is:", "is ", "are:", "are ", "should be to ", "should be "];
        rest.strip_prefix([':', '=', '-', '–', '—', '：'])
            .or_else(|| verbs.iter().find_map(|verb| rest.strip_prefix(verb)))
            .or(opens_line.then_some(rest))
    })
}

fn list_item(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_number.len() < line.len() {
        after_number.strip_prefix(['.', ')', ':'])
    } else {
        line.strip_prefix(['-', '*', '+', '•']).filter(|rest| rest.starts_with(' '))
    }
}

/// The goals of an entry's first sentence that names any, without markup or explanations.
fn phrases(entry: &str) -> Vec<String> {
    let entry = list_item(entry).unwrap_or(entry);
    let of_sentence = |sentence: &str| -> Vec<String> {
        let marks = [" (", " - ", " – ", " — ", " because ", ", because ", ", since ", ", so ", ", which "];
        let end = marks.iter().filter_map(|mark| sentence.find(mark)).min().unwrap_or(sentence.len());
        sentence[..end].split([',', ';']).filter_map(tidy).collect()
    };
    // The full stop of "a, 2. b" ends no sentence.
    let mut previous = ' ';
    let sentences = entry.split(|c: char| ".!?\n".contains(c) & !std::mem::replace(&mut previous, c).is_ascii_digit());
    sentences.map(of_sentence).find(|goals| !goals.is_empty()).unwrap_or_default()
}

fn tidy(phrase: &str) -> Option<String> {
    let phrase = list_item(phrase).unwrap_or(phrase);
    let phrase = labelled(phrase).unwrap_or(phrase);
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || "*`\u{fffd}".contains(c) || is_invisible(c);
    let words = phrase.split(is_gap).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.skip_while(|word| matches!(*word, "and" | "then" | "or")).collect();
    let text = words.join(" ");
    let text: String = text.trim_start_matches(|c: char| !c.is_alphanumeric()).chars().take(MAX_GOAL_CHARS).collect();
    let text = text.trim_end_matches(|c: char| !c.is_alphanumeric());
    let is_pleasantry = PLEASANTRIES.iter().any(|word| text.eq_ignore_ascii_case(word));
    (text.contains(char::is_alphabetic) && !is_pleasantry).then(|| text.to_owned())
}

/// Zero-width characters, and those that turn the direction of a terminal's text.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}
