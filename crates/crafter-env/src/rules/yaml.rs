//! YAML as a tree of values, without repeated keys and of bounded size.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Of values and the bytes of their strings. Aliases can make a short text expand to any size.
const MAX_SIZE: usize = 100_000;

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let tree = Tree { left: &Cell::new(MAX_SIZE) }.deserialize(yaml_serde::Deserializer::from_str(text));
    tree.map_err(|error| format!("{:.300}", error.to_string().replace(char::is_control, " ")))
}

#[derive(Clone, Copy)]
struct Tree<'a> {
    left: &'a Cell<usize>,
}

impl Tree<'_> {
    fn spend<E: Error>(self, size: usize) -> Result<(), E> {
        let left = self.left.get().checked_sub(size);
        left.map(|left| self.left.set(left)).ok_or_else(|| E::custom("the table's aliases expand too far"))
    }
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(1)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name, a number, a list or a mapping")
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(if number.is_finite() { number.into() } else { number.to_string().into() })
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.spend(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            self.spend(key.len())?;
            if map.contains_key(&key) {
                return Err(A::Error::custom(format_args!("the key {key:?} is given twice")));
            }
            map.insert(key, entries.next_value_seed(self)?);
        }
        // YAML's merge key brings in the entries of one mapping or several, of which the first to have a key wins.
        let merged = match map.remove("<<") {
            Some(Value::Array(several)) => several,
            one => Vec::from_iter(one),
        };
        for other in merged {
            let Value::Object(other) = other else { return Err(A::Error::custom("`<<` merges only mappings")) };
            other.into_iter().for_each(|(key, value)| _ = map.entry(key).or_insert(value));
        }
        Ok(map.into())
    }
}
