//! `POST /preview`: tells whoever applies a Deployment, StatefulSet, DaemonSet or CronJob what its
//! Pods will get. The answer has only warnings, and counts in no metric of decisions or rules.

use serde_json::Value;
use serde_json::value::RawValue;

use super::rejection::{Rejection, Undecided};
use super::state::State;
use crate::engine::cel::RemovableTaints;
use crate::engine::json;
use crate::engine::kubernetes::{Facts, NextPod, OwnerRef, UNKNOWN, Workload};
use crate::engine::placement::{Judged, Notice, Options};
use crate::engine::policy::{Policy, Reservation};
use crate::engine::text::clipped;
use crate::server::admission::{MAX_WARNINGS, Request, Response};

const KINDS: [(&str, &str); 4] =
    [("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"), ("batch", "CronJob")];
/// The largest object that is previewed. Its JSON tree takes up to 40 times as much memory.
const MAX_BYTES: usize = 1 << 20;

pub async fn review(state: &State, body: &str) -> Result<Vec<u8>, Rejection> {
    let request = Request::<&RawValue>::parse(body)?;
    let (uid, namespace) = (request.uid.as_str(), request.namespace.as_str());
    let Some((itself, next_pod)) = next_pod_in(&request) else {
        return Ok(Response::allow().to_review(uid));
    };
    let fates = fates(state, &next_pod, namespace).await;
    let workload = format!("{}/{}", itself.kind, itself.name);
    // The log only counts the warnings, since they may quote the Pod's environment or arguments.
    let warnings = fates.as_ref().ok().map(Vec::len);
    let error = fates.as_ref().err().map(ToString::to_string);
    tracing::info!(uid, namespace, workload, warnings, error, "preview");

    // Helm does not say which object a warning is about.
    let named = |fate| format!("the Pods of {} {} {fate}", itself.kind, itself.name);
    let warnings = fates.map_err(Rejection::Undecided)?.into_iter().map(named);
    Ok(Response::allow().with_warnings(warnings).to_review(uid))
}

/// A reference to the workload in `request`, and its next Pod.
fn next_pod_in(request: &Request<&RawValue>) -> Option<(OwnerRef, NextPod)> {
    let (group, kind) = KINDS.into_iter().find(|(group, kind)| request.is_for(group, kind))?;
    let json = request.object.map(RawValue::get).filter(|json| json.len() <= MAX_BYTES)?;
    let object: Value = serde_json::from_str(json).ok()?;
    let text = |field: &str| clipped(object["metadata"][field].as_str().unwrap_or_default());
    let name = Some(text("name")).filter(|name| !name.is_empty());
    let name = name.unwrap_or_else(|| text("generateName") + UNKNOWN);
    let itself = OwnerRef::to(&format!("{group}/v1"), kind, &name);
    Some((itself.clone(), NextPod::of(itself, &object)))
}

/// The refusal or the warnings that `next_pod` will get, each as the end of a sentence.
async fn fates(
    state: &State,
    next_pod: &NextPod,
    namespace: &str,
) -> Result<Vec<String>, Undecided> {
    let pod = match next_pod.workload(namespace) {
        Ok(pod) => pod,
        Err(excess) if json::is_over_bound(&excess) => {
            return Ok(vec![format!("cannot be placed, since they have {excess}")]);
        }
        // Refusing a malformed template is the API server's job.
        Err(_) => return Ok(vec![]),
    };
    let policy = state.policy.get().ok_or(Undecided::NoPolicy)?;
    let facts =
        &mut Facts { owners: next_pod.owners.clone(), ..Facts::new(state.default_tolerations) };
    let options =
        Options { audit: true, reservations: Some(Judged::AsPlaced), ..Options::default() };
    let Some(decision) = state.decide(&policy, &pod, facts, options).await? else {
        return Ok(vec![]);
    };

    let warned_of = warned_of_by_the_api_server(&policy, &pod, facts);
    if let Some(denial) = decision.denial() {
        let is_told = denial.is_by_reservation() && warned_of.iter().any(|told| !told.audit);
        return Ok(Vec::from_iter((!is_told).then(|| format!("will be refused: {denial}"))));
    }
    let is_news = |notice: &&Notice| {
        !matches!(notice, Notice::Breach(breach)
            if warned_of.iter().any(|told| std::ptr::eq(*told, breach.reservation)))
    };
    let news = decision.notices.iter().filter(is_news).take(MAX_WARNINGS);
    Ok(news.map(|notice| format!("will get a warning: {notice}")).collect())
}

/// The reservations that the policy from `cel::warning` warns of, so that nothing is said twice.
/// That policy sees only the template, and not what a rule or a runtime class adds or removes.
fn warned_of_by_the_api_server<'p>(
    policy: &'p Policy,
    pod: &Workload,
    facts: &Facts,
) -> Vec<&'p Reservation> {
    let (tolerations, has_node_name) = (&pod.scheduling.tolerations, pod.node_name.is_some());
    let is_broken = |reservation: &&Reservation| {
        matches!(reservation.breach(tolerations.iter(), has_node_name, pod, facts), Ok(Some(_)))
    };
    let mut broken: Vec<_> = policy.reservations().filter(is_broken).collect();
    let is_daemon = pod.owners.iter().any(|owner| owner.kind == "DaemonSet");
    if !broken.is_empty() && !is_daemon && !has_node_name {
        let removable = RemovableTaints::of(policy.reservation_set(), policy.rules());
        broken.retain(|reservation| !removable.include(reservation));
    }
    broken
}
