//! Helpers for Kubernetes' JSON.

use std::fmt;
use std::sync::Arc;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// The most entries that a [`bounded`] list may have, which is far more than any real Pod has.
/// Without a limit, 3 MB of `{}` would take over 100 MB of memory.
const MAX_ENTRIES: usize = 10_000;

const OVER_BOUND: &str = "a list that is over the limit";

pub fn append(json: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(json, value).expect("every key is a string, and a Vec never fails");
}

/// The length of `value` as JSON.
pub fn size(value: &(impl Serialize + ?Sized)) -> usize {
    let mut json = Vec::with_capacity(128);
    append(&mut json, value);
    json.len()
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Deserializes a field, and gives the default if the field cannot be read. So one bad field does
/// not spoil the rest of its object.
pub fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Deserialize::deserialize(deserializer).map(read_raw)
}

/// Parses `raw` as a `T`. A value that is absent or of the wrong type gives the default.
pub fn read_raw<'a, T: Deserialize<'a> + Default>(raw: Option<&'a RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

/// The fields of an object that this release does not know. podplacer rewrites some objects whole,
/// and must not lose such fields. Use it with `#[serde(flatten)]`. While it is empty, it takes one
/// word of memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(from = "Map<String, Value>")]
pub struct Unknown(Option<Arc<Map<String, Value>>>);

impl Unknown {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl From<Map<String, Value>> for Unknown {
    fn from(fields: Map<String, Value>) -> Self {
        Self((!fields.is_empty()).then(|| Arc::new(fields)))
    }
}

/// Deserializes a field, and reads `null` as the default, as Kubernetes' Go code does.
pub fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Deserializes a list, and fails if it has more than [`MAX_ENTRIES`]. `null` is an empty list.
pub fn bounded<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    deserializer.deserialize_any(Bounded(Vec::new()))
}

/// Whether `error` says that a [`bounded`] list was too long.
pub fn is_over_bound(error: &serde_json::Error) -> bool {
    error.to_string().starts_with(OVER_BOUND)
}

struct Bounded<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
        Ok(self.0)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Vec<T>, A::Error> {
        while let Some(entry) = list.next_element()? {
            if self.0.len() == MAX_ENTRIES {
                return Err(Error::custom(format_args!("{OVER_BOUND} of {MAX_ENTRIES} entries")));
            }
            self.0.push(entry);
        }
        Ok(self.0)
    }
}
