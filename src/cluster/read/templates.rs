//! The workloads that make Pods from a template, whether or not they have a Pod now.

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::batch::v1::CronJob;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::pages::Pages;
use crate::cluster::{Cluster, Error};
use crate::engine::kubernetes::{Kind, Workload};
use crate::engine::text::Text;

/// One DaemonSet, Deployment, StatefulSet or CronJob.
pub struct WorkloadTemplate<'a> {
    pub kind: &'static str,
    pub name: Text,
    /// The workload's pod template, read as a Pod in the workload's namespace.
    pub pod: Workload<'a>,
}

#[derive(Deserialize)]
struct ListedWorkload<'a> {
    metadata: ListedMetadata,
    #[serde(borrow)]
    spec: ListedSpec<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedMetadata {
    namespace: Text,
    name: Text,
    deletion_timestamp: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedSpec<'a> {
    #[serde(borrow)]
    template: Option<&'a RawValue>,
    #[serde(borrow)]
    job_template: Option<Box<JobTemplate<'a>>>,
}

#[derive(Deserialize)]
struct JobTemplate<'a> {
    #[serde(borrow)]
    spec: ListedSpec<'a>,
}

impl Cluster {
    /// Visits each workload of `namespace`, or of the whole cluster, that is not being deleted.
    pub async fn each_template(
        &self,
        namespace: Option<&str>,
        mut visit: impl FnMut(WorkloadTemplate),
    ) -> Result<(), Error> {
        for (kind, mut pages) in self.workload_lists(namespace) {
            while let Some(page) = pages.next_raw().await? {
                // A template that cannot be read, such as one past a limit, must not hide the rest.
                page.into_iter().filter_map(|json| read(kind, json)).for_each(&mut visit);
            }
        }
        Ok(())
    }

    /// A pager for each kind of workload, with the kind's name.
    pub(in crate::cluster) fn workload_lists(
        &self,
        namespace: Option<&str>,
    ) -> [(&'static str, Pages); 4] {
        let all = ListParams::default;
        [
            ("DaemonSet", self.list::<DaemonSet>(namespace, all())),
            ("Deployment", self.list::<Deployment>(namespace, all())),
            ("StatefulSet", self.list::<StatefulSet>(namespace, all())),
            ("CronJob", self.list::<CronJob>(namespace, all())),
        ]
    }
}

fn read<'a>(kind: &'static str, json: &'a RawValue) -> Option<WorkloadTemplate<'a>> {
    let ListedWorkload { metadata, spec } = serde_json::from_str(json.get()).ok()?;
    let template = spec.template.or_else(|| spec.job_template?.spec.template)?.get();
    let object = serde_json::from_str(template).ok()?;
    let pod = Workload::new(Kind::Pod, &metadata.namespace, object, template)?;
    metadata.deletion_timestamp.is_none().then_some(WorkloadTemplate {
        kind,
        name: metadata.name,
        pod,
    })
}
