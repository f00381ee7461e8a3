//! Tells which rules cannot match Tekton's affinity assistant. The assistant is a StatefulSet's
//! Pod, whose node a PipelineRun's tasks must share. It has the run's labels, namespace and service
//! account, and nothing of any one task.

use super::{Attribute, Condition, Rule};

const TASK_LABELS: [&str; 6] = [
    "tekton.dev/task",
    "tekton.dev/clusterTask",
    "tekton.dev/taskRun",
    "tekton.dev/taskRunUID",
    "tekton.dev/pipelineTask",
    "tekton.dev/memberOf",
];

impl Rule {
    /// A condition of the rule's `match` that no affinity assistant meets, if there is one.
    pub fn misses_assistant(&self) -> Option<&Condition> {
        self.matcher.conditions().iter().find(|condition| match condition {
            Condition::Attribute(attribute, pattern) => {
                let assistants: &[&str] = match attribute {
                    Attribute::Container => &["affinity-assistant"],
                    Attribute::Image => &["ghcr.io/tektoncd/pipeline/nop"],
                    Attribute::Resource => &["cpu", "memory"],
                    Attribute::Name => &["affinity-assistant-0123456789-0"],
                    _ => return false,
                };
                !assistants.iter().any(|value| pattern.matches(value))
            }
            Condition::PodLabels(selector) => selector
                .0
                .iter()
                .any(|wanted| TASK_LABELS.contains(&&*wanted.key) && !wanted.admits(None)),
            Condition::Owner(owner) => {
                owner.kind.as_ref().is_some_and(|kind| !kind.matches("StatefulSet"))
            }
            Condition::HostNetwork(wanted) => *wanted,
            Condition::Annotation(..)
            | Condition::NodeSelector(_)
            | Condition::SelectsNodes(_)
            | Condition::Expression(_)
            | Condition::NamespaceLabels(_) => false,
        })
    }
}
