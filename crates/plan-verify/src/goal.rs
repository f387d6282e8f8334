//! A goal: how it may be worded, what it needs and what it yields.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::name::{key, spoken};

/// What a goal needs and what it yields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Recipe {
    /// Items that are used up.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub uses: BTreeMap<String, u32>,
    /// Items that must be held besides, and are kept.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, u32>,
    /// Stations that must all be near.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub near: BTreeSet<String>,
    /// Items whose count must be under a bound, as energy must be before sleep.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub below: BTreeMap<String, u32>,
    /// Items that are gained.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub gives: BTreeMap<String, u32>,
    /// Stations that are near afterwards.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub builds: BTreeSet<String>,
}

impl Recipe {
    /// A recipe that needs nothing and yields nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses up `count` more of `item`.
    pub fn uses(mut self, item: &str, count: u32) -> Self {
        add(&mut self.uses, item, count);
        self
    }

    /// Needs one more of `item`, which is kept.
    pub fn tool(mut self, item: &str) -> Self {
        add(&mut self.tools, item, 1);
        self
    }

    /// Needs `station` to be near.
    pub fn near(mut self, station: &str) -> Self {
        self.near.insert(key(station).into_owned());
        self
    }

    /// Needs fewer than `bound` of `item`.
    pub fn below(mut self, item: &str, bound: u32) -> Self {
        self.below.insert(key(item).into_owned(), bound);
        self
    }

    /// Yields `count` more of `item`.
    pub fn gives(mut self, item: &str, count: u32) -> Self {
        add(&mut self.gives, item, count);
        self
    }

    /// Leaves `station` near.
    pub fn builds(mut self, station: &str) -> Self {
        self.builds.insert(key(station).into_owned());
        self
    }

    /// Both recipes at once, with every name in its stored form.
    pub(crate) fn joined(&self, other: &Self) -> Self {
        let mut sum = Self::new();
        for part in [self, other] {
            part.uses.iter().for_each(|(item, &count)| add(&mut sum.uses, item, count));
            part.tools.iter().for_each(|(item, &count)| add(&mut sum.tools, item, count));
            part.gives.iter().for_each(|(item, &count)| add(&mut sum.gives, item, count));
            for (item, &bound) in &part.below {
                sum.below.entry(key(item).into_owned()).and_modify(|old| *old = bound.min(*old)).or_insert(bound);
            }
            sum.near.extend(part.near.iter().map(|station| key(station).into_owned()));
            sum.builds.extend(part.builds.iter().map(|station| key(station).into_owned()));
        }
        sum
    }

    /// How many of `item` must be held: those used up and those kept.
    pub(crate) fn held(&self, item: &str) -> u32 {
        let count = |counts: &BTreeMap<String, u32>| counts.get(item).copied().unwrap_or(0);
        count(&self.uses).saturating_add(count(&self.tools))
    }
}

fn add(counts: &mut BTreeMap<String, u32>, item: &str, count: u32) {
    let total = counts.entry(key(item).into_owned()).or_default();
    *total = total.saturating_add(count);
}

/// Something that an agent can achieve. Its name is a verb and then a noun, as in `make_omelette`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Goal {
    /// The name, in lower case with underscores.
    pub name: String,
    /// Verbs that mean this goal's verb here, but not in every goal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verbs: Vec<String>,
    /// Nouns that mean this goal's noun here, but not in every goal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nouns: Vec<String>,
    /// Whole phrases that mean this goal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub synonyms: Vec<String>,
    /// What a phrase may name after "with", "from" or "on", besides the things in the recipe.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    /// Goals that must have been achieved before: its parents in the graph of Eq. 2.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// What it always needs and yields.
    #[serde(flatten)]
    pub recipe: Recipe,
    /// If there are any, one of these applies on top of `recipe`: the first that can.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<Recipe>,
}

impl Goal {
    /// A goal that needs nothing and yields nothing.
    pub fn new(name: &str) -> Self {
        Self { name: key(name).into_owned(), ..Self::default() }
    }

    /// The name with spaces: `make omelette`.
    pub fn phrase(&self) -> String {
        spoken(&self.name)
    }

    /// Sets what it always needs and yields.
    pub fn recipe(mut self, recipe: Recipe) -> Self {
        self.recipe = recipe;
        self
    }

    /// Adds one of the ways to achieve it.
    pub fn alternative(mut self, recipe: Recipe) -> Self {
        self.alternatives.push(recipe);
        self
    }

    /// Adds a goal that must come first.
    pub fn after(mut self, goal: &str) -> Self {
        self.after.push(key(goal).into_owned());
        self
    }

    /// Adds verbs for this goal alone.
    pub fn verbs(mut self, verbs: impl IntoIterator<Item: Into<String>>) -> Self {
        self.verbs.extend(verbs.into_iter().map(Into::into));
        self
    }

    /// Adds nouns for this goal alone.
    pub fn nouns(mut self, nouns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.nouns.extend(nouns.into_iter().map(Into::into));
        self
    }

    /// Adds whole phrases that mean this goal.
    pub fn synonyms(mut self, phrases: impl IntoIterator<Item: Into<String>>) -> Self {
        self.synonyms.extend(phrases.into_iter().map(Into::into));
        self
    }

    /// Adds things that a phrase may name after a preposition.
    pub fn context(mut self, things: impl IntoIterator<Item: Into<String>>) -> Self {
        self.context.extend(things.into_iter().map(Into::into));
        self
    }

    /// Its alternatives, and then the recipe that always applies.
    pub fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        self.alternatives.iter().chain([&self.recipe])
    }

    /// Each complete way to achieve the goal.
    pub(crate) fn ways(&self) -> Vec<Recipe> {
        if self.alternatives.is_empty() {
            return vec![self.recipe.joined(&Recipe::new())];
        }
        self.alternatives.iter().map(|alternative| self.recipe.joined(alternative)).collect()
    }

    /// The first word of the name, and the rest.
    pub(crate) fn verb_and_noun(&self) -> (&str, &str) {
        self.name.split_once('_').unwrap_or((&self.name, ""))
    }
}
