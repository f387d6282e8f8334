//! Reading a step: `(stack a b)`, `stack(a, b)` or "Stack block a on top of block b."
//!
//! A step is a lead-in, an action's name and its objects. In PDDL's form there is nothing else. In plain words, the
//! others may only link objects or say what kind of thing one is, so what is not understood is rejected.

use std::collections::{HashMap, HashSet};

use super::Model;
use crate::english::{ARTICLES, Class, FILLERS, LEADS, NEGATIONS};
use crate::error::shortened;
use crate::name::{closest, folded};
use crate::{Reason, Verifier};

/// Words that link objects and leave their order as it is.
const LINKS: Class = Class("from to on onto in into at with using of off out top and by via inside");
/// The most words that one name may be spread over.
const LONGEST: usize = 8;

/// An action with an object for each parameter.
pub(super) struct Call {
    pub(super) action: usize,
    pub(super) objects: Vec<usize>,
}

/// The names of a task as they may be typed.
#[derive(Debug)]
pub(super) struct Vocabulary {
    /// Actions by their letters and digits alone. `None` where two have the same.
    actions: HashMap<String, Option<usize>>,
    /// The same for objects.
    objects: HashMap<String, Option<usize>>,
    /// The words in the names of the domain and of its types, predicates and parameters.
    kinds: HashSet<String>,
}

/// An object in a step, and the word that links it.
struct Mention<'a> {
    object: usize,
    link: Option<&'a str>,
}

impl Vocabulary {
    pub(super) fn new(model: &Model) -> Self {
        let parameters = model.actions.values.iter().flat_map(|action| &action.parameters);
        let names = parameters.map(|parameter| parameter.name.as_str()).chain([model.domain.as_str()]);
        let names = names.chain(model.types.names()).chain(model.predicates.names());
        Self {
            actions: by_letters(&model.actions.names),
            objects: by_letters(&model.objects.names),
            kinds: names.flat_map(parts).filter(|word| word.len() > 2).map(str::to_owned).collect(),
        }
    }

    pub(super) fn read(&self, model: &Model, text: &str) -> Result<Call, Reason> {
        if text.len() > Verifier::MAX_PHRASE_BYTES {
            return Err(Reason::TooLong { limit: Verifier::MAX_PHRASE_BYTES });
        }
        let text = folded(text).replace(['\'', '’'], "");
        let words = words(&text);
        let is_lead = |word: &str| LEADS.has(word) || FILLERS.has(word) || ARTICLES.has(word) || is_number(word);
        for start in 0..words.len() {
            let words = &words[start..];
            if let Some(action) = model.actions.get(words[0])
                && text.split('(').skip(1).any(|list| list.trim_start().starts_with(words[0]))
            {
                return formal(model, action, &words[1..]);
            }
            let readings = self.actions(model, words).into_iter();
            if let Some(call) = only(model, readings.map(|(action, rest)| self.sentence(model, action, &rest))) {
                return call;
            }
            if !is_lead(words[0]) {
                return Err(no_such_action(model, words[0]));
            }
        }
        match words.iter().find(|word| !is_number(word)) {
            Some(word) => Err(no_such_action(model, word)),
            None => Err(Reason::Empty),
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
        for (action, name) in model.actions.names().enumerate().filter(|(_, name)| parts(name).next() == Some(words[0]))
        {
            let mut wanted = parts(name).peekable();
            let mut rest = words.to_vec();
            rest.retain(|word| wanted.next_if_eq(word).is_none());
            if wanted.all(|part| model.types.get(part).is_some()) {
                readings.push((action, rest));
            }
        }
        readings
    }

    /// The action with the objects that plain words name.
    fn sentence(&self, model: &Model, action: usize, words: &[&str]) -> Result<Call, Reason> {
        let mentions = self.mentions(model, words)?;
        let mut objects: Vec<usize> = mentions.iter().map(|mention| mention.object).collect();
        // "move to b from a"
        let linked = |link| mentions.iter().position(|mention| mention.link == Some(link));
        if let (Some(to), Some(from)) = (linked("to"), linked("from"))
            && to < from
        {
            objects.swap(to, from);
        }
        // Linked objects of different types may come in any order. Those of a bare list may not.
        if mentions.iter().any(|mention| mention.link.is_some()) {
            let mut unused = objects.clone();
            let by_type = model.actions.values[action].parameters.iter().map(|parameter| {
                let at = unused.iter().position(|&object| model.fits(object, parameter))?;
                Some(unused.remove(at))
            });
            objects = by_type.collect::<Option<_>>().filter(|_| unused.is_empty()).unwrap_or(objects);
        }
        typed(model, action, objects)
    }

    /// The objects that `words` name, in order.
    fn mentions<'w>(&self, model: &Model, mut words: &[&'w str]) -> Result<Vec<Mention<'w>>, Reason> {
        let mut mentions = Vec::new();
        let mut link = None;
        while let Some(&word) = words.first() {
            let exact = model.objects.get(word).map(|object| (object, 1));
            // "truck 1" is `truck1`, but "a b" is two objects even if there is an `ab`.
            let is_whole = |&(_, length): &(usize, usize)| {
                exact.is_none() || words[1..length].iter().any(|word| model.objects.get(word).is_none())
            };
            let mut length = 1;
            if let Some((object, spread)) = names_at(&self.objects, words).find(is_whole).or(exact) {
                mentions.push(Mention { object, link: link.take() });
                length = spread;
            } else if LINKS.has(word) {
                link = link.or(Some(word));
            } else if !ARTICLES.has(word) && !self.is_kind(word) {
                return Err(no_such_object(model, word));
            }
            words = &words[length..];
        }
        Ok(mentions)
    }

    /// Whether the word says what kind of thing an object or a place is: "block" in `blocks`, "table" in `ontable`.
    fn is_kind(&self, word: &str) -> bool {
        let is_part = |kind: &String| kind.starts_with(word) || kind.ends_with(word);
        !NEGATIONS.has(word) && (self.kinds.contains(word) || word.len() >= 4 && self.kinds.iter().any(is_part))
    }
}

