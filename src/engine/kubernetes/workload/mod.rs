//! A Pod, or a Job seen as the Pod that it will create.

mod object;

use std::fmt::{self, Display};

use object::{Annotations, read};
pub use object::{Container, Object, OwnerRef};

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
    /// A suspended Job that never started may have its placement edited.
    pub template_is_mutable: bool,

    pub labels: Labels,
    annotations: Annotations<'a>,
    /// Init containers come last.
    pub containers: Vec<Container<'a>>,
    pub service_account: Text,
    pub node_name: Option<Text>,
    pub os_name: Option<Text>,
    pub scheduling: Scheduling,
    pub shape: Shape,
}

/// What a patch must know of the JSON around the fields that it changes.
#[derive(Clone, Copy)]
pub struct Shape {
    pub metadata: Holder,
    pub affinity: Holder,
    pub node_affinity: Holder,
}

/// An object that holds fields of ours.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Absent,
    OursAlone,
    Shared,
}

impl Holder {
    fn of(holds_others: Option<bool>) -> Self {
        match holds_others {
            None => Self::Absent,
            Some(false) => Self::OursAlone,
            Some(true) => Self::Shared,
        }
    }
}

impl<'a> Workload<'a> {
    /// `None` if there is no Pod spec to place.
    pub fn new(kind: Kind, namespace: &str, object: Object<'a>) -> Option<Self> {
        let has_metadata = object.metadata.is_some();
        let mut metadata = object.metadata.unwrap_or_default();
        let name = non_empty(metadata.name.take())
            .or_else(|| Some(format!("{}?????", metadata.generate_name.as_ref()?).into()))
            .unwrap_or_default();
        let owners = metadata.owner_references.take().unwrap_or_default();
        let spec = object.spec?;
        let never_started = object.status.is_none_or(|status| status.start_time.is_none());
        let template_is_mutable = spec.suspend == Some(true) && never_started;
        let gets_name_labels = kind == Kind::Job && spec.manual_selector != Some(true);

        let (job_labels, pod, spec) = match kind {
            Kind::Pod => (None, has_metadata.then_some(metadata), spec),
            Kind::Job => {
                let template = spec.template?;
                (metadata.labels, template.metadata, template.spec?)
            }
        };
        let node_affinity = spec.affinity.as_ref().and_then(|affinity| affinity.node.as_ref());
        let shape = Shape {
            metadata: Holder::of(pod.as_ref().map(|_| true)),
            affinity: Holder::of(spec.affinity.as_ref().map(|it| !it.others.is_empty())),
            node_affinity: Holder::of(node_affinity.map(|it| !it.others.is_empty())),
        };
        let pod = pod.unwrap_or_default();
        let mut labels = pod.labels.unwrap_or_default();
        if gets_name_labels {
            // The API server adds these to the template after admission.
            for key in ["job-name", "batch.kubernetes.io/job-name"] {
                labels.entry(Text::new_static(key)).or_insert_with(|| name.clone());
            }
        }
        let mut containers = spec.containers;
        containers.extend(spec.init_containers);
        let node_affinity = spec.affinity.unwrap_or_default().node.unwrap_or_default();

        Some(Self {
            kind,
            namespace: namespace.into(),
            name,
            owners,
            job_labels: job_labels.unwrap_or_default(),
            template_is_mutable,
            labels,
            annotations: pod.annotations.unwrap_or_default(),
            containers,
            service_account: non_empty(spec.service_account_name)
                .or(non_empty(spec.service_account))
                .unwrap_or(Text::new_static("default")),
            node_name: non_empty(spec.node_name),
            os_name: non_empty(spec.os.and_then(|os| os.name)),
            scheduling: Scheduling {
                node_selector: spec.node_selector.unwrap_or_default(),
                tolerations: spec.tolerations,
                required: node_affinity.required,
                preferred: node_affinity.preferred,
                scheduler_name: spec.scheduler_name,
                runtime_class_name: spec.runtime_class_name,
                overhead: spec.overhead,
            },
            shape,
        })
    }

    pub fn annotation(&self, key: &str) -> Option<String> {
        read(self.annotations.get(key).copied())
    }

    pub fn annotation_keys(&self) -> impl Iterator<Item = &str> {
        self.annotations.keys().map(Text::as_str)
    }

    /// Whether the annotations but for `except` fit in `bytes`, counted as the API server does.
    pub fn annotations_fit(&self, bytes: usize, except: &[&str]) -> bool {
        let counted = || self.annotations.iter().filter(|(key, _)| !except.contains(&key.as_str()));
        let escaped: usize = counted().map(|(key, raw)| key.len() + raw.get().len()).sum();
        let exact = || counted().map(|(key, raw)| key.len() + read::<String>(Some(raw)).len());
        escaped <= bytes || exact().sum::<usize>() <= bytes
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
