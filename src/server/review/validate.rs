//! `POST /validate-policy`: refuses an invalid policy at `kubectl apply`, with `check`'s message, and
//! gives a valid one `check`'s warnings.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use annotate_snippets::Renderer;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use tokio::time::timeout;

use super::rejection::Rejection;
use super::state::{PolicyFilter, State};
use crate::engine::analysis::lint::{self, Part};
use crate::engine::analysis::platform::{Objection, Trial};
use crate::engine::cel::{self, Enforcement};
use crate::engine::kubernetes::labels_from_api;
use crate::engine::policy::{Loaded, Policy, ReservationSet, config_map_source};
use crate::engine::text::counted;
use crate::engine::yaml::Diagnostics;
use crate::runtime::background;
use crate::server::admission::{MAX_WARNINGS, Request, RequestOperation, Response};
use crate::server::rollout::Platform;

const RESERVATIONS: &str = "podplacer.io/reservations";
/// The time allowed for listing the workloads. It is well inside the registration's 5 s, so that
/// podplacer can still warn that the list took too long.
const LISTING: Duration = Duration::from_secs(3);

pub async fn review(state: &State, body: &str) -> Result<Vec<u8>, Rejection> {
    let request = Request::<ConfigMap>::parse(body)?;
    let uid = request.uid.clone();
    let Some(edited) = edited_policy(&state.policy_filter, request) else {
        return Ok(Response::allow().to_review(&uid));
    };
    // Loading takes many times a policy's size in memory, so edits are loaded one at a time.
    let turn = Arc::clone(&state.validation).lock_owned().await;
    let in_force =
        state.policy.get().filter(|_| state.policy_filter.is_in_force).unwrap_or_default();
    // The chart can enable reservations and add the first ones in one upgrade, and the old replicas
    // judge that edit.
    let is_being_enabled =
        edited.annotations().get(RESERVATIONS).is_some_and(|value| value == "enabled");
    let enforcement =
        if is_being_enabled { Enforcement::Enabled } else { state.policy.enforcement };
    let before = Arc::clone(&in_force);
    let judged = background::run(move || {
        let judged = judge(&edited, &before, enforcement);
        drop(turn);
        judged
    });
    let verdict = async {
        let (loaded, mut warnings) = judged.await?;
        if let Some(platform) = &state.platform {
            let untried = try_on(platform, &loaded, &in_force).await?;
            warnings.splice(..0, untried.as_ref().map(Objection::to_string));
        }
        Ok::<_, Diagnostics>(warnings)
    };
    let response = match verdict.await {
        Ok(warnings) => Response::allow().with_warnings(warnings),
        Err(errors) => {
            Response::deny(format!("invalid policy\n{}", errors.render(&Renderer::plain())))
        }
    };
    Ok(response.to_review(&uid))
}

/// Tries the reservations in `loaded` on the cluster's workloads, and fails if they would break
/// any. Returns an objection to warn of if the workloads could not be listed.
async fn try_on(
    platform: &Platform,
    loaded: &[Loaded],
    in_force: &Policy,
) -> Result<Option<Objection>, Diagnostics> {
    let in_force = platform.in_force(in_force.reservation_set());
    let proposed: ReservationSet = loaded.iter().map(|loaded| &loaded.document).collect();
    let harms = match timeout(LISTING, platform.harm(Trial::new(proposed.iter(), &in_force))).await
    {
        Ok(Ok(harms)) => harms,
        Ok(Err(cause)) => return Ok(Some(Objection::untried(&cause))),
        Err(_) => return Ok(Some(Objection::untried(&"listing them takes a while"))),
    };
    let errors = harms.iter().filter_map(|harm| loaded.iter().find_map(|one| harm.error(one)));
    if harms.is_empty() { Ok(None) } else { Err(Diagnostics(errors.collect())) }
}

/// The policy ConfigMap that `request` creates or changes. `None` for any other ConfigMap, and for
/// an update that leaves the policy as it was, such as a finalizer's removal, which must never be
/// blocked.
fn edited_policy(filter: &PolicyFilter, request: Request<ConfigMap>) -> Option<ConfigMap> {
    let ours = request.is_for("", "ConfigMap")
        && request.operation != RequestOperation::Other
        && filter.namespace.as_ref().is_none_or(|namespace| *namespace == request.namespace);
    let selected =
        |map: &ConfigMap| filter.selector.matches(&labels_from_api(map.metadata.labels.clone()));
    let new = request.object.filter(|new| ours && selected(new))?;
    let as_it_was = |old: ConfigMap| {
        selected(&old) && old.data == new.data && old.binary_data == new.binary_data
    };
    (!request.old_object.is_some_and(as_it_was)).then_some(new)
}

/// Loads an edited ConfigMap, and checks that it fits with the others in force. Returns the edit's
/// documents and its warnings.
fn judge(
    config_map: &ConfigMap,
    in_force: &Policy,
    enforcement: Enforcement,
) -> Result<(Vec<Loaded>, Vec<String>), Diagnostics> {
    let name = config_map.name_any();
    let loaded = cel::load(&name, &config_map_source(config_map)?, enforcement)?;
    let others = in_force.documents().iter().filter(|document| document.name != name);
    cel::fit_together(&loaded, &others.cloned().collect::<Vec<_>>())?;
    let warnings = warnings(&name, &loaded, in_force);
    Ok((loaded, warnings))
}

/// The lints' warnings for the ConfigMap `name`. The edit is judged in its place among the other
/// ConfigMaps, which are layered by name.
fn warnings(name: &str, edited: &[Loaded], in_force: &Policy) -> Vec<String> {
    let others = |side: Ordering| {
        let documents = in_force
            .documents()
            .iter()
            .filter(move |document| document.name.as_str().cmp(name) == side);
        documents.map(|document| Part::InForce(document))
    };
    let mut parts: Vec<_> = others(Ordering::Less).collect();
    let earlier = parts.len();
    parts.extend(edited.iter().map(Part::Judged).chain(others(Ordering::Greater)));
    let mut by_part = lint::warnings(&parts, None);
    // Only a few warnings are shown, so those about the edited ConfigMap come first.
    by_part.rotate_left(earlier);

    let count: usize = by_part.iter().map(Vec::len).sum();
    let shown = if count > MAX_WARNINGS { MAX_WARNINGS - 1 } else { count };
    let rest = (count > shown)
        .then(|| format!("and {}: see `podplacer check`", counted(count - shown, "more warning")));
    by_part.iter().flatten().take(shown).map(ToString::to_string).chain(rest).collect()
}
