//! The pager behind the lists of commands and of watches. It holds one page at a time, so memory
//! stays flat.

use kube::Client;
use kube::api::ListParams;
use kube::core::{ListMeta, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::cluster::{Error, call};
use crate::engine::json::null_as_default;

/// The pages of one list that have not been read yet.
pub struct Pages {
    client: Client,
    action: String,
    request: Request,
    is_metadata_only: bool,
    /// Whether all pages must show the cluster at one `resourceVersion`.
    is_snapshot: bool,
    /// The parameters that fetch the next page. `None` after the last page.
    params: Option<ListParams>,
    /// The `resourceVersion` of the first page.
    version: Option<String>,
    /// The text of the current page, which its items may borrow from.
    text: String,
}

/// One page as the API server sends it. kube's own type requires `items`, which Kubernetes 1.30
/// leaves out when there is no admission policy. That type is in
/// <https://github.com/kube-rs/kube/blob/24f900a/kube-core/src/object.rs>.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
struct ListPage<T> {
    metadata: ListMeta,
    #[serde(default, deserialize_with = "null_as_default")]
    items: Vec<T>,
}

impl Pages {
    /// Prepares to list the objects at the URL `path`. A failure reads "cannot `action`".
    pub fn new(client: Client, action: String, path: String, params: ListParams) -> Self {
        Self {
            client,
            action,
            request: Request::new(path),
            is_metadata_only: false,
            is_snapshot: false,
            params: Some(params),
            version: None,
            text: String::new(),
        }
    }

    /// Asks for each object's metadata alone.
    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// The `resourceVersion` from which a watch misses no change to the objects that were listed.
    pub fn into_version(self) -> Option<String> {
        self.version
    }

    /// The next page's objects, as JSON. `None` after the last page.
    pub async fn next_raw(&mut self) -> Result<Option<Vec<&RawValue>>, Error> {
        self.next().await
    }

    /// The next page's objects. `None` after the last page.
    pub async fn next<'a, T: Deserialize<'a>>(&'a mut self) -> Result<Option<Vec<T>>, Error> {
        let Some(params) = self.params.take() else { return Ok(None) };
        self.text = String::new();
        self.text = call(&self.action, self.fetch_past_expiry(&params)).await?;
        let page: ListPage<T> = serde_json::from_str(&self.text)
            .map_err(|error| Error::new(&self.action, format!("unreadable answer: {error}")))?;
        let token = page.metadata.continue_.filter(|token| !token.is_empty());
        self.params = token.map(|token| params.continue_token(&token));
        self.version = self.version.take().or(page.metadata.resource_version);
        Ok(Some(page.items))
    }

    /// Reads the objects of all remaining pages.
    pub async fn all<T: DeserializeOwned>(mut self) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        while let Some(page) = self.next::<T>().await? {
            all.extend(page);
        }
        Ok(all)
    }

    /// Reads the whole list at one `resourceVersion`, and returns what `keep` takes from each object.
    pub async fn snapshot<T: DeserializeOwned, V>(
        &mut self,
        keep: impl Fn(T) -> V,
    ) -> Result<Vec<V>, Error> {
        self.is_snapshot = true;
        let unpaged = self.params.clone().map(|params| ListParams { limit: None, ..params });
        let mut all = Vec::new();
        loop {
            match self.next::<T>().await {
                Ok(Some(page)) => all.extend(page.into_iter().map(&keep)),
                Ok(None) => return Ok(all),
                // The list expired between two pages. A list without pages cannot expire again.
                Err(error) if error.is_expired() && self.version.is_some() => {
                    (self.params, self.version) = (unpaged.clone(), None);
                    all.clear();
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Fetches a page, even if the list has expired, as it does after some minutes. The API server
    /// then offers to go on from the same object in a newer list, so nothing is seen twice. A
    /// snapshot declines that offer.
    async fn fetch_past_expiry(&self, params: &ListParams) -> kube::Result<String> {
        let page = self.fetch(params).await;
        let offer = match &page {
            Err(kube::Error::Api(status)) if status.code == 410 => status.metadata.as_ref(),
            _ => None,
        };
        match offer.and_then(|offer| offer.continue_.as_ref()) {
            Some(token) if !self.is_snapshot => {
                self.fetch(&params.clone().continue_token(token)).await
            }
            _ => page,
        }
    }

    async fn fetch(&self, params: &ListParams) -> kube::Result<String> {
        let request = if self.is_metadata_only {
            self.request.list_metadata(params)
        } else {
            self.request.list(params)
        };
        self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await
    }
}
