//! The Event that tells a policy ConfigMap's owner of an invalid edit.

use k8s_openapi::api::core::v1::{Event, EventSource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::history::History;
use super::last_good;
use crate::engine::policy::short_hash;

pub fn invalid_policy_event(History { latest, standing, .. }: &History) -> Event {
    let in_force = if standing.good.is_some() {
        "The last good version stays in force"
    } else {
        "No version of this ConfigMap is in force"
    };
    let now = Some(Time(jiff::Timestamp::now()));
    // Every replica picks the same name, so each problem with an edit has one Event.
    let problem = standing.problem().map(ToString::to_string).unwrap_or_default();
    let (uid, revision) = (latest.uid().unwrap_or_default(), last_good::revision(latest));
    let name = format!("{uid}.{revision}.{}", short_hash([&problem]));
    Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        involved_object: latest.object_ref(&()),
        type_: Some("Warning".into()),
        reason: Some("InvalidPolicy".into()),
        message: Some(format!("{in_force}. {problem}")),
        source: Some(EventSource { component: Some("podplacer".into()), host: None }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    }
}
