//! Manifests as kubectl reads them. Its YAML is a dialect of 1.1 that no Rust crate reads exactly:
//! `on` is a boolean but `oN` is not, keys have types too, and `<<` wins over what stands above it.

mod scalar;
mod write;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

pub use write::write;

use super::tree::{Documents, Node, Shape};
use super::{Allowance, Diagnostic, Source, Span};
use crate::engine::text::quoted;
use scalar::Typed;

/// Each document that is not empty, and where it starts.
pub fn read(source: &Arc<Source>) -> Result<Vec<(Option<Span>, Value)>, Diagnostic> {
    let allowance = &mut Allowance::default();
    let documents = Documents::new(source, allowance)
        .map(|node| node.and_then(|node| Ok((Some(node.span), Reader(source).value(&node)?))));
    let mut documents = documents.collect::<Result<Vec<_>, _>>().or_else(|error| {
        // JSON objects in a row, as jq prints them, are not YAML, but kubectl takes them.
        let stream = serde_json::Deserializer::from_str(source.text()).into_iter();
        let objects = stream.map(|object| object.map(|object| (None, object)));
        objects.collect::<Result<_, _>>().map_err(|_| error)
    })?;
    documents.retain(|(_, document)| !document.is_null());
    Ok(documents)
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Arc<Source>);

impl Reader<'_> {
    fn value(self, node: &Node) -> Result<Value, Diagnostic> {
        match &node.shape {
            Shape::List(items) => items.iter().map(|item| self.value(item)).collect(),
            // Not `{a:}`, but the `a:` in `[a:]`.
            Shape::Map(pair)
                if self.0.slice(node.span) != "{"
                    && let Some(text) = pair.first().and_then(|key| self.with_colon(key)) =>
            {
                Ok(text.into())
            }
            Shape::Map(_) => {
                let mut map = Map::new();
                self.fill(&mut map, node)?;
                Ok(map.into())
            }
            Shape::Plain(text) | Shape::Quoted(text) => {
                let value = self.scalar(node, text)?.into_value();
                value
                    .ok_or_else(|| self.error(node, format!("JSON has no number {}", quoted(text))))
            }
        }
    }

    /// Of a repeated key the last counts. Charts do repeat labels.
    fn fill(self, map: &mut Map<String, Value>, node: &Node) -> Result<(), Diagnostic> {
        for [key, value] in node.entries() {
            if matches!(&key.shape, Shape::Plain(text) if **text == *"<<") {
                self.merge(map, value)?;
            } else {
                let key = self.with_colon(key).map_or_else(|| self.key(key), Ok)?;
                map.insert(key, self.value(value)?);
            }
        }
        Ok(())
    }

    fn merge(self, map: &mut Map<String, Value>, node: &Node) -> Result<(), Diagnostic> {
        let sources = match &node.shape {
            Shape::List(items) => items,
            _ => std::slice::from_ref(node),
        };
        sources.iter().rev().try_for_each(|source| match source.shape {
            Shape::Map(_) => self.fill(map, source),
            _ => Err(Diagnostic::error(self.0, node.span, "`<<` takes a map, or a list of maps")),
        })
    }

    /// To kubectl, a colon right before a comma or a closing bracket is part of the text.
    fn with_colon(self, key: &Node) -> Option<String> {
        let Shape::Plain(text) = &key.shape else { return None };
        let rest = self.0.text().get(key.span.end()..)?.strip_prefix(':')?;
        rest.starts_with([',', ']', '}']).then(|| format!("{text}:"))
    }

    fn key(self, node: &Node) -> Result<String, Diagnostic> {
        let typed = node.text().map(|text| self.scalar(node, text)).transpose()?;
        typed
            .and_then(Typed::into_key)
            .ok_or_else(|| self.error(node, "this cannot be a key".into()))
    }

    fn scalar(self, node: &Node, text: &str) -> Result<Typed, Diagnostic> {
        let Some(tag) = &node.tag else {
            let is_plain = matches!(node.shape, Shape::Plain(_));
            return Ok(if is_plain { Typed::of(text) } else { Typed::Text(text.into()) });
        };
        let tagged =
            match (tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref(), Typed::of(text)) {
                (Some("null"), it @ Typed::Null)
                | (Some("bool"), it @ Typed::Bool(_))
                | (Some("int" | "float"), it @ Typed::Integer(_))
                | (Some("float"), it @ Typed::Float(_)) => Some(it),
                (Some("null" | "bool" | "int" | "float"), _) => None,
                // kubectl would replace the bytes that are not UTF-8.
                (Some("binary"), _) => {
                    (BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok())
                        .and_then(|bytes| String::from_utf8(bytes).ok())
                        .map(Typed::Text)
                }
                _ => Some(Typed::Text(text.into())),
            };
        tagged.ok_or_else(|| {
            let message = format!("{} cannot be read as {}", quoted(text), quoted(&tag.original()));
            Diagnostic::error(self.0, node.span, message).with_help("remove the tag")
        })
    }

    fn error(self, node: &Node, message: String) -> Diagnostic {
        let help = "kubectl refuses it too: put it in quotes";
        super::errors::at(self.0, Some(node.span), message, Some(help.into()))
    }
}
