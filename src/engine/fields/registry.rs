//! The one list of fields, and the code that takes each step through all of them.

use std::collections::HashSet;
use std::fmt::{self, Display};

use serde::Serialize;

use super::annotations::Annotations;
use super::node_selector::NodeSelector;
use super::pod_affinity::{self, PodAffinity};
use super::preferred_affinity::PreferredAffinity;
use super::priority_class::PriorityClass;
use super::removal::Remove;
use super::required_affinity::RequiredAffinity;
use super::runtime_class::RuntimeClass;
use super::scheduler_name::SchedulerName;
use super::spread::TopologySpread;
use super::tolerations::Tolerations;
use super::{Constraint, Field, Merge, Offer, Precision, Record, Update, VisitText};
use crate::engine::kubernetes::{ClassKind, ClassRef, Patch, PatchWriter, Scheduling, Workload};

#[derive(PartialEq)]
enum Stage {
    First,
    Second,
    Third,
    Last,
}

macro_rules! registry {
    ($($variant:ident: $field:ty, merged $stage:ident;)*) => {
        /// Fields that are written under one key repeat its name.
        pub const FIELD_NAMES: &[&str] = &[$(<$field>::NAME,)*];

        /// One value of any field.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
        #[serde(untagged)]
        pub enum Setting {
            $($variant(<$field as Field>::Value),)*
        }

        /// The place that a value takes among the rules' values.
        #[derive(PartialEq, Eq, Hash)]
        pub enum Slot {
            $($variant(<$field as Field>::Slot),)*
        }

        impl Setting {
            /// Each value that a Pod has.
            pub fn all_in(pod: &Scheduling) -> Vec<Self> {
                let mut all = Vec::new();
                $(all.extend(<$field>::values(pod).map(Self::$variant));)*
                all
            }

            pub fn field(&self) -> &'static str {
                match self { $(Self::$variant(_) => <$field>::NAME,)* }
            }

            pub fn visit_texts(&mut self, visit: VisitText) {
                match self { $(Self::$variant(it) => <$field>::visit_texts(it, visit),)* }
            }

            pub fn slot(&self, precision: Precision) -> Option<Slot> {
                match self { $(Self::$variant(it) => <$field>::slot(it, precision).map(Slot::$variant),)* }
            }

            pub fn constraint(&self) -> Option<Constraint<'_>> {
                match self { $(Self::$variant(it) => <$field>::constraint(it),)* }
            }
        }

        impl Display for Setting {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                match self { $(Self::$variant(it) => <$field>::describe(it, f),)* }
            }
        }

        impl Merge<'_> {
            pub(super) fn each_field(&mut self, offers: &[Offer<Setting>]) {
                for stage in [Stage::First, Stage::Second, Stage::Third, Stage::Last] {
                    $(if stage == Stage::$stage {
                        let of_field = offers.iter().filter_map(|offer| match offer.value {
                            Setting::$variant(value) => Some(offer.with(value)),
                            _ => None,
                        });
                        <$field>::merge(self, &of_field.collect::<Vec<_>>());
                    })*
                }
            }
        }

        impl Record {
            /// `placed` without the recorded values that are still there.
            pub fn undo(&self, placed: &Scheduling) -> Scheduling {
                let mut pod = placed.clone();
                $(<$field>::undo(self, &mut pod);)*
                pod
            }
        }

        impl Update<'_> {
            pub(super) fn each_field(&mut self) {
                $(<$field>::restore(self);)*
            }
        }

        /// The JSON patch that gives `workload` the values of `to`.
        pub fn patch(workload: &Workload, to: &Scheduling) -> Patch {
            let (mut patch, from) = (PatchWriter::new(workload), &workload.scheduling);
            $(<$field>::patch(&mut patch, from, to);)*
            patch.finish(from, to)
        }
    };
}

// Fields are shown and undone in this order, and merged in stages: first what is removed, then the
// runtime class, then the selector, which is judged against it, and then an affinity against both.
registry! {
    Selector: NodeSelector, merged Third;
    Toleration: Tolerations, merged Third;
    Required: RequiredAffinity, merged Last;
    Preferred: PreferredAffinity, merged Last;
    PodTerm: PodAffinity, merged Last;
    Spread: TopologySpread, merged Last;
    Scheduler: SchedulerName, merged Third;
    RuntimeClass: RuntimeClass, merged Second;
    PriorityClass: PriorityClass, merged Third;
    Annotation: Annotations, merged Last;
    Removal: Remove, merged First;
}

impl Setting {
    /// The values that `pod` has and `other` lacks.
    pub fn only_in(pod: &Scheduling, other: &Scheduling) -> Vec<Self> {
        let theirs: HashSet<_> = Self::all_in(other).into_iter().collect();
        Self::all_in(pod).into_iter().filter(|ours| !theirs.contains(ours)).collect()
    }

    /// The key under `affinity` that it is written under, or else its field.
    pub fn subfield(&self) -> &'static str {
        match self {
            Self::Required(_) | Self::Preferred(_) => "nodeAffinity",
            Self::PodTerm((list, _)) => pod_affinity::parent(*list),
            other => other.field(),
        }
    }

    pub fn class(&self) -> Option<ClassRef> {
        match self {
            Self::RuntimeClass(name) => Some(ClassKind::Runtime.named(name)),
            Self::PriorityClass(name) => Some(ClassKind::Priority.named(name)),
            _ => None,
        }
    }

    /// The OS that it selects.
    pub fn os(&self) -> Option<&str> {
        self.constraint()?.os()
    }
}
