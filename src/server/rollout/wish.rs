//! What the gate asks the enforcer to store.

use crate::engine::cel::RemovableTaints;
use crate::engine::policy::{ReservationSet, Standing};

/// What a replica asks of the API server's reservations.
#[derive(Clone, Default)]
pub struct Wish {
    /// A number that goes up with each change of `wanted`. It is 0 until the policy has been read.
    pub number: u64,
    pub wanted: ReservationSet,
    /// The reservations that go with the rules in force, if any are.
    pub serving: Option<ReservationSet>,
    /// The reserved taints that the rules in force may remove a toleration for.
    pub removable: RemovableTaints,
    /// Whether some ConfigMap has no version that this replica can read.
    pub lacks_a_policy: bool,
    /// Whether the API server's reservations had been read when the wish was made.
    pub is_informed: bool,
}

impl Wish {
    /// Whether two wishes ask for the same. Sets that enforce nothing are all equal even if they
    /// audit different things, so this compares their contents.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        let asked = |wish: &Self| {
            let audited = wish.serving.as_ref().unwrap_or(&wish.wanted).to_json();
            (wish.number, wish.serving.is_some(), audited, wish.lacks_a_policy, wish.is_informed)
        };
        asked(self) == asked(other) && self.removable == other.removable
    }
}

/// The taints that `standings` reserve, and for which their rules may remove a toleration.
pub fn removable_under(standings: &[Standing]) -> RemovableTaints {
    let versions = standings.iter().filter_map(|standing| standing.good.as_ref());
    let rules =
        versions.flat_map(|version| &version.documents).flat_map(|document| &document.rules);
    RemovableTaints::of(&Standing::reservations(standings), rules)
}
