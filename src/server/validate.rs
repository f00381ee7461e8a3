//! `POST /validate-policy`: refuses an invalid policy at `kubectl apply`, with `check`'s message.

use annotate_snippets::Renderer;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;

use super::{Rejection, State};
use crate::engine::kubernetes::{Selector, labels_from_api};
use crate::engine::policy::{self, config_map_source};
use crate::server::admission::{Operation, Request, Response};

/// Which ConfigMaps are our policies. With neither part, any that we are asked about.
pub struct Scope {
    pub namespace: Option<String>,
    pub selector: Selector,
}

pub async fn review(state: &State, body: &str) -> Result<Vec<u8>, Rejection> {
    let request = Request::<ConfigMap>::parse(body)?;
    let uid = request.uid.clone();
    let Some(edited) = edited_policy(&state.scope, request) else {
        return Ok(Response::allow().to_review(&uid));
    };
    // Loading takes many times a policy's size in memory, so they go one at a time.
    let turn = std::sync::Arc::clone(&state.validation).lock_owned().await;
    let response = crate::runtime::background::run(move || {
        let response = judge(&edited);
        drop(turn);
        response
    });
    Ok(response.await.to_review(&uid))
}

/// An update that leaves the policy as it was, such as a finalizer's removal, is never blocked.
fn edited_policy(scope: &Scope, request: Request<ConfigMap>) -> Option<ConfigMap> {
    let ours = request.is_for("", "ConfigMap")
        && request.operation != Operation::Other
        && scope.namespace.as_ref().is_none_or(|namespace| *namespace == request.namespace);
    let selected =
        |it: &ConfigMap| scope.selector.matches(&labels_from_api(it.metadata.labels.clone()));
    let new = request.object.filter(|new| ours && selected(new))?;
    let as_it_was = |old: ConfigMap| {
        selected(&old) && old.data == new.data && old.binary_data == new.binary_data
    };
    (!request.old_object.is_some_and(as_it_was)).then_some(new)
}

fn judge(config_map: &ConfigMap) -> Response {
    let loaded = config_map_source(config_map)
        .and_then(|source| policy::load(&config_map.name_any(), &source));
    match loaded {
        Ok(loaded) => {
            let warnings = loaded.iter().flat_map(|loaded| &loaded.warnings);
            Response::allow().with_warnings(warnings.map(ToString::to_string))
        }
        Err(errors) => {
            Response::deny(format!("invalid policy\n{}", errors.render(&Renderer::plain())))
        }
    }
}
