//! Decides which version of one policy ConfigMap is in force: its latest edit, the last good
//! version that this replica saw, or the copy in the cluster. This module does no I/O.

use std::cmp::Ordering;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use tokio::time::Instant;

use super::last_good::{Integrity, LastValid, StoredCopy, revision};
use crate::engine::policy::{Fault, Standing, Version};
use crate::engine::yaml::Diagnostics;

/// How often a stored copy is checked. Copies are not watched, so one can be missing or damaged for
/// this long.
const RECHECK: Duration = Duration::from_secs(30);

/// The versions of the policy ConfigMap of one name. A ConfigMap that is deleted and recreated at
/// once keeps its history.
pub struct History {
    pub latest: ConfigMap,
    pub standing: Standing,
    /// The ConfigMap that `standing.good` was read from.
    last_valid: Option<LastValid>,
    /// The ConfigMap that `standing.proposed` was read from.
    proposed_from: Option<ConfigMap>,
    /// The `resourceVersion` of a stored copy that did not load, so that it is not loaded again.
    unloadable: Option<String>,
    /// When the cluster was last seen to hold a copy of the version in force.
    pub saved: Option<Instant>,
    /// The latest edit's problem, once an Event has reported it.
    pub reported: Option<Fault>,
    /// When a deleted ConfigMap stops being in force. `None` while the ConfigMap exists.
    pub stays_until: Option<Instant>,
}

/// What to do about the copy in the cluster.
#[derive(Debug, PartialEq)]
pub enum CopyStep {
    Leave,
    /// Store this replica's version in place of the copy.
    Write,
    /// Put the copy's version in force.
    TakeUp,
}

impl History {
    pub fn new(latest: ConfigMap) -> Self {
        Self {
            standing: Standing::new(latest.name_any().into()),
            latest,
            last_valid: None,
            proposed_from: None,
            unloadable: None,
            saved: None,
            reported: None,
            stays_until: None,
        }
    }

    pub fn edit(&mut self, latest: ConfigMap, loaded: Result<Version, Diagnostics>) {
        if loaded.is_ok() {
            self.proposed_from = Some(latest.clone());
        }
        self.standing.edit(loaded);
        if latest.uid() != self.latest.uid() {
            // A copy belongs to one UID, so the new ConfigMap needs its own of what it inherits.
            let inherited = self.last_valid.iter_mut().map(|valid| &mut valid.config_map);
            for version in inherited.chain(&mut self.proposed_from) {
                version.metadata.uid = latest.uid();
            }
            self.saved = None;
        }
        (self.latest, self.reported, self.stays_until) = (latest, None, None);
    }

    /// If the proposed version has been accepted, notes it as the version to store a copy of.
    pub fn note_what_is_in_force(&mut self) {
        if let Some(config_map) = self.proposed_from.take_if(|_| self.standing.proposed.is_none()) {
            (self.last_valid, self.saved) =
                (Some(LastValid { config_map, is_certain: true }), None);
        }
    }

    pub fn due_to_be_saved(&self) -> Option<&LastValid> {
        self.last_valid
            .as_ref()
            .filter(|_| self.saved.is_none_or(|saved| saved.elapsed() > RECHECK))
    }

    pub fn note_unloadable(&mut self, copy: &StoredCopy) {
        self.unloadable.clone_from(&copy.stored_as);
    }

    pub fn may_load(&self, copy: &StoredCopy) -> bool {
        self.unloadable != copy.stored_as
    }

    /// Decides what to do about the stored `copy`. Two replicas that hold different versions never
    /// both overwrite each other's copies.
    pub fn judge(&self, copy: Option<&StoredCopy>) -> CopyStep {
        use CopyStep::{Leave, TakeUp, Write};
        let Some(copy) = copy else {
            return if self.last_valid.is_some() { Write } else { Leave };
        };
        let is_behind = self.standing.fault.is_some() || self.standing.proposed.is_some();
        let is_of_use = is_behind && self.may_load(copy);
        let take_up_or = |otherwise| if is_of_use { TakeUp } else { otherwise };
        let Some(LastValid { config_map: ours, is_certain }) = &self.last_valid else {
            return take_up_or(Leave);
        };
        let theirs = &copy.original;
        let same_data = ours.data == theirs.data && ours.binary_data == theirs.binary_data;
        match revision(theirs).cmp(&revision(ours)) {
            Ordering::Less => Write,
            // A newer copy that does not load may be from a newer release, which still needs it.
            Ordering::Greater => take_up_or(Leave),
            Ordering::Equal if same_data && copy.integrity == Integrity::Verified => Leave,
            Ordering::Equal
                if *is_certain || (!same_data && copy.integrity == Integrity::Damaged) =>
            {
                Write
            }
            Ordering::Equal if same_data => Leave,
            Ordering::Equal => take_up_or(Write),
        }
    }

