//! Which version of one policy ConfigMap is in force: its latest edit, the last good one that this
//! replica saw, or the copy in the cluster. It does no I/O.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;

use super::last_good::revision;
use crate::engine::policy::{Standing, Version};
use crate::engine::yaml::Diagnostics;

pub struct History {
    pub latest: ConfigMap,
    pub standing: Standing,
    /// What `standing.good` was read from.
    pub last_valid: Option<ConfigMap>,
}

/// What to do about the copy in the cluster.
#[derive(Debug, PartialEq)]
pub enum CopyStep {
    Leave,
    /// Store our version in its place.
    Write,
    /// Put it in force, if it loads.
    TakeUp,
}

impl History {
    pub fn new(latest: ConfigMap) -> Self {
        Self { standing: Standing::new(latest.name_any().into()), latest, last_valid: None }
    }

    pub fn edit(&mut self, latest: ConfigMap, loaded: Result<Version, Diagnostics>) {
        if loaded.is_ok() {
            self.last_valid = Some(latest.clone());
        }
        self.standing.edit(loaded);
        self.latest = latest;
    }

    pub fn judge(&self, copy: Option<&ConfigMap>) -> CopyStep {
        let (ours, stored) =
            (self.last_valid.as_ref().map_or(0, revision), copy.map_or(0, revision));
        if stored < ours {
            CopyStep::Write
        } else if stored > ours && self.standing.fault.is_some() {
            CopyStep::TakeUp
        } else {
            CopyStep::Leave
        }
    }

    pub fn take_up(&mut self, copy: ConfigMap, version: Version) {
        (self.standing.good, self.last_valid) = (Some(version), Some(copy));
    }
}

#[cfg(test)]
mod tests {
    use super::CopyStep::{Leave, TakeUp, Write};
    use super::*;
    use crate::engine::policy::config_map_source;

    const VALID: &str = "version: 1";
    const INVALID: &str = "version: 2";

    fn config_map(revision: u64, text: &str) -> ConfigMap {
        let data = Some([("policy.yaml".into(), text.into())].into());
        let mut config_map = ConfigMap { data, ..ConfigMap::default() };
        config_map.metadata.resource_version = Some(revision.to_string());
        config_map
    }

    fn load(config_map: &ConfigMap) -> Result<Version, Diagnostics> {
        Version::load("policy", &config_map_source(config_map)?)
    }

    fn after(edits: &[(u64, &str)]) -> History {
        let mut history = History::new(ConfigMap::default());
        for edit in edits.iter().map(|(revision, text)| config_map(*revision, text)) {
            history.edit(edit.clone(), load(&edit));
        }
        history
    }

    fn step(history: &History, revision: u64, text: &str) -> CopyStep {
        history.judge(Some(&config_map(revision, text)))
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
    fn a_later_copy_is_taken_up_only_during_an_invalid_edit() {
        assert_eq!(step(&after(&[(10, VALID)]), 15, VALID), Leave);
        assert_eq!(step(&after(&[(20, INVALID)]), 15, VALID), TakeUp);
        assert_eq!(step(&after(&[(10, VALID), (20, INVALID)]), 15, VALID), TakeUp);
    }
}
