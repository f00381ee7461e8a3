//! How much an object may still grow before etcd refuses it.
//!
//! A review has the object as JSON, and etcd stores it as protobuf. That is smaller: it has no field
//! names and no escapes. So the stored size lies between the texts alone and the whole unescaped JSON.

use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// etcd's default for one request, less a little for the key and for a status to come.
pub const MAX_STORED_BYTES: usize = (3 << 19) - (8 << 10);

/// Below this, counting more exactly would change nothing.
const SMALL: usize = 64 << 10;

/// The bytes that can safely be added to the object in `json`.
pub(super) fn room(json: &str) -> usize {
    let mut size = Size::default();
    let is_counted = json.len() > SMALL
        && size.deserialize(&mut serde_json::Deserializer::from_str(json)).is_ok();
    if !is_counted {
        MAX_STORED_BYTES.saturating_sub(json.len())
    } else if size.texts > MAX_STORED_BYTES + SMALL {
        // It is past the default already. If it is stored at all, this etcd takes more.
        SMALL
    } else {
        MAX_STORED_BYTES.saturating_sub(size.texts + size.structure)
    }
}

#[derive(Default)]
struct Size {
    texts: usize,
    structure: usize,
}

impl Size {
    const PER_VALUE: usize = 3;
}

impl<'de> DeserializeSeed<'de> for &mut Size {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.structure += Size::PER_VALUE;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Size {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.texts += text.len();
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            // The API server drops these from an object that is too large with them.
            if key == "managedFields" {
                map.next_value::<IgnoredAny>()?;
            } else {
                self.structure += key.len();
                map.next_value_seed(&mut *self)?;
            }
        }
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_managed_fields_take_no_room() {
        let text = "\\u003c".repeat(1 << 20);
        let json = format!(r#"{{"managedFields":["{text}"],"a":[1,true,null,"{text}"]}}"#);
        assert_eq!(room(&json) >> 10, (MAX_STORED_BYTES >> 10) - 1024 - 1);
    }

    #[test]
    fn an_object_at_the_limit_has_no_room_and_one_far_past_it_has_a_little() {
        let of_size = |bytes| format!(r#"["{}"]"#, "x".repeat(bytes));
        assert_eq!(room(&of_size(MAX_STORED_BYTES)), 0);
        assert_eq!(room(&of_size(2 * MAX_STORED_BYTES)), SMALL);
    }
}
