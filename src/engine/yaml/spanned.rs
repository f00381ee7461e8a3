//! Values that remember where they were written. Serde's untagged enums would lose that place, and
//! would turn `1.10` into `1.1`.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Source, Span};
use crate::engine::text::Text;

/// A value with the place where it was written. It is much smaller than `serde_saphyr::Spanned`.
#[derive(Clone, Deserialize)]
#[serde(from = "serde_saphyr::Spanned<T>")]
pub struct At<T> {
    pub value: T,
    pub span: Span,
}

impl<T> From<serde_saphyr::Spanned<T>> for At<T> {
    fn from(spanned: serde_saphyr::Spanned<T>) -> Self {
        Self { value: spanned.value, span: spanned.defined.into() }
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A string as it was typed, quoted or not.
#[derive(Clone)]
pub struct Scalar(pub Text);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self(text.into()))
    }
}

impl Deref for Scalar {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A map in the order written. A null value is kept as `None`, so that an error can name its key.
pub struct Entries<V = At<Scalar>>(pub Vec<(At<Scalar>, Option<V>)>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Entries<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(1)))
    }
}

impl<'de, V: Deserialize<'de>> Visitor<'de> for Entries<V> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// Either one scalar, or the list or map `T`.
pub enum ScalarOr<T> {
    Text(Text),
    /// A scalar that looks like a number or a boolean. Its spelling must come from the source.
    Bare,
    Nested(T),
}

impl<T> At<ScalarOr<T>> {
    /// The scalar as typed, or else the list or map.
    pub fn scalar<'a>(&'a self, source: &'a Source) -> Result<&'a str, &'a T> {
        match &self.value {
            ScalarOr::Text(text) => Ok(text),
            ScalarOr::Bare => Ok(source.slice(self.span)),
            ScalarOr::Nested(nested) => Err(nested),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ScalarOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarOrVisitor(PhantomData))
    }
}

struct ScalarOrVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ScalarOrVisitor<T> {
    type Value = ScalarOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string, a list or a map")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(ScalarOr::Text(text.into()))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<Self::Value, E> {
        Ok(ScalarOr::Bare)
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<Self::Value, E> {
        Ok(ScalarOr::Bare)
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<Self::Value, E> {
        Ok(ScalarOr::Bare)
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<Self::Value, E> {
        Ok(ScalarOr::Bare)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(list)).map(ScalarOr::Nested)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(ScalarOr::Nested)
    }
}

/// Implements `JsonSchema` for a wrapper type, with the schema of the value that users write in the
/// file.
macro_rules! written_as {
    ($type:ty $(where $inner:ident)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$inner: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

written_as!(At<T> where T, |generator| generator.subschema_for::<T>());
written_as!(Scalar, |_| json_schema!({"type": ["string", "number", "boolean"]}));
written_as!(Entries<V> where V, |generator| json_schema!({
    "type": "object",
    "additionalProperties": generator.subschema_for::<V>(),
}));
written_as!(ScalarOr<T> where T, |generator| json_schema!({
    "anyOf": [generator.subschema_for::<Scalar>(), generator.subschema_for::<T>()],
}));
