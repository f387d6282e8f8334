//! Reading a phrase as one goal.
//!
//! A phrase is a lead-in, perhaps an approach, one of the goal's wordings, and then tails:
//! "you should | find a tree and | chop it down | with your hands | to get wood".
//! Every word outside a purpose must be accounted for, so what is not understood is rejected.

use std::collections::BTreeSet;

use crate::english::{
    APPROACHES, BESIDE, CAUSES, JOINS, LEADS, MEANS, NEGATIONS, PARTICLES, PAUSES, PLACES, PRONOUNS, PURPOSES, REMARKS,
    TOWARDS,
};
use crate::lexicon::Lexicon;
use crate::{Domain, Reason};

/// The most words in the wording of a goal, and in an approach.
const LONGEST: usize = 12;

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
        let rest = reader.skip_tails(goal, clause.rest);
        let Some(start) = rest.iter().position(|word| !JOINS.has(word)) else { return Ok(goal) };
        if start == 0 {
            return Err(Misreading::NoMatch);
        }
        let (verb, noun) = clause.wording.split_at(reader.verb_length(goal, &clause.wording));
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
struct Clause<'a, 'w> {
    goals: &'a BTreeSet<usize>,
    wording: Vec<&'w str>,
    rest: &'w [&'w str],
}

impl Clause<'_, '_> {
    fn only_goal(&self) -> Result<usize, Misreading> {
        match self.goals.first() {
            Some(&goal) if self.goals.len() == 1 => Ok(goal),
            _ => Err(Misreading::Ambiguous(self.goals.iter().copied().collect())),
        }
    }
}

struct Reader<'a> {
    lexicon: &'a Lexicon,
}

impl<'a> Reader<'a> {
    /// The first wording after a lead-in. `topic` is what "it" stands for.
    fn clause<'w>(&self, words: &'w [&'w str], topic: &[&'w str]) -> Option<Clause<'a, 'w>> {
        let lead = words.iter().take_while(|word| LEADS.has(word)).count();
        (0..=lead)
            .map(|start| &words[start..])
            .find_map(|words| self.wording(words, topic).or_else(|| self.approach(words)))
    }

    /// The longest wording that `words` start with.
    fn wording<'w>(&self, words: &'w [&'w str], topic: &[&'w str]) -> Option<Clause<'a, 'w>> {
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
            // "find a cow to eat"
            if !topic.is_empty() && rest.first().is_none_or(|word| PAUSES.has(word)) {
                orders.push([head, topic].concat());
            }
            orders.into_iter().find_map(|wording| Some(Clause { goals: self.lexicon.goals(&wording)?, wording, rest }))
        })
    }

    /// A wording made of an earlier verb and the noun that `words` start with: "collect wood and | stone".
    fn wording_with<'w>(&self, verb: &[&'w str], words: &'w [&'w str]) -> Option<Clause<'a, 'w>> {
        (1..=words.len().min(LONGEST)).rev().find_map(|length| {
            let wording = [verb, &words[..length]].concat();
            Some(Clause { goals: self.lexicon.goals(&wording)?, wording, rest: &words[length..] })
        })
    }

    /// A wording after a clause that only leads up to it: "use the pickaxe to", "go to the tree and", "kill and".
    fn approach<'w>(&self, words: &'w [&'w str]) -> Option<Clause<'a, 'w>> {
        let verb = *words.first()?;
        let start = 1 + words[1..].iter().take_while(|word| TOWARDS.has(word)).count();
        let joint = |word: &&str| ["and", "then", "to", ","].contains(word);
        let length = words[start..].iter().take(LONGEST).position(joint)?;
        let (topic, rest) = words[start..].split_at(length);
        let clause = self.wording(&rest[rest.iter().take_while(|word| joint(word)).count()..], topic)?;
        let goal = *clause.goals.first()?;
        let leads_up = APPROACHES.has(verb) || topic.is_empty() && self.lexicon.verbs[goal].contains(verb);
        (leads_up && topic.iter().all(|word| self.concerns(goal, word))).then_some(clause)
    }

    /// What is left of `words` after the tails that leave the goal as it is.
    fn skip_tails<'w>(&self, goal: usize, mut words: &'w [&'w str]) -> &'w [&'w str] {
        loop {
            let pause = words.iter().take_while(|word| PAUSES.has(word) && **word != "?").count();
            let Some((&opener, after)) = words[pause..].split_first() else { return words };
            let free = after.iter().take_while(|word| !PAUSES.has(word) && !["but", "then"].contains(word)).count();
            let affirms = |words: &[&str]| !words.iter().any(|word| NEGATIONS.has(word));
            let length = if CAUSES.has(opener) {
                Some(free)
            } else if PURPOSES.has(opener) {
                // "to avoid thirst" denies nothing of the goal, but "for a table is not needed" does.
                affirms(after.get(1..free).unwrap_or_default()).then_some(free)
            } else if pause > 0 && REMARKS.has(opener) {
                let proposes = self.clause(&words[pause..], &[]).is_some();
                (affirms(&after[..free]) && !proposes).then_some(free)
            } else if MEANS.has(opener) {
                things(after, |word| self.concerns(goal, word))
            } else if BESIDE.has(opener) && self.wording(after, &[]).is_none() {
                things(after, |word| PLACES.has(word) || self.lexicon.is_domain_word(word) && !self.is_only_verb(word))
            } else {
                (PLACES.has(opener) && !PRONOUNS.has(opener) && pause == 0).then_some(0)
            };
            match length {
                Some(length) => words = &after[length..],
                None => return words,
            }
        }
    }

    fn concerns(&self, goal: usize, word: &str) -> bool {
        PLACES.has(word) || self.lexicon.context[goal].contains(word)
    }

    fn is_only_verb(&self, word: &str) -> bool {
        let has = |words: &BTreeSet<String>| words.contains(word);
        self.lexicon.verbs.iter().any(has) && !self.lexicon.context.iter().any(has)
    }

    /// How many of the wording's first words are its verb.
    fn verb_length(&self, goal: usize, wording: &[&str]) -> usize {
        1 + wording[1..]
            .iter()
            .take_while(|word| !self.lexicon.nouns[goal].iter().any(|noun| noun.contains(**word)))
            .count()
    }
}

/// The length of the list that `words` start with, such as "wood and stone", if each thing in it fits.
fn things(words: &[&str], fits: impl Fn(&str) -> bool) -> Option<usize> {
    let list = words.iter().take_while(|word| fits(word) || ["and", ","].contains(word)).count();
    words[..list].iter().rposition(|word| fits(word)).map(|last| last + 1)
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
