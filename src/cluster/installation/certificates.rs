//! Where certificates live in the cluster: the replicas' shared Secret, and the `caBundle` of the
//! two registrations.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use time::OffsetDateTime;
use tokio::sync::Notify;

use crate::cluster::watch::{Subscription, Watch, Watchable};
use crate::cluster::{Cluster, Error, call};
use crate::runtime::metrics::Metrics;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Reads, writes and watches the certificate Secret and the two webhook registrations.
pub struct CertificateStore {
    secrets: Api<Secret>,
    secret: String,
    mutating: Api<DynamicObject>,
    validating: Api<DynamicObject>,
    registration: String,
    changed: Arc<Notify>,
    _watches: [Watch; 3],
}

/// The certificate Secret, as it was read from the cluster.
pub struct StoredSecret(Secret);

impl StoredSecret {
    pub fn entry(&self, key: &str) -> Option<&str> {
        str::from_utf8(&self.0.data.as_ref()?.get(key)?.0).ok()
    }

    /// When the Secret was last written, by the API server's clock.
    pub fn written_at(&self) -> Option<OffsetDateTime> {
        let times = self.0.managed_fields().iter().filter_map(|entry| entry.time.as_ref());
        OffsetDateTime::from_unix_timestamp(times.map(|time| time.0.as_second()).max()?).ok()
    }

    /// Whether the Secret holds a private key that someone else put there, which podplacer must not
    /// overwrite.
    pub fn is_foreign(&self) -> bool {
        self.entry("tls.key").is_some_and(|key| !key.is_empty())
            && self.0.labels().get(MANAGED_BY).is_none_or(|manager| manager != "podplacer")
    }
}

impl CertificateStore {
    pub fn new(
        cluster: &Cluster,
        namespace: &str,
        secret: &str,
        registration: &str,
        metrics: &Arc<Metrics>,
    ) -> Self {
        fn watch<K: Watchable>(
            subscription: Subscription<K>,
            metrics: &Arc<Metrics>,
            changed: &Arc<Notify>,
        ) -> Watch {
            let changed = Arc::clone(changed);
            Watch::start(subscription, metrics, drop, move |_| changed.notify_one())
        }
        let api_of = |resource| Api::all_with(cluster.client.clone(), &resource);
        let secrets = Api::namespaced(cluster.client.clone(), namespace);
        let mutating = api_of(ApiResource::erase::<MutatingWebhookConfiguration>(&()));
        let validating = api_of(ApiResource::erase::<ValidatingWebhookConfiguration>(&()));
        let changed = Arc::default();
        let watches = [
            watch(Subscription::one("secret", secrets.clone(), secret), metrics, &changed),
            watch(
                Subscription::one("mutatingwebhookconfiguration", mutating.clone(), registration),
                metrics,
                &changed,
            ),
            watch(
                Subscription::one(
                    "validatingwebhookconfiguration",
                    validating.clone(),
                    registration,
                ),
                metrics,
                &changed,
            ),
        ];
        let (secret, registration) = (secret.to_owned(), registration.to_owned());
        Self { secrets, secret, mutating, validating, registration, changed, _watches: watches }
    }

    /// Returns when the Secret or a registration may have changed.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub async fn read(&self) -> Result<Option<StoredSecret>, Error> {
        let action = format!("read Secret {}", self.secret);
        Ok(call(action, self.secrets.get_opt(&self.secret)).await?.map(StoredSecret))
    }

    /// Stores `entries` in the Secret, and creates the Secret if `before` is `None`. The write
    /// fails with a conflict if another replica has written since `before` was read.
    pub async fn write(
        &self,
        before: Option<StoredSecret>,
        entries: [(&str, &str); 4],
    ) -> Result<(), Error> {
        let action = format!("write Secret {}", self.secret);
        let data = entries.map(|(key, text)| (key.to_owned(), ByteString(text.into())));
        if let Some(StoredSecret(mut secret)) = before {
            secret.data.get_or_insert_default().extend(data);
            secret.labels_mut().insert(MANAGED_BY.into(), "podplacer".into());
            let params = PostParams::default();
            return call(action, self.secrets.replace(&self.secret, &params, &secret))
                .await
                .map(drop);
        }
        let labels = Some(BTreeMap::from([(MANAGED_BY.into(), "podplacer".into())]));
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(self.secret.clone()),
                labels,
                ..ObjectMeta::default()
            },
            type_: Some("kubernetes.io/tls".into()),
            data: Some(data.into()),
            ..Secret::default()
        };
        // The Secret is created by server-side apply, which RBAC can limit to one name, unlike a
        // POST. Each attempt uses a new field manager, so that the slower of two replicas gets a
        // conflict.
        let attempt = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        let params = PatchParams::apply(&format!("podplacer-{attempt:x}"));
        call(action, self.secrets.patch(&self.secret, &params, &Patch::Apply(secret)))
            .await
            .map(drop)
    }

    /// Passes each webhook's `caBundle` to `revise`, and stores what that returns.
    pub async fn revise_bundles(
        &self,
        mut revise: impl FnMut(&str) -> String,
    ) -> Result<(), Error> {
        let name = &self.registration;
        for (api, kind, optional) in [
            (&self.mutating, "MutatingWebhookConfiguration", false),
            (&self.validating, "ValidatingWebhookConfiguration", true),
        ] {
            let action = format!("set the caBundle of {kind} {name}");
            let registration = match call(&action, api.get_opt(name)).await? {
                Some(registration) => registration,
                None if optional => continue,
                None => return Err(Error::new(action, "it does not exist")),
            };
            let mut differs = false;
            let webhooks = registration.data["webhooks"].as_array().into_iter().flatten();
            let webhooks = webhooks.map(|webhook| {
                let stored = webhook["clientConfig"]["caBundle"].as_str().unwrap_or_default();
                let pem = BASE64_STANDARD.decode(stored).unwrap_or_default();
                let revised = BASE64_STANDARD.encode(revise(&String::from_utf8_lossy(&pem)));
                differs |= revised != stored;
                json!({"name": webhook["name"], "clientConfig": {"caBundle": revised}})
            });
            // Webhooks merge by name, so this touches no other field.
            let patch = Patch::Strategic(json!({
                "metadata": {"resourceVersion": registration.resource_version()},
                "webhooks": webhooks.collect::<Vec<_>>(),
            }));
            if differs {
                let params =
                    PatchParams { field_manager: Some("podplacer".into()), ..Default::default() };
                call(action, api.patch(name, &params, &patch)).await?;
            }
        }
        Ok(())
    }
}
