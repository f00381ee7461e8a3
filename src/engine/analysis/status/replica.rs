//! What a replica says of itself in its Lease. Another release may have written it, so a field that
//! is missing takes its default.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::policy::Standing;
use crate::engine::text::{Text, clipped};

/// The most invalid ConfigMaps that are reported. A Lease is written every few seconds, so it must
/// stay small.
const MOST_INVALID: usize = 20;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplicaReport {
    /// The name of the replica's Pod, or else of its Lease.
    pub name: String,
    pub version: String,
    pub ready: bool,
    pub stopping: bool,
    /// `None` while the replica has no policy to answer reviews with.
    pub policy: Option<PolicyInForce>,
    pub invalid: Vec<InvalidConfigMap>,
    pub certificate: Option<Certificate>,
    /// `None` if the replica enforces no reservations.
    pub reservations: Option<Upkept>,
    /// The policy that warns developers of reservations. It follows an edit last, and holds up nothing.
    pub warnings: Option<Upkept>,
    /// `None` if the replica keeps no fallback.
    pub fallback: Option<Upkept>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct PolicyInForce {
    pub hash: String,
    pub rules: usize,
    pub reservations: usize,
    /// How many of the reservations are in `audit` mode.
    pub audited: usize,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InvalidConfigMap {
    pub name: Text,
    pub error: String,
    pub has_last_good: bool,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    pub expires: Timestamp,
    pub near_end: bool,
}

/// Whether a generated admission policy matches the replica's policy. One that is not `current` and
/// has no `error` is being updated.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Upkept {
    pub current: bool,
    pub error: Option<String>,
}

impl InvalidConfigMap {
    pub fn among(standings: &[Standing]) -> Vec<Self> {
        let invalid = standings.iter().filter_map(|standing| {
            Some(Self {
                name: standing.name.clone(),
                error: clipped(standing.problem()?),
                has_last_good: standing.good.is_some(),
            })
        });
        invalid.take(MOST_INVALID).collect()
    }
}

impl Upkept {
    /// The report with an error, or else one that is not current, or else any.
    pub(super) fn worst<'a>(reports: impl Iterator<Item = &'a Self>) -> Option<&'a Self> {
        reports.max_by_key(|report| (report.error.is_some(), !report.current))
    }
}
