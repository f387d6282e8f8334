//! Sentences, and the goals in one.

use plan_verify::english::{self, Class};

use crate::error::is_invisible;

const MAX_GOAL_CHARS: usize = 80;
/// What opens or closes a reply without being part of a goal.
const PLEASANTRIES: &str = "sure,ok,okay,yes,certainly,of course,well,alright,sorry,absolutely,great,got it,\
    understood,good luck,have fun,thanks,thank you,hmm,done";
/// A command starts with a verb, so with none of these.
const NO_VERBS: Class = Class(
    "a an the this that these those there here it its i we you he she they my our your their no \
    none nothing not all both some one two three and but or so then now first next also however since because as if \
    when while with without at in on for from to after before given based let hope need maybe perhaps wait actually \
    what which why how note only okay ok hmm user player \
    analyze analyse think consider understand determine evaluate review identify",
);
/// A clause with one of these states something.
pub(super) const AUXILIARIES: Class =
    Class("is are was were has had can cannot could will would should must may might needs wants seems");
/// What follows one of these explains a goal.
const EXPLAINS: [&str; 16] = [
    " (",
    " - ",
    " -- ",
    "–",
    "—",
    ": ",
    ":*",
    " # ",
    " // ",
    " because ",
    " since ",
    " so ",
    ", which ",
    ", as ",
    ", it ",
    ", not ",
];

pub(super) fn has_any(text: &str, class: Class) -> bool {
    words(text).iter().any(|word| class.has(word))
}

/// The words of a text that are no numbers, in lower case.
pub(super) fn words(text: &str) -> Vec<String> {
    english::words(text).filter(|word| word.contains(char::is_alphabetic)).map(str::to_lowercase).collect()
}

/// The sentences of a line, each with its last mark. The full stop in "a, 2. b" ends none.
pub(super) fn sentences(line: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let mut start = 0;
    for (at, mark) in line.match_indices(['.', '!', '?', '。']) {
        let before = line[start..at].trim_end_matches(|c: char| c.is_ascii_digit());
        let lead = before.trim_end_matches([' ', '*']);
        let is_numbering = before.len() < at - start
            && (!lead.contains(char::is_alphabetic) || lead.ends_with([',', ';', ':']) || line[start..].contains("1."));
        if !is_numbering {
            sentences.push(&line[start..at + mark.len()]);
            start = at + mark.len();
        }
    }
    sentences.push(&line[start..]);
    sentences.retain(|sentence| sentence.contains(char::is_alphabetic));
    sentences
}

/// What follows a list's bullet or number.
pub(super) fn list_item(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let line = line.strip_prefix("**").filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(line);
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_number.len() < line.len() {
        after_number.strip_prefix(['.', ')', ':'])
    } else {
        line.strip_prefix(['-', '*', '+', '•']).filter(|rest| rest.starts_with(' '))
    }
}

/// A sentence up to its explanation.
pub(super) fn unexplained(sentence: &str) -> &str {
    let sentence = list_item(sentence).unwrap_or(sentence).trim_start_matches(|c: char| !c.is_alphanumeric());
    let marks = EXPLAINS.iter().filter_map(|mark| sentence.find(mark));
    &sentence[..marks.min().unwrap_or(sentence.len())]
}

/// The goals that a sentence lists, without markup or explanations.
pub(super) fn listed(sentence: &str) -> Vec<String> {
    let without_asides: String = sentence.split(['(', ')']).step_by(2).collect();
    let has_aside = sentence.contains(" (") && sentence.matches('(').count() == sentence.matches(')').count();
    let text = unexplained(if has_aside { &without_asides } else { sentence });
    let text = [" and then ", " then ", "->", "→", " 2. ", " 3. "]
        .iter()
        .fold(text.to_owned(), |text, joint| text.replace(joint, ","));
    // ", to build a table" and "; food is low" give a reason, and no second goal.
    let is_reason = |part: &&str| {
        has_any(part, AUXILIARIES) || words(part).first().is_some_and(|word| Class("to for in").has(word))
    };
    let mut parts = text.split([',', ';', '|', '，']).skip_while(|part| tidy(part).is_none());
    let parts = parts.next().into_iter().chain(parts.take_while(|part| !is_reason(part)));
    let mut goals: Vec<String> = Vec::new();
    for part in parts {
        // "and" joins two goals only if each has its own verb and object; "cut and gather wood" is one.
        let halves: Vec<&str> = part.split(" and ").flat_map(|half| half.split(" & ")).collect();
        let is_whole = |half: &&str| words(half).len() > 1;
        if halves[..halves.len() - 1].iter().all(is_whole) {
            goals.extend(halves.into_iter().filter_map(tidy));
        } else {
            goals.extend(tidy(part));
        }
    }
    goals
}

/// Whether a sentence tells someone to do something, as a goal does.
pub(super) fn is_command(sentence: &str) -> bool {
    let Some(first) = listed(sentence).into_iter().next() else { return false };
    let words: Vec<String> = words(&first).into_iter().take_while(|word| !Class("to that which").has(word)).collect();
    let is_verb = |word: &String| {
        let is_inflected = (word.ends_with("ing") && word.len() > 5) || (word.ends_with('s') && !word.ends_with("ss"));
        !NO_VERBS.has(word) && !is_inflected
    };
    // "Health: low" reports, while "Collect wood: it is near" and "**Sleep**: it is late" command.
    let is_report = sentence.split_once(':').is_some_and(|(name, rest)| {
        self::words(name).len() == 1 && (!sentence.contains("**") || !rest.contains(char::is_alphabetic))
    });
    words.first().is_some_and(is_verb)
        && !words.iter().any(|word| AUXILIARIES.has(word))
        && !is_report
        && !sentence.ends_with('?')
}

pub(super) fn tidy(phrase: &str) -> Option<String> {
    let phrase = list_item(phrase).unwrap_or(phrase);
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || "*`\u{fffd}".contains(c) || is_invisible(c);
    let words = phrase.split(is_gap).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.skip_while(|word| matches!(*word, "and" | "then" | "or" | "finally")).collect();
    let text = words.join(" ");
    let text: String = text.trim_start_matches(|c: char| !c.is_alphanumeric()).chars().take(MAX_GOAL_CHARS).collect();
    let text = text.trim_end_matches(|c: char| !c.is_alphanumeric());
    let is_pleasantry = PLEASANTRIES.split(',').any(|word| text.eq_ignore_ascii_case(word));
    (text.contains(char::is_alphabetic) && !is_pleasantry).then(|| text.to_owned())
}
