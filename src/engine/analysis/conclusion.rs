//! How a manifest ends up, in the one word that `explain`, `test`, the log and the metrics use.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::engine::placement::Outcome;

/// An [`Outcome`] without its cause. `Invalid` is for a manifest that its own controller would
/// reject, so that no Pod is ever made.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum Conclusion {
    Patched,
    Unchanged,
    Skipped,
    Denied,
    Invalid,
}

impl Conclusion {
    pub const ALL: [Self; 5] =
        [Self::Patched, Self::Unchanged, Self::Skipped, Self::Denied, Self::Invalid];

    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Denied | Self::Invalid)
    }
}

impl From<&Outcome<'_>> for Conclusion {
    fn from(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Patched => Self::Patched,
            Outcome::Unchanged => Self::Unchanged,
            Outcome::Skipped(_) => Self::Skipped,
            Outcome::Denied(_) => Self::Denied,
        }
    }
}

impl From<Conclusion> for &str {
    fn from(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::Patched => "patched",
            Conclusion::Unchanged => "unchanged",
            Conclusion::Skipped => "skipped",
            Conclusion::Denied => "denied",
            Conclusion::Invalid => "invalid",
        }
    }
}

impl Display for Conclusion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str((*self).into())
    }
}
