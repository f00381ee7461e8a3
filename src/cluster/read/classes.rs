//! Lists runtime classes and priority classes.

use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use kube::api::{ListParams, ObjectMeta};
use serde::Deserialize;

use crate::cluster::{Cluster, Error};
use crate::engine::kubernetes::{Class, ClassFacts, ClassKind, Facts};

#[derive(Deserialize)]
struct ListedClass {
    metadata: ObjectMeta,
    #[serde(flatten)]
    facts: ClassFacts,
}

impl Cluster {
    /// Facts that hold every class of these `kinds`.
    pub(in crate::cluster) async fn classes(&self, kinds: &[ClassKind]) -> Result<Facts, Error> {
        let mut facts = Facts::default();
        let known = facts.classes.get_or_insert_default();
        for kind in kinds {
            let pages = match kind {
                ClassKind::Runtime => self.list::<RuntimeClass>(None, ListParams::default()),
                ClassKind::Priority => self.list::<PriorityClass>(None, ListParams::default()),
            };
            for ListedClass { metadata, facts } in pages.all().await? {
                let name = metadata.name.unwrap_or_default().into();
                known.insert(kind.named(&name), Class::Found(facts.into()));
            }
        }
        Ok(facts)
    }
}
