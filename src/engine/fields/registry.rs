//! The one list of fields, and the code that runs each step of [`Field`] for all of them.

use std::collections::HashSet;
use std::fmt::{self, Display};

use super::annotations::Annotations;
use super::node_selector::NodeSelector;
use super::pod_affinity::{self, PodAffinity};
use super::preferred_affinity::PreferredAffinity;
use super::priority_class::PriorityClass;
use super::required_affinity::RequiredAffinity;
use super::runtime_class::RuntimeClass;
use super::scheduler_name::SchedulerName;
use super::spread::TopologySpread;
use super::tolerations::Tolerations;
use super::{
    Constraint, Field, Merge, MergeInput, Offer, Precision, Record, Setting, Stage, Update,
    VisitText, removal,
};
use crate::engine::kubernetes::{Patch, PatchWriter, Scheduling, Workload};

macro_rules! registry {
    ($($variant:ident: $field:ty,)*) => {
        /// The key of each field in a rule. A key that several fields share is repeated.
        pub const FIELD_NAMES: &[&str] = &[$(<$field>::NAME,)*];

        /// The [slot](Field::slot) of a value of any field.
        #[derive(PartialEq, Eq, Hash)]
        pub enum Slot {
            $($variant(<$field as Field>::Slot),)*
        }

        impl Setting {
            /// Every value that `pod` has, field by field.
            pub fn all_in(pod: &Scheduling) -> Vec<Self> {
                let mut all = Vec::new();
                $(all.extend(<$field>::values(pod).map(Self::$variant));)*
                all
            }

            /// The key of a rule under which the setting is written.
            pub fn field(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => <$field>::NAME,)*
                    Self::Removal(_) => removal::KEY,
                }
            }

            pub fn visit_texts(&mut self, visit: VisitText) {
                match self {
                    $(Self::$variant(value) => <$field>::visit_texts(value, visit),)*
                    Self::Removal(_) => {}
                }
            }

            pub fn slot(&self, precision: Precision) -> Option<Slot> {
                match self {
                    $(Self::$variant(value) => <$field>::slot(value, precision).map(Slot::$variant),)*
                    Self::Removal(_) => None,
                }
            }

            pub fn constraint(&self) -> Option<Constraint<'_>> {
                match self {
                    $(Self::$variant(value) => <$field>::constraint(value),)*
                    Self::Removal(_) => None,
                }
            }
        }

        impl Display for Setting {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                match self {
                    $(Self::$variant(value) => <$field>::describe(value, f),)*
                    Self::Removal(removal) => removal.fmt(f),
                }
            }
        }

        impl<'a> Merge<'a> {
            /// Merges `offers` into the workload: first the removals, then each field in its stage.
            pub fn of(input: MergeInput<'a>, offers: &[Offer<Setting>]) -> Self {
                let mut merge = Self::start(input, offers.len());
                removal::take_out(&mut merge, offers);
                for stage in Stage::IN_ORDER {
                    $(if stage == <$field>::STAGE {
                        let of_field = offers.iter().filter_map(|offer| match offer.value {
                            Setting::$variant(value) => Some(offer.with(value)),
                            _ => None,
                        });
                        <$field>::merge(&mut merge, &of_field.collect::<Vec<_>>());
                    })*
                }
                merge
            }
        }

        impl Record {
            /// The workload as it was before podplacer placed it. A recorded value that someone
            /// has changed since is left as it is.
            pub fn undo(&self, placed: &Scheduling) -> Scheduling {
                let mut pod = placed.clone();
                $(<$field>::undo(self, &mut pod);)*
                removal::put_back(self, &mut pod);
                pod
            }
        }

        impl Update<'_> {
            pub(super) fn restore_each_field(&mut self) {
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

// Fields are shown, undone and patched in this order. Within a stage, they are merged in it too.
registry! {
    Selector: NodeSelector,
    Toleration: Tolerations,
    Required: RequiredAffinity,
    Preferred: PreferredAffinity,
    PodTerm: PodAffinity,
    Spread: TopologySpread,
    Scheduler: SchedulerName,
    RuntimeClass: RuntimeClass,
    PriorityClass: PriorityClass,
    Annotation: Annotations,
}

impl Setting {
    /// The values that `pod` has and `other` lacks.
    pub fn only_in(pod: &Scheduling, other: &Scheduling) -> Vec<Self> {
        let theirs: HashSet<_> = Self::all_in(other).into_iter().collect();
        Self::all_in(pod).into_iter().filter(|ours| !theirs.contains(ours)).collect()
    }

    /// The key under `affinity` where the setting is written. For a setting that is not an
    /// affinity, this is the same as [`field`](Self::field).
    pub fn subfield(&self) -> &'static str {
        match self {
            Self::Required(_) | Self::Preferred(_) => "nodeAffinity",
            Self::PodTerm((list, _)) => pod_affinity::parent(*list),
            other => other.field(),
        }
    }

    /// The OS that the setting selects, if it selects one.
    pub fn os(&self) -> Option<&str> {
        self.constraint()?.os()
    }
}
