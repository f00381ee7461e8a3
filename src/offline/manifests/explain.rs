//! A decision on a manifest's Pod, as `explain` shows it.

use serde_json::Value;

use super::{FuturePod, Manifest};
use crate::engine::analysis::Conclusion;
use crate::engine::analysis::explain::{Explanation, Surroundings, Title};
use crate::engine::kubernetes::Workload;
use crate::engine::placement::Decision;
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
        around: Surroundings,
    ) -> Result<(Explanation, Value), Diagnostic> {
        let manifest = self.manifest;
        let pods_only = manifest.is_job() && !decision.patches_job(workload);
        let mut explanation =
            Explanation::of(manifest.title(), workload, decision, pods_only, around);
        explanation.exists = self.is_stored();
        explanation.show_placement(self.placed_spec(workload, &decision.placed)?);
        let object = if pods_only {
            manifest.object.clone()
        } else {
            self.placed_object(workload, &decision.placed)?
        };
        Ok((explanation, object))
    }
}
