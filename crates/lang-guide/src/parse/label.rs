//! Labels, such as `Goal:`, `**Final answer**` and `Reasoning:`.

use plan_verify::english::Class;

use super::markup::REASONING;
use super::phrase::{AUXILIARIES, has_any, is_command, list_item, words};

/// A label that ends in one of these introduces an answer.
const ANSWERS: Class = Class(
    "answer action task subtask decision choice objective step move recommendation suggestion \
    output response reply result solution conclusion command plan next priority",
);
/// A label with one of these introduces something else than the model's choice.
const NOT_CHOSEN: Class = Class(
    "reached unreached achieved completed previous last past rejected missing remaining other \
    alternative possible available candidate option considered long overall ultimate eventual future later example \
    inventory status nearby not",
);

/// What a label introduces. Among answers, the greater wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    /// Reasoning, or goals that were not chosen.
    Aside,
    /// `Plan:`, `Step 1:` and unknown labels, which count for no more than a bare phrase.
    Steps,
    Answer,
    Goal,
    Final,
}

/// What a label or a JSON key introduces, if it is one that is known.
pub(super) fn classify(name: &str) -> Option<Label> {
    let words = words(name);
    let singular = |word: &String| word.strip_suffix('s').unwrap_or(word).to_owned();
    let is_aside = |word: &String| {
        NOT_CHOSEN.has(word) || NOT_CHOSEN.has(&singular(word)) || REASONING.iter().any(|stem| word.starts_with(stem))
    };
    // Only the last words name the thing: "given the inventory my goal is".
    let head = words.iter().rposition(|word| !Class("is are be to now would should").has(word))?;
    let last = singular(&words[head]);
    let is_answer = last.ends_with("goal") || ANSWERS.has(&last);
    let has_own_article = is_answer && head >= 1 && Class("my the your our").has(&words[head - 1]);
    let noun_phrase = &words[head.saturating_sub(2)..];
    if noun_phrase.iter().any(is_aside) && !has_own_article && (is_answer || words.len() <= 4) {
        return Some(Label::Aside);
    }
    if words.iter().any(|word| Class("final new revised corrected").has(word)) && (is_answer || words.len() == 1) {
        Some(Label::Final)
    } else if last.ends_with("goal") || (words.len() <= 6 && words.iter().any(|word| singular(word) == "goal")) {
        Some(Label::Goal)
    } else if Class("plan step").has(&last) && !words.iter().any(|word| word == "next") {
        Some(Label::Steps)
    } else {
        is_answer.then_some(Label::Answer)
    }
}

/// The label that a sentence starts with, and what follows it. A heading, such as `## Answer`, has nothing after it.
pub(super) fn labelled(sentence: &str) -> Option<(Label, &str)> {
    let is_item = list_item(sentence).is_some();
    let sentence = list_item(sentence).unwrap_or(sentence);
    let marks = [":", "：", "=", " - ", "–", "—", "->", "→"];
    let first_mark = marks.iter().filter_map(|mark| Some((sentence.find(mark)?, mark.len()))).min();
    let marked = first_mark.and_then(|(at, length)| {
        let name = &sentence[..at];
        // "Collect wood - ..." and "The goal is to collect wood: ..." start with no label.
        let clause = name.rsplit(',').next().unwrap_or(name);
        let is_short = words(clause).len() <= 3 || sentence[at..].starts_with([':', '：']);
        let holds_goal = clause
            .split_once(" is ")
            .is_some_and(|(before, after)| before.contains("goal") && words(after).iter().any(|word| word != "to"));
        Some((classify(clause).filter(|_| is_short && !holds_goal)?, &sentence[at + length..]))
    });
    let heading = || {
        let is_heading = sentence.trim_start().starts_with(['#', '*']) || words(sentence).len() == 1;
        let label = classify(sentence).filter(|_| is_heading && words(sentence).len() <= 3 && first_mark.is_none())?;
        Some((label, ""))
    };
    let bare = || {
        let (word, rest) = sentence.trim_start().split_once(' ')?;
        let is_goal = matches!(&words(word)[..], [word] if word == "goal" || word == "goals");
        (is_goal && !has_any(rest, AUXILIARIES)).then_some((Label::Goal, rest))
    };
    // A word that is not known, as in "Quest: collect wood", is a label if a command follows it.
    let unknown = || {
        let (name, rest) = sentence.split_once(':')?;
        let is_label = words(name).len() == 1 && !is_item && words(rest).len() > 1 && is_command(rest);
        is_label.then_some((Label::Steps, rest))
    };
    let (label, rest) = marked.or_else(heading).or_else(bare).or_else(unknown)?;
    // In "Answer: Goal: sleep" the last label counts.
    let inner = rest.split_once(':').filter(|(name, _)| words(name).len() <= 2 && label != Label::Aside);
    match inner.and_then(|(name, rest)| Some((classify(name)?, rest))) {
        Some((inner, rest)) if inner != Label::Aside => Some((label.max(inner), rest)),
        _ => Some((label, rest)),
    }
}
