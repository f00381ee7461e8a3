//! Keeps up with the Pods of the sets that are being moved. To list a large set for each of its Pods
//! would take quadratic time, so it is listed once, and from then on asked only for its changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, WatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::evict::pods;
use super::examine::{Judge, UNFINISHED};
use super::parse;
use crate::cluster::{Error, call};
use crate::engine::analysis::drift::evict::{JudgedPod, LiveOwner, Siblings};
use crate::engine::kubernetes::OwnerRef;
use crate::engine::text::Text;

/// Up to this many are listed again, which is quicker than the second that the shortest watch takes.
const FEW_PODS: usize = 50;
/// No longer than the evictor's pause, so that each round reads afresh.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// The API server remembers changes for little longer.
const RESUMABLE_FOR: Duration = Duration::from_mins(1);

/// By the set's UID.
#[derive(Default)]
pub struct KnownSets(HashMap<Text, Known>);

struct Known {
    pods: Arc<Siblings>,
    /// The resource version that `pods` is no older than. Only a large set has one.
    version: Option<String>,
    read: Instant,
    /// Not so once a Pod has been evicted.
    is_current: bool,
}

struct Query<'a> {
    judge: &'a Judge<'a>,
    namespace: &'a str,
    set: &'a OwnerRef,
    labels: String,
}

#[derive(Deserialize)]
struct Change<'a> {
    r#type: Text,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl KnownSets {
    pub fn outdate(&mut self) {
        for known in self.0.values_mut() {
            known.is_current = false;
        }
    }

    pub async fn pods(
        &mut self,
        judge: &Judge<'_>,
        namespace: &str,
        (set, owner): (&OwnerRef, &LiveOwner),
    ) -> Result<Arc<Siblings>, Error> {
        self.0.retain(|_, it| {
            it.is_fresh() || (it.version.is_some() && it.read.elapsed() < RESUMABLE_FOR)
        });
        let query = Query { judge, namespace, set, labels: owner.selector().to_string() };
        let known = match self.0.remove(&set.uid) {
            Some(known) if known.is_fresh() => Some(known),
            // The version may have expired. Any other failure shows in the list too.
            Some(Known { pods, version: Some(it), .. }) => query.catch_up(pods, it).await.ok(),
            _ => None,
        };
        let known = match known {
            Some(known) => known,
            None => query.list(owner.replicas() > FEW_PODS).await?,
        };
        let pods = Arc::clone(&known.pods);
        self.0.insert(set.uid.clone(), known);
        Ok(pods)
    }
}

impl Known {
    fn new(pods: Arc<Siblings>, version: Option<String>) -> Self {
        Self { pods, version, read: Instant::now(), is_current: true }
    }

    fn is_fresh(&self) -> bool {
        self.is_current && self.read.elapsed() < FRESH_FOR
    }
}

impl Query<'_> {
    async fn list(&self, is_large: bool) -> Result<Known, Error> {
        let cluster = self.judge.cluster;
        let mut version = None;
        if is_large {
            // It is taken first, since a change that is seen twice does no harm.
            let request = pods(self.namespace).list_metadata(&ListParams::default().limit(1));
            version = Some(version_of(&call("list pods", cluster.send(request)).await?)?);
        }
        let params = ListParams::default().labels(&self.labels).fields(UNFINISHED);
        let mut pages = cluster.list::<Pod>(Some(self.namespace), params);
        let (mut siblings, facts) = (Siblings::new(), &mut self.judge.facts());
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                self.note(&mut siblings, self.judge.pod(json.get(), None, facts).await?);
            }
        }
        Ok(Known::new(siblings.into(), version))
    }

    async fn catch_up(
        &self,
        mut known: Arc<Siblings>,
        mut version: String,
    ) -> Result<Known, Error> {
        let params = WatchParams::default().labels(&self.labels).fields(UNFINISHED).timeout(1);
        let request = pods(self.namespace).watch(&params, &version);
        let changes = call("watch pods", self.judge.cluster.send(request)).await?;
        let (siblings, facts) = (Arc::make_mut(&mut known), &mut self.judge.facts());
        for line in changes.lines() {
            let Change { r#type, object } = parse("a change", line)?;
            if r#type == "ERROR" {
                return Err(Error::new("watch pods", object.get()));
            } else if r#type != "BOOKMARK" {
                let mut pod = self.judge.pod(object.get(), None, facts).await?;
                pod.live.is_ending |= r#type == "DELETED";
                self.note(siblings, pod);
            }
            version = version_of(object.get())?;
        }
        Ok(Known::new(known, Some(version)))
    }

    fn note(&self, siblings: &mut Siblings, pod: JudgedPod) {
        let is_its = pod.live.set.as_ref().is_some_and(|it| it.uid == self.set.uid);
        if is_its && !pod.live.is_ending {
            siblings.insert(pod.live.name.clone(), pod);
        } else {
            siblings.remove(&pod.live.name);
        }
    }
}

fn version_of(json: &str) -> Result<String, Error> {
    Ok(parse::<Versioned>("a resource version", json)?.metadata.resource_version)
}
