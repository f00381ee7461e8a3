//! A Pod, or a Job seen as the Pod that it will create.

mod assumed_owner;
mod lineage;
mod mark;
mod next_pod;
mod object;
mod parents;
mod siblings;
mod whole;

use std::fmt::{self, Display};

use serde_json::value::RawValue;
use smol_str::format_smolstr;

pub use assumed_owner::ASSUMED_OWNER;
pub use lineage::Lineage;
pub(super) use mark::PatchedMark;
pub use next_pod::NextPod;
use object::SecurityContext;
pub use object::{Container, NodeAffinity, Object, OwnerRef};
pub(super) use parents::{Parent, ParentState, Parents};
pub use whole::Detail;

use super::storage;
use crate::engine::kubernetes::{Labels, Scheduling};
use crate::engine::text::Text;

/// Stands for the part of a name that Kubernetes is yet to make up.
pub const UNKNOWN: &str = "?????";
/// The characters from which Kubernetes makes up the end of a generated name.
const NAME_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
/// How much of a `generateName` Kubernetes keeps before the part that it makes up.
const MAX_PREFIX: usize = 58;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pod,
    Job,
}

pub struct Workload<'a> {
    pub kind: Kind,
    pub namespace: Text,
    /// The workload's name. With `generateName` there is none yet, and `?????` stands for the part
    /// to come.
    pub name: Text,
    pub owners: Vec<OwnerRef>,
    /// A Job's own labels, which do not reach its Pods.
    pub job_labels: Labels,
    /// Whether the workload is a suspended Job with no Pod, whose placement may be edited. Before
    /// Kubernetes 1.36 the Job must also never have started, which the API server judges.
    pub template_is_mutable: bool,

    /// The Pod's `name` and `generateName`.
    pod_names: (Option<Text>, Option<Text>),
    pub labels: Labels,
    /// The Pod's containers, followed by its init containers.
    pub containers: Vec<Container<'a>>,
    pub service_account: Text,
    pub node_name: Option<Text>,
    /// For a stored Pod, the `nodeName` in its owner's template.
    pub template_node_name: Option<Text>,
    /// The OS that the Pod declares, by `spec.os` or by being a `HostProcess` Pod.
    pub os_name: Option<Text>,
    pub host_network: bool,
    /// Whether the Pod has a `schedulingGroup`, whose Pods are scheduled together or not at all.
    pub is_in_gang: bool,
    pub scheduling: Scheduling,
    pub(super) parents: Parents,
    /// The `resources` of the Pod as a whole.
    resources: Option<&'a RawValue>,
    conditions: Option<&'a RawValue>,
    /// The JSON that the workload was read from, perhaps with a little around it. Only its length
    /// is used.
    json: &'a str,
}

