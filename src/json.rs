//! Reading Kubernetes' JSON as Kubernetes does.

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Far more than any real Pod has. Without a bound, 3 MB of `{}` would take over 100 MB to hold.
const MAX_ENTRIES: usize = 10_000;

/// Go makes no difference between `null` and an empty value.
pub fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A list of at most [`MAX_ENTRIES`], or `null`.
pub fn bounded<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    deserializer.deserialize_any(Bounded(Vec::new()))
}

struct Bounded<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a list of at most {MAX_ENTRIES} entries")
    }

    fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
        Ok(self.0)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Vec<T>, A::Error> {
        while let Some(entry) = list.next_element()? {
            if self.0.len() == MAX_ENTRIES {
                return Err(Error::invalid_length(MAX_ENTRIES + 1, &self));
            }
            self.0.push(entry);
        }
        Ok(self.0)
    }
}
