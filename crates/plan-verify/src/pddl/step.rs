//! Reading a step: `(stack a b)`, `stack(a, b)` or "Stack block a on top of block b."
//!
//! A step is a lead-in, an action's name and its objects. In PDDL's form there is nothing else.

use std::collections::HashMap;

use super::sentence::{Nouns, is_link};
use super::{Declared, Model};
use crate::english::{self, ARTICLES, Class, LEADS, NEGATIONS};
use crate::error::shortened;
use crate::name::{closest, folded};
use crate::{Reason, Verifier};

/// What may come before the action, besides [`LEADS`].
const SEQUENCE: Class = Class(
    "first second third next now finally lastly again also just simply please here my our your carefully quickly \
     immediately afterwards t",
);
/// The most words that one name may be spread over.
const LONGEST: usize = 8;
/// A misspelling is compared with every name, so none is suggested from names that are longer than this together.
const MAX_SUGGESTED_BYTES: usize = 8 << 10;

/// An action with an object for each parameter.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Call {
    pub(super) action: usize,
    pub(super) objects: Vec<usize>,
}

/// Names by their letters and digits alone. `None` where two have the same.
pub(super) type Spellings = HashMap<String, Option<usize>>;

/// The names of a task as they may be typed.
#[derive(Debug)]
pub(super) struct Vocabulary {
    actions: Spellings,
    pub(super) objects: Spellings,
    /// The actions whose names start with each word.
    pub(super) verbs: HashMap<String, Vec<usize>>,
    pub(super) nouns: Nouns,
}

impl Vocabulary {
    pub(super) fn new(model: &Model) -> Self {
        let mut verbs = HashMap::<_, Vec<_>>::new();
        for (action, name) in model.actions.names().enumerate() {
            verbs.entry(english::words(name).take(1).collect()).or_default().push(action);
        }
        Self {
            actions: by_letters(&model.actions.names),
            objects: by_letters(&model.objects.names),
            verbs,
            nouns: Nouns::new(model),
        }
    }

    /// The step that `text` means. If plain words name an action but no one step, the last reason gives its form.
    pub(super) fn read(&self, model: &Model, text: &str) -> Result<Call, Vec<Reason>> {
        let step = match formal_length(text).map(|length| text.split_at(length)) {
            Some((step, after)) if is_comment(after) => step,
            _ => text,
        };
        if step.len() > Verifier::MAX_PHRASE_BYTES {
            return Err(vec![Reason::TooLong { limit: Verifier::MAX_PHRASE_BYTES }]);
        }
        if step.contains("~~") || step.contains(['¬', '✗', '❌', '🚫']) {
            return Err(vec![Reason::Negated]);
        }
        let text = folded(without_duration(step)).replace(['\'', '’'], "").replace("->", " → ");
        let words = names_and_signs(&text);
        for start in 0..words.len() {
            let words = &words[start..];
            if let Some(action) = model.actions.get(words[0])
                && text.split('(').skip(1).any(|list| list.trim_start().starts_with(words[0]))
            {
                return formal(model, action, &words[1..]).map_err(|reason| vec![reason]);
            }
            let readings = self.actions(model, words);
            if !readings.is_empty() {
                return self.only(model, &readings);
            }
            if !is_lead(words[0]) {
                return Err(vec![no_such_action(model, words[0])]);
            }
        }
        match words.iter().find(|word| !is_number(word) && **word != "step") {
            Some(word) => Err(vec![no_such_action(model, word)]),
            None => Err(vec![Reason::Empty]),
        }
    }

    /// The actions that `words` may start with, best first, each with the words that are left.
    fn actions<'w>(&self, model: &Model, words: &[&'w str]) -> Vec<(usize, Vec<&'w str>)> {
        let whole = names_at(&self.actions, words);
        let mut readings: Vec<_> = whole.map(|(action, length)| (action, words[length..].to_vec())).collect();
        if !readings.is_empty() {
            return readings;
        }
        // A name may be split around the objects, as in "put a down", and may leave out a type: `load-truck`.
        for &action in self.verbs.get(words[0]).into_iter().flatten() {
            let mut wanted = english::words(&model.actions.names[action]).peekable();
            let mut rest = Vec::new();
            for (at, &word) in words.iter().enumerate() {
                // In `stack-on`, "on" still says which object is which.
                let links = at > 0 && is_link(word) && words.get(at + 1).is_some_and(|next| !is_link(next));
                if wanted.next_if_eq(&word).is_none() || links {
                    rest.push(word);
                }
            }
            if wanted.all(|part| self.nouns.is_kind(part)) {
                readings.push((action, rest));
            }
        }
        readings
    }

    /// The one step that the readings allow, or why there is none or more than one.
    fn only(&self, model: &Model, readings: &[(usize, Vec<&str>)]) -> Result<Call, Vec<Reason>> {
        let mut calls = Vec::new();
        let mut failure = None;
        for (action, words) in readings {
            match self.sentence(model, *action, words) {
                Ok(meanings) => calls.extend(meanings),
                Err(reason) => failure = failure.or(Some(reason)),
            }
        }
        let action = calls.first().map_or(readings[0].0, |call| call.action);
        let cause = match calls.len() {
            0 => failure,
            1 => return Ok(calls.remove(0)),
            _ => Some(Reason::Ambiguous { goals: calls.iter().take(4).map(|call| model.spell_call(call)).collect() }),
        };
        let parameters = model.actions.values[action].parameters.iter().map(|parameter| &parameter.name);
        let form = super::list(&model.actions.names[action], parameters);
        Err(cause.into_iter().chain([Reason::WriteAs { form }]).collect())
    }
}

