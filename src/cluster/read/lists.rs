//! Lists of nodes, namespaces and Pods, and the pager for a list of any other kind.

use k8s_openapi::api::core::v1 as api;
use kube::Resource;
use kube::api::{ListParams, ObjectMeta};
use serde::Deserialize;

use super::pages::Pages;
use crate::cluster::{Cluster, Error, call};
use crate::engine::kubernetes::{Node, NodePool};

const KARPENTER: &str = "/apis/karpenter.sh/v1";
/// Half of kubectl's page size, because a page of large Pods is most of a command's memory.
const PAGE_SIZE: u32 = 250;
/// The field selector for Pods that are pending or running.
pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

#[derive(Deserialize)]
struct MetadataOnly {
    metadata: ObjectMeta,
}

/// Where one of these methods takes a namespace, `None` means all namespaces.
impl Cluster {
    /// Lists the nodes and then Karpenter's NodePools, each in name order. If the cluster has
    /// Karpenter but its NodePools cannot be listed, this calls `warn` and leaves them out.
    pub async fn nodes_and_pools(&self, warn: impl FnOnce(String)) -> Result<Vec<Node>, Error> {
        let mut nodes = self.list::<api::Node>(None, ListParams::default()).all().await?;
        let pools =
            self.pages("nodepools", format!("{KARPENTER}/nodepools"), ListParams::default());
        match pools.all::<NodePool>().await {
            Ok(pools) => nodes.extend(pools.into_iter().map(Node::from)),
            Err(error) if error.is_not_found() => {}
            // The API server checks rights before it looks whether there is such a kind.
            Err(error) if error.is_forbidden() => {
                let discovery = self.client.list_api_group_resources("karpenter.sh/v1");
                if call("look for Karpenter", discovery).await.is_ok() {
                    warn(format!("NodePools are left out: {error}"));
                }
            }
            // Karpenter's conversion webhook may be down, which says nothing about the nodes.
            Err(error) => warn(format!("NodePools are left out: {error}")),
        }
        Ok(nodes)
    }

    /// Visits the metadata of each namespace that the label selector `selector` matches.
    pub async fn each_namespace(
        &self,
        selector: &str,
        mut visit: impl FnMut(ObjectMeta),
    ) -> Result<(), Error> {
        let params = ListParams::default().labels(selector);
        let mut pages = self.list::<api::Namespace>(None, params).metadata_only();
        while let Some(page) = pages.next::<MetadataOnly>().await? {
            for namespace in page {
                visit(namespace.metadata);
            }
        }
        Ok(())
    }

    pub fn unfinished_pods(&self, namespace: Option<&str>) -> Pages {
        let params = ListParams::default().fields(UNFINISHED);
        self.list::<api::Pod>(namespace, params)
    }

    pub(in crate::cluster) fn list<K: Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
        params: ListParams,
    ) -> Pages {
        self.pages(&K::plural(&()), K::url_path(&(), namespace), params)
    }

    fn pages(&self, plural: &str, path: String, params: ListParams) -> Pages {
        Pages::new(self.client.clone(), format!("list {plural}"), path, params.limit(PAGE_SIZE))
    }
}
