//! Reading a phrase as one goal.
//!
//! A phrase is a lead-in, perhaps an approach, one of the goal's wordings, and then tails:
//! "you should | find a tree and | chop it down | with your hands | to get wood".
//! Every word outside a purpose or an explanation must be accounted for, so what is not understood is rejected.

use std::collections::BTreeSet;

use crate::english::{
    APPROACHES, CONTROLS, INSTRUMENTS, JOINS, LEADS, NEGATIONS, PARTICLES, PAUSES, PLACES, PRONOUNS, TOWARDS,
};
use crate::lexicon::Lexicon;
use crate::{Domain, Reason};

/// The most words in the wording of a goal, and in an approach.
pub(crate) const LONGEST: usize = 12;

/// Why words are not one goal.
pub(crate) enum Misreading {
    NoMatch,
    Ambiguous(Vec<usize>),
    Several(usize, usize),
}

/// The goal that `words` mean.
pub(crate) fn read(lexicon: &Lexicon, words: &[String]) -> Result<usize, Misreading> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let reader = Reader { lexicon };
    let mut clause = reader.clause(&words, &[]).ok_or(Misreading::NoMatch)?;
    let goal = clause.only_goal()?;
    // "chop a tree and collect the wood" is still one goal.
    loop {
        let (verb, noun) = clause.wording.split_at(reader.verb_length(goal, &clause.wording));
        let rest = reader.skip_tails(goal, verb, clause.rest);
        let Some(start) = rest.iter().position(|word| !JOINS.has(word)) else { return Ok(goal) };
        if start == 0 {
            return Err(Misreading::NoMatch);
        }
        let rest = &rest[start..];
        let Some(next) = reader.clause(rest, noun).or_else(|| reader.wording_with(verb, rest)) else {
            return Err(Misreading::NoMatch);
        };
        let other = next.only_goal()?;
        if other != goal {
            return Err(Misreading::Several(goal, other));
        }
        clause = next;
    }
}

/// A wording found at the start of some words.
pub(crate) struct Clause<'a, 'w> {
    pub(crate) goals: &'a BTreeSet<usize>,
    wording: Vec<&'w str>,
    /// Whether the wording's object was left out, and taken from the words before it.
    implies_object: bool,
    pub(crate) rest: &'w [&'w str],
}

impl Clause<'_, '_> {
    fn only_goal(&self) -> Result<usize, Misreading> {
        match self.goals.first() {
            Some(&goal) if self.goals.len() == 1 => Ok(goal),
            _ => Err(Misreading::Ambiguous(self.goals.iter().copied().collect())),
        }
    }
}

pub(crate) struct Reader<'a> {
    pub(crate) lexicon: &'a Lexicon,
}

