//! Lists for the commands that only read. They come a page at a time, so memory stays flat.

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1 as api;
use kube::api::{ListParams, ObjectMeta};
use kube::core::{ListMeta, Request};
use kube::{Client, Resource};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Cluster, Error, call};
use crate::engine::json::null_as_default;
use crate::engine::kubernetes::Node;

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

    async fn next<'a, T: Deserialize<'a>>(&'a mut self) -> Result<Option<Vec<T>>, Error> {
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
    /// In name order.
    pub async fn nodes(&self) -> Result<Vec<Node>, Error> {
        let mut pages = self.list::<api::Node>(None, ListParams::default());
        let mut nodes = Vec::new();
        while let Some(page) = pages.next::<Node>().await? {
            nodes.extend(page);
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

    /// Each Job and ReplicaSet.
    pub async fn each_owner(
        &self,
        namespace: Option<&str>,
        mut visit: impl FnMut(ObjectMeta),
    ) -> Result<(), Error> {
        self.list::<Job>(namespace, ListParams::default()).each_metadata(&mut visit).await?;
        self.list::<ReplicaSet>(namespace, ListParams::default()).each_metadata(visit).await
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
        Pages {
            client: self.client.clone(),
            action: format!("list {}", K::plural(&())),
            request: Request::new(K::url_path(&(), namespace)),
            metadata_only: false,
            params: Some(params.limit(PAGE_SIZE)),
            text: String::new(),
        }
    }
}
