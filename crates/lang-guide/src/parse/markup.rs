//! The tags and special tokens in a reply: which mark reasoning, which mark the answer, and which end it.

use std::ops::Range;

/// A tag whose name holds one of these marks reasoning.
pub(super) const REASONING: [&str; 13] = [
    "think",
    "thought",
    "reason",
    "analy",
    "scratch",
    "reflect",
    "monolog",
    "rational",
    "deliberat",
    "explanation",
    "justif",
    "observation",
    "details",
];
/// A tag whose name holds one of these marks the answer.
const ANSWER: [&str; 13] = [
    "goal", "answer", "action", "task", "final", "response", "output", "solution", "result", "decision", "reply",
    "choice", "command",
];
const HTML: [&str; 13] = ["b", "i", "u", "em", "strong", "code", "pre", "span", "p", "br", "ul", "ol", "li"];
/// What some models and servers write between reasoning and answer, in place of a tag.
const DIVIDERS: [&str; 3] = ["assistantfinal", "...done thinking.", "here is my response:"];
const LONGEST_TAG: usize = 80;
const MOST_TAGS: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Reasoning,
    Answer,
    /// A token of the chat format, such as `<|im_end|>`.
    Special,
    Html,
    Unknown,
}

struct Tag {
    span: Range<usize>,
    name: String,
    kind: Kind,
    closes: bool,
}

/// The tag that `text` starts with: `<name>`, `<name key="value">`, `<|NAME|>`, `[NAME]`, `◁name▷`, or their ends.
fn tag_at(text: &str, start: usize) -> Option<Tag> {
    let rest = &text[start..];
    let (open, close) = [('<', '>'), ('[', ']'), ('◁', '▷')].into_iter().find(|pair| rest.starts_with(pair.0))?;
    let (inside, _) = rest[open.len_utf8()..rest.floor_char_boundary(LONGEST_TAG)].split_once(close)?;
    let mut end = start + open.len_utf8() + inside.len() + close.len_utf8();
    let head = if inside.contains('=') { inside.split(' ').next()? } else { inside };
    if !head.chars().all(|c| c.is_ascii_alphanumeric() || "/|｜_▁:- ".contains(c)) {
        return None;
    }
    let lower = head.to_ascii_lowercase();
    let mut words: Vec<&str> = lower.split(|c: char| !c.is_ascii_alphabetic()).filter(|w| !w.is_empty()).collect();
    let mut closes = lower.contains('/') || words.contains(&"end") || (lower.ends_with('|') && !lower.starts_with('|'));
    words.retain(|word| !["begin", "start", "end", "of"].contains(word));
    let name = words.join(" ");
    let is_any = |stems: &[&str]| stems.iter().any(|stem| name.contains(stem));

    let kind = if name == "channel" {
        // The channel is named after the tag, and all but the final one are reasoning.
        let channel = text[end..].split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        if !closes {
            end += channel.len();
            closes = channel == "final";
            // The header may go on to name the type of the message.
            let header = &text[end..text.floor_char_boundary(end + LONGEST_TAG)];
            end += header.find("<|message|>").filter(|_| closes).unwrap_or(0);
        }
        Kind::Reasoning
    } else if head.trim().contains(' ') && open == '[' && head.contains(char::is_lowercase) {
        return None;
    } else if is_any(&REASONING) {
        Kind::Reasoning
    } else if is_any(&ANSWER) {
        Kind::Answer
    } else if head.contains(['|', '｜']) || ["", "s", "eos", "turn", "inst"].contains(&name.as_str()) {
        if open == '[' && name.is_empty() && !closes {
            return None;
        }
        Kind::Special
    } else if HTML.contains(&name.as_str()) {
        Kind::Html
    } else {
        Kind::Unknown
    };
    Some(Tag { span: start..end, name, kind, closes })
}

fn tags(text: &str) -> Vec<Tag> {
    let mut tags: Vec<Tag> = Vec::new();
    for (start, _) in text.match_indices(['<', '[', '◁']) {
        if tags.len() < MOST_TAGS && tags.last().is_none_or(|last| last.span.end <= start) {
            tags.extend(tag_at(text, start));
        }
    }
    tags
}

