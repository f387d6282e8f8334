//! Reads and checks a table of rules. Each refusal names the entry at fault, as in `make.wood_sword.uses`.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use serde_json::Value;

use super::write::{Section, type_of};
use super::{Collecting, FIGHT, Rules, USUAL, sorted};
use crate::{Achievement, Action, Error, Item, Material};

const MAX_BYTES: usize = 64 << 10;
/// The largest amount in a recipe. With a full slot it still fits in a byte.
const MAX_AMOUNT: u8 = 99;
const MAX_RATE: f64 = 10.0;

/// The sections of the reference's file, and then this crate's own.
const SECTIONS: [&str; 9] =
    ["actions", "materials", "walkable", "items", "collect", "place", "make", "achievements", "creatures"];

type Checked<T> = Result<T, String>;

impl Rules {
    /// Reads a YAML file of up to 64 KiB.
    ///
    /// # Errors
    /// [`Error::Io`], or [`Error::Rules`] with the entry at fault.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|source| Error::Io { path: path.into(), source })?;
        parse(&bytes).map_err(|reason| Error::Rules { path: Some(path.into()), reason })
    }
}

impl FromStr for Rules {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text.as_bytes()).map_err(|reason| Error::Rules { path: None, reason })
    }
}

fn parse(bytes: &[u8]) -> Checked<Rules> {
    if bytes.len() > MAX_BYTES {
        return Err("the table is over 64 KiB".into());
    }
    let (text, _, false) = encoding_rs::UTF_8.decode(bytes) else { return Err("the table is not UTF-8 text".into()) };
    let mut table = super::yaml::parse(&text)?;
    let is_whole = SECTIONS[..8].iter().all(|&name| table.get(name).is_some());
    if let Some(sections) = table.as_object_mut().filter(|_| is_whole) {
        // The reference lets any further section be. Only a slip for this crate's own is kept, to be refused.
        let is_slip = |name: &str| name.trim_end_matches('s').eq_ignore_ascii_case("creature");
        sections.retain(|name, _| SECTIONS.contains(&name.as_str()) || is_slip(name));
    }
    Node::root(&table).keys_among(&SECTIONS)?;
    if let Value::Object(sections) = &mut table {
        fill_in(sections, is_whole);
    }
    let table = Node::root(&table);
    check_vocabulary(&table)?;
    let mut rules = Rules::default();
    rules.read_items(&table.field("items")?)?;
    rules.read_collect(&table.field("collect")?)?;
    rules.read_place(&table.field("place")?)?;
    rules.read_make(&table.field("make")?)?;
    rules.read_creatures(&table.field("creatures")?)?;
    Ok(rules)
}

/// Adds the usual value for all that a table of changes leaves out. A whole `data.yaml` is taken as it is.
fn fill_in(table: &mut Section, is_whole: bool) {
    for (name, usual) in USUAL.sections().into_iter().filter(|&(name, _)| !is_whole || name == "creatures") {
        let section = table.entry(name).or_insert(Value::Null);
        if section.is_null() {
            *section = Section::new().into();
        }
        let Value::Object(entries) = section else { continue };
        for (key, usual) in usual {
            let entry = entries.entry(key).or_insert_with(|| usual.clone());
            let (Value::Object(fields), Value::Object(usual)) = (entry, usual) else { continue };
            // As in the reference, an empty entry collects nothing, and a whole one without a probability is certain.
            let stands_alone =
                fields.is_empty() || ["require", "receive", "leaves"].iter().all(|&key| fields.contains_key(key));
            if name != "collect" || !stands_alone {
                usual.into_iter().for_each(|(key, value)| _ = fields.entry(key).or_insert(value));
            }
        }
    }
}

/// The lists of names may be given, but must be the usual ones.
fn check_vocabulary(table: &Node<'_>) -> Checked<()> {
    let walkable: Vec<_> = Material::ALL.into_iter().filter(|material| material.is_walkable()).collect();
    let lists: [(&str, &[&str]); 4] = [
        ("actions", &Action::ALL.map(Action::name)),
        ("materials", &Material::ALL.map(Material::name)),
        ("achievements", &Achievement::ALL.map(Achievement::name)),
        ("walkable", &walkable.iter().map(|material| material.name()).collect::<Vec<_>>()),
    ];
    for (name, usual) in lists {
        let Ok(list) = table.field(name) else { continue };
        let is_usual =
            if name == "walkable" { list.materials()? == walkable } else { *list.value == Value::from(usual) };
        if !is_usual {
            return Err(format!("{name} cannot be changed: it must be [{}]", usual.join(", ")));
        }
    }
    Ok(())
}

impl Rules {
    fn read_items(&mut self, section: &Node<'_>) -> Checked<()> {
        section.keys_among(&Item::ALL.map(Item::name))?;
        for item in Item::ALL {
            let entry = section.field(item.name())?;
            entry.keys_among(&["max", "initial"])?;
            let max = entry.field("max")?.count(item.is_vital().into()..=Item::MAX)?;
            self.max[item.index()] = max;
            self.initial[item.index()] = entry.field("initial")?.count((item == Item::Health).into()..=max)?;
        }
        Ok(())
    }

