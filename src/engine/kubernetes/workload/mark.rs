//! The mark that the fallback leaves on a workload that it has settled. The mark is a condition in
//! the status. It lasts only through admission, because the API server stores no status with a new
//! object.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::engine::json::read_raw;
use crate::engine::text::Text;

/// The mark of a workload whose record and recorded values are the fallback's work.
#[derive(Clone, Copy)]
pub struct PatchedMark {
    /// The mark's index in `status.conditions`.
    pub(in crate::engine::kubernetes) position: usize,
}

impl PatchedMark {
    pub(super) fn among(conditions: Option<&RawValue>) -> Option<Self> {
        #[derive(Deserialize)]
        struct StatusCondition {
            r#type: Text,
            reason: Option<Text>,
        }
        let is_ours = |condition: &StatusCondition| {
            condition.r#type == "podplacer.io/settled"
                && condition.reason.as_deref() == Some("Patched")
        };
        let position = read_raw::<Vec<StatusCondition>>(conditions).iter().position(is_ours)?;
        Some(Self { position })
    }
}
