//! The parts of a Deployment that a rule can inherit. k8s-openapi's type would also parse the
//! containers' variables, which adds a megabyte of code.

use k8s_openapi::api::apps::v1 as apps;
use kube::api::{ApiResource, NotUsed, Object};
use kube::{Api, Client};
use serde::Deserialize;

use crate::engine::kubernetes::{Labels, NodeAffinity, Scheduling, Toleration};

pub type Deployment = Object<DeploymentSpec, NotUsed>;

#[derive(Clone, Debug, Deserialize)]
pub struct DeploymentSpec {
    template: InheritedTemplate,
}

#[derive(Clone, Debug, Deserialize)]
struct InheritedTemplate {
    spec: PodSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_selector: Labels,
    tolerations: Vec<Toleration>,
    affinity: TemplateAffinity,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateAffinity {
    node_affinity: NodeAffinity,
}

pub fn api(client: &Client, namespace: &str) -> Api<Deployment> {
    Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<apps::Deployment>(&()))
}

impl From<Deployment> for Scheduling {
    fn from(deployment: Deployment) -> Self {
        let PodSpec { node_selector, tolerations, affinity } = deployment.spec.template.spec;
        let NodeAffinity { required, preferred, .. } = affinity.node_affinity;
        Self { node_selector, tolerations, required, preferred, ..Self::default() }
    }
}
