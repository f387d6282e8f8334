//! Domain and state files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

use crate::loose::{self, Node};
use crate::name::key;
use crate::{Domain, DomainBuilder, Error, Goal, Recipe, State};

const VERSION: u32 = 1;
const DOMAIN_KEYS: &str = "version name items stations natural ignore limits verbs nouns goals";
const GOAL_KEYS: &str = "name verbs nouns synonyms context after alternatives";
const RECIPE_KEYS: &str = "uses tools near below gives builds";
const STATE_KEYS: &str = "version inventory nearby achieved";

impl Domain {
    /// Reads a TOML or JSON file of up to 4 MiB. What it holds decides the format, not its name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let is_json = |text: &str| loose::plain_json(text).is_ok_and(|text| text.trim_start().starts_with('{'));
        loose::load(path.as_ref(), |text| if is_json(text) { Self::from_json(text) } else { Self::from_toml(text) })
    }

    /// Reads a domain from TOML.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        domain(Node::from_toml(text)?)
    }

    /// Reads a domain from JSON, with the same keys as in TOML. Comments and trailing commas are allowed.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        domain(Node::from_json(text)?)
    }

    /// The domain as a file that reads back the same.
    pub fn to_toml(&self) -> String {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u32,
            #[serde(flatten)]
            spec: &'a DomainBuilder,
        }
        toml::to_string(&Versioned { version: VERSION, spec: &self.spec }).expect("a domain holds only text and counts")
    }
}

impl State {
    /// Reads a JSON file of up to 4 MiB.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        loose::load(path.as_ref(), Self::from_json)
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
    for (name, node) in versioned(node, "state")? {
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
    for (name, node) in versioned(node, "domain")? {
        match name.as_str() {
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

/// A file's entries other than `version`, which is checked first because a later version may have other keys.
fn versioned(node: Node, place: &str) -> Result<Vec<(String, Node)>, Error> {
    let mut entries = node.entries(place)?;
    if let Some(at) = entries.iter().position(|(name, _)| name == "version") {
        let version = entries.remove(at).1.count("version")?;
        if version != VERSION {
            return Err(Error::value("version", VERSION.to_string(), version));
        }
    }
    Ok(entries)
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
