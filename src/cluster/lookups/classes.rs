//! Runtime and priority classes. Most clusters' Pods have none in play, so a kind is watched only
//! from the first time that one of its classes has been read.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::Config;
use kube::{Api, Client};
use prometheus_client::metrics::gauge::Gauge;

use crate::cluster::watch::{Cached, Mirror, Subscription};
use crate::engine::kubernetes::{ClassFacts, ClassKind};
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;

/// The `RuntimeClasses` or the `PriorityClasses` of a cluster, with a cache that starts on demand.
pub struct Classes {
    pub api: Api<DynamicObject>,
    /// The kind's name in lower case, for messages and metrics.
    pub resource: String,
    mirror: OnceLock<Mirror<ClassFacts>>,
}

impl Classes {
    pub fn new(client: &Client, kind: ClassKind) -> Self {
        let (group, kind) = kind.group_and_kind();
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
        let api = Api::all_with(client.clone(), &resource);
        Self { api, resource: kind.to_lowercase(), mirror: OnceLock::new() }
    }

    /// The class `name`, if the cache has it. `None` does not prove that the class is missing,
    /// since the class may be newer than the cache.
    pub fn cached(&self, name: &str) -> Option<Arc<ClassFacts>> {
        match self.mirror.get()?.get(name) {
            Cached::Present(facts) => Some(facts),
            Cached::Absent | Cached::Unknown => None,
        }
    }

    /// The names of the classes that are marked `globalDefault`. This starts the watch, and returns
    /// `None` until the classes have been listed.
    pub fn global_defaults(&self, metrics: &Arc<Metrics>) -> Option<BTreeSet<Text>> {
        self.watch(metrics);
        self.mirror.get()?.names_where(|class| class.global_default)
    }

    /// Starts to cache the classes, unless that has been done.
    pub fn watch(&self, metrics: &Arc<Metrics>) {
        self.mirror.get_or_init(|| {
            let name = format!("{}es", self.resource);
            let subscription =
                Subscription { name, api: self.api.clone(), config: Config::default() };
            Mirror::start(subscription, metrics, facts_of, Gauge::default())
        });
    }
}

/// Takes from a class the facts that decisions use. The API server has validated the class, so it
/// always has the expected shape.
pub fn facts_of(class: DynamicObject) -> Arc<ClassFacts> {
    Arc::new(serde_json::from_value(class.data).unwrap_or_default())
}
