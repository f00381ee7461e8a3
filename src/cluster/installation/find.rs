//! Finds the installations in a cluster, so that no flag has to repeat their settings.
//!
//! An installation is known by its registration and by its Deployment. The off switch deletes the
//! first, and any tenant can make something that looks like the second. So a Deployment alone counts
//! only if the validating registration, which the off switch leaves, points at it.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhook, MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::json;

use crate::cluster::{Cluster, Error, PolicyMaps};
use crate::engine::analysis::opt_in::{self, DEFAULT_HOME};
use crate::engine::cel::Enforcement;
use crate::engine::kubernetes::{LabelSelector, Selector};

pub const DEFAULT_POLICY_SELECTOR: &str = "podplacer.io/policy=true";
const DEFAULT_NAME: &str = "podplacer";
/// The webhook that every registration of podplacer's has, whatever the registration is named.
pub(super) const WEBHOOK: &str = "enabled.podplacer.io";
pub(super) const VALIDATING_WEBHOOK: &str = "policy.podplacer.io";
const DEPLOYMENT_LABEL: &str = "app.kubernetes.io/name=podplacer";
/// The annotation in which the chart repeats its `namespaceSelector` on the Deployment.
const NAMESPACE_SELECTOR: &str = "podplacer.io/namespace-selector";

/// One installation of podplacer, and the settings that commands need from it.
pub struct Installation {
    /// The name of its Service and its Deployment.
    pub name: String,
    pub namespace: String,
    pub policy_selector: Selector,
    /// The labels that a namespace needs, besides opting in, to belong to this installation.
    pub namespace_selector: Selector,
    /// The registration's name. `None` if there is none, and an error if the user may not know.
    pub registration: Result<Option<String>, Error>,
    pub deployment: Result<Option<Deployment>, Error>,
    /// The other installations that are turned on, each with the namespaces that it looks after.
    pub others: Vec<(String, Selector)>,
    /// Whether something that only an administrator can make shows that this is an installation.
    pub is_confirmed: bool,
}

/// The registrations and Deployments of podplacer's in a cluster. A list that the user has no right
/// to is an error.
pub struct Installations {
    registrations: Result<Vec<Registration>, Error>,
    deployments: Result<Vec<Deployment>, Error>,
    /// The Services that a registration of either kind calls.
    called: BTreeSet<Place>,
}

/// The namespace and the name of an installation's Service and Deployment.
type Place = (String, String);

struct Registration {
    name: String,
    service: Place,
    namespaces: Selector,
}

impl Cluster {
    /// Looks for installations. A user who may not list all Deployments is still shown those in
    /// `namespace`, or else in the namespace where podplacer most likely is.
    pub async fn installations(&self, namespace: Option<&str>) -> Result<Installations, Error> {
        let all = self.list::<MutatingWebhookConfiguration>(None, ListParams::default());
        let registrations: Result<Vec<_>, _> = if_permitted(all.all().await)?
            .map(|all| all.into_iter().filter_map(Registration::among).collect());

        let labelled = || ListParams::default().labels(DEPLOYMENT_LABEL);
        let mut deployments = if_permitted(self.list::<Deployment>(None, labelled()).all().await)?;
        if deployments.is_err() {
            let registered = registrations.iter().flatten().next();
            let registered = registered.map(|registration| registration.service.0.as_str());
            let likeliest = namespace.or(registered).unwrap_or(DEFAULT_HOME);
            let there = self.list::<Deployment>(Some(likeliest), labelled());
            deployments = if_permitted(there.all().await)?;
        }
        let registered = registrations.iter().flatten().map(|found| found.service.clone());
        let mut called: BTreeSet<_> = registered.collect();
        if deployments.iter().flatten().any(|found| !called.contains(&place_of(found))) {
            called.extend(if_permitted(self.validating_services().await)?.unwrap_or_default());
        }
        Ok(Installations { registrations, deployments, called })
    }

    /// The Services that the API server asks to validate podplacer's policies.
    async fn validating_services(&self) -> Result<Vec<Place>, Error> {
        let all = self.list::<ValidatingWebhookConfiguration>(None, ListParams::default());
        let all: Vec<ValidatingWebhookConfiguration> = all.all().await?;
        let webhooks = all.into_iter().filter_map(|configuration| configuration.webhooks).flatten();
        let ours = webhooks.filter(|webhook| webhook.name == VALIDATING_WEBHOOK);
        let services = ours.filter_map(|webhook| webhook.client_config.service);
        Ok(services.map(|service| (service.namespace, service.name)).collect())
    }
}