/// The length of the `(stack a b)` or `stack(a, b)` that `text` starts with, with its lead-in and its duration.
pub(super) fn formal_length(text: &str) -> Option<usize> {
    let is_space = |c: char| c == '(' || c.is_whitespace();
    let close = text.find('(').and_then(|open| Some(open + text[open..].find(')')?))?;
    let open = text[..close].rfind('(')?;
    // The number of "(1) (stack a b)".
    if is_number(&text[open + 1..close]) && text[..open].chars().all(is_space) {
        let rest = &text[close + 1..];
        let is_next = rest.trim_start().strip_prefix('(').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        return Some(close + 1 + is_next.then(|| formal_length(rest))??);
    }
    let lead_in = text[..open].trim_end_matches(|c: char| c.is_alphanumeric() || "-_".contains(c));
    let after = &text[close + 1..];
    let length = close + 1 + duration_length(after).unwrap_or(0);
    names_and_signs(&folded(lead_in)).into_iter().all(is_lead).then_some(length)
}

/// Whether what follows a step in PDDL's form is a comment.
pub(super) fn is_comment(after: &str) -> bool {
    [";", "#", "//"].iter().any(|mark| after.trim_start().starts_with(mark))
}

/// The length of the `[1.000]` or `[D:1.0; C:0.1]` that `text` starts with, as planners print it after a step.
fn duration_length(text: &str) -> Option<usize> {
    let inside = text.trim_start().strip_prefix('[')?;
    let rest = inside.trim_start_matches(|c: char| c.is_ascii_digit() || "DCdc.:; ".contains(c));
    let is_duration = inside[..inside.len() - rest.len()].contains(|c: char| c.is_ascii_digit());
    rest.strip_prefix(']').filter(|_| is_duration).map(|rest| text.len() - rest.len())
}

fn without_duration(step: &str) -> &str {
    match step.rsplit_once(')') {
        Some((before, after)) if duration_length(after) == Some(after.trim_end().len()) => before,
        _ => step,
    }
}

/// Names and numbers, and the signs that change what they say: an arrow is "to", and the others link nothing.
fn names_and_signs(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for piece in text.split_inclusive(|c: char| !c.is_alphanumeric() && !"-_".contains(c)) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        if word.contains(char::is_alphanumeric) {
            words.push(word);
        }
        match &piece[word.len()..] {
            "→" => words.push("to"),
            sign @ ("<" | "←" | "/" | "|") if !words.is_empty() => words.push(sign),
            _ => {}
        }
    }
    words
}

/// The action with objects that are named exactly, as PDDL does.
fn formal(model: &Model, action: usize, words: &[&str]) -> Result<Call, Reason> {
    let objects = words.iter().map(|word| model.objects.get(word).ok_or_else(|| no_such_object(model, word)));
    typed(model, action, objects.collect::<Result<_, _>>()?)
}

/// The action with these objects, if their number and types are right.
pub(super) fn typed(model: &Model, action: usize, objects: Vec<usize>) -> Result<Call, Reason> {
    let parameters = &model.actions.values[action].parameters;
    if objects.len() != parameters.len() {
        let action = model.actions.names[action].clone();
        return Err(Reason::WrongArity { action, need: parameters.len(), have: objects.len() });
    }
    match objects.iter().zip(parameters).find(|(object, parameter)| !model.fits(**object, &parameter.types)) {
        Some((&object, parameter)) => Err(Reason::WrongType {
            object: model.objects.names[object].clone(),
            types: parameter.types.iter().map(|&kind| model.types.names[kind].clone()).collect(),
        }),
        None => Ok(Call { action, objects }),
    }
}

fn no_such_action(model: &Model, word: &str) -> Reason {
    if NEGATIONS.has(word) {
        return Reason::Negated;
    }
    Reason::NoSuchAction { name: shortened(word), closest: suggestion(word, &model.actions) }
}

pub(super) fn no_such_object(model: &Model, word: &str) -> Reason {
    // Among names of one or two letters, every one is a single slip from every other.
    let closest = (word.len() > 2).then(|| suggestion(word, &model.objects)).flatten();
    Reason::NoSuchObject { name: shortened(word), closest }
}

fn suggestion<T>(word: &str, known: &Declared<T>) -> Option<String> {
    (known.bytes <= MAX_SUGGESTED_BYTES).then(|| closest(word, known.names()))?
}

fn is_lead(word: &str) -> bool {
    is_number(word) || LEADS.has(word) || SEQUENCE.has(word) || ARTICLES.has(word)
}

fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

fn by_letters(names: &[String]) -> Spellings {
    let mut table = HashMap::new();
    for (index, name) in names.iter().enumerate() {
        table.entry(english::words(name).collect()).and_modify(|known| *known = None).or_insert(Some(index));
    }
    table
}

/// Each name that `words` start with and the number of words that it takes, longest first.
pub(super) fn names_at(table: &Spellings, words: &[&str]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let mut letters = String::new();
    let mut found = Vec::new();
    for (word, length) in words.iter().take_while(|word| word.contains(char::is_alphanumeric)).zip(1..=LONGEST) {
        letters.extend(english::words(word));
        found.extend(table.get(&letters).copied().flatten().map(|index| (index, length)));
    }
    found.into_iter().rev()
}
