//! A YAML document of any shape, in which each value knows where it was written.

use std::fmt;
use std::sync::Arc;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Tagged;

use super::{AliasBudget, At, Diagnostic, Scalar, Source, Span, Strictness, errors};
use crate::engine::text::Text;

/// One value of a document, with its aliases and merge keys resolved.
#[derive(Clone, Deserialize)]
#[serde(from = "At<Tagged<Shape>>")]
pub struct Node {
    pub span: Span,
    /// A tag that YAML does not define, such as `!canary`.
    pub local_tag: Option<String>,
    pub shape: Shape,
}

/// What a [`Node`] holds. The spelling of a boolean or a number is in the source, at the node's span.
#[derive(Clone)]
pub enum Shape {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(Text),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

/// A key of a map, and its value.
pub type Pair = (At<Scalar>, Node);

/// Reads every document in `source` that is not empty. Repeated keys and unknown tags are kept.
pub fn read(source: &Arc<Source>, budget: &mut AliasBudget) -> Result<Vec<Node>, Diagnostic> {
    super::parse(source, Strictness::AsWritten, budget)
        .map_err(|error| errors::explain(source, &error))
}

impl Node {
    pub fn new(span: Span, shape: Shape) -> Self {
        Self { span, local_tag: None, shape }
    }

    /// The keys and values of a map. Any other node has none.
    pub fn pairs(&self) -> &[Pair] {
        if let Shape::Map(pairs) = &self.shape { pairs } else { &[] }
    }

    /// The items of a list. Any other node has none.
    pub fn items(&self) -> &[Self] {
        if let Shape::List(items) = &self.shape { items } else { &[] }
    }

    /// The value that a map has under the key `wanted`. Of a repeated key the last counts.
    pub fn get(&self, wanted: &str) -> Option<&Self> {
        self.pairs().iter().rfind(|(key, _)| key.0 == wanted).map(|(_, value)| value)
    }

    /// The text of a scalar, with a boolean or a number spelt as it is in `source`.
    pub fn text<'a>(&'a self, source: &'a Source) -> Option<&'a str> {
        match &self.shape {
            Shape::Text(text) => Some(text),
            Shape::Bool(_) | Shape::Integer(_) | Shape::Float(_) => Some(source.slice(self.span)),
            Shape::Null | Shape::List(_) | Shape::Map(_) => None,
        }
    }
}

impl From<At<Tagged<Shape>>> for Node {
    fn from(At { value: Tagged(shape, tag), span }: At<Tagged<Shape>>) -> Self {
        Self { span, local_tag: tag.filter(|tag| tag.starts_with('!')), shape }
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor)
    }
}

struct ShapeVisitor;

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E: Error>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Shape, E> {
        Ok(Shape::Bool(value))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Shape, E> {
        Ok(Shape::Integer(number.into()))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Shape, E> {
        Ok(Shape::Integer(number.into()))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Shape, E> {
        Ok(Shape::Float(number))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Shape, E> {
        Ok(Shape::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let pairs = std::iter::from_fn(|| map.next_entry().transpose());
        pairs.collect::<Result<_, _>>().map(Shape::Map)
    }
}