/// Fails unless `result` is a success or a refusal for lack of rights, which is left to the caller.
pub fn if_permitted<T>(result: Result<T, Error>) -> Result<Result<T, Error>, Error> {
    match result {
        Err(error) if !error.is_forbidden() => Err(error),
        result => Ok(result),
    }
}

impl Registration {
    fn among(configuration: MutatingWebhookConfiguration) -> Option<Self> {
        let name = configuration.name_any();
        let MutatingWebhook { client_config, namespace_selector, .. } =
            configuration.webhooks?.into_iter().find(|webhook| webhook.name == WEBHOOK)?;
        // A registration that was written by hand may call a URL, and so name no Service.
        let service = client_config.service.map_or_else(
            || (DEFAULT_HOME.to_owned(), name.clone()),
            |service| (service.namespace, service.name),
        );
        let selector = LabelSelector::deserialize(json!(namespace_selector)).unwrap_or_default();
        let namespaces = opt_in::own_part(&selector.into(), &service.0);
        Some(Self { name, service, namespaces })
    }
}

impl Installations {
    /// Every installation that was found, by namespace and then by name.
    pub fn all(&self) -> Vec<Installation> {
        let deployed = self.deployments.iter().flatten().map(place_of);
        let places: BTreeSet<_> = self.called.iter().cloned().chain(deployed).collect();
        places.into_iter().map(|place| self.at(place)).collect()
    }

    /// What the chart would install in `namespace`, for a cluster in which nothing was found there.
    pub fn assumed(&self, namespace: Option<&str>) -> Installation {
        self.at((namespace.unwrap_or(DEFAULT_HOME).to_owned(), DEFAULT_NAME.to_owned()))
    }

    fn at(&self, place: Place) -> Installation {
        let registration = (self.registrations.as_ref().map_err(Error::clone))
            .map(|all| all.iter().find(|registration| registration.service == place));
        let deployment = (self.deployments.as_ref().map_err(Error::clone))
            .map(|all| all.iter().find(|deployment| place_of(deployment) == place).cloned());
        let deployed = deployment.iter().flatten().next();
        let namespace_selector = match &registration {
            Ok(Some(registration)) => Some(registration.namespaces.clone()),
            _ => {
                deployed.and_then(|found| found.annotations().get(NAMESPACE_SELECTOR)?.parse().ok())
            }
        };
        let policy_selector = deployed
            .and_then(|found| flag_of(found, "--watch-label-selector")?.parse().ok())
            .unwrap_or_else(|| DEFAULT_POLICY_SELECTOR.parse().expect("it is a selector"));
        let others = self.registrations.iter().flatten().filter(|other| other.service != place);
        let others = others.map(|Registration { service: (home, name), namespaces, .. }| {
            (name.clone(), opt_in::share(home, Some(namespaces)))
        });
        Installation {
            others: others.collect(),
            is_confirmed: self.called.contains(&place) || place.0 == DEFAULT_HOME,
            namespace: place.0,
            name: place.1,
            policy_selector,
            namespace_selector: namespace_selector.unwrap_or_default(),
            registration: registration.map(|found| found.map(|found| found.name.clone())),
            deployment,
        }
    }
}

impl Installation {
    /// Selects the namespaces that the installation looks after, whether they have opted in or not.
    pub fn share(&self) -> Selector {
        opt_in::share(&self.namespace, Some(&self.namespace_selector))
    }

    pub fn policy_maps(&self, cluster: &Cluster) -> PolicyMaps {
        PolicyMaps::new(cluster, &self.namespace, &self.policy_selector, Enforcement::Enabled)
    }

    /// The value that the Deployment gives to a `flag` of `serve`.
    pub fn flag(&self, flag: &str) -> Option<&str> {
        flag_of(self.deployment.as_ref().ok()?.as_ref()?, flag)
    }
}

fn place_of(deployment: &Deployment) -> Place {
    (deployment.namespace().unwrap_or_default(), deployment.name_any())
}

/// Reads `--flag=value`, which is how the chart writes every flag, from podplacer's own container.
fn flag_of<'a>(deployment: &'a Deployment, flag: &str) -> Option<&'a str> {
    let containers = &deployment.spec.as_ref()?.template.spec.as_ref()?.containers;
    let server = containers.iter().find(|container| container.name == DEFAULT_NAME)?;
    server.args.iter().flatten().find_map(|argument| argument.strip_prefix(flag)?.strip_prefix('='))
}