    fn read_collect(&mut self, section: &Node<'_>) -> Checked<()> {
        section.keys_among(&Material::ALL.map(Material::name))?;
        // The reference counts `collect_` and the item's name, and fails where that is no achievement.
        let collectable: Vec<_> = USUAL.collect.iter().map(|rule| rule.receive[0].0).collect();
        self.collect.clear();
        for from in Material::ALL {
            let Some(entry) = section.field(from.name()).ok().filter(|entry| !entry.is_empty()) else { continue };
            entry.keys_among(&["require", "receive", "probability", "leaves"])?;
            self.collect.push(Collecting {
                from,
                require: entry.field("require")?.amounts(&Item::ALL)?,
                receive: entry.field("receive")?.amounts(&collectable)?,
                probability: entry.field("probability").map_or(Ok(1.0), |field| field.number(1.0))?,
                leaves: entry.field("leaves")?.material()?,
            });
        }
        Ok(())
    }

    fn read_place(&mut self, section: &Node<'_>) -> Checked<()> {
        section.keys_among(&self.place.iter().map(|rule| rule.puts.name()).collect::<Vec<_>>())?;
        for rule in &mut self.place {
            let entry = section.field(rule.puts.name())?;
            entry.keys_among(&["uses", "where", "type"])?;
            rule.uses = entry.field("uses")?.amounts(&Item::ALL)?;
            rule.on = entry.field("where")?.materials()?;
            let kind = entry.field("type")?;
            if kind.value != type_of(rule.puts) {
                return Err(kind.must_be(type_of(rule.puts)));
            }
        }
        Ok(())
    }

    fn read_make(&mut self, section: &Node<'_>) -> Checked<()> {
        section.keys_among(&self.make.iter().map(|rule| rule.item.name()).collect::<Vec<_>>())?;
        for rule in &mut self.make {
            let entry = section.field(rule.item.name())?;
            entry.keys_among(&["uses", "nearby", "gives"])?;
            rule.uses = entry.field("uses")?.amounts(&Item::ALL)?;
            rule.near = entry.field("nearby")?.materials()?;
            rule.gives = entry.field("gives")?.count(0..=MAX_AMOUNT)?;
        }
        Ok(())
    }

    fn read_creatures(&mut self, section: &Node<'_>) -> Checked<()> {
        section.keys_among(&FIGHT.iter().map(|rule| rule.creature.name()).collect::<Vec<_>>())?;
        for rule in FIGHT {
            self.rates[rule.creature.index()] = section.field(rule.creature.name())?.number(MAX_RATE)?;
        }
        Ok(())
    }
}

/// A value of the table, and the keys that lead to it.
struct Node<'a> {
    path: Option<String>,
    value: &'a Value,
}

impl<'a> Node<'a> {
    fn root(value: &'a Value) -> Self {
        Self { path: None, value }
    }

    fn name(&self) -> &str {
        self.path.as_deref().unwrap_or("the table")
    }

    fn must_be(&self, wanted: impl Display) -> String {
        let found = if self.value.is_null() { "empty".into() } else { self.value.to_string() };
        format!("{} is {:.60}, but it must be {wanted}", self.name(), found.replace(char::is_control, " "))
    }

    fn is_empty(&self) -> bool {
        self.value.is_null() || self.value.as_object().is_some_and(Section::is_empty)
    }

    fn keys_among(&self, known: &[&str]) -> Checked<()> {
        let known_list = || known.join(", ");
        let entries = self.value.as_object();
        let entries =
            entries.ok_or_else(|| self.must_be(format_args!("a mapping with keys among {}", known_list())))?;
        match entries.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => {
                let key: String = key.chars().take(60).collect();
                Err(format!("{} has the key {key:?}, which is not one of {}", self.name(), known_list()))
            }
            None => Ok(()),
        }
    }

    fn field(&self, key: &str) -> Checked<Self> {
        let value = self.value.get(key).ok_or_else(|| format!("{} lacks `{key}`", self.name()))?;
        let path = self.path.as_ref().map_or_else(|| key.into(), |path| format!("{path}.{key}"));
        Ok(Self { path: Some(path), value })
    }

    fn number(&self, most: f64) -> Checked<f64> {
        // `abs` turns -0 into 0, so that equal rules display alike.
        let number = self.value.as_f64().filter(|number| (0.0..=most).contains(number)).map(f64::abs);
        number.ok_or_else(|| self.must_be(format_args!("a number from 0 to {most}")))
    }

    fn count(&self, range: RangeInclusive<u8>) -> Checked<u8> {
        let count = range.clone().find(|&count| self.value.as_f64() == Some(count.into()));
        count.ok_or_else(|| self.must_be(format_args!("a whole number from {} to {}", range.start(), range.end())))
    }

    fn amounts(&self, allowed: &[Item]) -> Checked<Vec<(Item, u8)>> {
        self.keys_among(&allowed.iter().map(|item| item.name()).collect::<Vec<_>>())?;
        let given = Item::ALL.into_iter().filter_map(|item| Some((item, self.field(item.name()).ok()?)));
        given.map(|(item, amount)| Ok((item, amount.count(0..=MAX_AMOUNT)?))).collect()
    }

    fn material(&self) -> Checked<Material> {
        let material = self.value.as_str().and_then(Material::from_name);
        material.ok_or_else(|| self.must_be(format_args!("one of {}", Material::ALL.map(Material::name).join(", "))))
    }

    fn materials(&self) -> Checked<Vec<Material>> {
        let list = self.value.as_array().ok_or_else(|| self.must_be("a list of materials"))?;
        let material = |(at, value)| Node { path: Some(format!("{}[{at}]", self.name())), value }.material();
        Ok(sorted(&list.iter().enumerate().map(material).collect::<Checked<Vec<_>>>()?))
    }
}
