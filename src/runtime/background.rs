//! Work that takes far longer than a review, such as loading a large policy.

use std::sync::Arc;

use crate::engine::cel::{self, Enforcement};
use crate::engine::policy::{Standing, Version};
use crate::engine::yaml::{Diagnostics, Source, replaced_bytes};

/// Loads an edit of a ConfigMap or file, unless that text is in force already.
pub async fn load_edit(
    standing: &Standing,
    source: Arc<Source>,
    enforcement: Enforcement,
) -> Result<Version, Diagnostics> {
    if let Some(version) = standing.already_loaded(&source) {
        return Ok(version.clone());
    }
    let name = standing.name.clone();
    run(move || {
        let loaded = cel::load(&name, &source, enforcement)?;
        if let Some(warning) = replaced_bytes(&source) {
            tracing::warn!(%warning, "policy is not UTF-8");
        }
        Ok(Version::new(loaded, &source))
    })
    .await
}

/// Runs `work` off the threads that answer reviews.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
