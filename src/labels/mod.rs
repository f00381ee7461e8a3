//! Labels: their syntax, and the selectors that read them.

mod parse;
mod selector;
pub mod syntax;

use std::collections::BTreeMap;

pub use selector::{Operator, Requirement, Selector};

use crate::text::Text;

pub type Labels = BTreeMap<Text, Text>;
