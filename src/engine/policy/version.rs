//! One valid state of a ConfigMap or file, and the policy that all of them make together.

use std::fmt::Write;
use std::sync::Arc;

use aws_lc_rs::digest::{self, Digest, SHA256};

use super::{Document, Policy, load};
use crate::engine::text::Text;
use crate::engine::yaml::{Diagnostics, Source};

#[derive(Clone)]
pub struct Version {
    pub documents: Vec<Arc<Document>>,
    digest: Digest,
}

impl Version {
    pub fn load(name: &str, source: &Arc<Source>) -> Result<Self, Diagnostics> {
        let documents = load(name, source)?.into_iter().map(|loaded| loaded.document).collect();
        Ok(Self { documents, digest: digest_of(source) })
    }

    pub fn is_of(&self, source: &Source) -> bool {
        self.digest.as_ref() == digest_of(source).as_ref()
    }
}

fn digest_of(source: &Source) -> Digest {
    digest::digest(&SHA256, source.text().as_bytes())
}

/// Where one ConfigMap or file stands.
#[derive(Clone)]
pub struct Standing {
    pub name: Text,
    /// The version in force. `None` if it was never valid.
    pub good: Option<Version>,
    /// Why its latest edit is not that version.
    pub fault: Option<String>,
}

impl Standing {
    pub fn policy(all: &[Self]) -> Policy {
        all.iter().flat_map(|it| &it.good).flat_map(|it| it.documents.iter().cloned()).collect()
    }

    /// Replicas with the same hash have the same rules in force.
    pub fn hash(all: &[Self]) -> String {
        let mut whole = digest::Context::new(&SHA256);
        for version in all.iter().flat_map(|standing| &standing.good) {
            whole.update(version.digest.as_ref());
        }
        whole.finish().as_ref()[..8].iter().fold(String::new(), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        })
    }
}
