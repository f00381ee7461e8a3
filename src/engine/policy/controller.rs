//! Controller definitions: how to recognise a controller's workloads.

use std::fmt::{self, Display};

use super::{Attribute, Match};
use crate::engine::pattern::Glob;
use crate::engine::text::Text;

#[derive(PartialEq, Eq, Hash)]
pub struct Controller {
    pub name: Text,
    pub components: Vec<Component>,
    pub shard: Vec<ValueSource>,
    pub build: Vec<ValueSource>,
    pub run: Vec<ValueSource>,
    pub patch_jobs: bool,
    pub strict_tolerations: bool,
    pub(super) is_built_in: bool,
}

impl Controller {
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// The sources from which `attribute` is read, if it is the shard, the build or the run.
    pub fn sources(&self, attribute: Attribute) -> &[ValueSource] {
        match attribute {
            Attribute::Shard => &self.shard,
            Attribute::Build => &self.build,
            Attribute::Run => &self.run,
            _ => &[],
        }
    }
}

/// One kind of workload that a controller has, and how to recognise it.
#[derive(PartialEq, Eq, Hash)]
pub struct Component {
    pub name: Text,
    pub matcher: Match,
}

/// A place in a Pod from which a shard, a build or a run is read.
#[derive(PartialEq, Eq, Hash)]
pub enum ValueSource {
    Label(Text),
    Annotation(Text),
    Env(Text),
    Flag { flag: Text, key: Option<Glob> },
}

impl Display for ValueSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Label(key) => write!(f, "label {key}"),
            Self::Annotation(key) => write!(f, "annotation {key}"),
            Self::Env(name) => write!(f, "variable {name}"),
            Self::Flag { flag, key: None } => write!(f, "flag {flag}"),
            Self::Flag { flag, key: Some(key) } => write!(f, "flag {flag}, key {key}"),
        }
    }
}

/// The controllers that a document sees: its `own` definitions, and then each of the `built_in`
/// ones whose name it does not use.
pub(super) fn visible<'a>(
    own: &'a [Controller],
    built_in: &'a [Controller],
) -> impl Iterator<Item = &'a Controller> + Clone {
    let unshadowed = |built_in: &&Controller| own.iter().all(|own| own.name != built_in.name);
    own.iter().chain(built_in.iter().filter(unshadowed))
}
