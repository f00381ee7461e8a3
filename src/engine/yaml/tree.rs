//! A document as it is written: no scalar has a type yet, and no map has lost a repeated key.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, StrInput, Tag};

use super::errors::{self, Limit};
use super::{Allowance, Diagnostic, MAX_DEPTH, Source, Span};

/// An alias is a clone of its anchor's node, and shares its children.
#[derive(Clone)]
pub struct Node {
    pub span: Span,
    pub tag: Option<Rc<Tag>>,
    pub shape: Shape,
    size: Size,
}

#[derive(Clone)]
pub enum Shape {
    /// With no quotes, and not a block.
    Plain(Rc<str>),
    Quoted(Rc<str>),
    List(Rc<[Node]>),
    /// Keys and values in turn.
    Map(Rc<[Node]>),
}

/// With every alias in it expanded.
#[derive(Clone, Copy)]
struct Size {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

/// Gives one document at a time, so that only one is held.
pub struct Documents<'a> {
    source: &'a Arc<Source>,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    allowance: &'a mut Allowance,
}

pub fn events(source: &Source) -> Parser<'_, StrInput<'_>> {
    Parser::new_from_str_with_options(source.text(), granit_parser::options!(emit_comments: false))
}

impl<'a> Documents<'a> {
    pub fn new(source: &'a Arc<Source>, allowance: &'a mut Allowance) -> Self {
        Self { source, events: events(source), anchors: HashMap::new(), allowance }
    }

    /// `None` at the end of the list, the map or the file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Diagnostic> {
        while let Some(event) = self.events.next() {
            let (event, span) = event.map_err(|error| errors::syntax(self.source, &error))?;
            let (span, anchor) = (Span::from(span), event.anchor_id());
            let tag = event.tag().cloned().map(Rc::new);
            let (shape, size) = match event {
                Event::Alias(anchor) => return self.alias(anchor, span, depth).map(Some),
                Event::Scalar(text, style, ..) => {
                    let shape =
                        if style == ScalarStyle::Plain { Shape::Plain } else { Shape::Quoted };
                    (shape(text.as_ref().into()), Size { nodes: 1, bytes: text.len(), depth: 0 })
                }
                Event::SequenceStart(..) => self.collection(Shape::List, span, depth + 1)?,
                Event::MappingStart(..) => self.collection(Shape::Map, span, depth + 1)?,
                Event::SequenceEnd | Event::MappingEnd => break,
                _ => continue,
            };
            let node = Node { span, tag, shape, size };
            self.anchors.extend(anchor.map(|anchor| (anchor, node.clone())));
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn collection(
        &mut self,
        shape: fn(Rc<[Node]>) -> Shape,
        span: Span,
        depth: usize,
    ) -> Result<(Shape, Size), Diagnostic> {
        if depth > MAX_DEPTH {
            return Err(Limit::Depth.error(self.source, span));
        }
        let (mut children, mut size) = (Vec::new(), Size { nodes: 1, bytes: 0, depth: 1 });
        while let Some(child) = self.node(depth)? {
            size.nodes += child.size.nodes;
            size.bytes += child.size.bytes;
            size.depth = size.depth.max(child.size.depth + 1);
            children.push(child);
        }
        Ok((shape(children.into()), size))
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<Node, Diagnostic> {
        let node = self.anchors.get(&anchor).ok_or_else(|| {
            Diagnostic::error(self.source, span, "this alias is inside its own anchor")
        })?;
        let (size, left) = (node.size, &mut *self.allowance);
        let past = |limit: Limit| limit.error(self.source, span);
        left.nodes = left.nodes.checked_sub(size.nodes).ok_or_else(|| past(Limit::Nodes))?;
        left.bytes = left.bytes.checked_sub(size.bytes).ok_or_else(|| past(Limit::Bytes))?;
        if depth + size.depth > MAX_DEPTH { Err(past(Limit::Depth)) } else { Ok(node.clone()) }
    }
}

impl Iterator for Documents<'_> {
    type Item = Result<Node, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        self.anchors.clear();
        self.node(0).transpose()
    }
}

impl Node {
    /// None, unless this is a map.
    pub fn entries(&self) -> &[[Self; 2]] {
        match &self.shape {
            Shape::Map(children) => children.as_chunks().0,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().rfind(|[it, _]| it.text() == Some(key)).map(|[_, value]| value)
    }

    /// A list's items, or a map's keys and values.
    pub fn children(&self) -> &[Self] {
        match &self.shape {
            Shape::List(children) | Shape::Map(children) => children,
            Shape::Plain(_) | Shape::Quoted(_) => &[],
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Plain(text) | Shape::Quoted(text) => Some(text),
            Shape::List(_) | Shape::Map(_) => None,
        }
    }
}
