//! The objects of a step in plain words.
//!
//! Every word must be an object, a link between objects, or say what kind of thing an object is. What is not
//! understood is rejected.

use std::collections::HashSet;

use super::formula::{Effect, Literal};
use super::roles::{self, Link, Mention};
use super::step::{Call, Vocabulary, names_at, no_such_object, typed};
use super::{Action, Model};
use crate::Reason;
use crate::english::{self, ARTICLES, Class, NEGATIONS};

const LINKS: [(Class, Link); 4] = [
    (Class("from off out"), Link::Source),
    (Class("to into onto toward towards"), Link::Target),
    (Class("on in at inside"), Link::Place),
    (Class("with using by via"), Link::Means),
];
/// They go on with a link: "on top of", "out of".
const GLUE: Class = Class("of top");
/// They relate objects in ways that are not read, so they are no nouns even if a parameter is named after them.
const RELATIONS: Class = Class(
    "under underneath below beneath above over behind before after beside near between through past back next left \
     right up down bottom then or other another same twice again",
);

/// The words that say what kind of thing an object is.
#[derive(Debug)]
pub(super) struct Nouns {
    /// The words in the names of the types, and of the predicates that serve as types.
    kinds: HashSet<String>,
    /// The words in the names of the parameters.
    parameters: HashSet<String>,
    /// For each predicate, whether it has one argument and no action changes it. Untyped domains use those as types.
    pub(super) is_type: Vec<bool>,
}

impl Nouns {
    pub(super) fn new(model: &Model) -> Self {
        let mut is_type: Vec<bool> = model.predicates.values.iter().map(|&arity| arity == 1).collect();
        for action in &model.actions.values {
            changed(&action.effect).into_iter().for_each(|literal| is_type[literal.atom.symbol] = false);
        }
        let predicates = model.predicates.names().zip(&is_type).filter_map(|(name, &is_type)| is_type.then_some(name));
        let parameters = model.actions.values.iter().flat_map(|action| &action.parameters);
        Self {
            kinds: nouns(model.types.names().chain(predicates)),
            parameters: nouns(parameters.map(|parameter| parameter.name.as_str())),
            is_type,
        }
    }

    pub(super) fn is_kind(&self, word: &str) -> bool {
        self.kinds.contains(word)
    }
}

fn nouns<'a>(names: impl Iterator<Item = &'a str>) -> HashSet<String> {
    names.flat_map(english::words).filter(|word| word.len() > 2).map(str::to_owned).collect()
}

/// Every literal that `effects` may bring about.
pub(super) fn changed(effects: &[Effect]) -> Vec<&Literal> {
    let mut literals = Vec::new();
    for effect in effects {
        match effect {
            Effect::Literal(literal) => literals.push(literal),
            Effect::When(_, inner) | Effect::Forall(_, inner) => literals.extend(changed(inner)),
            Effect::Cost(_) | Effect::CostOf(_) => {}
        }
    }
    literals
}

fn link(word: &str) -> Option<Link> {
    LINKS.iter().find(|(class, _)| class.has(word)).map(|&(_, link)| link)
}

pub(super) fn is_link(word: &str) -> bool {
    link(word).is_some()
}

/// What has been read since the last object.
#[derive(Default)]
struct Phrase<'w> {
    link: Option<Link>,
    /// The parameter that it names, as in "stack(under=b, top=a)".
    parameter: Option<usize>,
    /// Its first word that needs an object to follow.
    open: Option<&'w str>,
    is_joined: bool,
    has_noun: bool,
}

impl Vocabulary {
    /// Every step of the action that the words after its name can mean.
    pub(super) fn sentence(&self, model: &Model, action: usize, words: &[&str]) -> Result<Vec<Call>, Reason> {
        let schema = &model.actions.values[action];
        let mentions = self.mentions(model, schema, words)?;
        let as_given = typed(model, action, mentions.iter().map(|mention| mention.object).collect());
        let is_list = mentions.iter().all(|mention| mention.link.is_none() && mention.parameter.is_none());
        if is_list || mentions.len() != schema.parameters.len() {
            return as_given.map(|call| vec![call]);
        }
        let orders = roles::orders(model, &self.nouns, schema, &mentions);
        if orders.is_empty() {
            as_given?;
        }
        Ok(orders.into_iter().map(|objects| Call { action, objects }).collect())
    }

