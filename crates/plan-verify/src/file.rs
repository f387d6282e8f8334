//! Domain and state files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

use crate::loose::{self, Node};
use crate::name::key;
use crate::{Domain, DomainBuilder, Error, Goal, Recipe, State};

/// Version 2 adds `vitals` and `threats`.
const DOMAIN_VERSION: u32 = 2;
const STATE_VERSION: u32 = 1;
const DOMAIN_KEYS: &str = "version name items stations natural threats ignore vitals limits verbs nouns goals";
const GOAL_KEYS: &str = "name verbs nouns synonyms context after alternatives";
const RECIPE_KEYS: &str = "uses tools near below gives builds";
const STATE_KEYS: &str = "version inventory nearby achieved";

impl Domain {
    /// Reads a TOML or JSON file of up to 4 MiB. What it holds decides the format, not its name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let is_json = |text: &str| text.trim_start().starts_with('{');
        loose::load(path.as_ref(), loose::MAX_BYTES, |text| {
            if is_json(text) { Self::from_json(text) } else { Self::from_toml(text) }
        })
    }

    /// Reads a domain from TOML.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        domain(Node::from_toml(text)?)
    }

    /// Reads a domain from JSON, with the same keys as in TOML.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        domain(Node::from_json(text)?)
    }

    /// The domain as a file that reads back the same, in the oldest version that can hold it.
    pub fn to_toml(&self) -> String {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u32,
            #[serde(flatten)]
            spec: &'a DomainBuilder,
        }
        let version = if self.spec.vitals.is_empty() && self.spec.threats.is_empty() { 1 } else { DOMAIN_VERSION };
        toml::to_string(&Versioned { version, spec: &self.spec }).expect("a domain holds only text and counts")
    }
}

impl State {
    /// Reads a JSON file of up to 4 MiB.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        loose::load(path.as_ref(), loose::MAX_BYTES, Self::from_json)
    }

    /// Reads `{"inventory": {"wood": 1}, "nearby": ["table"], "achieved": ["collect_wood"]}`. Each key is optional.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        state(Node::from_json(text)?)
    }
}

/// Reads what [`State::from_json`] reads, from any format that describes itself.
impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        state(Node::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn state(node: Node) -> Result<State, Error> {
    let mut state = State::new();
    let mut entries = node.entries("state")?;
    take_version(&mut entries, STATE_VERSION)?;
    for (name, node) in entries {
        match name.as_str() {
            "inventory" => node.counts(&name)?.iter().for_each(|(item, &count)| state.set(item, count)),
            "nearby" => state.nearby = names(node, &name)?,
            // The game reports achievements as a table of counts.
            "achieved" => {
                state.achieved = node.counts(&name)?.into_iter().filter(|(_, n)| *n > 0).map(|(goal, _)| goal).collect()
            }
            _ => return Err(Error::unknown("state", "key", &name, STATE_KEYS.split(' '))),
        }
    }
    Ok(state)
}

fn domain(node: Node) -> Result<Domain, Error> {
    let mut builder = DomainBuilder::default();
    let mut entries = node.entries("domain")?;
    let version = take_version(&mut entries, DOMAIN_VERSION)?;
    for (name, node) in entries {
        match name.as_str() {
            "vitals" | "threats" if version < 2 => {
                return Err(Error::value("version", format!("2 in a domain with {name}"), version));
            }
            "vitals" => builder.vitals = node.counts(&name)?,
            "threats" => builder = builder.threats(node.texts(&name)?),
            "name" => builder.name = node.text(&name)?,
            "items" => builder = builder.items(node.texts(&name)?),
            "stations" => builder = builder.stations(node.texts(&name)?),
            "natural" => builder = builder.natural(node.texts(&name)?),
            "ignore" => builder.ignore = node.texts(&name)?,
            "limits" => builder.limits = node.counts(&name)?,
            "verbs" => builder.verbs = synonyms(node, &name)?,
            "nouns" => builder.nouns = synonyms(node, &name)?,
            "goals" => builder.goals = node.list().into_iter().zip(1..).map(goal).collect::<Result<_, _>>()?,
            _ => return Err(Error::unknown("domain", "key", &name, DOMAIN_KEYS.split(' '))),
        }
    }
    builder.build()
}

/// Removes and checks `version`. That comes first, because a later version may have other keys.
fn take_version(entries: &mut Vec<(String, Node)>, newest: u32) -> Result<u32, Error> {
    let Some(at) = entries.iter().position(|(name, _)| name == "version") else { return Ok(newest) };
    let version = entries.remove(at).1.count("version")?;
    if !(1..=newest).contains(&version) {
        let known: Vec<String> = (1..=newest).map(|version| version.to_string()).collect();
        return Err(Error::value("version", known.join(" or "), version));
    }
    Ok(version)
}

fn goal((node, number): (Node, usize)) -> Result<Goal, Error> {
    let place = format!("goal {number}");
    let mut entries = node.entries(&place)?;
    let at =
        entries.iter().position(|(name, _)| name == "name").ok_or_else(|| Error::value(&place, "a name", "none"))?;
    let mut goal = Goal::new(&entries.remove(at).1.text(&place)?);
    let place = format!("goal {}", goal.name);
    for (name, node) in entries {
        let field = format!("{place}: {name}");
        match name.as_str() {
            "verbs" => goal.verbs = node.texts(&field)?,
            "nouns" => goal.nouns = node.texts(&field)?,
            "synonyms" => goal.synonyms = node.texts(&field)?,
            "context" => goal.context = node.texts(&field)?,
            "after" => goal.after = node.texts(&field)?,
            "alternatives" => {
                for alternative in node.list() {
                    let mut recipe = Recipe::new();
                    for (name, node) in alternative.entries(&field)? {
                        set(&mut recipe, &field, &name, node, "")?;
                    }
                    goal.alternatives.push(recipe);
                }
            }
            _ => set(&mut goal.recipe, &place, &name, node, GOAL_KEYS)?,
        }
    }
    Ok(goal)
}

/// Sets one key of a recipe. `other_keys` are those that may stand beside a recipe's own.
fn set(recipe: &mut Recipe, place: &str, name: &str, node: Node, other_keys: &str) -> Result<(), Error> {
    let field = format!("{place}: {name}");
    match name {
        "uses" => recipe.uses = node.counts(&field)?,
        "tools" => recipe.tools = node.counts(&field)?,
        "below" => recipe.below = node.counts(&field)?,
        "gives" => recipe.gives = node.counts(&field)?,
        "near" => recipe.near = names(node, &field)?,
        "builds" => recipe.builds = names(node, &field)?,
        _ => {
            return Err(Error::unknown(
                place,
                "key",
                name,
                RECIPE_KEYS.split(' ').chain(other_keys.split_whitespace()),
            ));
        }
    }
    Ok(())
}

fn names(node: Node, place: &str) -> Result<BTreeSet<String>, Error> {
    Ok(node.texts(place)?.iter().map(|name| key(name).into_owned()).collect())
}

fn synonyms(node: Node, place: &str) -> Result<BTreeMap<String, Vec<String>>, Error> {
    let entry = |(word, node): (String, Node)| node.texts(&format!("{place}.{word}")).map(|synonyms| (word, synonyms));
    node.entries(place)?.into_iter().map(entry).collect()
}
