//! Reading files as people and their editors write them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::Error;
use crate::name::key;

/// The most bytes in a domain or a state.
pub(crate) const MAX_BYTES: usize = 4 << 20;

/// Parses the text of a file of up to `limit` bytes, naming the file in any error.
pub(crate) fn load<T>(path: &Path, limit: usize, parse: impl FnOnce(&str) -> Result<T, Error>) -> Result<T, Error> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        within(bytes.len(), limit)?;
        parse(&decode(&bytes)?)
    };
    read().map_err(|cause| Error::File { path: path.to_owned(), cause: Box::new(cause) })
}

/// Bytes as text: UTF-8, or UTF-16 after a byte-order mark, which is dropped. Malformed input is an error.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(Error::Syntax(format!("it is not {} text; save it as UTF-8", encoding.name()))),
    }
}

pub(crate) fn within(bytes: usize, limit: usize) -> Result<(), Error> {
    if bytes > limit { Err(Error::TooLarge { what: "bytes", limit }) } else { Ok(()) }
}

/// A value of either format. Unlike the formats' own value types, it keeps a key that is given twice.
#[derive(Debug)]
pub(crate) enum Node {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn from_json(text: &str) -> Result<Self, Error> {
        within(text.len(), MAX_BYTES)?;
        serde_json::from_str(text).map_err(|error| Error::Syntax(format!("not valid JSON: {error}")))
    }

    pub(crate) fn from_toml(text: &str) -> Result<Self, Error> {
        within(text.len(), MAX_BYTES)?;
        toml::from_str(text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
            let at: String = text.lines().nth(line - 1).unwrap_or_default().trim().chars().take(60).collect();
            Error::Syntax(format!("not valid TOML: {} at line {line}: {at:?}", error.message()))
        })
    }

    /// The entries of a table, under keys in their stored form.
    pub(crate) fn entries(self, place: &str) -> Result<Vec<(String, Node)>, Error> {
        let entries = match self {
            Self::Null => Vec::new(),
            Self::List(list) if list.is_empty() => Vec::new(),
            Self::Table(entries) => entries,
            other => return Err(Error::value(place, "a table", other)),
        };
        let mut seen = BTreeSet::new();
        let entry = |(name, node): (String, Node)| {
            let name = key(&name).into_owned();
            if seen.insert(name.clone()) { Ok((name, node)) } else { Err(Error::duplicate(place, &name)) }
        };
        entries.into_iter().map(entry).collect()
    }

    /// The elements of a list. A lone value is a list of one.
    pub(crate) fn list(self) -> Vec<Node> {
        match self {
            Self::Null => Vec::new(),
            Self::List(list) => list,
            other => vec![other],
        }
    }

    pub(crate) fn text(self, place: &str) -> Result<String, Error> {
        match self {
            Self::Text(text) => Ok(text.trim().to_owned()),
            other => Err(Error::value(place, "text", other)),
        }
    }

    /// A list of names, also as one text with commas.
    pub(crate) fn texts(self, place: &str) -> Result<Vec<String>, Error> {
        match self {
            Self::Text(text) => {
                Ok(text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect())
            }
            other => other.list().into_iter().map(|node| node.text(place)).collect(),
        }
    }

    /// A whole number, also as `2.0` or `"2"`.
    pub(crate) fn count(self, place: &str) -> Result<u32, Error> {
        let number = match &self {
            Self::Number(number) => Some(*number),
            // "1.000" is a thousand to some and one to others.
            Self::Text(text) => text.trim().parse().ok().filter(|_| !text.trim().ends_with(".000")),
            _ => None,
        };
        let whole = number.filter(|number: &f64| number.fract() == 0.0 && (0.0..=u32::MAX.into()).contains(number));
        whole
            .map(|number| number as u32)
            .ok_or_else(|| Error::value(place, "a whole number from 0 to 4294967295", self))
    }

    /// Names and their counts: a table, or a list in which each mention counts one.
    pub(crate) fn counts(self, place: &str) -> Result<BTreeMap<String, u32>, Error> {
        let mut counts = BTreeMap::new();
        if let Self::Table(_) = self {
            for (name, node) in self.entries(place)? {
                let count = node.count(&format!("{place}.{name}"))?;
                counts.insert(name, count);
            }
        } else {
            self.texts(place)?.iter().for_each(|name| *counts.entry(key(name).into_owned()).or_default() += 1);
        }
        Ok(counts)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => write!(f, "null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{:?}", text.chars().take(60).collect::<String>()),
            Self::List(_) => write!(f, "a list"),
            Self::Table(_) => write!(f, "a table"),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, text, a list or a table")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node, E> {
        Ok(Node::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node, E> {
        Ok(Node::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        Ok(Node::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| elements.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Table)
    }
}
