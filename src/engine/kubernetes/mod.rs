//! What podplacer must know of Kubernetes: its objects, and its own logic for them.

mod affinity;
mod class;
mod demands;
mod facts;
pub mod image;
mod labels;
mod namespace;
mod node;
mod node_labels;
mod node_pool;
mod node_set;
mod object_ref;
mod patch;
mod peers;
mod resources;
mod scheduling;
mod storage;
mod toleration;
mod workload;

pub use affinity::{PREFERRED, Preference, REQUIRED, Required, Term};
pub use class::{Class, ClassAdditions, ClassFacts, ClassKind, ClassRef};
pub use facts::{DeploymentRef, Facts, Need, OwnerFacts};
pub use labels::{Labels, Operator, Requirement, Selector, Syntax, labels_from_api};
pub use namespace::{DEFAULT_TOLERATIONS, NODE_SELECTOR, NamespaceFacts, SkippedAnnotation};
pub use node::{Node, PoolName};
pub use node_labels::{
    HOSTNAME, RENAMED, current_name, names_of, os_named_by, os_selected_by, with_current_names,
};
pub use node_pool::NodePool;
pub use node_set::{MAX_TERMS, NodeSet};
pub use object_ref::{ObjectKind, ObjectRef, pod_pointer};
pub use patch::{Patch, PatchWriter};
pub use peers::{HasPeers, LabelSelector, Peers, PodTerm, PodTerms, Remark, Spread, TermList};
pub use resources::{HostPort, Requests, Resources};
pub use scheduling::Scheduling;
pub use toleration::{
    DefaultTolerations, EFFECTS, KnownSeconds, NOT_READY, OPERATORS, Toleration, TolerationPart,
    UNREACHABLE,
};
pub use workload::{
    ASSUMED_OWNER, Container, Detail, Kind, Lineage, NextPod, NodeAffinity, Object, OwnerRef,
    UNKNOWN, Workload,
};
