//! Reading and writing manifests. kubectl's YAML is a dialect of 1.1, in which `on` is a boolean and
//! `0644` is octal. serde-saphyr reads ordinary manifests the same way, though not every oddity.

mod write;

use std::sync::Arc;

use serde_json::{Number, Value};

pub use write::write;

use super::tree::{self, Node, Shape};
use super::{AliasBudget, Diagnostic, Source, Span};

/// Reads each document that is not empty as JSON, with the place where it starts if that is known.
pub fn read(source: &Arc<Source>) -> Result<Vec<(Option<Span>, Value)>, Diagnostic> {
    match tree::read(source, &mut AliasBudget::default()) {
        Ok(documents) => Ok((documents.into_iter())
            .map(|document| (Some(document.span), to_json(document, source)))
            .collect()),
        Err(not_yaml) => json_objects_in_a_row(source).map_err(|_| not_yaml),
    }
}

/// Reads JSON objects that follow each other, as jq prints them. That is not YAML, but kubectl takes it.
fn json_objects_in_a_row(source: &Source) -> serde_json::Result<Vec<(Option<Span>, Value)>> {
    let stream = serde_json::Deserializer::from_str(source.text()).into_iter::<Option<Value>>();
    stream.filter_map(Result::transpose).map(|object| Ok((None, object?))).collect()
}

fn to_json(node: Node, source: &Source) -> Value {
    // A number that JSON cannot hold is text, such as the commit `4321e987`, which kubectl prints
    // without quotes.
    let number_or_text = |number: Option<Number>| {
        number.map_or_else(|| source.slice(node.span).into(), Value::Number)
    };
    match node.shape {
        Shape::Null => Value::Null,
        Shape::Bool(value) => value.into(),
        Shape::Integer(number) => number_or_text(Number::from_i128(number)),
        // Helm renders a million as `1e+06`, which kubectl sends as an integer.
        Shape::Float(number) => match number.to_string().parse::<i64>() {
            Ok(whole) => whole.into(),
            Err(_) => number_or_text(Number::from_f64(number)),
        },
        Shape::Text(text) => text.as_str().into(),
        Shape::List(items) => items.into_iter().map(|item| to_json(item, source)).collect(),
        // Charts do repeat labels, and the last counts.
        Shape::Map(pairs) => (pairs.into_iter())
            .map(|(key, value)| (key.to_string(), to_json(value, source)))
            .collect(),
    }
}