    pub fn take_up(&mut self, copy: StoredCopy, version: Version) {
        let is_certain = copy.integrity == Integrity::Verified;
        if self.proposed_from.take_if(|ours| revision(ours) < revision(&copy.original)).is_some() {
            (self.standing.proposed, self.standing.objection) = (None, None);
        }
        self.last_valid = Some(LastValid { config_map: copy.original, is_certain });
        self.standing.good = Some(version);
    }
}

#[cfg(test)]
mod tests {
    use super::CopyStep::{Leave, TakeUp, Write};
    use super::Integrity::{Damaged, Unverified, Verified};
    use super::*;
    use crate::engine::policy::config_map_source;

    const VALID: &str = "version: 1";
    const OTHER: &str = "version: 1 # other";
    const INVALID: &str = "version: 2";

    fn config_map(revision: u64, text: &str) -> ConfigMap {
        let data = Some([("policy.yaml".into(), text.into())].into());
        let mut config_map = ConfigMap { data, ..ConfigMap::default() };
        config_map.metadata.resource_version = Some(revision.to_string());
        config_map
    }

    fn load(config_map: &ConfigMap) -> Result<Version, Diagnostics> {
        let source = config_map_source(config_map)?;
        Ok(Version::new(crate::engine::policy::load("policy", &source)?, &source))
    }

    fn after(edits: &[(u64, &str)]) -> History {
        let mut history = History::new(ConfigMap::default());
        for edit in edits.iter().map(|(revision, text)| config_map(*revision, text)) {
            history.edit(edit.clone(), load(&edit));
            history.standing.accept();
            history.note_what_is_in_force();
        }
        history
    }

    fn copy(revision: u64, text: &str, integrity: Integrity) -> StoredCopy {
        let stored_as = Some(format!("{revision} {text}"));
        StoredCopy { original: config_map(revision, text), integrity, stored_as }
    }

    /// Treats `copy` as a replica does: loads it, judges it, and takes it up if that is the
    /// verdict.
    fn meet(history: &mut History, copy: StoredCopy) -> CopyStep {
        let loaded = load(&copy.original).inspect_err(|_| history.note_unloadable(&copy));
        let step = history.judge(Some(&copy));
        if step == TakeUp {
            history.take_up(copy, loaded.unwrap());
        }
        step
    }

    fn step(history: &History, revision: u64, text: &str) -> CopyStep {
        history.judge(Some(&copy(revision, text, Verified)))
    }

    #[test]
    fn a_copy_that_differs_from_what_we_saw_or_has_no_checksum_is_written() {
        for mut history in [after(&[(10, VALID)]), after(&[(10, VALID), (20, INVALID)])] {
            for text in [VALID, OTHER, INVALID, ""] {
                assert_eq!(meet(&mut history, copy(0, text, Damaged)), Write);
                assert_eq!(meet(&mut history, copy(10, text, Unverified)), Write);
            }
        }
    }

    #[test]
    fn a_newer_releases_copy_is_left_alone() {
        for mut history in [after(&[(20, INVALID)]), after(&[(10, VALID), (20, INVALID)])] {
            for integrity in [Verified, Unverified] {
                assert_eq!(meet(&mut history, copy(20, INVALID, integrity)), Leave);
            }
        }
    }

    #[test]
    fn a_replica_that_started_from_a_doubtful_copy_gives_way_to_one_that_knows() {
        for (revision, integrity) in [(0, Damaged), (10, Unverified)] {
            let mut history = after(&[(20, INVALID)]);
            assert_eq!(meet(&mut history, copy(revision, OTHER, integrity)), TakeUp);
            assert_eq!(meet(&mut history, copy(revision, OTHER, integrity)), Leave);
            assert_eq!(meet(&mut history, copy(revision, "", integrity)), Write);
            assert_eq!(meet(&mut history, copy(10, VALID, Verified)), TakeUp);
            assert_eq!(meet(&mut history, copy(10, OTHER, Unverified)), Write);
        }
    }

    #[test]
    fn a_missing_or_earlier_copy_is_written() {
        for history in [after(&[(10, VALID)]), after(&[(10, VALID), (20, INVALID)])] {
            assert_eq!(history.judge(None), Write);
            assert_eq!(step(&history, 5, VALID), Write);
            assert_eq!(step(&history, 10, VALID), Leave);
        }
        assert_eq!(after(&[(20, INVALID)]).judge(None), Leave);
    }

    #[test]
    fn a_version_that_is_not_in_force_yet_is_not_copied() {
        let mut history = after(&[(10, VALID)]);
        history.edit(config_map(20, OTHER), load(&config_map(20, OTHER)));
        history.note_what_is_in_force();
        assert_eq!(step(&history, 10, VALID), Leave);
        history.standing.accept();
        history.note_what_is_in_force();
        assert_eq!(step(&history, 10, VALID), Write);
    }

    #[test]
    fn a_later_copy_is_taken_up_only_during_an_invalid_edit() {
        assert_eq!(step(&after(&[(10, VALID)]), 15, VALID), Leave);
        assert_eq!(step(&after(&[(20, INVALID)]), 15, VALID), TakeUp);
        assert_eq!(step(&after(&[(10, VALID), (20, INVALID)]), 15, VALID), TakeUp);
    }
}
