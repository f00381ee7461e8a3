//! `check --cluster`: what the files' reservations would do to the platform.

use crate::cli::cluster::standings;
use crate::cluster::{self, Cluster, Installation};
use crate::engine::analysis::platform::Trial;
use crate::engine::policy::{Loaded, ReservationSet, Standing};
use crate::engine::yaml::{Diagnostic, Diagnostics};

/// Makes a file invalid if an installation would find it so, and warns of all else that is refused.
pub async fn try_reservations(
    cluster: &Cluster,
    installation: &Installation,
    files: &mut [Result<Vec<Loaded>, Diagnostics>],
) {
    let proposed: ReservationSet =
        files.iter().flatten().flatten().map(|loaded| &loaded.document).collect();
    if proposed.is_open() {
        return;
    }
    // A user who may not read the reservations in force is told of every refusal, old ones too.
    let in_force =
        [Standing::reservations(&standings(cluster, installation).await.unwrap_or_default())];
    let share = installation.share();
    let to_workloads =
        cluster.harm_to_workloads(Trial::new(proposed.iter(), &in_force), &share).await;
    let on_pods =
        Trial::new(proposed.iter(), &[]).apart_from(to_workloads.as_deref().unwrap_or_default());
    let to_pods = cluster.harm_to_workloads_and_pods(on_pods, &share).await;

    for file in files {
        let Ok(documents) = file else { continue };
        let mut errors = Vec::new();
        for loaded in documents.iter_mut() {
            errors.extend(to_workloads.iter().flatten().filter_map(|harm| harm.error(loaded)));
            let warnings = to_pods.iter().flatten().filter_map(|harm| harm.warning(loaded));
            let failure = to_workloads.as_ref().and(to_pods.as_ref()).err();
            let untried = failure.and_then(|cause| untried(loaded, cause));
            loaded.warnings.extend(warnings.chain(untried).collect::<Vec<_>>());
        }
        if !errors.is_empty() {
            errors.extend(documents.iter().flat_map(|loaded| loaded.warnings.clone()));
            *file = Err(Diagnostics(errors));
        }
    }
}

fn untried(loaded: &Loaded, cause: &cluster::Error) -> Option<Diagnostic> {
    let first = loaded.document.reservations.iter().find(|reservation| !reservation.audit)?;
    let message = format!("the reservations were not tried on all that the cluster runs: {cause}");
    Some(Diagnostic::warning(&loaded.source, first.span, message))
}