    /// The objects that `words` name, in order.
    fn mentions(&self, model: &Model, action: &Action, words: &[&str]) -> Result<Vec<Mention>, Reason> {
        let mut mentions = Vec::<Mention>::new();
        let mut phrase = Phrase::default();
        let mut at = 0;
        while let Some(&word) = words.get(at) {
            // In "pick up a block", `a` is no object even if there is one of that name.
            let is_article = ARTICLES.has(word)
                && !phrase.has_noun
                && words.get(at + 1).is_some_and(|next| self.is_kind(model, next) && model.objects.get(next).is_none());
            if let Some((object, length)) = self.object_at(model, &words[at..]).filter(|_| !is_article) {
                let shared = mentions.last().filter(|_| phrase.is_joined).and_then(|last| last.link);
                mentions.push(Mention { object, link: phrase.link.or(shared), parameter: phrase.parameter });
                phrase = Phrase::default();
                at += length;
                continue;
            }
            at += 1;
            if let Some(link) = link(word) {
                // "on to" and "from on top of" give a direction. "from the room to b" leaves a link without its object.
                let is_compound = at > 1 && (is_link(words[at - 2]) || GLUE.has(words[at - 2]));
                phrase.link = match (phrase.link, phrase.open) {
                    (None | Some(Link::Place), _) if phrase.link.is_none() || is_compound => Some(link),
                    (earlier, _) if is_compound && (link == Link::Place || earlier == Some(link)) => earlier,
                    (_, open) => return Err(no_such_object(model, open.unwrap_or(word))),
                };
                phrase.parameter = None;
                phrase.open = phrase.open.or(Some(word));
            } else if word == "and" {
                phrase.is_joined = true;
                phrase.open = phrase.open.or(Some(word));
            } else if phrase.link.is_some_and(|link| is_site(model, action, link, word))
                && !phrase.is_joined
                && self.object_at(model, &words[at..]).is_none()
            {
                phrase = Phrase::default();
            } else if ARTICLES.has(word) || GLUE.has(word) && (word == "of" || phrase.link.is_some()) {
                phrase.has_noun |= word == "the";
                phrase.open = phrase.open.or(Some(word));
            } else {
                self.describe(model, action, word, &mut phrase)?;
            }
        }
        phrase.open.map_or(Ok(mentions), |word| Err(no_such_object(model, word)))
    }

    /// Reads a noun that stands beside an object: "block a", "the red block".
    fn describe<'w>(
        &self,
        model: &Model,
        action: &Action,
        word: &'w str,
        phrase: &mut Phrase<'w>,
    ) -> Result<(), Reason> {
        let named = action.parameters.iter().position(|parameter| parameter.name[1..] == *word);
        let is_kind = self.is_kind(model, word);
        let is_noun = is_kind || named.is_some() || self.nouns.parameters.contains(word);
        if !is_noun || NEGATIONS.has(word) || RELATIONS.has(word) {
            let second = self.verbs.contains_key(word).then(|| Reason::SecondAction { name: word.to_owned() });
            return Err(second.unwrap_or_else(|| no_such_object(model, word)));
        }
        if !is_kind {
            phrase.parameter = named;
        }
        // A noun that is also a verb of the domain could be a second step, unless its object follows.
        if self.verbs.contains_key(word) {
            phrase.open = phrase.open.or(Some(word));
        }
        phrase.has_noun = true;
        Ok(())
    }

    /// The object that `words` start with, and how many of them its name takes.
    fn object_at(&self, model: &Model, words: &[&str]) -> Option<(usize, usize)> {
        let exact = model.objects.get(words.first()?).map(|object| (object, 1));
        // "truck 1" is `truck1`, but "a b" is two objects even if there is an `ab`.
        let is_whole = |&(_, length): &(usize, usize)| {
            exact.is_none() || words[1..length].iter().any(|word| model.objects.get(word).is_none())
        };
        names_at(&self.objects, words).find(is_whole).or(exact)
    }

    /// A domain is often named after its things: "block" in `blocksworld`.
    fn is_kind(&self, model: &Model, word: &str) -> bool {
        self.nouns.is_kind(word) || word.len() >= 4 && english::words(&model.domain).any(|part| part.starts_with(word))
    }
}

/// Whether `word` is a place that is no object, and the action does as the link says: "from the table" if it deletes
/// `ontable`, and "onto the table" if it adds that.
fn is_site(model: &Model, action: &Action, link: Link, word: &str) -> bool {
    changed(&action.effect).into_iter().any(|literal| {
        let name: String = english::words(&model.predicates.names[literal.atom.symbol]).collect();
        let agrees = link == Link::Place || link == if literal.holds { Link::Target } else { Link::Source };
        agrees && name.strip_suffix(word).is_some_and(is_link)
    })
}
