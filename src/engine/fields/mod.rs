//! The fields that podplacer places. Each field is a module that implements [`Field`], with a
//! variant in `setting.rs` and a line in `registry.rs`.

mod annotations;
mod edit;
mod mend;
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
mod setting;
mod spread;
mod tolerations;
mod update;

use std::fmt::{self, Debug};
use std::hash::Hash;
use std::sync::Arc;

use serde::Serialize;

pub use annotations::OUR_PREFIX;
pub use merge::{Merge, MergeInput};
pub use offer::{Blocker, Fate, Offer, OnConflict};
pub use record::{APPLIED, MAX_ANNOTATION_BYTES, NoRoom, RULES, Record};
pub use registry::{FIELD_NAMES, patch};
pub use setting::{Removal, Setting};
pub use update::Update;

use crate::engine::kubernetes::{
    NodeSet, Operator, PatchWriter, Required, Requirement, Scheduling, Syntax, Term, os_named_by,
};
use crate::engine::text::Text;

/// Every step in the life of one placed field. The steps that only some fields need have defaults.
/// The others have none, because a field that forgot one would lose or corrupt a workload's values.
pub trait Field {
    /// One value, such as a toleration: the unit that is layered, merged and explained.
    type Value: Clone + Debug + Eq + Hash + Serialize;
    /// What two values must have in common to displace each other, such as a selector's key.
    type Slot: Eq + Hash;

    /// The key of a rule under which the field is written.
    const NAME: &'static str;
    /// When the field is merged, in relation to the other fields.
    const STAGE: Stage = Stage::Refinements;

    /// The values of this field that `pod` has.
    fn values(pod: &Scheduling) -> impl Iterator<Item = Self::Value>;

    /// Writes the value in words, as warnings, `explain` and `drift` show it.
    fn describe(value: &Self::Value, f: &mut fmt::Formatter) -> fmt::Result;

    /// Calls `visit` with each text of the value that may hold variables, and with its syntax.
    fn visit_texts(value: &mut Self::Value, visit: VisitText);

    /// The slot that a value fills. A later rule's value displaces an earlier rule's value in the
    /// same slot. By default a value fills no slot, so the values of all rules add up.
    fn slot(_value: &Self::Value, _precision: Precision) -> Option<Self::Slot> {
        None
    }

    /// How a value narrows down the nodes, which by default it does not. A value with a constraint
    /// also displaces the earlier rules' values that it contradicts.
    fn constraint(_value: &Self::Value) -> Option<Constraint<'_>> {
        None
    }

    /// Puts the rules' offers into the workload, and notes each conflict and each edit.
    fn merge(merge: &mut Merge, offers: &[Offer<Self::Value>]);

    /// Reverses the field's recorded edits in `pod`, where the values that they set are still there.
    fn undo(record: &Record, pod: &mut Scheduling);

    /// Puts back the recorded values that an update has taken out.
    fn restore(update: &mut Update);

    /// Writes the JSON patch operations that change the field from its value in `from` to that in `to`.
    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling);
}

/// The stages of a merge. A field can be judged against the result of the stages before its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// The runtime class comes first, because it brings a selector and tolerations with it.
    RuntimeClass,
    /// The selector, the tolerations, the scheduler and the priority. They are small, and get
    /// their room in the object before an affinity can use it up.
    Basics,
    /// Affinities, spread and annotations. A required affinity is judged against the final selector.
    Refinements,
}

impl Stage {
    const IN_ORDER: [Self; 3] = [Self::RuntimeClass, Self::Basics, Self::Refinements];
}

/// A callback that may read or replace a text of a value. The syntax says what the text must be.
pub type VisitText<'a> = &'a mut dyn FnMut(&mut Text, Syntax);

/// How alike two rules' values must be for the later one to displace the earlier one.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    /// The usual case, in which two tolerations need only the same key and effect.
    Loose,
    /// Two tolerations need the same value too. This applies when the earlier rule selects nodes
    /// and the later rule does not. The Pod still goes to the earlier rule's nodes, so it must keep
    /// the toleration that lets it in there.
    Exact,
}

/// How a value narrows down the nodes.
#[derive(Clone, Copy)]
pub enum Constraint<'a> {
    Label(&'a Text, &'a Text),
    Affinity(&'a Required),
}

impl<'a> Constraint<'a> {
    /// The nodes that meet the constraint.
    pub fn nodes(self) -> NodeSet {
        match self {
            Self::Label(key, value) => NodeSet::with_label(key, value),
            Self::Affinity(required) => NodeSet::matching(required),
        }
    }

    /// The OS that the constraint selects, if it selects one.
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
