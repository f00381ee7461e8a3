//! `check --cluster`: what the files' reservations would do to the platform.

use crate::cli::flags::DEFAULT_POLICY_SELECTOR;
use crate::cluster::{self, Cluster, PolicyMaps};
use crate::engine::analysis::opt_in::{self, DEFAULT_HOME};
use crate::engine::analysis::platform::Trial;
use crate::engine::cel::Enforcement;
use crate::engine::policy::{Loaded, ReservationSet, Standing};
use crate::engine::yaml::{Diagnostic, Diagnostics};

/// Makes a file invalid if an installation would find it so, and warns of all else that is refused.
pub async fn try_reservations(cluster: &Cluster, files: &mut [Result<Vec<Loaded>, Diagnostics>]) {
    let proposed: ReservationSet =
        files.iter().flatten().flatten().map(|loaded| &loaded.document).collect();
    if proposed.is_open() {
        return;
    }
    let (in_force, share) = ([in_force(cluster).await], opt_in::share(DEFAULT_HOME, None));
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

/// The installation's reservations. A user who may not read them is told of every refusal, old ones too.
async fn in_force(cluster: &Cluster) -> ReservationSet {
    let selector = DEFAULT_POLICY_SELECTOR.parse().expect("it is a selector");
    let maps = PolicyMaps::new(cluster, DEFAULT_HOME, &selector, Enforcement::Enabled);
    Standing::policy(&maps.read().await.unwrap_or_default()).reservation_set().clone()
}

fn untried(loaded: &Loaded, cause: &cluster::Error) -> Option<Diagnostic> {
    let first = loaded.document.reservations.iter().find(|reservation| !reservation.audit)?;
    let message = format!("the reservations were not tried on all that the cluster runs: {cause}");
    Some(Diagnostic::warning(&loaded.source, first.span, message))
}
