//! Putting a domain together, and the checks that it must pass.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::name::key;
use crate::{Domain, Error, Goal, Recipe};

const MAX_GOALS: usize = 2_000;
const MAX_ALTERNATIVES: usize = 64;

/// A domain in the making, with a method for each key of a domain file. Start one with [`Domain::builder`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct DomainBuilder {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) items: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) stations: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) natural: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) threats: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) ignore: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) vitals: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) limits: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) verbs: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) nouns: BTreeMap<String, Vec<String>>,
    pub(crate) goals: Vec<Goal>,
    /// It was inferred from attempts of which not every item and thing could be taken in.
    #[serde(skip)]
    pub(crate) is_partial: bool,
}

impl DomainBuilder {
    /// Declares items. One that a goal gives needs no declaration.
    pub fn items(mut self, items: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.items.extend(keys(items));
        self
    }

    /// Declares stations: anything that can be near. One that a goal builds needs no declaration.
    pub fn stations(mut self, stations: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.stations.extend(keys(stations));
        self
    }

    /// Marks stations and starting stock that the world supplies too, so that having them implies no achievement.
    /// A name that is both a station and an item is taken as the station.
    pub fn natural(mut self, things: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.natural.extend(keys(things));
        self
    }

    /// Marks stations that threaten the agent. A goal that needs one near is [useful](Domain::useful) every time.
    pub fn threats(mut self, stations: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.threats.extend(keys(stations));
        self
    }

    /// Marks `item` as a vital that is low at `low` or under. A goal that gives it is then [useful](Domain::useful).
    pub fn vital(mut self, item: &str, low: u32) -> Self {
        self.vitals.insert(key(item).into_owned(), low);
        self
    }

    /// Adds words that change no phrase's meaning in this domain.
    pub fn ignore(mut self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        self.ignore.extend(words.into_iter().map(Into::into));
        self
    }

    /// Sets the most of `item` that can be held.
    pub fn limit(mut self, item: &str, most: u32) -> Self {
        self.limits.insert(key(item).into_owned(), most);
        self
    }

    /// Adds synonyms of `verb`, for every goal that has it.
    pub fn verb(mut self, verb: &str, synonyms: impl IntoIterator<Item: Into<String>>) -> Self {
        self.verbs.entry(key(verb).into_owned()).or_default().extend(synonyms.into_iter().map(Into::into));
        self
    }

    /// Adds synonyms of `noun`, which is a goal's noun, an item or a station.
    pub fn noun(mut self, noun: &str, synonyms: impl IntoIterator<Item: Into<String>>) -> Self {
        self.nouns.entry(key(noun).into_owned()).or_default().extend(synonyms.into_iter().map(Into::into));
        self
    }

    /// Adds a goal. Goals keep the order in which they are added.
    pub fn goal(mut self, goal: Goal) -> Self {
        self.goals.push(goal);
        self
    }

    /// Checks the domain, naming the first duplicate, unknown reference or cycle.
    pub fn build(mut self) -> Result<Domain, Error> {
        if self.is_partial {
            return Err(Error::value("the attempts", "up to 64 items and 64 things, each with a name", "others"));
        }
        if self.goals.is_empty() {
            return Err(Error::value("goals", "at least one goal", "none"));
        }
        if self.goals.len() > MAX_GOALS {
            return Err(Error::TooLarge { what: "goals", limit: MAX_GOALS });
        }
        // A goal's fields are public, so they may hold names in any spelling.
        for goal in &mut self.goals {
            if goal.alternatives.len() > MAX_ALTERNATIVES {
                return Err(Error::TooLarge { what: "alternatives in one goal", limit: MAX_ALTERNATIVES });
            }
            goal.name = key(&goal.name).into_owned();
            goal.after = keys(&goal.after).collect();
            for recipe in goal.alternatives.iter_mut().chain([&mut goal.recipe]) {
                *recipe = recipe.joined(&Recipe::new());
            }
        }
        let goals = distinct("goals", self.goals.iter().map(|goal| &goal.name))?;
        let mut items = distinct("items", &self.items)?;
        let mut stations = distinct("stations", &self.stations)?;
        for recipe in self.goals.iter().flat_map(Goal::recipes) {
            items.extend(recipe.gives.keys().cloned());
            stations.extend(recipe.builds.iter().cloned());
        }
        self.check_references(&goals, &items, &stations)?;
        Domain::assemble(self, items, stations)
    }

    fn check_references(
        &self,
        goals: &BTreeSet<String>,
        items: &BTreeSet<String>,
        stations: &BTreeSet<String>,
    ) -> Result<(), Error> {
        for goal in &self.goals {
            let place = format!("goal {}", goal.name);
            known(&place, "goal", &distinct(&place, &goal.after)?, goals)?;
            for recipe in goal.ways() {
                known(&place, "station", recipe.near.iter().chain(&recipe.builds), stations)?;
                for counts in [&recipe.uses, &recipe.tools, &recipe.below, &recipe.gives] {
                    known(&place, "item", counts.keys(), items)?;
                    if let Some((item, _)) = counts.iter().find(|(_, count)| **count == 0) {
                        return Err(Error::value(place, format!("a count of 1 or more for {item}"), 0));
                    }
                }
                for item in recipe.uses.keys().chain(recipe.tools.keys()) {
                    if let Some(most) = self.limits.get(item).filter(|most| recipe.held(item) > **most) {
                        return Err(Error::value(
                            place,
                            format!("at most {most} {item}, its limit"),
                            recipe.held(item),
                        ));
                    }
                }
            }
        }
        let mut things: BTreeSet<String> = items.union(stations).cloned().collect();
        known("limits", "item", self.limits.keys(), items)?;
        known("vitals", "item", self.vitals.keys(), items)?;
        known("threats", "station", &self.threats, stations)?;
        known("natural", "item or station", &self.natural, &things)?;
        things.extend(self.goals.iter().map(|goal| goal.verb_and_noun().1.to_owned()));
        known("nouns", "noun", self.nouns.keys(), &things)?;
        let verbs = self.goals.iter().map(|goal| goal.verb_and_noun().0.to_owned()).collect();
        known("verbs", "verb", self.verbs.keys(), &verbs)
    }
}

fn keys(names: impl IntoIterator<Item: AsRef<str>>) -> impl Iterator<Item = String> {
    names.into_iter().map(|name| key(name.as_ref()).into_owned())
}

fn distinct<'a>(place: &str, names: impl IntoIterator<Item = &'a String>) -> Result<BTreeSet<String>, Error> {
    let mut seen = BTreeSet::new();
    for name in names {
        if !seen.insert(name.clone()) {
            return Err(Error::duplicate(place, name));
        }
    }
    known(place, "name", &seen, &seen)?;
    Ok(seen)
}

fn known<'a>(
    place: &str,
    kind: &'static str,
    names: impl IntoIterator<Item = &'a String>,
    known: &BTreeSet<String>,
) -> Result<(), Error> {
    match names.into_iter().find(|name| name.is_empty() || !known.contains(*name)) {
        Some(name) if name.is_empty() => Err(Error::value(place, "a name with a letter or digit in it", "none")),
        Some(name) => Err(Error::unknown(place, kind, name, known.iter().map(String::as_str))),
        None => Ok(()),
    }
}
