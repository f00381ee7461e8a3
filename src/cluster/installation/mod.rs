//! The objects that an installation's replicas keep or read about themselves: their certificate,
//! their Leases and their own Pods.

mod certificates;
mod own_pod;
mod replicas;

pub use certificates::{CertificateStore, StoredSecret};
pub use replicas::Replicas;
