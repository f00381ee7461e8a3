//! The next Pod of a Deployment, StatefulSet, DaemonSet or CronJob.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::Error;
use serde_json::Value;

use super::{Kind, Lineage, OwnerRef, Workload};
use crate::engine::kubernetes::OwnerFacts;

pub struct NextPod {
    json: String,
    /// The Job or ReplicaSet that will own the Pod, in the form of `Facts::owners`. It may not
    /// exist yet, so it cannot be looked up.
    pub owners: Vec<(OwnerRef, Option<Arc<OwnerFacts>>)>,
}

impl NextPod {
    /// The Pod that the controller of `object` will make. `itself` is a reference to `object`.
    pub fn of(itself: OwnerRef, object: &Value) -> Self {
        let template = &object.pointer("/spec/jobTemplate").unwrap_or(object)["spec"]["template"];
        let lineage = Lineage::built_in(itself, object);
        let json = lineage.pod(template).to_string();
        let owner = lineage.owner_metadata(template);
        let owner = owner.and_then(|metadata| ObjectMeta::deserialize(metadata).ok());
        let owner = owner.map(|metadata| (lineage.owner, Some(Arc::new(metadata.into()))));
        Self { json, owners: Vec::from_iter(owner) }
    }

    /// Fails if the template is malformed or past a limit.
    pub fn workload(&self, namespace: &str) -> serde_json::Result<Workload<'_>> {
        Workload::new(Kind::Pod, namespace, serde_json::from_str(&self.json)?, &self.json)
            .ok_or_else(|| serde_json::Error::missing_field("spec"))
    }
}
