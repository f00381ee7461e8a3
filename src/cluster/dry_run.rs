//! Asks the API server what would become of a new Pod. Nothing is stored.

use hyper::header::{HeaderValue, WARNING};
use kube::api::PostParams;
use kube::core::Request;
use serde_json::{Value, json};

use super::{Cluster, Error, call};
use crate::engine::analysis::explain::DryRun;

impl Cluster {
    /// Sends `pod` through admission in `namespace`, which must be a valid name. A refusal is an
    /// answer, unless it is for want of the right to ask.
    pub async fn dry_run(&self, namespace: &str, mut pod: Value) -> Result<DryRun, Error> {
        let action = format!("try a Pod in namespace {namespace} with a dry run");
        let mut untried = Vec::new();
        loop {
            let (code, body, warnings) = call(&action, self.try_creating(namespace, &pod)).await?;
            let message = body["message"].as_str().unwrap_or("the answer gives no reason");
            let account = pod["spec"]["serviceAccountName"].as_str();
            let admitted = match code {
                201 if body["spec"].is_object() => Ok(body),
                // The name is taken. Rules take a `generateName` for the name, if there is none.
                409 if let Some(name) = pod["metadata"]["name"].as_str() => {
                    let renamed = json!({"metadata": {"name": null, "generateName": name}});
                    json_patch::merge(&mut pod, &renamed);
                    continue;
                }
                // A chart brings its service account along, so the account may not exist yet.
                403 if let Some(account) = account
                    && message.contains("error looking up service account") =>
                {
                    untried.push(format!(
                        "rules for service account {account}: it does not exist, so `default` was tried"
                    ));
                    let without = json!({"serviceAccountName": null, "serviceAccount": null});
                    json_patch::merge(&mut pod["spec"], &without);
                    continue;
                }
                400 | 403 | 422 if !message.contains("cannot create resource") => {
                    Err(message.to_owned())
                }
                _ => return Err(Error::new(action, message)),
            };
            return Ok(DryRun { admitted, warnings, untried });
        }
    }

    /// The answer's status code, body and warnings. kube's `Api` would drop the warnings.
    async fn try_creating(
        &self,
        namespace: &str,
        pod: &Value,
    ) -> kube::Result<(u16, Value, Vec<String>)> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let request = Request::new(format!("/api/v1/namespaces/{namespace}/pods"))
            .create(&params, pod.to_string().into_bytes())
            .map_err(kube::Error::BuildRequest)?;
        let (head, body) = self.client.send(request.map(Into::into)).await?.into_parts();
        let body = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
        let warnings = head.headers.get_all(WARNING).iter().map(text_of).collect();
        Ok((head.status.as_u16(), body, warnings))
    }
}

/// The text of a header such as `299 - "text"`, which is quoted as a JSON string is.
fn text_of(warning: &HeaderValue) -> String {
    let warning = String::from_utf8_lossy(warning.as_bytes());
    let quoted = warning.splitn(3, ' ').last().unwrap_or_default();
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
}
