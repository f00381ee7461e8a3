//! `POST /validate-policy`: refuses an invalid policy at `kubectl apply`, with `check`'s message, and
//! gives a valid one `check`'s warnings.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use annotate_snippets::Renderer;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use tokio::time::timeout;

use super::rollout::Platform;
use super::{Rejection, State};
use crate::engine::analysis::lint::{self, Part};
use crate::engine::analysis::platform::{Objection, Trial};
use crate::engine::cel::{self, Enforcement};
use crate::engine::kubernetes::{Selector, labels_from_api};
use crate::engine::policy::{Loaded, Policy, ReservationSet, config_map_source};
use crate::engine::text::counted;
use crate::engine::yaml::Diagnostics;
use crate::runtime::background;
use crate::server::admission::{MAX_WARNINGS, Operation, Request, Response};

const RESERVATIONS: &str = "podplacer.io/reservations";
/// The time for listing the workloads. Well inside the registration's 5 s, so that we get to say so.
const LISTING: Duration = Duration::from_secs(3);

/// Which ConfigMaps are our policies. With neither part, any that we are asked about.
pub struct Scope {
    pub namespace: Option<String>,
    pub selector: Selector,
    /// Whether they are what is in force, as they are unless `--policy` names files.
    pub is_in_force: bool,
}

pub async fn review(state: &State, body: &str) -> Result<Vec<u8>, Rejection> {
    let request = Request::<ConfigMap>::parse(body)?;
    let uid = request.uid.clone();
    let Some(edited) = edited_policy(&state.scope, request) else {
        return Ok(Response::allow().to_review(&uid));
    };
    // Loading takes many times a policy's size in memory, so they go one at a time.
    let turn = Arc::clone(&state.validation).lock_owned().await;
    let in_force = state.policy.get().filter(|_| state.scope.is_in_force).unwrap_or_default();
    // The chart can enable them and add them in one upgrade, and the old replicas judge that edit.
    let is_being_enabled = edited.annotations().get(RESERVATIONS).is_some_and(|it| it == "enabled");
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

/// Refuses reservations that would break the platform. Returns why that is not known, if it is not.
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

/// An update that leaves the policy as it was, such as a finalizer's removal, is never blocked.
fn edited_policy(scope: &Scope, request: Request<ConfigMap>) -> Option<ConfigMap> {
    let ours = request.is_for("", "ConfigMap")
        && request.operation != Operation::Other
        && scope.namespace.as_ref().is_none_or(|namespace| *namespace == request.namespace);
    let selected =
        |it: &ConfigMap| scope.selector.matches(&labels_from_api(it.metadata.labels.clone()));
    let new = request.object.filter(|new| ours && selected(new))?;
    let as_it_was = |old: ConfigMap| {
        selected(&old) && old.data == new.data && old.binary_data == new.binary_data
    };
    (!request.old_object.is_some_and(as_it_was)).then_some(new)
}

/// Returns the edit's documents, and its warnings.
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

/// Judges the edit in its place among the other ConfigMaps, which are layered by name.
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
    // Only a few are shown, so its own come first.
    by_part.rotate_left(earlier);

    let count: usize = by_part.iter().map(Vec::len).sum();
    let shown = if count > MAX_WARNINGS { MAX_WARNINGS - 1 } else { count };
    let rest = (count > shown)
        .then(|| format!("and {}: see `podplacer check`", counted(count - shown, "more warning")));
    by_part.iter().flatten().take(shown).map(ToString::to_string).chain(rest).collect()
}
