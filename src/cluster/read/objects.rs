//! Reads single objects.

use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, GetParams, GroupVersionKind};
use kube::core::Request;
use kube::{Api, Resource};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Error, call};
use crate::engine::analysis::renewal::PodTemplate;
use crate::engine::kubernetes::{NamespaceFacts, ObjectRef, OwnerRef, Syntax};
use crate::engine::text::printable;

impl Cluster {
    /// Fetches an object as `kubectl get -o json` shows it, including fields that podplacer does
    /// not know.
    pub async fn object(&self, wanted: &ObjectRef) -> Result<Value, Error> {
        let ObjectRef { kind, namespace, name } = wanted;
        let action = format!("get {}", printable(wanted));
        // The names may come from a manifest, and go into a URL.
        if !namespace.iter().chain([name]).all(|part| Syntax::DnsSubdomain.allows(part)) {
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

    /// Fetches one object as JSON. `None` if the object does not exist.
    pub(in crate::cluster) async fn read<K: Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<String>, Error> {
        // The name may come from whoever wrote the Pod, and goes into a URL.
        if !Syntax::DnsSubdomain.allows(name) {
            return Ok(None);
        }
        let request = Request::new(K::url_path(&(), namespace)).get(name, &GetParams::default());
        match call(format!("get {} {name}", K::kind(&())), self.send(request)).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Sends a request that kube has built, and returns the text of the answer.
    pub(in crate::cluster) async fn send(
        &self,
        request: Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> kube::Result<String> {
        self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await
    }

    /// Fetches the pod template of a Pod's `owner`. `None` if the owner is gone, or is of a kind
    /// that has no pod template.
    pub async fn template_of(
        &self,
        namespace: &str,
        owner: &OwnerRef,
    ) -> Result<Option<PodTemplate>, Error> {
        let kind = PodTemplate::kind_of(owner).filter(|_| Syntax::DnsSubdomain.allows(&owner.name));
        let Some(kind) = kind else { return Ok(None) };
        let wanted =
            ObjectRef { kind, namespace: Some(namespace.into()), name: owner.name.to_string() };
        match self.object(&wanted).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => Ok(PodTemplate::of_owner(owner, &found?)),
        }
    }

    pub async fn namespace(&self, name: &str) -> Result<NamespaceFacts, Error> {
        let api = Api::<Namespace>::all(self.client.clone());
        Ok(call(format!("get namespace {name}"), api.get_metadata(name)).await?.metadata.into())
    }
}
