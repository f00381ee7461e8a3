//! Parses the JSON of listed objects, with errors that name the object.

use serde::Deserialize;

use crate::cluster::Error;
use crate::engine::analysis::drift::LivePod;
use crate::engine::kubernetes::{Kind, Workload};

/// Parses an object that the API server sent. If that fails, the error reads "cannot read `what`".
pub fn parse<'a, T: Deserialize<'a>>(what: &str, json: &'a str) -> Result<T, Error> {
    serde_json::from_str(json)
        .map_err(|error| Error::new(format!("read {what}"), error.to_string()))
}

/// Reads the Pod in `json` as a decision sees it. `live` is the same Pod, and gives its name.
pub fn workload<'a>(live: &LivePod, json: &'a str) -> Result<Workload<'a>, Error> {
    let what = format!("Pod {}/{}", live.namespace, live.name);
    Workload::new(Kind::Pod, &live.namespace, parse(&what, json)?, json)
        .ok_or_else(|| Error::new(format!("read {what}"), "it has no spec"))
}
