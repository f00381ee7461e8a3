//! What podplacer must know of Kubernetes: its objects, and its own logic for them.

mod facts;
mod labels;
mod scheduling;
mod workload;

pub use facts::*;
pub use labels::syntax::Syntax;
pub use labels::*;
pub use scheduling::affinity::MAX_TERMS;
pub use scheduling::*;
pub use workload::*;
