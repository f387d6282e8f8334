//! Rules as a table in the layout of the reference's `data.yaml`.

use std::fmt;

use serde_json::{Map, Value, json};

use super::{Collecting, FIGHT, Making, Placed, Placing, Rules, USUAL};
use crate::Item;

/// Entries by name.
pub(super) type Section = Map<String, Value>;

fn counts(items: &[(Item, u8)]) -> Value {
    items.iter().map(|&(item, count)| (item.name(), count)).collect()
}

fn section(entries: impl Iterator<Item = (&'static str, Value)>) -> Section {
    entries.map(|(name, entry)| (name.into(), entry)).collect()
}

pub(super) fn type_of(placed: Placed) -> &'static str {
    if placed == Placed::Plant { "object" } else { "material" }
}

impl Rules {
    /// The sections that can be changed, each with its name.
    pub(super) fn sections(&self) -> [(&'static str, Section); 5] {
        let item = |item: Item| (item.name(), json!({"max": self.max(item), "initial": self.initial(item)}));
        let collect = |Collecting { from, require, receive, probability, leaves }: &Collecting| {
            let require = counts(require);
            let receive = counts(receive);
            (from.name(), json!({"require": require, "receive": receive, "probability": probability, "leaves": leaves}))
        };
        let place = |Placing { puts, uses, on, .. }: &Placing| {
            (puts.name(), json!({"uses": counts(uses), "where": on, "type": type_of(*puts)}))
        };
        let make = |Making { item, uses, near, gives, .. }: &Making| {
            (item.name(), json!({"uses": counts(uses), "nearby": near, "gives": gives}))
        };
        [
            ("items", section(Item::ALL.into_iter().map(item))),
            ("collect", section(self.collect.iter().map(collect))),
            ("place", section(self.place.iter().map(place))),
            ("make", section(self.make.iter().map(make))),
            ("creatures", section(FIGHT.iter().map(|rule| (rule.creature.name(), self.rate(rule.creature).into())))),
        ]
    }
}

impl fmt::Display for Rules {
    /// The entries that differ from the usual ones, as YAML on one line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut changes = Map::new();
        for ((name, mut entries), (_, usual)) in self.sections().into_iter().zip(USUAL.sections()) {
            for removed in usual.keys() {
                entries.entry(removed).or_insert(Value::Null);
            }
            entries.retain(|name, entry| usual.get(name) != Some(entry));
            if !entries.is_empty() {
                changes.insert(name.into(), entries.into());
            }
        }
        let mut changes = Value::from(changes);
        // Another crate may have turned on serde_json's order of insertion.
        changes.sort_all_objects();
        // Every string is a plain name, so none needs its quotes.
        f.write_str(&changes.to_string().replace('"', "").replace(':', ": ").replace(',', ", "))
    }
}
