//! Lists for the commands that only read. They come a page at a time, so memory stays flat.

use k8s_openapi::api::core::v1 as api;
use kube::Api;
use kube::api::ListParams;

use super::{Cluster, Error, call};
use crate::scheduling::Node;

/// kubectl asks for 500, but holds every page anyway.
const PAGE_SIZE: u32 = 250;

impl Cluster {
    /// In name order.
    pub async fn nodes(&self) -> Result<Vec<Node>, Error> {
        let api = Api::<api::Node>::all(self.client.clone());
        let mut params = ListParams::default().limit(PAGE_SIZE);
        let mut nodes = Vec::new();
        loop {
            let page = call("list nodes", api.list(&params)).await?;
            nodes.extend(page.items.into_iter().map(Node::from));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(nodes);
            }
        }
    }
}
