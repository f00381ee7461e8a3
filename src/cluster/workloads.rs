//! Single objects, for `explain`.

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};

use super::{Cluster, Error, call};
use crate::engine::kubernetes::{NamespaceFacts, ObjectRef, Syntax};
use crate::engine::text::printable;

impl Cluster {
    /// As `kubectl get -o json` shows it, with the fields that are newer than we are.
    pub async fn object(&self, wanted: &ObjectRef) -> Result<Value, Error> {
        let ObjectRef { kind, namespace, name } = wanted;
        let action = format!("get {}", printable(wanted));
        // They may come from a manifest, and go into a URL.
        if !namespace.iter().chain([name]).all(|it| Syntax::DnsSubdomain.allows(it)) {
            return Err(Error::new(action, "no object can have that name"));
        }
        let kind =
            ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group, kind.version, kind.name));
        let api: Api<DynamicObject> = match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind),
            None => Api::all_with(self.client.clone(), &kind),
        };
        let mut object = call(action, api.get(name)).await?;
        object.metadata.managed_fields = None;
        Ok(json!(object))
    }

    pub async fn namespace(&self, name: &str) -> Result<NamespaceFacts, Error> {
        let api = Api::<Namespace>::all(self.client.clone());
        Ok(call(format!("get namespace {name}"), api.get_metadata(name)).await?.metadata.into())
    }
}
