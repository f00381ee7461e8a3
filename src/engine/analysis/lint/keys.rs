//! The keys that a rule is filed under, and that any narrower rule can find it by. They are hashes,
//! so a long glob takes no more room than a short one. A collision only adds a candidate.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::always_holds;
use crate::engine::kubernetes::{Operator, Selector};
use crate::engine::pattern::Glob;
use crate::engine::policy::{Condition, Rule};

const WILDCARDS: [char; 2] = ['*', '?'];

/// Of a field of `match`, and a piece of its value.
pub type Key = u64;

/// The ways to file `rule`. A rule that it covers searches for a key from each.
pub fn filings(rule: &Rule) -> Vec<Vec<Key>> {
    let mut ways = Vec::new();
    for condition in rule.matcher.conditions().iter().filter(|it| !always_holds(it)) {
        let field = condition.field();
        if let Condition::Attribute(_, pattern) = condition {
            ways.push(pattern.0.iter().filter_map(|glob| fixed_end(field, glob)).collect());
        } else if let Some(selector) = selector_of(condition) {
            ways.extend(selector.0.iter().map(|it| match it.operator {
                Operator::In => {
                    it.values.iter().map(|value| key((field, &it.key, value))).collect()
                }
                _ => vec![key((field, &it.key))],
            }));
        } else {
            ways.push(search_keys(condition));
        }
    }
    ways
}

pub fn search_keys(condition: &Condition) -> Vec<Key> {
    let field = condition.field();
    if let Condition::Attribute(_, pattern) = condition {
        // A wider pattern covers each of these globs, so any one of them finds it.
        let text = pattern.0.first().map(Glob::to_string).unwrap_or_default();
        prefixes(field, text.bytes()).chain(prefixes(field, text.bytes().rev())).collect()
    } else if let Some(Selector(all)) = selector_of(condition) {
        let pairs = all.iter().filter_map(|it| Some(key((field, &it.key, it.values.first()?))));
        all.iter().map(|it| key((field, &it.key))).chain(pairs).collect()
    } else {
        vec![key(condition.to_string())]
    }
}

fn selector_of(condition: &Condition) -> Option<&Selector> {
    let (Condition::PodLabels(selector)
    | Condition::NamespaceLabels(selector)
    | Condition::NodeSelector(selector)) = condition
    else {
        return None;
    };
    Some(selector)
}

/// The key of what all that it matches starts or ends with, whichever is longer.
fn fixed_end(field: &str, glob: &Glob) -> Option<Key> {
    let text = glob.to_string();
    let (start, end) = (text.split(WILDCARDS).next()?, text.rsplit(WILDCARDS).next()?);
    if start.len() >= end.len() {
        prefixes(field, start.bytes()).last()
    } else {
        prefixes(field, end.bytes().rev()).last()
    }
}

/// The key of each prefix, from the empty one to the whole, in one pass.
fn prefixes<B: Iterator<Item = u8>>(field: &str, bytes: B) -> impl Iterator<Item = Key> + use<B> {
    let mut hasher = DefaultHasher::new();
    field.hash(&mut hasher);
    std::iter::once(hasher.finish()).chain(bytes.map(move |byte| {
        hasher.write_u8(byte);
        hasher.finish()
    }))
}

fn key(piece: impl Hash) -> Key {
    let mut hasher = DefaultHasher::new();
    piece.hash(&mut hasher);
    hasher.finish()
}
