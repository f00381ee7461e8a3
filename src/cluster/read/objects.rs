//! Single objects, for `explain`, and what it takes to judge a stored Pod by its owner's template.

use std::collections::btree_map::Entry;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use serde_json::{Value, json};

use super::{Cluster, Error, Lookups, call, patient_deadline};
use crate::engine::analysis::renewal::{PodTemplate, Renewal};
use crate::engine::kubernetes::{Facts, NamespaceFacts, ObjectRef, OwnerRef, Syntax, Workload};
use crate::engine::text::printable;

impl Cluster {
    /// As `kubectl get -o json` shows it, with the fields that are newer than we are.
    pub async fn object(&self, wanted: &ObjectRef) -> Result<Value, Error> {
        let ObjectRef { kind, namespace, name } = wanted;
        let action = format!("get {}", printable(wanted));
        // They may come from a manifest, and go into a URL.
        if !namespace.iter().chain([name]).all(|it| Syntax::DnsSubdomain.allows(it)) {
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

    /// `None` if the owner is gone, or is of a kind that has no pod template.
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

    /// Whether the API server has a registration of podplacer's, under whatever name.
    pub async fn calls_podplacer(&self) -> Result<bool, Error> {
        let mut pages = self.list::<MutatingWebhookConfiguration>(None, ListParams::default());
        while let Some(page) = pages.next::<Value>().await? {
            let mut webhooks = page.iter().filter_map(|each| each["webhooks"].as_array()).flatten();
            if webhooks.any(|webhook| webhook["name"] == "enabled.podplacer.io") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn namespace(&self, name: &str) -> Result<NamespaceFacts, Error> {
        let api = Api::<Namespace>::all(self.client.clone());
        Ok(call(format!("get namespace {name}"), api.get_metadata(name)).await?.metadata.into())
    }
}

impl Lookups {
    /// The Pod that an owner with this `template` would make in the place of `pod`.
    pub async fn renew<'a>(
        &self,
        pod: Workload<'a>,
        template: Option<&PodTemplate>,
        facts: &mut Facts,
    ) -> Result<Renewal<'a>, Error> {
        if template.is_some() {
            self.learn_classes(&pod, facts).await?;
        }
        Ok(Renewal::of(pod, template, facts))
    }

    /// Adds to `facts` the classes that `pod` names.
    pub(super) async fn learn_classes(
        &self,
        pod: &Workload<'_>,
        facts: &mut Facts,
    ) -> Result<(), Error> {
        let known = facts.classes.get_or_insert_default();
        for class in pod.scheduling.classes() {
            if let Entry::Vacant(entry) = known.entry(class) {
                let found = self.class(entry.key(), patient_deadline()).await?;
                entry.insert(found);
            }
        }
        Ok(())
    }
}