impl<'a> Reader<'a> {
    /// The first wording after a lead-in. `topic` is what "it" stands for.
    pub(crate) fn clause<'w>(&self, words: &'w [&'w str], topic: &[&'w str]) -> Option<Clause<'a, 'w>> {
        let lead = words.iter().take_while(|word| LEADS.has(word)).count();
        (0..=lead)
            .map(|start| &words[start..])
            .find_map(|words| self.wording(words, topic).or_else(|| self.approach(words)).or_else(|| self.call(words)))
    }

    /// The longest wording that `words` start with.
    pub(crate) fn wording<'w>(&self, words: &'w [&'w str], topic: &[&'w str]) -> Option<Clause<'a, 'w>> {
        (1..=words.len().min(LONGEST)).rev().find_map(|length| {
            let (head, rest) = words.split_at(length);
            let named = head.iter().flat_map(|word| match PRONOUNS.has(word) && !topic.is_empty() {
                true => topic,
                false => std::slice::from_ref(word),
            });
            let mut orders = vec![named.copied().collect::<Vec<_>>()];
            match orders[0][..] {
                // "put the table down"
                [verb, ref noun @ .., particle] if PARTICLES.has(particle) => {
                    orders.push([&[verb, particle], noun].concat());
                }
                // "make a sword out of stone"
                [verb, ref noun @ .., "from" | "with" | "using", material] if !noun.is_empty() => {
                    orders.push([&[verb, material], noun].concat());
                }
                _ => {}
            }
            let stated = orders.len();
            // "find a cow to eat"
            if !topic.is_empty() && rest.first().is_none_or(|word| PAUSES.has(word)) {
                orders.push([head, topic].concat());
            }
            orders.into_iter().enumerate().find_map(|(order, wording)| {
                let goals = self.lexicon.goals(&wording)?;
                Some(Clause { goals, wording, implies_object: order >= stated, rest })
            })
        })
    }

    /// A wording made of an earlier verb and the noun that `words` start with: "collect wood and | stone".
    pub(crate) fn wording_with<'w>(&self, verb: &[&'w str], words: &'w [&'w str]) -> Option<Clause<'a, 'w>> {
        (1..=words.len().min(LONGEST)).rev().find_map(|length| {
            let wording = [verb, &words[..length]].concat();
            Some(Clause {
                goals: self.lexicon.goals(&wording)?,
                wording,
                implies_object: false,
                rest: &words[length..],
            })
        })
    }

    /// A wording after a clause that only leads up to it: "use the pickaxe to", "go to the tree and", "kill and".
    pub(crate) fn approach<'w>(&self, words: &'w [&'w str]) -> Option<Clause<'a, 'w>> {
        let verb = *words.first()?;
        let start = 1 + words[1..].iter().take_while(|word| TOWARDS.has(word)).count();
        let joint = |word: &&str| ["and", "then", "to", ",", ":"].contains(word);
        let length = words[start..].iter().take(LONGEST).position(joint)?;
        let (topic, rest) = words[start..].split_at(length);
        let clause = self.wording(&rest[rest.iter().take_while(|word| joint(word)).count()..], topic)?;
        let goal = *clause.goals.first()?;
        let leads_up = APPROACHES.has(verb) || topic.is_empty() && self.lexicon.verbs[goal].contains(verb);
        let is_tool = INSTRUMENTS.has(verb) && self.lexicon.tool_length(topic) == Some(topic.len());
        let fits = is_tool || topic.iter().all(|word| self.concerns(goal, word));
        // "find a cow to eat" leaves its object out. "go to the table to craft" does not mean crafting a table, and
        // "use the pickaxe to gather" not gathering one: that object must exist already, and not be the means.
        let exists = topic.iter().all(|word| self.lexicon.needs[goal].contains(*word));
        let has_object = !clause.implies_object || exists && !INSTRUMENTS.has(verb);
        (leads_up && fits && has_object).then_some(clause)
    }

    /// A goal called as one of the player's actions: "use Place Table". "use the crafting table" names a thing.
    fn call<'w>(&self, words: &'w [&'w str]) -> Option<Clause<'a, 'w>> {
        let (_, name) = words.split_first().filter(|(verb, _)| INSTRUMENTS.has(verb))?;
        let clause = self.wording(name, &[])?;
        self.lexicon.things(&clause.wording.join(" ")).next().is_none().then_some(clause)
    }

    /// Whether a phrase about the goal may name this word as its means or its place.
    pub(crate) fn concerns(&self, goal: usize, word: &str) -> bool {
        PLACES.has(word) || CONTROLS.has(word) || self.lexicon.context[goal].contains(word)
    }

    /// How many of the wording's first words are its verb.
    fn verb_length(&self, goal: usize, wording: &[&str]) -> usize {
        1 + wording[1..]
            .iter()
            .take_while(|word| !self.lexicon.nouns[goal].iter().any(|noun| noun.contains(**word)))
            .count()
    }
}

impl Misreading {
    /// The reason to give for `words`.
    pub(crate) fn reason(self, domain: &Domain, words: &[String]) -> Reason {
        let names = |goals: &[usize]| goals.iter().map(|&goal| domain.goals()[goal].name.clone()).collect();
        match self {
            Self::Ambiguous(goals) => Reason::Ambiguous { goals: names(&goals) },
            Self::Several(first, second) => Reason::SeveralGoals { goals: names(&[first, second]) },
            Self::NoMatch if words.iter().any(|word| NEGATIONS.has(word)) => Reason::Negated,
            Self::NoMatch => {
                let lexicon = &domain.lexicon;
                let content: Vec<&String> = words.iter().filter(|word| !LEADS.has(word)).collect();
                let verb = content.first().filter(|word| lexicon.verbs.iter().any(|verbs| verbs.contains(**word)));
                let object: BTreeSet<&String> = content[usize::from(verb.is_some())..].iter().copied().collect();
                // A goal is close only if it shares words with the object. Its verb, then a whole noun, break ties.
                let overlap = |goal: usize| {
                    let fits = verb.is_some_and(|verb| lexicon.verbs[goal].contains(*verb));
                    let overlaps = lexicon.nouns[goal].iter().map(|noun| {
                        let shared = object.iter().filter(|word| noun.contains(**word)).count();
                        (shared, fits && shared == object.len(), shared == noun.len(), fits)
                    });
                    overlaps.max().unwrap_or_default()
                };
                let goals = 0..domain.goals().len();
                let best = goals.clone().map(overlap).max().unwrap_or_default();
                let (shared, all_fits, ..) = best;
                let closest: Vec<usize> = goals.filter(|&goal| shared > 0 && overlap(goal) == best).collect();
                if all_fits && closest.len() > 1 {
                    return Reason::Ambiguous { goals: names(&closest) };
                }
                let unknown_words = content.into_iter().filter(|word| !lexicon.knows(word)).take(5).cloned().collect();
                Reason::NoSuchGoal { unknown_words, closest: names(&closest[..closest.len().min(3)]) }
            }
        }
    }
}
