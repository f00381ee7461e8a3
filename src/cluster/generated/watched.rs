//! Reads, writes and watches one cluster-wide object by name. RBAC gives podplacer no right to any
//! other object of its kind.

use std::sync::Arc;
use std::time::Duration;

use kube::Api;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams,
    Preconditions,
};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::cluster::watch::{Subscription, Watch};
use crate::cluster::{Cluster, Error, call, call_within};
use crate::runtime::metrics::Metrics;

/// The deadline for writing a policy. It is long because the API server compiles a policy before
/// storing it.
const WRITE_TIMEOUT: Duration = Duration::from_secs(17);
const MANAGER: &str = "podplacer";

pub struct Watched {
    api: Api<DynamicObject>,
    name: String,
    /// The object's kind and name, for error messages.
    title: String,
    _watch: Watch,
}

impl Watched {
    /// Starts to watch the object `name`. `changed` is notified whenever the object may have
    /// changed.
    pub fn new(
        cluster: &Cluster,
        kind: &GroupVersionKind,
        name: &str,
        metrics: &Arc<Metrics>,
        changed: &Arc<Notify>,
    ) -> Self {
        let api = Api::all_with(cluster.client.clone(), &ApiResource::from_gvk(kind));
        let subscription =
            Subscription::one(format!("{}/{name}", kind.kind.to_lowercase()), api.clone(), name);
        let changed = Arc::clone(changed);
        let watch = Watch::start(subscription, metrics, drop, move |_| changed.notify_one());
        Self { api, name: name.to_owned(), title: format!("{} {name}", kind.kind), _watch: watch }
    }

    pub async fn read(&self) -> Result<Option<Value>, Error> {
        Ok(call(format!("read {}", self.title), self.api.get_opt(&self.name))
            .await?
            .map(|object| json!(object)))
    }

    /// Creates the object by server-side apply, which RBAC can limit to one name.
    pub async fn create(&self, object: &Value) -> Result<(), Error> {
        let (params, patch) = (PatchParams::apply(MANAGER).force(), Patch::Apply(object));
        let request = self.api.patch(&self.name, &params, &patch);
        call_within(WRITE_TIMEOUT, format!("create {}", self.title), request).await.map(drop)
    }

    /// Replaces the whole object, so that fields which someone has added go too. The write fails if
    /// `stored` is out of date.
    pub async fn replace(&self, stored: &Value, object: &Value) -> Result<(), Error> {
        let mut object: DynamicObject =
            serde_json::from_value(object.clone()).expect("we generated it");
        object.metadata.resource_version = version_of(stored);
        let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
        let request = self.api.replace(&self.name, &params, &object);
        call_within(WRITE_TIMEOUT, format!("update {}", self.title), request).await.map(drop)
    }

    /// Applies `changes` to the object as a merge patch.
    pub async fn amend(&self, changes: &Value) -> Result<(), Error> {
        let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
        let patch = Patch::Merge(changes);
        let request = self.api.patch(&self.name, &params, &patch);
        call(format!("update {}", self.title), request).await.map(drop)
    }

    pub async fn delete(&self, stored: &Value) -> Result<(), Error> {
        let params = DeleteParams::default()
            .preconditions(Preconditions { resource_version: version_of(stored), uid: None });
        match call(format!("delete {}", self.title), self.api.delete(&self.name, &params)).await {
            // Another replica has already deleted the object.
            Err(error) if error.is_not_found() => Ok(()),
            result => result.map(drop),
        }
    }
}

fn version_of(object: &Value) -> Option<String> {
    object["metadata"]["resourceVersion"].as_str().map(Into::into)
}
