//! Finds one namespace, owner, Deployment or class: in its cache if possible, and else by a GET.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;

use super::classes::facts_of;
use super::{Lookups, deployment};
use crate::cluster::watch::Cached;
use crate::cluster::{Deadline, Error};
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::kubernetes::{
    Class, ClassRef, DeploymentRef, NamespaceFacts, OwnerFacts, OwnerRef, Scheduling, Syntax,
};

impl Lookups {
    /// The facts of the namespace `name`. A namespace that does not exist has no labels.
    pub async fn namespace(
        &self,
        name: &str,
        deadline: Deadline,
    ) -> Result<Arc<NamespaceFacts>, Error> {
        // The cache lags, so it is trusted only when it says that the namespace has opted in.
        if let Some(Cached::Present(facts)) =
            self.mirrors.load().namespaces.as_ref().map(|mirror| mirror.get(name))
            && OptIn::of(name, Some(&facts), None) == OptIn::Yes
        {
            return Ok(facts);
        }
        // The name comes from whoever sent the review, and goes into a URL.
        if !Syntax::DnsLabel.allows(name) {
            return Ok(Arc::default());
        }
        let api = Api::<Namespace>::all(self.client.clone());
        let found = self.get("namespace", name, deadline, api.get_metadata_opt(name)).await?;
        Ok(Arc::new(found.map(|namespace| namespace.metadata.into()).unwrap_or_default()))
    }

    /// Fetches the Job or ReplicaSet that `owner` refers to. `None` if no object has that name and
    /// UID.
    pub(super) async fn owner(
        &self,
        namespace: &str,
        owner: &OwnerRef,
        deadline: Deadline,
    ) -> Result<Option<Arc<OwnerFacts>>, Error> {
        // Both names come from whoever sent the review, and go into a URL.
        if !Syntax::DnsLabel.allows(namespace) || !Syntax::DnsSubdomain.allows(&owner.name) {
            return Ok(None);
        }
        let client = self.client.clone();
        let request = async {
            Ok(if owner.is_job() {
                let api = Api::<Job>::namespaced(client, namespace);
                api.get_metadata_opt(&owner.name).await?.map(|object| object.metadata)
            } else {
                let api = Api::<ReplicaSet>::namespaced(client, namespace);
                api.get_metadata_opt(&owner.name).await?.map(|object| object.metadata)
            })
        };
        let name = format!("{}/{}", owner.kind, owner.name);
        let found = self.get("owner", &name, deadline, request).await?;
        let same = found.filter(|metadata| metadata.uid.as_deref() == Some(&owner.uid));
        Ok(same.map(|metadata| Arc::new(metadata.into())))
    }

    /// The scheduling fields of a Deployment's pod template. `None` if the Deployment does not
    /// exist.
    pub async fn deployment(
        &self,
        name: &DeploymentRef,
        deadline: Deadline,
    ) -> Result<Option<Arc<Scheduling>>, Error> {
        match self.mirrors.load().deployments.get(name).map(|mirror| mirror.get(&name.name)) {
            Some(Cached::Present(facts)) => return Ok(Some(facts)),
            Some(Cached::Absent) => return Ok(None),
            Some(Cached::Unknown) | None => {}
        }
        let api = deployment::api(&self.client, &name.namespace);
        let found =
            self.get("deployment", &name.to_string(), deadline, api.get_opt(&name.name)).await?;
        Ok(found.map(|deployment| Arc::new(deployment.into())))
    }

    /// Finds a `RuntimeClass` or `PriorityClass`. A class that podplacer has no right to read is
    /// assumed to exist.
    pub async fn class(&self, class: &ClassRef, deadline: Deadline) -> Result<Class, Error> {
        let (classes, name) = (&self.classes[&class.kind], &class.name);
        if let Some(facts) = classes.cached(name) {
            return Ok(Class::Found(facts));
        }
        // The name may come from whoever wrote the workload, and goes into a URL.
        if !Syntax::DnsSubdomain.allows(name) {
            return Ok(Class::Missing);
        }
        let found = self.get(&classes.resource, name, deadline, classes.api.get_opt(name)).await;
        let found = match found {
            Err(error) if error.is_forbidden() || self.is_optional => {
                tracing::warn!(%error, "class taken on trust");
                return Ok(Class::Trusted);
            }
            found => found?,
        };
        if self.mirrors.load().is_following {
            classes.watch(&self.metrics);
        }
        Ok(found.map_or(Class::Missing, |object| Class::Found(facts_of(object))))
    }

    /// Runs one GET within `deadline`, and counts its result in the metrics.
    async fn get<T>(
        &self,
        resource: &str,
        name: &str,
        deadline: Deadline,
        request: impl Future<Output = kube::Result<Option<T>>>,
    ) -> Result<Option<T>, Error> {
        let action = format!("look up {resource} {name}");
        let found = match deadline.limit(request).await {
            Some(found) => found.map_err(|error| Error::from_kube(action, &error)),
            None => Err(Error::new(action, "the API server did not answer in time")),
        };
        let result = match &found {
            Ok(Some(_)) => "found",
            Ok(None) => "not_found",
            Err(_) => "error",
        };
        self.metrics.lookups.with([resource, result]).inc();
        found
    }
}
