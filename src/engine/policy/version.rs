//! One valid state of a ConfigMap or file, and the policy that all of them make together.

use std::error::Error;
use std::fmt::{self, Display, Write};
use std::sync::Arc;

use aws_lc_rs::digest::{self, Digest, SHA256};

use super::{Document, Loaded, Policy};
use crate::engine::text::Text;
use crate::engine::yaml::Source;

#[derive(Clone)]
pub struct Version {
    pub documents: Vec<Arc<Document>>,
    digest: Digest,
}

impl Version {
    /// `loaded` is what `source` holds.
    pub fn new(loaded: Vec<Loaded>, source: &Source) -> Self {
        Self {
            documents: loaded.into_iter().map(|it| it.document).collect(),
            digest: digest_of(source),
        }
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
    pub fault: Option<Fault>,
}

/// Why an edit cannot be used. It prints on one line, with its causes.
#[derive(Clone)]
pub struct Fault(Arc<dyn Error + Send + Sync>);

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)?;
        let mut causes = std::iter::successors(self.0.source(), |cause| (*cause).source());
        causes.try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Standing {
    pub fn new(name: Text) -> Self {
        Self { name, good: None, fault: None }
    }

    /// A valid edit comes into force. An invalid one leaves the last good version there.
    pub fn edit(&mut self, loaded: Result<Version, impl Error + Send + Sync + 'static>) {
        match loaded {
            Ok(version) => (self.good, self.fault) = (Some(version), None),
            Err(error) => self.fault = Some(Fault(Arc::new(error))),
        }
    }

    /// The version in force, if `source` has the very text that it was loaded from.
    pub fn already_loaded(&self, source: &Source) -> Option<&Version> {
        self.good.as_ref().filter(|good| good.digest.as_ref() == digest_of(source).as_ref())
    }

    pub fn policy(all: &[Self]) -> Policy {
        all.iter().flat_map(|it| &it.good).flat_map(|it| it.documents.iter().cloned()).collect()
    }

    /// Replicas with the same hash have the same rules in force.
    pub fn hash(all: &[Self]) -> String {
        short_hash(all.iter().flat_map(|standing| &standing.good).map(|version| version.digest))
    }
}

/// Sixteen hexadecimal digits that stand for `parts`.
pub(super) fn short_hash(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> String {
    let mut whole = digest::Context::new(&SHA256);
    parts.into_iter().for_each(|part| whole.update(part.as_ref()));
    whole.finish().as_ref()[..8].iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::policy::load;

    #[test]
    fn the_latest_valid_edit_is_in_force_and_a_later_invalid_one_is_its_fault() {
        let source = |text: &str| Source::new("policy", text.as_bytes());
        let mut standing = Standing::new("policy".into());
        for (edit, in_force) in [
            ("rulez: []", None),
            ("version: 1 # a", Some("version: 1 # a")),
            ("rulez: []", Some("version: 1 # a")),
            ("version: 1 # b", Some("version: 1 # b")),
        ] {
            standing.edit(load("policy", &source(edit)).map(|it| Version::new(it, &source(edit))));
            assert_eq!(standing.fault.is_none(), in_force == Some(edit));
            assert_eq!(standing.good.is_some(), in_force.is_some());
            assert!(in_force.is_none_or(|text| standing.already_loaded(&source(text)).is_some()));
            assert!(standing.already_loaded(&source("version: 1 # other")).is_none());
        }
    }
}
