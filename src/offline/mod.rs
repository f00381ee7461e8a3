//! Users' files as a stand-in for a cluster: manifests, Helm values and test files.

pub mod manifests;
