//! A cache that a watch keeps current. It is whole or it is absent, so nothing is ever decided from
//! one that is half filled or stale.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use super::watch::{News, Subscription, Watch, Watchable};
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;

pub struct Mirror<V> {
    objects: watch::Receiver<Option<HashMap<Text, Arc<V>>>>,
    _watch: Watch,
}

pub enum Cached<V> {
    Present(Arc<V>),
    Absent,
    Unknown,
}

impl<V: Send + Sync + 'static> Mirror<V> {
    /// `empty` is kept at 1 while there is known to be no object.
    pub fn start<K: Watchable>(
        subscription: Subscription<K>,
        metrics: &Arc<Metrics>,
        keep: fn(K) -> Arc<V>,
        empty: Gauge,
    ) -> Self {
        let (sender, objects) = watch::channel(None::<HashMap<_, _>>);
        let watch = Watch::start(subscription, metrics, keep, move |news| {
            sender.send_modify(|objects| {
                match (news, objects.as_mut()) {
                    (News::Listed(all), _) => *objects = Some(all.into_iter().collect()),
                    (News::Applied(name, object), Some(known)) => drop(known.insert(name, object)),
                    (News::Deleted(name), Some(known)) => drop(known.remove(&name)),
                    (News::Lost, _) | (_, None) => *objects = None,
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

    pub fn names_where(&self, test: impl Fn(&V) -> bool) -> Option<BTreeSet<Text>> {
        let objects = self.objects.borrow();
        Some(objects.as_ref()?.iter().filter(|(_, it)| test(it)).map(|it| it.0.clone()).collect())
    }

    pub fn is_synced(&self) -> bool {
        self.objects.borrow().is_some()
    }
}
