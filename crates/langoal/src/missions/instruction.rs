//! A clause of a mission, as a verb and the things that it names.

use grid_world::{Cell, Place};
use plan_verify::english::Class;
use serde::{Deserialize, Serialize};

use super::verb_and_kind;
use crate::Result;
use crate::task::Spec;

/// The verb that needs no deed.
pub(super) const GO: &str = "go to";
const GOING: [&str; 3] = [GO, "get to", "reach"];
const PUTTING: Class = Class("put place drop move bring set lay");
const BESIDE: Class = Class("next near beside");
const ARTICLES: Class = Class("the a an any");
/// They may come before the verb.
const LEADS: Class = Class("please now first next finally you must");
/// They say nothing of a thing: "the goal square", "in front of you".
const FILLERS: Class = Class("the a an any on to in of you your square please");
/// Each with its direction from the start, where the agent faced up.
const SIDES: [(&str, Place); 4] = [("left", (-1, 0)), ("right", (1, 0)), ("front", (0, -1)), ("behind", (0, 1))];

/// Such as "the red ball on your left". A part that is missing fits anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    /// A kind, or its last word, which holds in any state.
    noun: Option<String>,
    attribute: Option<String>,
    side: Option<Place>,
}

fn noun(kind: &str) -> &str {
    kind.rsplit(' ').next().unwrap_or(kind)
}

impl Description {
    pub(super) fn fits(&self, cell: &Cell) -> bool {
        self.noun.as_ref().map_or(!cell.attribute.is_empty(), |own| own == noun(&cell.kind) || *own == cell.kind)
            && self.attribute.as_ref().is_none_or(|own| *own == cell.attribute)
    }

    pub(super) fn may_lie_at(&self, (x, y): Place) -> bool {
        self.side.is_none_or(|(dx, dy)| x * dx + y * dy > 0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Instruction {
    /// That of some deeds, or [`GO`].
    pub(super) verb: String,
    pub(super) thing: Description,
    /// If there is one, the thing is to be put down beside it, whatever the verb.
    pub(super) beside: Option<Description>,
}

/// The words of a task's deeds and cells.
pub(crate) struct Phrasebook<'a> {
    /// Each verb with a noun that it takes.
    phrases: Vec<(String, &'a str)>,
    attributes: Vec<&'a str>,
    cells: &'a [Cell],
}

fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for one in all {
        if !kept.contains(&one) {
            kept.push(one);
        }
    }
    kept
}

impl<'a> Phrasebook<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let things = || spec.cells.iter().filter(|cell| !cell.attribute.is_empty());
        let deeds = spec.deeds.iter().filter_map(|deed| verb_and_kind(spec, deed));
        let phrases = things().map(|cell| (GO.to_owned(), cell.kind.as_str())).chain(deeds);
        Self {
            phrases: distinct(phrases.map(|(verb, kind)| (verb, noun(kind)))),
            attributes: distinct(things().map(|cell| cell.attribute.as_str())),
            cells: &spec.cells,
        }
    }

    fn is_noun(&self, word: &str) -> bool {
        word == "object" || self.phrases.iter().any(|(_, noun)| *noun == word)
    }

    /// How many things a clause names.
    pub fn things_in(&self, clause: &str) -> usize {
        clause.split(' ').filter(|word| self.is_noun(word)).count()
    }

    /// The thing that `words` describe, if they say nothing else.
    fn describe(&self, words: &[&str]) -> Option<Description> {
        let words: Vec<&str> = words.iter().copied().filter(|word| !FILLERS.has(word)).collect();
        let attribute = words.first().filter(|word| self.attributes.contains(word));
        let side = side_in(&words[words.len().saturating_sub(1)..]);
        let name = words.get(usize::from(attribute.is_some())..words.len() - usize::from(side.is_some()))?;
        let is_kind = self.is_noun(name.last()?) && self.cells.iter().any(|cell| cell.kind == name.join(" "));
        (is_kind || name.len() == 1 && self.is_noun(name[0])).then(|| Description {
            noun: Some(name.join(" ")).filter(|noun| noun != "object"),
            attribute: attribute.map(|&word| word.into()),
            side,
        })
    }

