//! One valid state of a ConfigMap or file, and the policy that all of them make together.

use std::error::Error;
use std::fmt::{self, Display};
use std::sync::Arc;

use aws_lc_rs::digest::{self, Digest, SHA256};

use super::hash::short_hash;
use super::{Document, Loaded, Policy, ReservationSet};
use crate::engine::text::Text;
use crate::engine::yaml::Source;

#[derive(Clone)]
pub struct Version {
    pub documents: Vec<Arc<Document>>,
    digest: Digest,
}

impl Version {
    /// Makes a version of the documents that were `loaded` from `source`.
    pub fn new(loaded: Vec<Loaded>, source: &Source) -> Self {
        Self {
            documents: loaded.into_iter().map(|loaded| loaded.document).collect(),
            digest: digest_of(source),
        }
    }
}

/// Versions are equal if they were loaded from the same text.
impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.digest.as_ref() == other.digest.as_ref()
    }
}

fn digest_of(source: &Source) -> Digest {
    digest::digest(&SHA256, source.text().as_bytes())
}

/// The versions of one ConfigMap or file: the one in force, and any later edit.
#[derive(Clone)]
pub struct Standing {
    pub name: Text,
    /// The last version that came into force. `None` if none ever did.
    pub good: Option<Version>,
    /// A later version that loads, until it is accepted.
    pub proposed: Option<Version>,
    /// Why the latest edit does not load.
    pub fault: Option<Fault>,
    /// Why `proposed` is not accepted.
    pub objection: Option<Fault>,
    /// The reservations that the API server has from an earlier ConfigMap of this name. They stand
    /// in for a missing `good`, so that a ConfigMap which cannot be read lifts none of them.
    held: Option<Version>,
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
        Self { name, good: None, proposed: None, fault: None, objection: None, held: None }
    }

    /// Takes in an edit. A valid one is proposed, and an invalid one leaves the earlier versions as they are.
    pub fn edit(&mut self, loaded: Result<Version, impl Error + Send + Sync + 'static>) {
        match loaded {
            Ok(version) => {
                self.objection.take_if(|_| self.proposed.as_ref() != Some(&version));
                (self.proposed, self.fault) = (Some(version), None);
            }
            Err(error) => self.fault = Some(Fault(Arc::new(error))),
        }
    }

    /// Makes the proposed version, if there is one, the good one.
    pub fn accept(&mut self) {
        self.good = self.proposed.take().or(self.good.take());
        self.objection = None;
    }

    pub fn object(&mut self, objection: impl Error + Send + Sync + 'static) {
        self.objection = Some(Fault(Arc::new(objection)));
    }

    /// If no version is in force, keeps the reservations that `find` has for this name.
    pub fn hold(&mut self, find: impl FnOnce(&str) -> Option<Version>) {
        if self.in_force().is_none() {
            self.held = find(&self.name);
        }
    }

    /// Whether only the reservations of an earlier ConfigMap are in force under this name.
    pub fn is_held(&self) -> bool {
        self.good.is_none() && self.held.is_some()
    }

    /// Why the latest edit counts as invalid, if it does.
    pub fn problem(&self) -> Option<&Fault> {
        self.fault.as_ref().or(self.objection.as_ref())
    }

    /// The version that was loaded from the very text of `source`, if there is one.
    pub fn already_loaded(&self, source: &Source) -> Option<&Version> {
        let digest = digest_of(source);
        let mut loaded = self.good.iter().chain(&self.proposed);
        loaded.find(|version| version.digest.as_ref() == digest.as_ref())
    }

    pub fn proposed_reservations(&self) -> ReservationSet {
        self.proposed.iter().flat_map(|version| &version.documents).collect()
    }

    pub fn policy(all: &[Self]) -> Policy {
        Self::documents(all).cloned().collect()
    }

    /// The reservations of [`Self::policy`], without the cost of indexing its rules.
    pub fn reservations(all: &[Self]) -> ReservationSet {
        Self::documents(all).collect()
    }

    /// A hash of the versions in force. Replicas with the same hash have the same rules.
    pub fn hash(all: &[Self]) -> String {
        short_hash(all.iter().filter_map(Self::in_force).map(|version| version.digest))
    }

    /// The [`Self::hash`] that a replica has once these texts are in force.
    pub fn hash_of_texts<'a>(sources: impl Iterator<Item = &'a Source>) -> String {
        short_hash(sources.map(digest_of))
    }

    fn in_force(&self) -> Option<&Version> {
        self.good.as_ref().or(self.held.as_ref())
    }

    fn documents(all: &[Self]) -> impl Iterator<Item = &Arc<Document>> {
        all.iter().filter_map(Self::in_force).flat_map(|version| &version.documents)
    }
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
            standing.edit(
                load("policy", &source(edit)).map(|loaded| Version::new(loaded, &source(edit))),
            );
            standing.accept();
            assert_eq!(standing.fault.is_none(), in_force == Some(edit));
            assert_eq!(standing.good.is_some(), in_force.is_some());
            assert!(in_force.is_none_or(|text| standing.already_loaded(&source(text)).is_some()));
            assert!(standing.already_loaded(&source("version: 1 # other")).is_none());
        }
    }
}
