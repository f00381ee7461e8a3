//! A value on its way from a rule to a workload, with where it came from.

use std::borrow::Cow;

use crate::engine::fields::Setting;
use crate::engine::policy::Rule;

/// Where a rule got a value from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Rule,
    Deployment,
    Namespace,
}

/// One value that a rule supplies, with its variables filled in.
#[derive(Clone)]
pub struct Supplied<'p> {
    pub rule: &'p Rule,
    pub origin: Origin,
    pub setting: Cow<'p, Setting>,
}
