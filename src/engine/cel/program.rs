//! Collects the CEL variables of one admission policy, and keeps them within the API server's
//! limits.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::engine::policy::variable::Map;

/// The most characters in one generated expression. CEL parses 100,000, and the rest is left for
/// the text that a caller puts around the expression.
const MAX_EXPRESSION: usize = 95_000;
/// The most characters of CEL in one admission policy. The object must fit in etcd, with its
/// escapes and the rest of its spec.
const MAX_TOTAL: usize = 700_000;
/// The most lists that one expression joins with `+`. Each `+` nests one level deeper, CEL allows
/// 250 levels, and the time to check an expression grows with the square of its length.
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

/// The variables of an admission policy that is being generated, in the order of their definition.
pub struct Program {
    /// The text that an expression puts before a variable's name to read that variable.
    prefix: &'static str,
    variables: Vec<(String, String)>,
    names: HashSet<String>,
    max_total: usize,
}

impl Program {
    /// A program whose variables are type-checked by the API server.
    pub fn typed() -> Self {
        Self {
            prefix: "variables.",
            variables: Vec::new(),
            names: HashSet::new(),
            max_total: MAX_TOTAL,
        }
    }

    /// A program that reads its variables through `dyn`. Older API servers look up a typed variable
    /// on every request, in a map that they write without a lock when any policy changes. That can
    /// crash them (kubernetes/kubernetes#135757).
    pub fn untyped() -> Self {
        Self { prefix: "dyn(variables).", ..Self::typed() }
    }

    /// Doubles the limit on the program's size, for an admission policy that holds two versions at
    /// once. Each version is within the usual limit.
    pub fn double_the_limit(&mut self) {
        self.max_total = 2 * MAX_TOTAL;
    }

    /// Defines the variable `name` unless it is defined already, and returns the CEL that refers to
    /// it. The API server works out a variable only when it is used. A variable may use those
    /// defined before it.
    pub fn define(&mut self, name: &str, expression: impl Into<String>) -> String {
        if self.names.insert(name.to_owned()) {
            self.variables.push((name.to_owned(), expression.into()));
        }
        format!("{}{name}", self.prefix)
    }

    /// Defines a variable for the namespace's labels or its annotations, whichever `map` names, and
    /// returns the CEL that refers to it.
    pub fn namespace_map(&mut self, map: Map) -> String {
        let (name, field) = match map {
            Map::NamespaceLabels => ("namespaceLabels", "labels"),
            _ => ("namespaceAnnotations", "annotations"),
        };
        self.define(name, format!("namespaceObject.metadata.?{field}.orValue({{}})"))
    }

    /// Defines `name` as the concatenation of the CEL `lists`, split over several variables if one
    /// would be too long. Each list comes with a description, for the error if that list alone is
    /// too long.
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

    /// Puts `comment` above the expression of the last variable. The comment is not escaped, so it
    /// must never hold a user's text.
    pub fn explain_last(&mut self, comment: &'static str) {
        if let Some((_, expression)) = self.variables.last_mut() {
            expression.insert_str(0, comment);
        }
    }

    /// The `variables` of the admission policy's spec. `rest` holds the policy's other expressions,
    /// and a variable that they do not depend on is left out.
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

/// The names of the variables that `expression` refers to. A string literal that looks like a
/// reference is counted too, which only keeps a needless variable.
fn names_in(expression: &str, prefix: &str) -> impl Iterator<Item = String> {
    let name = |rest: &str| {
        rest.chars().take_while(|letter| letter.is_alphanumeric() || *letter == '_').collect()
    };
    expression.split(prefix).skip(1).map(name)
}
