//! A value on its way from a rule to a workload, with where it came from.

use std::borrow::Cow;

use crate::engine::fields::Setting;
use crate::engine::policy::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Rule,
    Deployment,
    Namespace,
}

#[derive(Clone)]
pub struct Supplied<'p> {
    pub rule: &'p Rule,
    pub origin: Origin,
    pub setting: Cow<'p, Setting>,
}
