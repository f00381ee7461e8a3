//! Asks the API server what only it knows about an installation's health.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};

use super::find::{Installation, VALIDATING_WEBHOOK};
use crate::cluster::{Cluster, Error, call};
use crate::engine::analysis::opt_in;
use crate::engine::analysis::status::OptedIn;
use crate::engine::kubernetes::Selector;
use crate::engine::policy::KEY;

const FALLBACK_GATE: &str = r#"kubernetes_feature_enabled{name="MutatingAdmissionPolicy","#;

impl Cluster {
    pub async fn count_opted_in(&self, installation: &Installation) -> Result<OptedIn, Error> {
        let (selector, mut count) = (opt_in::opted_in(&installation.share()), OptedIn::default());
        self.each_namespace(&selector.to_string(), |metadata| {
            if opt_in::is_required(&metadata.into()) {
                count.required += 1;
            } else {
                count.enabled += 1;
            }
        })
        .await?;
        Ok(count)
    }

    /// Whether the API server can call a replica, which a firewall or a wrong `caBundle` prevents.
    /// This tries an empty policy in a dry run, which a replica refuses. `None` if the user may not
    /// try, or something else refuses first.
    pub async fn reaches(&self, installation: &Installation) -> Option<bool> {
        let selector: Selector = installation.flag("--watch-label-selector")?.parse().ok()?;
        let labels = (selector.0.iter())
            .map(|label| Some((label.key.to_string(), label.only_value()?.to_string())));
        let probe = ConfigMap {
            metadata: ObjectMeta {
                generate_name: Some("podplacer-status-".into()),
                labels: Some(labels.collect::<Option<_>>()?),
                ..ObjectMeta::default()
            },
            data: Some([(KEY.to_owned(), String::new())].into()),
            ..ConfigMap::default()
        };
        let api = Api::<ConfigMap>::namespaced(self.client.clone(), &installation.namespace);
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        match call("try a ConfigMap", api.create(&dry_run, &probe)).await {
            Ok(_) => Some(false),
            Err(refusal) => refusal.to_string().contains(VALIDATING_WEBHOOK).then_some(true),
        }
    }

    /// Whether the API server runs a MutatingAdmissionPolicy. It stores one even while the feature
    /// gate is off, and only its metrics tell. `None` if they cannot be read, or lack the gate.
    pub async fn fallback_feature_gate(&self) -> Option<bool> {
        let request = hyper::Request::get("/metrics").body(Vec::new()).ok()?;
        let metrics = call("read the API server's metrics", self.send(Ok(request))).await.ok()?;
        let series = metrics.lines().find(|line| line.starts_with(FALLBACK_GATE))?;
        Some(series.ends_with(" 1"))
    }

    /// The time by the API server's clock, which also dates the changes to objects.
    pub(super) async fn now(&self) -> Result<jiff::Timestamp, Error> {
        let request = hyper::Request::get("/version").body(kube::client::Body::empty());
        let request = request.expect("the path is valid");
        let response = call("ask for the time", self.client.send(request)).await?;
        let date = response.headers().get(hyper::header::DATE);
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let date = date.and_then(|date| parser.parse_timestamp(date).ok());
        Ok(date.unwrap_or_else(jiff::Timestamp::now))
    }
}
