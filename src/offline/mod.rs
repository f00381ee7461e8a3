//! Users' files as a stand-in for a cluster: manifests, Helm values and test files.

pub mod directory;
pub mod import;
pub mod input;
pub mod manifests;
pub mod suite;