/// The stretches of reasoning, in order. An end with no start covers all before it, and a start with no end all after.
///
/// A tag of an unknown name marks reasoning if it holds prose, since a goal is a few words.
pub(super) fn reasoning(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let divided = DIVIDERS.iter().filter_map(|divider| Some(lower.rfind(divider)? + divider.len())).max();
    let start = divided.unwrap_or(0);
    let mut stretches = Vec::from_iter(divided.map(|end| 0..end));
    let tags: Vec<Tag> = tags(text).into_iter().filter(|tag| tag.span.start >= start).collect();
    let mut open: Option<&Tag> = None;
    for (index, tag) in tags.iter().enumerate() {
        let next = tags.get(index + 1);
        let content = &text[tag.span.end..next.map_or(text.len(), |next| next.span.start)];
        let is_paired = next.is_some_and(|next| next.closes && next.name == tag.name);
        let opens_reply = || text[..tag.span.start].trim_start().is_empty() && text.trim_start().starts_with('<');
        match open {
            Some(first) if tag.closes && tag.name == first.name => {
                stretches.push(first.span.start..tag.span.end);
                open = None;
            }
            Some(_) => {}
            None if tag.kind == Kind::Reasoning && tag.closes => stretches = Vec::from_iter(Some(0..tag.span.end)),
            None if tag.kind == Kind::Reasoning => open = Some(tag),
            None if tag.kind == Kind::Unknown && !tag.closes && (is_paired || opens_reply()) && is_prose(content) => {
                open = Some(tag);
            }
            None => {}
        }
    }
    if let Some(first) = open {
        // Some models close with another word than they opened with.
        let end =
            tags.iter().rfind(|tag| tag.kind == Kind::Reasoning && tag.closes && tag.span.start > first.span.start);
        let end = end.filter(|end| !tags.iter().any(|tag| !tag.closes && tag.name == end.name));
        stretches.push(first.span.start..end.map_or(text.len(), |end| end.span.end));
    }
    stretches
}

fn is_prose(text: &str) -> bool {
    let words = text.split_whitespace().take(8).count();
    let has_sentences = text.contains('?') || text.contains(". ") || (words > 4 && text.trim_end().ends_with('.'));
    has_sentences || (words == 8 && !text.contains(','))
}

/// An answer without its tags.
pub(super) struct Untagged {
    pub text: String,
    /// Whether tags marked it as the answer.
    pub is_marked: bool,
}

/// `text` without tags, up to the token that ends the model's turn. If tags mark an answer, it is only that.
pub(super) fn untagged(text: &str) -> Untagged {
    let tags = tags(text);
    let mut plain = String::new();
    let mut marked = String::new();
    let mut in_answer = false;
    let mut end = 0;
    let is_paired = |tag: &Tag| tag.closes || tags.iter().any(|other| other.closes && other.name == tag.name);
    // A lone unknown tag may be the goal itself, as in `[sleep]`.
    let real = tags.iter().filter(|tag| tag.kind != Kind::Unknown || is_paired(tag));
    for tag in real.map(Some).chain([None]) {
        let piece = &text[end..tag.map_or(text.len(), |tag| tag.span.start)];
        let is_role = ["assistant", "model"].contains(&piece.trim());
        let piece = if is_role { "" } else { piece.strip_prefix("assistant\n").unwrap_or(piece) };
        let gap = if tag.is_some_and(|tag| tag.kind == Kind::Html && tag.name != "li" && tag.name != "br") {
            ""
        } else {
            "\n"
        };
        plain.extend([piece, gap]);
        if in_answer {
            marked.extend([piece, gap]);
        }
        let Some(tag) = tag else { break };
        end = tag.span.end;
        match tag.kind {
            Kind::Answer if !tag.closes => {
                // Of nested tags, the innermost holds the answer.
                if in_answer {
                    marked.clear();
                }
                in_answer = true;
            }
            Kind::Answer => in_answer = false,
            Kind::Special if plain.contains(char::is_alphanumeric) && tag.name != "box" => break,
            _ => {}
        }
    }
    let is_marked = marked.contains(char::is_alphabetic);
    Untagged { text: if is_marked { marked } else { plain }, is_marked }
}
