//! A cache that a watch keeps current. The cache is either complete or absent, so nothing is ever
//! decided from a half-filled or stale one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use super::Watch;
use super::subscription::{Subscription, WatchUpdate, Watchable};
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;

/// The objects of one subscription, by name.
pub struct Mirror<V> {
    objects: watch::Receiver<Option<HashMap<Text, Arc<V>>>>,
    _watch: Watch,
}

/// What a mirror knows about one object.
pub enum Cached<V> {
    Present(Arc<V>),
    Absent,
    /// The mirror has not been filled yet, or its watch has failed.
    Unknown,
}

impl<V: Send + Sync + 'static> Mirror<V> {
    /// Starts to mirror `subscription`, storing what `keep` takes from each object. The gauge
    /// `empty` is 1 while there are known to be no objects.
    pub fn start<K: Watchable>(
        subscription: Subscription<K>,
        metrics: &Arc<Metrics>,
        keep: fn(K) -> Arc<V>,
        empty: Gauge,
    ) -> Self {
        let (sender, objects) = watch::channel(None::<HashMap<_, _>>);
        let watch = Watch::start(subscription, metrics, keep, move |update| {
            sender.send_modify(|objects| {
                match (update, objects.as_mut()) {
                    (WatchUpdate::Listed(all), _) => *objects = Some(all.into_iter().collect()),
                    (WatchUpdate::Applied(name, object), Some(known)) => {
                        drop(known.insert(name, object))
                    }
                    (WatchUpdate::Deleted(name), Some(known)) => drop(known.remove(&name)),
                    (WatchUpdate::Lost, _) | (_, None) => *objects = None,
                }
                if let Some(known) = objects {
                    empty.set(known.is_empty().into());
                }
            });
        });
        Self { objects, _watch: watch }
    }

    pub fn get(&self, name: &str) -> Cached<V> {
        match self.objects.borrow().as_ref().map(|objects| objects.get(name)) {
            Some(Some(object)) => Cached::Present(Arc::clone(object)),
            Some(None) => Cached::Absent,
            None => Cached::Unknown,
        }
    }

    /// The names of the objects that pass `test`. `None` while the mirror is not filled.
    pub fn names_where(&self, test: impl Fn(&V) -> bool) -> Option<BTreeSet<Text>> {
        let objects = self.objects.borrow();
        let passing = objects.as_ref()?.iter().filter(|(_, object)| test(object));
        Some(passing.map(|(name, _)| name.clone()).collect())
    }

    pub fn is_synced(&self) -> bool {
        self.objects.borrow().is_some()
    }
}
