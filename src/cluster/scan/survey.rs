//! The namespaces and Pod owners that a scan lists before it judges the first Pod. A few lists take
//! the place of thousands of look-ups.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{DaemonSet, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::ReplicationController;
use kube::api::ListParams;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::cluster::read::Pages;
use crate::cluster::{Cluster, Error};
use crate::engine::analysis::drift::shared;
use crate::engine::analysis::opt_in;
use crate::engine::analysis::renewal::PodTemplate;
use crate::engine::kubernetes::{Labels, NamespaceFacts, OwnerFacts, OwnerRef};
use crate::engine::policy::{Condition, Policy, Rule};
use crate::engine::text::Text;

/// Up to this many namespaces are listed one by one, which spares the rest of the cluster. With
/// more, one list of the whole cluster is cheaper.
const FEW_NAMESPACES: usize = 32;

/// The namespaces that a scan covers, and the owners of Pods in them.
#[derive(Default)]
pub struct Survey {
    pub namespaces: BTreeMap<Text, Arc<NamespaceFacts>>,
    /// The objects of those namespaces that make Pods from a template, by UID.
    owners: HashMap<Text, ListedOwner>,
    /// The revision of each StatefulSet's template, by UID.
    revisions: HashMap<Text, Text>,
    /// A warning for each kind of owner that the user has no right to list.
    pub warnings: BTreeSet<String>,
}

/// A compact form of [`OwnerFacts`], since there may be many more owners than Pods.
struct ListedOwner {
    /// The owner's labels that some rule reads. The others are dropped, so that thousands of owners
    /// share one set.
    labels: Arc<Labels>,
    owner: Option<Box<OwnerRef>>,
    /// The owner's pod template. `None` for a completed Job, since a cluster may keep very many of
    /// those.
    template: Option<PodTemplate>,
}

#[derive(Deserialize)]
struct StoredOwner<'a> {
    metadata: OwnerMetadata,
    #[serde(borrow)]
    spec: OwnerSpec<'a>,
    #[serde(default)]
    status: OwnerStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerMetadata {
    namespace: Text,
    uid: Text,
    labels: Labels,
    owner_references: Vec<OwnerRef>,
}

#[derive(Deserialize)]
struct OwnerSpec<'a> {
    #[serde(borrow)]
    template: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnerStatus {
    completion_time: Option<IgnoredAny>,
    update_revision: Option<Text>,
}

/// Collects owners as they are listed, and stores equal labels and templates only once.
#[derive(Default)]
struct OwnerList<'a> {
    label_keys: BTreeSet<&'a str>,
    label_sets: BTreeSet<Arc<Labels>>,
    templates: HashSet<PodTemplate>,
    revisions: HashMap<Text, Text>,
    owners: HashMap<Text, ListedOwner>,
}

impl OwnerList<'_> {
    async fn read(&mut self, mut pages: Pages, survey: &Survey) -> Result<(), Error> {
        while let Some(page) = pages.next::<StoredOwner>().await? {
            let in_survey =
                |owner: &StoredOwner| survey.namespaces.contains_key(&owner.metadata.namespace);
            page.into_iter().filter(in_survey).for_each(|owner| self.add(owner));
        }
        Ok(())
    }

    fn add(&mut self, StoredOwner { metadata, spec, status }: StoredOwner) {
        let OwnerMetadata { uid, mut labels, owner_references, .. } = metadata;
        labels.retain(|key, _| self.label_keys.contains(key.as_str()));
        let template = spec.template.filter(|_| status.completion_time.is_none());
        let template = template.and_then(|json| PodTemplate::read(json.get())).map(|template| {
            let known = self.templates.get(&template).cloned().unwrap_or(template);
            self.templates.insert(known.clone());
            known
        });
        let owner = OwnerRef::principal(&owner_references).cloned().map(Box::new);
        let labels = shared(&mut self.label_sets, labels);
        self.revisions.extend(status.update_revision.map(|revision| (uid.clone(), revision)));
        self.owners.insert(uid, ListedOwner { labels, owner, template });
    }
}

impl Survey {
    /// Lists the namespaces that `selector` matches, and the owners in them. With `assumes_opt_in`,
    /// every such namespace is treated as if it had opted in.
    pub async fn take(
        cluster: &Cluster,
        policy: &Policy,
        selector: &str,
        assumes_opt_in: bool,
    ) -> Result<Self, Error> {
        let mut survey = Self::default();
        let namespaces = cluster.each_namespace(selector, |mut metadata| {
            let name = metadata.name.take().unwrap_or_default();
            let mut facts = metadata.into();
            if assumes_opt_in {
                opt_in::assume(&mut facts);
            }
            survey.namespaces.insert(name.into(), Arc::new(facts));
        });
        namespaces.await?;

        let mut list = OwnerList { label_keys: owner_label_keys(policy), ..OwnerList::default() };
        let mut warnings = BTreeSet::new();
        for scope in survey.scopes() {
            let all = ListParams::default;
            list.read(cluster.list::<Job>(scope, all()), &survey).await?;
            list.read(cluster.list::<ReplicaSet>(scope, all()), &survey).await?;
            // Rules never look up owners of these kinds, so they are listed only for their
            // templates.
            for (kind, pages) in [
                ("StatefulSet", cluster.list::<StatefulSet>(scope, all())),
                ("DaemonSet", cluster.list::<DaemonSet>(scope, all())),
                ("ReplicationController", cluster.list::<ReplicationController>(scope, all())),
            ] {
                match list.read(pages, &survey).await {
                    Err(error) if error.is_forbidden() => _ = warnings.insert(format!(
                        "{kind}s may not be listed, so another mutator's values pass for their Pods' own"
                    )),
                    read => read?,
                }
            }
        }
        Ok(Self { owners: list.owners, revisions: list.revisions, warnings, ..survey })
    }

    /// The namespaces to list objects in, where `None` is the whole cluster.
    pub fn scopes(&self) -> Vec<Option<&str>> {
        if self.namespaces.len() > FEW_NAMESPACES {
            return vec![None];
        }
        self.namespaces.keys().map(|name| Some(name.as_str())).collect()
    }

    pub fn template(&self, owner: &OwnerRef) -> Option<&PodTemplate> {
        self.owners.get(&owner.uid)?.template.as_ref()
    }

    /// Whether `owner` has the very template that a Pod with this `revision` label was made from.
    /// A StatefulSet's template may have been edited since.
    pub fn has_template_of(&self, owner: &OwnerRef, revision: Option<&Text>) -> bool {
        self.template(owner).is_some()
            && self.revisions.get(&owner.uid).is_none_or(|current| Some(current) == revision)
    }

    /// The facts that rules read about `owner`. `None` unless the owner is a Job or a ReplicaSet
    /// that the survey has seen.
    pub fn owner(&self, owner: &OwnerRef) -> Option<Arc<OwnerFacts>> {
        let listed = self.owners.get(&owner.uid).filter(|_| owner.is_looked_up());
        let ListedOwner { labels, owner, .. } = listed?;
        Some(Arc::new(OwnerFacts {
            labels: Labels::clone(labels),
            owner: owner.as_deref().cloned(),
        }))
    }
}

fn owner_label_keys(policy: &Policy) -> BTreeSet<&str> {
    let conditions = policy.rules().flat_map(Rule::conditions);
    let selectors = conditions.filter_map(|condition| match condition {
        Condition::Owner(owner) => owner.selector.as_ref(),
        _ => None,
    });
    selectors
        .flat_map(|selector| selector.0.iter())
        .map(|requirement| requirement.key.as_str())
        .collect()
}
