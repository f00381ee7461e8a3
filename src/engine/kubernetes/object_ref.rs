//! A reference to an object of any kind, and kubectl's names for the kinds that have Pods.

use std::fmt::{self, Display};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
}

/// Kubernetes' own kinds that have a Pod, each with its short name and the JSON pointer to the Pod.
const WITH_POD: [(ObjectKind, Option<&str>, &str); 9] = [
    (ObjectKind::v1("", "Pod"), Some("po"), ""),
    (ObjectKind::v1("", "PodTemplate"), None, "/template"),
    (ObjectKind::v1("", "ReplicationController"), Some("rc"), "/spec/template"),
    (ObjectKind::v1("apps", "Deployment"), Some("deploy"), "/spec/template"),
    (ObjectKind::v1("apps", "ReplicaSet"), Some("rs"), "/spec/template"),
    (ObjectKind::v1("apps", "StatefulSet"), Some("sts"), "/spec/template"),
    (ObjectKind::v1("apps", "DaemonSet"), Some("ds"), "/spec/template"),
    (ObjectKind::v1("batch", "Job"), None, "/spec/template"),
    (ObjectKind::v1("batch", "CronJob"), Some("cj"), "/spec/jobTemplate/spec/template"),
];

impl ObjectKind {
    pub const fn v1(group: &'static str, name: &'static str) -> Self {
        Self { group, version: "v1", name }
    }

    /// The kind with a Pod that kubectl calls `word`, as in `deploy`, `Deployment` or
    /// `deployments.v1.apps`.
    pub fn from_kubectl(word: &str) -> Option<Self> {
        let word = word.to_lowercase();
        let (resource, scope) = word.split_once('.').unwrap_or((&word, ""));
        let group = scope.strip_prefix("v1.").unwrap_or(scope);
        WITH_POD.into_iter().find_map(|(kind, short, _)| {
            let singular = resource.strip_suffix('s').unwrap_or(resource);
            let is_named = short == Some(resource) || kind.name.eq_ignore_ascii_case(singular);
            (is_named && ["", kind.group].contains(&group)).then_some(kind)
        })
    }
}

/// The JSON pointer to an object's Pod or pod template, if its kind is one of Kubernetes' own.
pub fn pod_pointer(group_and_kind: (&str, &str)) -> Option<&'static str> {
    let found = WITH_POD.iter().find(|(kind, ..)| (kind.group, kind.name) == group_and_kind);
    found.map(|(.., pointer)| *pointer)
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectRef {
    pub kind: ObjectKind,
    /// The object's namespace. `None` for a kind that belongs to the whole cluster.
    pub namespace: Option<String>,
    pub name: String,
}

impl Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ", self.kind.name)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        f.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_has_each_of_kubectls_names_and_no_other() {
        let kind = |word| ObjectKind::from_kubectl(word).map(|kind| kind.name);
        for word in ["sts", "StatefulSet", "statefulsets.apps", "statefulset.v1.apps", "sts.apps"] {
            assert_eq!(kind(word), Some("StatefulSet"), "{word}");
        }
        for word in ["", "s", "deploys", "jobs.batch.volcano.sh", "pods.apps", "service"] {
            assert_eq!(kind(word), None, "{word}");
        }
    }
}
