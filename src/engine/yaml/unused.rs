//! Reads an optional field that may be left empty. Charts write an unused field as `{}` or as `[]`,
//! whatever its real type.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

/// Deserializes a map, and takes null and `[]` for `None`.
pub fn map_or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    from.deserialize_any(OrEmpty { is_map: true, wanted: PhantomData })
}

/// Deserializes a list, and takes null and `{}` for `None`.
pub fn list_or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    from.deserialize_any(OrEmpty { is_map: false, wanted: PhantomData })
}

struct OrEmpty<T> {
    is_map: bool,
    wanted: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for OrEmpty<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.is_map { "a map" } else { "a list" })
    }

    fn visit_unit<E: Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Option<T>, A::Error> {
        if self.is_map {
            return T::deserialize(MapAccessDeserializer::new(map)).map(Some);
        }
        map.next_key()?
            .map_or(Ok(None), |IgnoredAny| Err(Error::invalid_type(Unexpected::Map, &self)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Option<T>, A::Error> {
        if !self.is_map {
            return T::deserialize(SeqAccessDeserializer::new(list)).map(Some);
        }
        list.next_element()?
            .map_or(Ok(None), |IgnoredAny| Err(Error::invalid_type(Unexpected::Seq, &self)))
    }
}
