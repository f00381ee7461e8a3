//! Parses label selectors in the syntax of `kubectl -l`, for which kube has no parser.

use std::str::FromStr;

use super::syntax::Syntax;
use super::{Operator, Requirement, Selector};
use crate::engine::text::{Text, quoted};

#[derive(Debug, thiserror::Error)]
pub enum SelectorError {
    #[error("{} is not a requirement", quoted(.0))]
    Requirement(Text),
    #[error("{} is not a valid label key", quoted(.0))]
    Key(Text),
    #[error("{} is not a valid label value", quoted(.0))]
    Value(Text),
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        clauses(text).map(requirement).collect::<Result<_, _>>().map(Self)
    }
}

impl Selector {
    /// The requirements in `text` that can be parsed, without the rest. This is for a controller's
    /// flag, which podplacer has no business refusing.
    pub fn readable_parts(text: &str) -> impl Iterator<Item = Requirement> {
        clauses(text).filter_map(|clause| requirement(clause).ok())
    }
}

/// Splits a selector into its requirements, at the commas outside parentheses.
fn clauses(text: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    let clauses = text.split(move |character| {
        in_set = (in_set || character == '(') && character != ')';
        character == ',' && !in_set
    });
    clauses.map(str::trim)
}

fn requirement(clause: &str) -> Result<Requirement, SelectorError> {
    let (key, operator, values) =
        split(clause).ok_or_else(|| SelectorError::Requirement(clause.into()))?;
    if !Syntax::LabelKey.allows(key) {
        return Err(SelectorError::Key(key.into()));
    }
    if let Some(value) = values.iter().find(|value| !Syntax::LabelValue.allows(value)) {
        return Err(SelectorError::Value(value.clone()));
    }
    Ok(Requirement::new(key.into(), operator, values))
}

fn split(clause: &str) -> Option<(&str, Operator, Vec<Text>)> {
    const COMPARISONS: [(&str, Operator); 5] = [
        ("==", Operator::In),
        ("=", Operator::In),
        ("!=", Operator::NotIn),
        (">", Operator::Gt),
        ("<", Operator::Lt),
    ];
    if let Some(key) = clause.strip_prefix('!') {
        return Some((key.trim(), Operator::DoesNotExist, vec![]));
    }
    let Some(key_end) = clause.find(|c: char| c.is_whitespace() || "=!<>".contains(c)) else {
        return Some((clause, Operator::Exists, vec![]));
    };
    let (key, rest) = (&clause[..key_end], clause[key_end..].trim());
    for (sign, operator) in COMPARISONS {
        if let Some(value) = rest.strip_prefix(sign).map(str::trim) {
            let numeric = matches!(operator, Operator::Gt | Operator::Lt);
            let readable = !numeric || value.parse::<i64>().is_ok();
            return readable.then(|| (key, operator, vec![value.into()]));
        }
    }
    let (word, set) = rest.strip_suffix(')')?.split_once('(')?;
    let operator = match word.trim() {
        "in" => Operator::In,
        "notin" => Operator::NotIn,
        _ => return None,
    };
    Some((key, operator, set.split(',').map(|value| value.trim().into()).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::kubernetes::Labels;

    fn selects(selector: &str) -> bool {
        let labels = [("tier", "db"), ("shard", ""), ("cores", "8")];
        let labels: Labels = labels.map(|(k, v)| (k.into(), v.into())).into();
        selector.parse::<Selector>().expect("a valid selector").matches(&labels)
    }

    #[test]
    fn every_form_selects_as_kubectl_does() {
        for selector in [
            "",
            "tier",
            "! app",
            "tier=db",
            "tier == db",
            "app!=x",
            "shard=",
            "tier in (web, db),shard",
            "app notin(a)",
            "cores>4,cores<16",
        ] {
            assert!(selects(selector), "{selector}");
        }
        for selector in ["app", "!shard", "tier!=db", "tier in (a),shard", "cores>8", "tier<1"] {
            assert!(!selects(selector), "{selector}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for selector in ["a,", "a b", "a: b", "a in b", "a in (b", "=b", "a=b c", "a>b", "!a=b"] {
            assert!(selector.parse::<Selector>().is_err(), "{selector}");
        }
    }
}
