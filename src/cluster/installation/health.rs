//! Asks the API server what only it knows about an installation's health.

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::{Api, Resource};
use serde_json::Value;

use super::find::{Installation, VALIDATING_WEBHOOK, WEBHOOK};
use crate::cluster::{Cluster, Error, call};
use crate::engine::analysis::opt_in;
use crate::engine::analysis::status::OptedIn;
use crate::engine::kubernetes::{NamespaceFacts, Selector};
use crate::engine::policy::KEY;

const FALLBACK_GATE: &str = r#"kubernetes_feature_enabled{name="MutatingAdmissionPolicy","#;

impl Cluster {
    pub async fn count_opted_in(&self, installation: &Installation) -> Result<OptedIn, Error> {
        let (selector, mut count) = (opt_in::opted_in(&installation.share()), OptedIn::default());
        self.each_namespace(&selector.to_string(), |metadata| {
            let (name, namespace) = (metadata.name.clone(), NamespaceFacts::from(metadata));
            let mut others = installation.others.iter();
            if let Some((other, _)) = others.find(|(_, share)| share.matches(&namespace.labels)) {
                count.shared.get_or_insert_with(|| (name.unwrap_or_default(), other.clone()));
            }
            if opt_in::is_required(&namespace) {
                count.required += 1;
            } else {
                count.enabled += 1;
            }
        })
        .await?;
        Ok(count)
    }

    /// Whether the API server can call a replica, which a firewall or a wrong `caBundle` prevents.
    /// `None` if that cannot be tried.
    ///
    /// Trying a Pod would take rights in a tenant's namespace. So this tries the validating webhook,
    /// and checks that the `registration` for Pods makes its calls in the same way.
    pub async fn reaches(&self, installation: &Installation, registration: &str) -> Option<bool> {
        let for_pods = self.call_of::<MutatingWebhookConfiguration>(registration, WEBHOOK).await?;
        let mut expected = self
            .call_of::<ValidatingWebhookConfiguration>(registration, VALIDATING_WEBHOOK)
            .await?;
        *expected.pointer_mut("/service/path")? = "/mutate".into();
        if for_pods == expected {
            self.refuses_an_empty_policy(installation).await
        } else {
            Some(false)
        }
    }

    /// The `clientConfig` of a `webhook` in the webhook configuration `name`.
    async fn call_of<K: Resource<DynamicType = ()>>(
        &self,
        name: &str,
        webhook: &str,
    ) -> Option<Value> {
        let named = ListParams::default().fields(&format!("metadata.name={name}"));
        let configuration = self.list::<K>(None, named).all::<Value>().await.ok()?.pop()?;
        let found = configuration["webhooks"].as_array()?.iter().find(|one| one["name"] == webhook);
        Some(found?["clientConfig"].clone())
    }

    /// Whether a replica refuses an empty policy in a dry run. `None` if the user may not try that,
    /// or something else refuses first.
    async fn refuses_an_empty_policy(&self, installation: &Installation) -> Option<bool> {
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
