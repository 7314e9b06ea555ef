//! `Config` as a map of properties, which may be nested.

use std::fmt;

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde::ser::{Serialize, Serializer};

use super::key::Key;
use super::properties::Config;

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.values().map(|(key, value)| (key.name(), value)))
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Document)
    }
}

struct Document;

impl<'de> Visitor<'de> for Document {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of properties")
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Config, M::Error> {
        let mut pairs = Vec::new();
        read_table("", map, &mut pairs)?;
        Config::from_properties(pairs).map_err(de::Error::custom)
    }
}

type Pairs = Vec<(String, String)>;

/// Adds the settings in a table to `pairs`. A nested key is its path, joined by dots.
fn read_table<'de, M: MapAccess<'de>>(
    prefix: &str,
    mut map: M,
    pairs: &mut Pairs,
) -> Result<(), M::Error> {
    while let Some(name) = map.next_key::<String>()? {
        let path = format!("{prefix}{name}");
        if path == "config" || Key::may_begin_with(&path) {
            map.next_value_seed(Value { path, pairs })?;
        } else {
            map.next_value::<IgnoredAny>()?;
        }
    }
    Ok(())
}

/// The value of a key that is a setting, or may be a table that holds one.
struct Value<'p> {
    path: String,
    pairs: &'p mut Pairs,
}

impl Value<'_> {
    fn text<E>(self, text: impl ToString) -> Result<(), E> {
        self.pairs.push((self.path, text.to_string()));
        Ok(())
    }

    /// A value of the wrong type is an error for a setting, and is ignored for any other key.
    fn wrong_type<E: de::Error>(self, found: de::Unexpected<'_>) -> Result<(), E> {
        match Key::recognize(&self.path) {
            Some(_) => Err(E::invalid_type(found, &self)),
            None => Ok(()),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a string or a whole number for {}", self.path)
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.text(text)
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.text(number)
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.text(number)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        self.wrong_type(de::Unexpected::Float(number))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.wrong_type(de::Unexpected::Bool(value))
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.wrong_type(de::Unexpected::Unit)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<(), S::Error> {
        IgnoredAny.visit_seq(items)?;
        self.wrong_type(de::Unexpected::Seq)
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<(), M::Error> {
        // Kafka Connect keeps a connector's properties in the object `config`.
        let prefix = match &*self.path {
            "config" => String::new(),
            path => format!("{path}."),
        };
        let before = self.pairs.len();
        read_table(&prefix, map, self.pairs)?;
        // `max.queue.size` is a setting, and also the way to `max.queue.size.in.bytes`.
        if self.pairs.len() > before {
            Ok(())
        } else {
            self.wrong_type(de::Unexpected::Map)
        }
    }
}
