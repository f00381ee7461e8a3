//! Which version of a kind of admission policy a cluster serves.

use crate::cluster::{Cluster, Error, call};
use crate::engine::cel::{GROUP, VERSIONS};

impl Cluster {
    /// The API version in which the cluster serves `kind`. `None` if the cluster serves none of the
    /// versions that podplacer can write.
    pub async fn version_offering(&self, kind: &str) -> Result<Option<&'static str>, Error> {
        for version in VERSIONS {
            let api = format!("{GROUP}/{version}");
            let request = self.client.list_api_group_resources(&api);
            match call(format!("list the kinds of {api}"), request).await {
                Ok(list) if list.resources.iter().any(|resource| resource.kind == kind) => {
                    return Ok(Some(version));
                }
                Err(error) if !error.is_not_found() => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }
}
