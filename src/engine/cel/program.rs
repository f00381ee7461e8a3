//! The variables of one admission policy, kept within what the API server takes.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::engine::policy::variable::Map;

/// CEL parses 100,000 characters. The rest is for what a caller puts around its parts.
const MAX_EXPRESSION: usize = 95_000;
/// The object must fit in etcd, with its escapes and the rest of its spec.
const MAX_TOTAL: usize = 700_000;
/// Each `+` is a level, of 250 at most, and checking an expression takes the square of its length.
const MAX_OPERANDS: usize = 25;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TooLarge {
    #[error("{0} takes over {MAX_EXPRESSION} characters of CEL in one piece")]
    Expression(String),
    #[error("they take over {MAX_TOTAL} characters of CEL in all")]
    Total,
    #[error("they are over the limit of {most} {what}")]
    Count { most: usize, what: &'static str },
}

pub struct Program {
    /// What goes before a variable's name, to read it.
    prefix: &'static str,
    variables: Vec<(String, String)>,
    names: HashSet<String>,
    max_total: usize,
}

impl Program {
    pub fn typed() -> Self {
        Self {
            prefix: "variables.",
            variables: Vec::new(),
            names: HashSet::new(),
            max_total: MAX_TOTAL,
        }
    }

    /// Older API servers look up a typed variable on every request, in one map that they write with
    /// no lock when any policy changes. That can crash them (kubernetes/kubernetes#135757).
    pub fn untyped() -> Self {
        Self { prefix: "dyn(variables).", ..Self::typed() }
    }

    /// For a policy that holds two versions at once, each of which is within the limit.
    pub fn double_the_limit(&mut self) {
        self.max_total = 2 * MAX_TOTAL;
    }

    /// Defines `name` unless it is defined already, and returns the way to refer to it. A variable
    /// is worked out only if it is used, and may use those before it.
    pub fn define(&mut self, name: &str, expression: impl Into<String>) -> String {
        if self.names.insert(name.to_owned()) {
            self.variables.push((name.to_owned(), expression.into()));
        }
        format!("{}{name}", self.prefix)
    }

    /// Defines the namespace's labels, or else its annotations.
    pub fn namespace_map(&mut self, map: Map) -> String {
        let (name, field) = match map {
            Map::NamespaceLabels => ("namespaceLabels", "labels"),
            _ => ("namespaceAnnotations", "annotations"),
        };
        self.define(name, format!("namespaceObject.metadata.?{field}.orValue({{}})"))
    }

    /// Defines `name` as the concatenation of `lists`, one to a line, in as many parts as that takes.
    /// Each list comes with what to call it, should it be too long by itself.
    pub fn define_sum(
        &mut self,
        name: &str,
        lists: Vec<(String, String)>,
    ) -> Result<String, TooLarge> {
        let (mut parts, mut length) = (Vec::<Vec<String>>::new(), 0);
        for (list, origin) in lists {
            if list.len() > MAX_EXPRESSION {
                return Err(TooLarge::Expression(origin));
            }
            let has_room = |part: &&mut Vec<_>| {
                part.len() < MAX_OPERANDS && length + list.len() <= MAX_EXPRESSION
            };
            if let Some(part) = parts.last_mut().filter(has_room) {
                length += list.len();
                part.push(list);
            } else {
                length = list.len();
                parts.push(vec![list]);
            }
        }
        let sum = match &parts[..] {
            // A bare `[]` would have no type.
            [] => "[''].filter(none, false)".to_owned(),
            [only] => only.join(" +\n"),
            _ => {
                let named = parts
                    .iter()
                    .enumerate()
                    .map(|(n, part)| self.define(&format!("{name}_{n}"), part.join(" +\n")));
                named.collect::<Vec<_>>().join(" + ")
            }
        };
        Ok(self.define(name, sum))
    }

    /// Puts a comment of ours, never a user's text, above the last variable.
    pub fn explain_last(&mut self, comment: &'static str) {
        if let Some((_, expression)) = self.variables.last_mut() {
            expression.insert_str(0, comment);
        }
    }

    /// The `variables` of the policy's spec: those that `rest`, its other expressions, depend on.
    pub fn finish(mut self, rest: &str) -> Result<Value, TooLarge> {
        let mut used: HashSet<_> = names_in(rest, self.prefix).collect();
        self.variables.reverse();
        self.variables.retain(|(name, expression)| {
            let is_used = used.contains(name);
            used.extend(names_in(expression, self.prefix).filter(|_| is_used));
            is_used
        });
        self.variables.reverse();
        let length: usize = self.variables.iter().map(|(_, expression)| expression.len()).sum();
        if length + rest.len() > self.max_total {
            return Err(TooLarge::Total);
        }
        let variables = self.variables.into_iter().map(|(name, expression)| {
            if expression.len() > MAX_EXPRESSION + 1000 {
                return Err(TooLarge::Expression(name));
            }
            Ok(json!({"name": name, "expression": expression}))
        });
        variables.collect()
    }
}

/// The variables that `expression` refers to. A string that looks like one only keeps one more.
fn names_in(expression: &str, prefix: &str) -> impl Iterator<Item = String> {
    let name =
        |rest: &str| rest.chars().take_while(|it| it.is_alphanumeric() || *it == '_').collect();
    expression.split(prefix).skip(1).map(name)
}
