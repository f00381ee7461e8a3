//! The fields that podplacer places. Each is one module that implements [`Field`], and one line in
//! `registry.rs`.

mod annotations;
mod edit;
mod merge;
mod name;
mod node_selector;
mod offer;
mod peers;
mod pod_affinity;
mod preferred_affinity;
mod priority_class;
mod record;
mod registry;
mod removal;
mod required_affinity;
mod runtime_class;
mod scheduler_name;
mod spread;
mod tolerations;
mod update;

use std::fmt::{self, Debug};
use std::hash::Hash;
use std::sync::Arc;

use serde::Serialize;

pub use annotations::OUR_PREFIX;
pub use merge::{Merge, MergeInput};
pub use offer::{Fate, Obstacle, Offer, OnConflict};
pub use record::{APPLIED, MAX_ANNOTATION_BYTES, NoRoom, RULES, Record};
pub use registry::{FIELD_NAMES, Setting, patch};
pub use removal::Removal;
pub use update::Update;

use crate::engine::kubernetes::{
    NodeSet, Operator, PatchWriter, Required, Requirement, Scheduling, Syntax, Term, os_named_by,
};
use crate::engine::text::Text;

/// Every step in the life of one field. None has a default, so none can be forgotten.
pub trait Field {
    /// One value, such as a toleration: the unit that is layered, merged and explained.
    type Value: Clone + Debug + Eq + Hash + Serialize;
    type Slot: Eq + Hash;

    /// The key of a rule that it is written under.
    const NAME: &'static str;

    /// The values that a Pod has.
    fn values(pod: &Scheduling) -> impl Iterator<Item = Self::Value>;

    /// The value in words, as warnings, `explain` and `drift` show it.
    fn describe(value: &Self::Value, f: &mut fmt::Formatter) -> fmt::Result;

    /// Shows `visit` each text in which variables may stand, and what that text must be.
    fn visit_texts(value: &mut Self::Value, visit: VisitText);

    /// Layering: a later rule's value displaces an earlier rule's in the same slot.
    fn slot(value: &Self::Value, precision: Precision) -> Option<Self::Slot>;

    /// Layering: a value that selects nodes also displaces earlier ones that it contradicts.
    fn constraint(value: &Self::Value) -> Option<Constraint<'_>>;

    /// Puts what the rules offer into the workload, and notes each conflict and each edit.
    fn merge(merge: &mut Merge, offers: &[Offer<Self::Value>]);

    /// Takes the recorded values that are still there out of `pod`.
    fn undo(record: &Record, pod: &mut Scheduling);

    /// Puts back the recorded values that an update has taken out.
    fn restore(update: &mut Update);

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling);
}

pub type VisitText<'a> = &'a mut dyn FnMut(&mut Text, Syntax);

/// How alike two values must be to share a slot.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Loose,
    /// Between a rule that selects nodes and a later one that does not. The Pod still goes to the
    /// first rule's nodes, and must keep what lets it in there.
    Exact,
}

/// How a value narrows down the nodes.
#[derive(Clone, Copy)]
pub enum Constraint<'a> {
    Label(&'a Text, &'a Text),
    Affinity(&'a Required),
}

impl<'a> Constraint<'a> {
    pub fn nodes(self) -> NodeSet {
        match self {
            Self::Label(key, value) => NodeSet::with_label(key, value),
            Self::Affinity(required) => NodeSet::matching(required),
        }
    }

    /// The OS that it selects.
    pub fn os(self) -> Option<&'a str> {
        match self {
            Self::Label(key, value) => os_named_by(key, value),
            Self::Affinity(required) => required.os(),
        }
    }
}

fn visit_term(term: &mut Term, visit: VisitText) {
    visit_requirements(&mut term.match_expressions, Syntax::LabelValue, visit);
    visit_requirements(&mut term.match_fields, Syntax::DnsSubdomain, visit);
}

fn visit_requirements(requirements: &mut [Requirement], syntax: Syntax, visit: VisitText) {
    for Requirement { operator, values, .. } in requirements {
        let syntax =
            if matches!(operator, Operator::Gt | Operator::Lt) { Syntax::Bound } else { syntax };
        for value in Arc::make_mut(values) {
            visit(value, syntax);
        }
    }
}
