//! A decision on a manifest's Pod, as `explain` shows it.

use serde_json::Value;

use super::{FuturePod, Manifest};
use crate::engine::analysis::Conclusion;
use crate::engine::analysis::explain::{Explanation, Surroundings, Title};
use crate::engine::kubernetes::{Facts, Workload, labels_from_api};
use crate::engine::placement::{Decision, JobPlacement};
use crate::engine::yaml::Diagnostic;

impl Manifest {
    /// For one whose own controller would reject it.
    pub fn explain_invalid(&self, reason: String) -> Explanation {
        Explanation::bare(self.title(), Conclusion::Invalid, Some(reason))
    }

    fn title(&self) -> Title {
        Title { kind: self.kind().to_owned(), namespace: self.namespace.clone(), name: self.name() }
    }
}

impl FuturePod<'_> {
    /// The explanation, and the object as `-o yaml` prints it.
    pub fn explain(
        &self,
        workload: &Workload,
        decision: &Decision,
        facts: &Facts,
        around: Surroundings,
    ) -> Result<(Explanation, Value), Diagnostic> {
        let manifest = self.manifest;
        let mut job = JobPlacement::Both;
        if manifest.is_job() {
            let labels = labels_from_api(manifest.metadata()?.labels);
            job = JobPlacement::of(&decision.selection, decision.own(workload), &labels, facts);
        }
        let mut explanation = Explanation::of(manifest.title(), workload, decision, job, around);
        explanation.exists = self.is_stored();
        explanation.show_placement(self.placed_spec(workload, &decision.placed)?);
        let object = match job {
            JobPlacement::Both => self.placed_object(workload, &decision.placed)?,
            _ => manifest.object.clone(),
        };
        Ok((explanation, object))
    }
}
