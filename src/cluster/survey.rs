//! What is read before the first Pod. A few lists take the place of thousands of look-ups.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{Cluster, Error};
use crate::engine::analysis::drift::shared;
use crate::engine::analysis::opt_in;
use crate::engine::kubernetes::{Labels, NamespaceFacts, OwnerFacts, OwnerRef};
use crate::engine::policy::{Condition, Policy, Rule};
use crate::engine::text::Text;

/// Up to this many are listed one by one, which spares the rest of the cluster. For more, the
/// requests would cost more than the Pods that they leave out.
const FEW_NAMESPACES: usize = 32;

#[derive(Default)]
pub struct Survey {
    pub namespaces: BTreeMap<Text, Arc<NamespaceFacts>>,
    /// The Jobs and ReplicaSets of those namespaces, by UID.
    owners: HashMap<Text, ListedOwner>,
}

/// [`OwnerFacts`], made small: there may be many more owners than Pods.
struct ListedOwner {
    /// Only those that rules read, so that thousands of owners share one set.
    labels: Arc<Labels>,
    owner: Option<Box<OwnerRef>>,
}

impl Survey {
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

        let keys = owner_label_keys(policy);
        let (mut owners, mut label_sets) = (HashMap::new(), BTreeSet::new());
        for scope in survey.scopes() {
            let listed = cluster.each_owner(scope, |mut metadata| {
                let namespace = metadata.namespace.as_deref().unwrap_or_default();
                if survey.namespaces.contains_key(namespace) {
                    let uid = metadata.uid.take().unwrap_or_default();
                    let OwnerFacts { mut labels, owner } = metadata.into();
                    labels.retain(|key, _| keys.contains(key.as_str()));
                    let labels = shared(&mut label_sets, labels);
                    owners.insert(uid.into(), ListedOwner { labels, owner: owner.map(Box::new) });
                }
            });
            listed.await?;
        }
        Ok(Self { owners, ..survey })
    }

    /// The namespaces to list objects in, where `None` is the whole cluster.
    pub fn scopes(&self) -> Vec<Option<&str>> {
        if self.namespaces.len() > FEW_NAMESPACES {
            return vec![None];
        }
        self.namespaces.keys().map(|name| Some(name.as_str())).collect()
    }

    /// `None` if it is of another kind, gone, or newer than the survey.
    pub fn owner(&self, owner: &OwnerRef) -> Option<Arc<OwnerFacts>> {
        let ListedOwner { labels, owner } = self.owners.get(&owner.uid)?;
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
    selectors.flat_map(|selector| selector.0.iter()).map(|it| it.key.as_str()).collect()
}
