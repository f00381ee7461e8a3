//! Single objects, for `explain`.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use serde_json::{Value, json};

use super::{Cluster, Error, call};
use crate::engine::kubernetes::{Kind, NamespaceFacts};

impl Cluster {
    /// As `kubectl get -o json` shows it, with the fields that are newer than we are.
    pub async fn workload(&self, kind: Kind, namespace: &str, name: &str) -> Result<Value, Error> {
        let resource = match kind {
            Kind::Pod => ApiResource::erase::<Pod>(&()),
            Kind::Job => ApiResource::erase::<Job>(&()),
        };
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &resource);
        let mut object = call(format!("get {kind:?} {namespace}/{name}"), api.get(name)).await?;
        object.metadata.managed_fields = None;
        Ok(json!(object))
    }

    pub async fn namespace(&self, name: &str) -> Result<NamespaceFacts, Error> {
        let api = Api::<Namespace>::all(self.client.clone());
        Ok(call(format!("get namespace {name}"), api.get_metadata(name)).await?.metadata.into())
    }
}
