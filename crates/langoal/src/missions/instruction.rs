//! A clause of a mission, as a verb and the things that it names.

use grid_world::{Cell, Place};
use serde::{Deserialize, Serialize};

use super::verb_and_kind;
use crate::Result;
use crate::task::Spec;

/// The verb that needs no deed.
pub(super) const GO: &str = "go to";
const GOING: [&str; 3] = [GO, "get to", "reach"];
const BESIDE: [&str; 3] = ["next", "near", "beside"];
/// Each with its direction from the start, where the agent faced up.
const SIDES: [(&str, Place); 4] = [("left", (-1, 0)), ("right", (1, 0)), ("front", (0, -1)), ("behind", (0, 1))];

/// Such as "the red ball on your left". A part that is missing fits anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    /// The last word of a kind, so that it holds in any state.
    noun: Option<String>,
    attribute: Option<String>,
    side: Option<Place>,
}

fn noun(kind: &str) -> &str {
    kind.rsplit(' ').next().unwrap_or(kind)
}

impl Description {
    pub(super) fn fits(&self, cell: &Cell) -> bool {
        self.noun.as_ref().map_or(!cell.attribute.is_empty(), |own| own == noun(&cell.kind))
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
        }
    }

    /// The first thing that `words` name.
    fn describe(&self, words: &[&str]) -> Option<Description> {
        let is_noun = |word: &&str| *word == "object" || self.phrases.iter().any(|(_, noun)| noun == word);
        let end = words.iter().position(is_noun)?;
        Some(Description {
            noun: Some(words[end]).filter(|&noun| noun != "object").map(String::from),
            attribute: words[..end].iter().find(|word| self.attributes.contains(word)).map(|&word| word.into()),
            side: SIDES.into_iter().find(|(side, _)| words[end..].contains(side)).map(|(_, direction)| direction),
        })
    }

    /// The instruction of a clause in the task's own words.
    pub fn read(&self, clause: &str) -> Option<Instruction> {
        let words: Vec<&str> = clause.split(' ').collect();
        if let Some(at) = words.iter().position(|word| BESIDE.contains(word))
            && let (Some(thing), beside @ Some(_)) = (self.describe(&words[..at]), self.describe(&words[at..]))
        {
            return Some(Instruction { verb: String::new(), thing, beside });
        }
        let verbs = self.phrases.iter().map(|(verb, _)| (verb.as_str(), verb.as_str()));
        GOING.into_iter().map(|said| (said, GO)).chain(verbs).find_map(|(said, verb)| {
            let said: Vec<&str> = said.split(' ').collect();
            let at = words.windows(said.len()).position(|window| window == said)?;
            Some(Instruction { verb: verb.into(), thing: self.describe(&words[at + said.len()..])?, beside: None })
        })
    }

    /// The instruction of a clause in other words. `choose` picks the phrase that it means: first a verb with a noun, and then
    /// an attribute. The words of the clause that name a thing settle that.
    pub fn interpret(
        &self,
        clause: &str,
        mut choose: impl FnMut(&[String]) -> Result<Option<usize>>,
    ) -> Result<Option<Instruction>> {
        let named = self.describe(&clause.split(' ').collect::<Vec<_>>()).filter(|thing| thing.noun.is_some());
        let fits = |(_, noun): &&(String, &str)| named.as_ref().is_none_or(|thing| thing.noun.as_deref() == Some(noun));
        let phrases: Vec<&(String, &str)> = self.phrases.iter().filter(fits).collect();
        let texts: Vec<String> = phrases.iter().map(|(verb, noun)| format!("{verb} the {noun}")).collect();
        let Some((verb, noun)) = choose(&texts)?.and_then(|chosen| phrases.get(chosen)) else { return Ok(None) };
        let thing = match named {
            Some(thing) if thing.attribute.is_some() => thing,
            _ => {
                let mut texts: Vec<String> =
                    self.attributes.iter().map(|attribute| format!("{verb} the {attribute} {noun}")).collect();
                texts.push(format!("{verb} any {noun}"));
                let attribute = choose(&texts)?.and_then(|chosen| self.attributes.get(chosen)).map(|&own| own.into());
                Description { noun: Some(noun.to_string()), attribute, ..named.unwrap_or_default() }
            }
        };
        Ok(Some(Instruction { verb: verb.clone(), thing, beside: None }))
    }
}
