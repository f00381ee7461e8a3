//! Loads an edited policy while the server runs, whether the edit comes from a ConfigMap or a file.

use std::sync::Arc;

use super::background;
use crate::engine::cel::{self, Enforcement};
use crate::engine::policy::{Standing, Version};
use crate::engine::yaml::{Diagnostics, Source, replaced_bytes};

/// Compiles `source` as the next version of the policy `standing`. If that text is loaded already,
/// its version is returned without compiling.
pub async fn load(
    standing: &Standing,
    source: Arc<Source>,
    enforcement: Enforcement,
) -> Result<Version, Diagnostics> {
    if let Some(version) = standing.already_loaded(&source) {
        return Ok(version.clone());
    }
    let name = standing.name.clone();
    background::run_in_turn(move || {
        let loaded = cel::load(&name, &source, enforcement)?;
        if let Some(warning) = replaced_bytes(&source) {
            tracing::warn!(%warning, "policy is not UTF-8");
        }
        Ok(Version::new(loaded, &source))
    })
    .await
}
