//! An installation's own objects: its registration and Deployment, and its replicas' certificate,
//! Leases and Pods.

mod certificates;
mod find;
mod health;
mod own_pod;
mod replicas;

pub use certificates::{CertificateStore, StoredSecret};
pub use find::{DEFAULT_POLICY_SELECTOR, Installation};
pub use replicas::Replicas;
