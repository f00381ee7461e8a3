//! Labels: their syntax, and the selectors that read them.

mod parse;
mod selector;
mod syntax;

use std::collections::BTreeMap;

pub use selector::{Operator, Requirement, Selector};
pub use syntax::Syntax;

use crate::engine::text::Text;

pub type Labels = BTreeMap<Text, Text>;

/// Converts labels or annotations from the form that k8s-openapi's types have.
pub fn labels_from_api(map: Option<BTreeMap<String, String>>) -> Labels {
    map.into_iter().flatten().map(|(key, value)| (key.into(), value.into())).collect()
}
