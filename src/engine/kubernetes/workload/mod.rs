//! A Pod, or a Job seen as the Pod that it will create.

mod object;
mod parents;

use std::fmt::{self, Display};

use object::SecurityContext;
pub use object::{Container, Object, OwnerRef};
pub(super) use parents::{Occupancy, Parent, Parents};

use super::storage;
use crate::engine::json::read_raw;
use crate::engine::kubernetes::{Labels, Scheduling};
use crate::engine::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pod,
    Job,
}

pub struct Workload<'a> {
    pub kind: Kind,
    pub namespace: Text,
    /// With `generateName` there is no name yet, and `?????` stands for the part to come.
    pub name: Text,
    pub owners: Vec<OwnerRef>,
    /// A Job's own labels, which do not reach its Pods.
    pub job_labels: Labels,
    /// A suspended Job with no Pod may have its placement edited. Before Kubernetes 1.36 it must
    /// also never have started, which is the API server's to judge.
    pub template_is_mutable: bool,

    pub labels: Labels,
    /// Init containers come last.
    pub containers: Vec<Container<'a>>,
    pub service_account: Text,
    pub node_name: Option<Text>,
    /// By `spec.os`, or by being a `HostProcess` Pod.
    pub os_name: Option<Text>,
    pub scheduling: Scheduling,
    pub(super) parents: Parents,
    /// What it was read from, perhaps with a little around it.
    json: &'a str,
}

impl<'a> Workload<'a> {
    /// `None` if there is no Pod spec to place.
    pub fn new(kind: Kind, namespace: &str, object: Object<'a>, json: &'a str) -> Option<Self> {
        let has_metadata = object.metadata.is_some();
        let mut metadata = object.metadata.unwrap_or_default();
        let name = non_empty(metadata.name.take())
            .or_else(|| Some(format!("{}?????", metadata.generate_name.as_ref()?).into()))
            .unwrap_or_default();
        let owners = metadata.owner_references.take().unwrap_or_default();
        let spec = object.spec?;
        let has_no_pod = object.status.and_then(|status| status.active).unwrap_or(0) == 0;
        let template_is_mutable = spec.suspend == Some(true) && has_no_pod;
        let gets_name_labels = kind == Kind::Job && spec.manual_selector != Some(true);

        let (job_labels, pod, spec) = match kind {
            Kind::Pod => (None, has_metadata.then_some(metadata), spec),
            Kind::Job => {
                let template = spec.template?;
                (metadata.labels, template.metadata, template.spec?)
            }
        };
        let parents = parents::of(pod.is_some(), spec.affinity.as_ref());
        let pod = pod.unwrap_or_default();
        let mut labels = pod.labels.unwrap_or_default();
        if gets_name_labels {
            // The API server adds these to the template after admission.
            for key in ["job-name", "batch.kubernetes.io/job-name"] {
                labels.entry(Text::new_static(key)).or_insert_with(|| name.clone());
            }
        }
        let annotations = pod.annotations.into_iter().flatten();
        let mut containers = spec.containers;
        containers.extend(spec.init_containers);
        let contexts =
            containers.iter().map(|it| &it.security_context).chain([&spec.security_context]);
        let is_host_process = contexts.flatten().any(SecurityContext::is_host_process);
        let node_affinity = spec.affinity.unwrap_or_default().node.unwrap_or_default();

        Some(Self {
            kind,
            namespace: namespace.into(),
            name,
            owners,
            job_labels: job_labels.unwrap_or_default(),
            template_is_mutable,
            labels,
            containers,
            service_account: non_empty(spec.service_account_name)
                .or(non_empty(spec.service_account))
                .unwrap_or(Text::new_static("default")),
            node_name: non_empty(spec.node_name),
            os_name: non_empty(spec.os.and_then(|os| os.name))
                .or(is_host_process.then_some(Text::new_static("windows"))),
            scheduling: Scheduling {
                node_selector: spec.node_selector.unwrap_or_default(),
                tolerations: spec.tolerations,
                required: node_affinity.required,
                preferred: node_affinity.preferred,
                scheduler_name: spec.scheduler_name,
                runtime_class_name: spec.runtime_class_name,
                overhead: spec.overhead,
                annotations: annotations.map(|(key, raw)| (key, read_raw(Some(raw)))).collect(),
            },
            parents,
            json,
        })
    }

    /// The bytes that it can grow by and still be stored.
    pub fn room(&self) -> usize {
        storage::room(self.json)
    }
}

impl Display for Workload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}/{}", self.kind, self.name)
    }
}

fn non_empty(text: Option<Text>) -> Option<Text> {
    text.filter(|text| !text.is_empty())
}
