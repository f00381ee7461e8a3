//! Reads all that `import cluster` needs: the nodes, the classes, every Pod and every template.

use std::collections::BTreeSet;

use super::{Scan, ScanScope, Scanned};
use crate::cluster::{Cluster, Error};
use crate::engine::analysis::import::{Census, SeenPod};
use crate::engine::analysis::opt_in;
use crate::engine::kubernetes::{ClassKind, DefaultTolerations, OwnerRef, Selector};
use crate::engine::policy::Policy;
use crate::engine::text::Text;

impl Cluster {
    /// Takes a census for the rules of the namespaces `named`, or of all if none is named. The whole
    /// cluster is read either way, because a reservation holds in every namespace. `progress` is
    /// told how many Pods have been read.
    pub async fn census(
        &self,
        named: BTreeSet<Text>,
        progress: impl Fn(usize),
    ) -> Result<Census, Error> {
        let policy = Policy::default();
        let scope = ScanScope::new(Selector::default(), DefaultTolerations::default());
        let mut scan = Scan::new(self, &policy, &scope, true).await?;
        // There is no policy yet, so the scan is spared a decision about each Pod.
        scan.opted_in = opt_in::named(&Selector::default(), &[]);
        let survey = &scan.survey;
        if let Some(name) = named.iter().find(|name| !survey.namespaces.contains_key(*name)) {
            return Err(Error::new(format!("import namespace {name}"), "it does not exist"));
        }

        let mut warnings = survey.warnings.clone();
        let nodes = self.nodes_and_pools(|warning| _ = warnings.insert(warning)).await?;
        let classes = self.classes(&ClassKind::ALL).await?;
        let mut census = Census::new(survey.namespaces.clone(), named, nodes, classes);
        for warning in warnings {
            census.findings.remark(warning);
        }

        let mut pods_read = 0;
        let visit = async |Scanned { live, pod, top_owner, .. }: Scanned<'_>| {
            let has_template = OwnerRef::principal(&pod.new.owners)
                .is_some_and(|owner| survey.has_template_of(owner, live.revision.as_ref()));
            let (created, came_with_node) = (&live.created, live.came_with_node);
            census.add_pod(&SeenPod { pod, top_owner, created, has_template, came_with_node });
            pods_read += 1;
            progress(pods_read);
            Ok(())
        };
        scan.each_pod(visit).await?;
        self.each_template(None, |found| census.add_template(found.kind, &found.name, &found.pod))
            .await?;
        census.drop_default_tolerations();
        Ok(census)
    }
}
