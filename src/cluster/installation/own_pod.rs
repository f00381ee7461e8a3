//! Learns the `tolerationSeconds` of the default tolerations, which the API server gives every Pod.
//! No API reports that setting, so it is read from a Pod of podplacer's own.

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Value, json};

use super::find::{Installation, if_permitted};
use crate::cluster::{Cluster, Error};
use crate::engine::kubernetes::{
    DefaultTolerations, KnownSeconds, LabelSelector, ObjectKind, ObjectRef, OwnerRef, Selector,
    Toleration,
};

impl Cluster {
    /// The default tolerations that the API server gave to `pod`. Where the Pod has such a
    /// toleration from its ReplicaSet instead, the setting is unknown and 300 s is assumed.
    pub async fn default_tolerations_of(
        &self,
        namespace: &str,
        pod: &str,
    ) -> Result<DefaultTolerations, Error> {
        let get = async |kind, name: &str| {
            self.object(&ObjectRef { kind, namespace: Some(namespace.into()), name: name.into() })
                .await
        };
        let pod = get(ObjectKind::v1("", "Pod"), pod).await?;
        let owners = Vec::deserialize(&pod["metadata"]["ownerReferences"]).unwrap_or_default();
        let template = match OwnerRef::principal(&owners) {
            Some(owner) if owner.kind == "ReplicaSet" => {
                get(ObjectKind::v1("apps", "ReplicaSet"), &owner.name).await?["spec"]["template"]
                    .take()
            }
            _ => Value::Null,
        };
        let known = KnownSeconds::given_to(&tolerations_of(&pod), &tolerations_of(&template));
        Ok(known.over(DefaultTolerations::default()))
    }

    /// The default tolerations that the replicas of `installation` go by: those that their flags
    /// give, or else those of one of their Pods. 300 s is assumed if the user may see neither.
    pub async fn default_tolerations_in(
        &self,
        installation: &Installation,
    ) -> Result<DefaultTolerations, Error> {
        let Ok(Some(deployment)) = &installation.deployment else {
            return Ok(DefaultTolerations::default());
        };
        let spec = json!(deployment.spec);
        let labels =
            Selector::from(LabelSelector::deserialize(&spec["selector"]).unwrap_or_default());
        let params = ListParams::default().labels(&labels.to_string());
        let pods =
            self.list::<Pod>(deployment.metadata.namespace.as_deref(), params).all::<Value>().await;
        let pods = if_permitted(pods)?.unwrap_or_default();
        let newest = pods.iter().max_by_key(|pod| pod["metadata"]["creationTimestamp"].as_str());
        let given = newest.map(tolerations_of).unwrap_or_default();
        let learnt = KnownSeconds::given_to(&given, &tolerations_of(&spec["template"]));

        let seconds = |flag| installation.flag(flag)?.parse().ok();
        let stated = KnownSeconds {
            not_ready: seconds("--default-not-ready-toleration-seconds"),
            unreachable: seconds("--default-unreachable-toleration-seconds"),
        };
        Ok(stated.over(learnt.over(DefaultTolerations::default())))
    }
}

fn tolerations_of(pod: &Value) -> Vec<Toleration> {
    Vec::deserialize(&pod["spec"]["tolerations"]).unwrap_or_default()
}
