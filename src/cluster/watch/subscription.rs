//! What a watch is asked to follow, and what it reports.

use std::fmt::Debug;

use kube::runtime::watcher::Config;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::engine::text::Text;

pub trait Watchable: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static {}

impl<K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static> Watchable for K {}

/// Which objects to watch.
pub struct Subscription<K> {
    /// The watch's name in the log and the metrics.
    pub name: String,
    pub api: Api<K>,
    /// The selectors and the page size. The other settings are not used.
    pub config: Config,
}

impl<K> Subscription<K> {
    /// Subscribes to the one object called `object`, so that RBAC need not allow any other.
    pub fn one(name: impl Into<String>, api: Api<K>, object: &str) -> Self {
        let config = Config::default().fields(&format!("metadata.name={object}"));
        Self { name: name.into(), api, config }
    }
}

/// What a watch reports to its user. Each object comes with its name.
pub enum WatchUpdate<V> {
    /// The complete list of objects, which replaces all that was reported before.
    Listed(Vec<(Text, V)>),
    Applied(Text, V),
    Deleted(Text),
    /// The watch has failed. Changes go unseen until the next `Listed`.
    Lost,
}