impl<'a> Workload<'a> {
    /// Makes a workload of `object`, which was read from `json`. `None` if the object has no Pod
    /// spec.
    pub fn new(kind: Kind, namespace: &str, object: Object<'a>, json: &'a str) -> Option<Self> {
        let has_metadata = object.metadata.is_some();
        let mut metadata = object.metadata.unwrap_or_default();
        let (given_name, generate_name) =
            (non_empty(metadata.name.take()), non_empty(metadata.generate_name.take()));
        let name = (given_name.clone())
            .or_else(|| Some(format_smolstr!("{}{UNKNOWN}", generate_name.as_ref()?)))
            .unwrap_or_default();
        let owners = metadata.owner_references.take().unwrap_or_default();
        let spec = object.spec?;
        let status = object.status.unwrap_or_default();
        let has_no_pod = status.active.unwrap_or(0) == 0;
        let template_is_mutable = spec.suspend == Some(true) && has_no_pod;
        let gets_name_labels = kind == Kind::Job && spec.manual_selector != Some(true);

        let (job_labels, pod_names, pod, mut spec) = match kind {
            Kind::Pod => {
                (None, (given_name, generate_name), has_metadata.then_some(metadata), spec)
            }
            Kind::Job => {
                let prefix = pod_prefix(&name, spec.completion_mode.as_deref());
                let template = spec.template?;
                (metadata.labels, (None, Some(prefix)), template.metadata, template.spec?)
            }
        };
        let parents = parents::of(pod.is_some(), spec.affinity.as_ref());
        let pod = pod.unwrap_or_default();
        let mut labels = pod.labels.unwrap_or_default();
        if gets_name_labels {
            // The API server adds these labels to a Job's template after admission.
            for key in ["job-name", "batch.kubernetes.io/job-name"] {
                labels.entry(Text::new_static(key)).or_insert_with(|| name.clone());
            }
        }
        let scheduling = spec.take_scheduling(pod.annotations);
        let mut containers = spec.containers;
        containers.extend(spec.init_containers);
        let contexts = containers
            .iter()
            .map(|container| &container.security_context)
            .chain([&spec.security_context]);
        let is_host_process = contexts.flatten().any(SecurityContext::is_host_process);

        Some(Self {
            kind,
            namespace: namespace.into(),
            name,
            owners,
            job_labels: job_labels.unwrap_or_default(),
            template_is_mutable,
            pod_names,
            labels,
            containers,
            service_account: non_empty(spec.service_account_name)
                .or(non_empty(spec.service_account))
                .unwrap_or(Text::new_static("default")),
            node_name: non_empty(spec.node_name),
            template_node_name: None,
            os_name: non_empty(spec.os.and_then(|os| os.name))
                .or(is_host_process.then_some(Text::new_static("windows"))),
            host_network: spec.host_network == Some(true),
            is_in_gang: spec.scheduling_group.is_some(),
            scheduling,
            parents,
            resources: spec.resources,
            conditions: status.conditions,
            json,
        })
    }

    /// The name that the Pod has at admission, or else its `generateName`. A stored Pod whose name
    /// Kubernetes made up had no name at admission, so it gives its `generateName` too.
    pub fn pod_name(&self, is_stored: bool) -> Option<&Text> {
        let (name, prefix) = (self.pod_names.0.as_ref(), self.pod_names.1.as_ref());
        let is_generated = name.zip(prefix).is_some_and(|(name, prefix)| {
            let suffix = name.strip_prefix(&prefix[..prefix.floor_char_boundary(MAX_PREFIX)]);
            suffix.is_some_and(|suffix| {
                suffix.len() == UNKNOWN.len() && suffix.chars().all(|c| NAME_ALPHABET.contains(c))
            })
        });
        name.filter(|_| !(is_stored && is_generated)).or(prefix)
    }

    /// Whether the Pod has a `nodeName` at admission. Every scheduled Pod has one later, so for a
    /// stored Pod only its owner's template tells.
    pub fn arrives_with_node_name(&self, is_stored: bool) -> bool {
        if is_stored { self.template_node_name.is_some() } else { self.node_name.is_some() }
    }

    pub fn patched_by_fallback(&self) -> Option<PatchedMark> {
        PatchedMark::among(self.conditions)
    }

    /// Whether some container asks for more than zero of `resource`.
    pub fn requests(&self, resource: &str) -> bool {
        self.containers.iter().any(|container| container.requests(resource))
    }

    /// The names of the resources that the Pod or any of its containers requests or limits.
    pub fn resource_names(&self) -> impl Iterator<Item = Text> {
        let of_pod = object::amounts_in(self.resources).map(|(name, _)| name);
        self.containers.iter().flat_map(Container::resource_names).chain(of_pod)
    }

    pub fn is_mirror(&self) -> bool {
        self.scheduling.annotations.contains_key("kubernetes.io/config.mirror")
    }

    /// The bytes that the workload can grow by and still be stored.
    pub fn room(&self) -> usize {
        storage::room(self.json)
    }
}

impl Display for Workload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}/{}", self.kind, self.name)
    }
}

/// The `generateName` of a Job's Pods. For an indexed Job, the first Pod's stands for all.
pub fn pod_prefix(job: &str, completion_mode: Option<&str>) -> Text {
    let index = if completion_mode == Some("Indexed") { "0-" } else { "" };
    format_smolstr!("{job}-{index}")
}

fn non_empty(text: Option<Text>) -> Option<Text> {
    text.filter(|text| !text.is_empty())
}
