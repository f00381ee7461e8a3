//! Loads a policy and checks that its reservations can be enforced. A reservation that nobody
//! enforces would be a false promise, so it makes the policy invalid.

use std::sync::Arc;

use super::fit_together;
use crate::engine::policy::{self, Loaded};
use crate::engine::yaml::{Diagnostic, Diagnostics, Source};

/// Whether the installation may write the admission policies that enforce reservations. The
/// commands that read files assume that it may.
#[derive(Clone, Copy, PartialEq)]
pub enum Enforcement {
    Enabled,
    Disabled,
}

/// Loads a policy, and refuses it unless all its reservations can be enforced.
pub fn load(
    name: &str,
    source: &Arc<Source>,
    enforcement: Enforcement,
) -> Result<Vec<Loaded>, Diagnostics> {
    let documents = policy::load(name, source)?;
    let first = documents
        .iter()
        .find_map(|loaded| Some((&loaded.source, loaded.document.reservations.first()?.span)));
    if let Some((source, span)) = first.filter(|_| enforcement == Enforcement::Disabled) {
        let error = Diagnostic::error(
            source,
            span,
            "reservations need the chart value `reservations.enabled=true`",
        );
        return Err(error
            .with_help("set it, which gives `serve` the flag `--reservations`, or remove them")
            .into());
    }
    fit_together(&documents, &[])?;
    Ok(documents)
}