/// The words of a step, without the `; comment` or `[duration]` that planners print after it.
fn words(text: &str) -> Vec<&str> {
    let text = match text.split_once(')') {
        Some((step, after)) if after.trim_start().starts_with([';', '[']) => step,
        _ => text,
    };
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    words.filter(|word| word.contains(char::is_alphanumeric)).collect()
}

/// The action with objects that are named exactly, as PDDL does.
fn formal(model: &Model, action: usize, words: &[&str]) -> Result<Call, Reason> {
    let objects = words.iter().map(|word| model.objects.get(word).ok_or_else(|| no_such_object(model, word)));
    typed(model, action, objects.collect::<Result<_, _>>()?)
}

/// The action with these objects, if their number and types are right.
fn typed(model: &Model, action: usize, objects: Vec<usize>) -> Result<Call, Reason> {
    let parameters = &model.actions.values[action].parameters;
    if objects.len() != parameters.len() {
        let action = model.actions.names[action].clone();
        return Err(Reason::WrongArity { action, need: parameters.len(), have: objects.len() });
    }
    match objects.iter().zip(parameters).find(|(object, parameter)| !model.fits(**object, parameter)) {
        Some((&object, parameter)) => Err(Reason::WrongType {
            object: model.objects.names[object].clone(),
            types: parameter.types.iter().map(|&kind| model.types.names[kind].clone()).collect(),
        }),
        None => Ok(Call { action, objects }),
    }
}

/// The one reading that works, or why the first does not. `None` if there are no readings.
fn only(model: &Model, readings: impl Iterator<Item = Result<Call, Reason>>) -> Option<Result<Call, Reason>> {
    let (calls, failures): (Vec<_>, Vec<_>) = readings.partition(Result::is_ok);
    if calls.len() > 1 {
        let goals = calls.iter().flatten().map(|call| model.spell(&model.actions.names[call.action], &call.objects));
        return Some(Err(Reason::Ambiguous { goals: goals.collect() }));
    }
    calls.into_iter().chain(failures).next()
}

fn no_such_action(model: &Model, word: &str) -> Reason {
    if NEGATIONS.has(word) {
        return Reason::Negated;
    }
    Reason::NoSuchAction { name: shortened(word), closest: closest(word, model.actions.names()) }
}

fn no_such_object(model: &Model, word: &str) -> Reason {
    // Among names of one or two letters, every one is a single slip from every other.
    let closest = closest(word, model.objects.names()).filter(|_| word.len() > 2);
    Reason::NoSuchObject { name: shortened(word), closest }
}

fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty())
}

fn by_letters(names: &[String]) -> HashMap<String, Option<usize>> {
    let mut table = HashMap::new();
    for (index, name) in names.iter().enumerate() {
        table.entry(parts(name).collect()).and_modify(|known| *known = None).or_insert(Some(index));
    }
    table
}

/// Each name that `words` start with and the number of words that it takes, longest first.
fn names_at(table: &HashMap<String, Option<usize>>, words: &[&str]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let mut letters = String::new();
    let mut found = Vec::new();
    for (word, length) in words.iter().zip(1..=LONGEST) {
        letters.extend(parts(word));
        found.extend(table.get(&letters).copied().flatten().map(|index| (index, length)));
    }
    found.into_iter().rev()
}