    /// The instruction of a clause, if the task's own words account for all of it.
    pub fn read(&self, clause: &str) -> Option<Instruction> {
        let words: Vec<&str> = clause.split(' ').skip_while(|word| LEADS.has(word)).collect();
        if let Some(at) = words.iter().position(|word| BESIDE.has(word)).filter(|_| PUTTING.has(words[0])) {
            let beside = Some(self.describe(&words[at + 1..])?);
            return Some(Instruction { verb: String::new(), thing: self.describe(&words[1..at])?, beside });
        }
        let verbs = self.phrases.iter().map(|(verb, _)| (verb.as_str(), verb.as_str()));
        GOING.into_iter().map(|said| (said, GO)).chain(verbs).find_map(|(said, verb)| {
            let rest = words.strip_prefix(&said.split(' ').collect::<Vec<_>>()[..])?;
            Some(Instruction { verb: verb.into(), thing: self.describe(rest)?, beside: None })
        })
    }

    /// The instruction that a clause leads up to, as in "use the key to open the door". The means are planned anyway.
    pub fn purpose(&self, clause: &str) -> Option<Instruction> {
        clause.match_indices(" to ").find_map(|(at, to)| self.read(&clause[at + to.len()..]))
    }

    /// Whether a clause is a verb of one or two words, and then a thing in the task's own words.
    pub fn lacks_only_the_verb(&self, clause: &str) -> bool {
        let words: Vec<&str> = clause.split(' ').collect();
        let (verb, thing) = words.split_at(words.iter().position(|word| ARTICLES.has(word)).unwrap_or(1));
        (1..=2).contains(&verb.len()) && self.things_in(&verb.join(" ")) == 0 && self.describe(thing).is_some()
    }

    /// The instruction of a clause in other words. `choose` picks the phrase that it means: first a verb with a noun, and then
    /// an attribute. The words of the clause that name a thing settle that.
    pub fn interpret(
        &self,
        clause: &str,
        mut choose: impl FnMut(&[String]) -> Result<Option<usize>>,
    ) -> Result<Option<Instruction>> {
        let words: Vec<&str> = clause.split(' ').collect();
        let named = words.iter().position(|word| self.is_noun(word));
        let fits = |(_, noun): &&(String, &str)| named.is_none_or(|at| [*noun, "object"].contains(&words[at]));
        let phrases: Vec<&(String, &str)> = self.phrases.iter().filter(fits).collect();
        let texts: Vec<String> = phrases.iter().map(|(verb, noun)| format!("{verb} the {noun}")).collect();
        let Some((verb, noun)) = choose(&texts)?.and_then(|chosen| phrases.get(chosen)) else { return Ok(None) };
        let (before, after) = words.split_at(named.unwrap_or(words.len()));
        let mut attribute = before.iter().find(|word| named.is_some() && self.attributes.contains(word));
        if attribute.is_none() && !self.lacks_only_the_verb(clause) {
            let mut texts: Vec<String> =
                self.attributes.iter().map(|attribute| format!("{verb} the {attribute} {noun}")).collect();
            texts.push(format!("{verb} any {noun}"));
            let Some(chosen) = choose(&texts)? else { return Ok(None) };
            attribute = self.attributes.get(chosen);
        }
        let noun = (after.first() != Some(&"object")).then(|| noun.to_string());
        let thing = Description { noun, attribute: attribute.map(|&own| own.into()), side: side_in(after) };
        Ok(Some(Instruction { verb: verb.clone(), thing, beside: None }))
    }
}

fn side_in(words: &[&str]) -> Option<Place> {
    SIDES.into_iter().find(|(side, _)| words.contains(side)).map(|(_, direction)| direction)
}
