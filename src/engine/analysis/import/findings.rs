//! The warnings of an import. Workloads that have the same thing wrong share one warning.

use std::collections::{BTreeMap, BTreeSet};

use super::WorkloadName;
use crate::engine::text::{clipped, joined, printable};

/// The most workloads that one warning names. More would make it unreadable.
const NAMES_SHOWN: usize = 20;

#[derive(Default)]
pub struct Findings(BTreeMap<String, BTreeSet<WorkloadName>>);

impl Findings {
    /// Adds a warning that concerns no workload in particular.
    pub fn remark(&mut self, message: String) {
        self.0.entry(message).or_default();
    }

    pub(super) fn note(&mut self, message: &str, workload: &WorkloadName) {
        self.0.entry(clipped(message)).or_default().insert(workload.clone());
    }

    /// The warnings, each on one line and safe for a terminal.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(message, workloads)| {
            let shown = joined(workloads.iter().take(NAMES_SHOWN), ", ");
            printable(match workloads.len() {
                0 => message.clone(),
                1..=NAMES_SHOWN => format!("{message}: {shown}"),
                count => format!("{message}: {shown} and {} more", count - NAMES_SHOWN),
            })
        })
    }
}
