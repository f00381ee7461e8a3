//! Lists for the commands that only read. They come a page at a time, so memory stays flat.

use k8s_openapi::api::core::v1 as api;
use kube::api::{ListParams, ObjectMeta};
use kube::core::{ListMeta, Request};
use kube::{Client, Resource};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Cluster, Error, call};
use crate::engine::json::null_as_default;
use crate::engine::kubernetes::{Node, NodePool};

const KARPENTER: &str = "/apis/karpenter.sh/v1";

/// Half of what kubectl asks for: a page of large Pods is most of a command's memory.
const PAGE_SIZE: u32 = 250;

/// The rest of one list.
pub struct Pages {
    client: Client,
    action: String,
    request: Request,
    metadata_only: bool,
    /// `None` after the last page.
    params: Option<ListParams>,
    /// The text of the current page.
    text: String,
}

/// kube's own list needs `items`, which Kubernetes 1.30 leaves out when there is no admission policy.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub(super) struct ListPage<T> {
    pub metadata: ListMeta,
    #[serde(default, deserialize_with = "null_as_default")]
    pub items: Vec<T>,
}

#[derive(Deserialize)]
struct Described {
    metadata: ObjectMeta,
}

impl Pages {
    /// The next page's objects, as JSON.
    pub async fn next_raw(&mut self) -> Result<Option<Vec<&RawValue>>, Error> {
        self.next().await
    }

    pub(super) async fn next<'a, T: Deserialize<'a>>(
        &'a mut self,
    ) -> Result<Option<Vec<T>>, Error> {
        let Some(params) = self.params.take() else { return Ok(None) };
        self.text = String::new();
        self.text = call(&self.action, self.fetch_past_expiry(&params)).await?;
        let page: ListPage<T> = serde_json::from_str(&self.text)
            .map_err(|error| Error::new(&self.action, format!("unreadable answer: {error}")))?;
        let token = page.metadata.continue_.filter(|token| !token.is_empty());
        self.params = token.map(|token| params.continue_token(&token));
        Ok(Some(page.items))
    }

    /// A list expires after some minutes. The API server then offers to go on from the same object
    /// in a newer one, so nothing is seen twice.
    async fn fetch_past_expiry(&self, params: &ListParams) -> kube::Result<String> {
        let page = self.fetch(params).await;
        let offer = match &page {
            Err(kube::Error::Api(status)) if status.code == 410 => status.metadata.as_ref(),
            _ => None,
        };
        match offer.and_then(|offer| offer.continue_.as_ref()) {
            Some(token) => self.fetch(&params.clone().continue_token(token)).await,
            None => page,
        }
    }

    async fn fetch(&self, params: &ListParams) -> kube::Result<String> {
        let request = if self.metadata_only {
            self.request.list_metadata(params)
        } else {
            self.request.list(params)
        };
        self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await
    }

    async fn all<T: DeserializeOwned>(mut self) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        while let Some(page) = self.next::<T>().await? {
            all.extend(page);
        }
        Ok(all)
    }

    async fn each_metadata(mut self, mut visit: impl FnMut(ObjectMeta)) -> Result<(), Error> {
        self.metadata_only = true;
        while let Some(page) = self.next::<Described>().await? {
            for object in page {
                visit(object.metadata);
            }
        }
        Ok(())
    }
}

/// Where a method takes a namespace, `None` is all of them.
impl Cluster {
    /// The nodes and then the NodePools, in name order. Without the right to list the NodePools of
    /// a cluster that has Karpenter, it calls `warn` and leaves them out.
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
            Err(error) => return Err(error),
        }
        Ok(nodes)
    }

    pub async fn each_namespace(
        &self,
        selector: &str,
        visit: impl FnMut(ObjectMeta),
    ) -> Result<(), Error> {
        let params = ListParams::default().labels(selector);
        self.list::<api::Namespace>(None, params).each_metadata(visit).await
    }

    pub fn unfinished_pods(&self, namespace: Option<&str>) -> Pages {
        let params = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed");
        self.list::<api::Pod>(namespace, params)
    }

    pub(super) fn list<K: Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
        params: ListParams,
    ) -> Pages {
        self.pages(&K::plural(&()), K::url_path(&(), namespace), params)
    }

    fn pages(&self, plural: &str, path: String, params: ListParams) -> Pages {
        Pages {
            client: self.client.clone(),
            action: format!("list {plural}"),
            request: Request::new(path),
            metadata_only: false,
            params: Some(params.limit(PAGE_SIZE)),
            text: String::new(),
        }
    }
}
