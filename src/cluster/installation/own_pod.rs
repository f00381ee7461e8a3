//! Learns the `tolerationSeconds` of the default tolerations, which the API server gives every Pod.
//! No API reports that setting, so a replica reads it from its own Pod.

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Cluster, Error};
use crate::engine::kubernetes::{
    DefaultTolerations, KnownSeconds, ObjectKind, ObjectRef, OwnerRef, Toleration,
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
}

fn tolerations_of(pod: &Value) -> Vec<Toleration> {
    Vec::deserialize(&pod["spec"]["tolerations"]).unwrap_or_default()
}
