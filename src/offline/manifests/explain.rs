//! A decision on a manifest's Pod, as `explain` shows it.

use serde_json::Value;

use super::{FuturePod, Manifest};
use crate::engine::analysis::Conclusion;
use crate::engine::analysis::explain::{Explanation, Surroundings, Title};
use crate::engine::analysis::renewal::Renewal;
use crate::engine::kubernetes::{Facts, labels_from_api, pod_pointer};
use crate::engine::placement::{Decision, JobPlacement};
use crate::engine::yaml::Diagnostic;

impl Manifest {
    /// The explanation of a manifest that its own controller would reject, for `reason`.
    pub fn explain_invalid(&self, reason: String) -> Explanation {
        Explanation::bare(self.title(None), Conclusion::Invalid, Some(reason))
    }

    pub(super) fn title(&self, template: Option<&str>) -> Title {
        Title {
            kind: self.kind().to_owned(),
            namespace: self.namespace.clone(),
            name: self.name(),
            template: template.map(str::to_owned),
            is_built_in: pod_pointer(self.group_and_kind()).is_some(),
        }
    }
}

impl FuturePod<'_> {
    /// Explains `decision` for this Pod. It also writes the placement into `object`, a copy of the
    /// manifest, for `-o yaml`.
    pub fn explain(
        &self,
        renewal: &Renewal,
        decision: &Decision,
        facts: &Facts,
        around: Surroundings,
        object: &mut Value,
    ) -> Result<Explanation, Diagnostic> {
        let (manifest, workload) = (self.manifest, &self.workload()?);
        let mut job = JobPlacement::Both;
        if manifest.is_job() {
            let labels = labels_from_api(manifest.metadata()?.labels);
            job = JobPlacement::of(&decision.selection, decision.own(workload), &labels, facts);
        }
        let title = manifest.title(self.template_name());
        let mut explanation = Explanation::of(title, renewal, decision, facts, job, around);
        explanation.exists = self.is_stored();
        explanation.owners.clone_from(&self.owners);
        explanation.show_placement(self.placed_spec(workload, &decision.placed)?);
        if job == JobPlacement::Both {
            self.place_in(object, workload, &decision.placed)?;
        }
        Ok(explanation)
    }
}
