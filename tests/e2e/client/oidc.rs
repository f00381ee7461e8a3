//! The `oidc` provider. The issuer hands out a service account's token, which the API server accepts.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::proxies::Tunnel;
use super::site::{self, answer};
use super::{Laptop, base64, user_with};
use crate::support::{Certificate, Cluster, Object, stdout_of, wait_until, yaml};

const ISSUER: &str = "https://issuer.invalid/realm";
pub const SETTINGS: &str = "/users/0/user/auth-provider/config";

/// An OIDC issuer that has a CA of its own, is behind a proxy, and takes each refresh token once.
pub struct Issuer {
    certificate: Certificate,
    tunnel: Tunnel,
    refreshes: Arc<AtomicUsize>,
}

impl Issuer {
    /// Starts an issuer that knows the client by `proof`, in the request's headers or form.
    pub fn start(id_token: String, proof: String) -> Self {
        Self::issuing(proof, move |_| id_token.clone())
    }

    /// `id_token` is given the number of the refresh, from 1, once its refresh token is spent.
    pub fn issuing(
        proof: String,
        id_token: impl Fn(usize) -> String + Send + Sync + 'static,
    ) -> Self {
        let certificate = Certificate::for_names(&["issuer.invalid"]);
        let refreshes = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&refreshes);
        let address = site::serve(Some(&certificate), move |call| {
            let grant =
                format!("grant_type=refresh_token&refresh_token=s3cret-{}", count.load(SeqCst));
            let is_known = call.headers.contains(&proof) || call.body.contains(&proof);
            match call.path.as_str() {
                "/realm/.well-known/openid-configuration" => {
                    answer(200, "", &json!({"token_endpoint": format!("{ISSUER}/token")}))
                }
                "/realm/token" if is_known && call.body.contains(&grant) => {
                    let number = count.fetch_add(1, SeqCst) + 1;
                    let tokens = json!({
                        "access_token": "unused",
                        "id_token": id_token(number),
                        "refresh_token": format!("s3cret-{number}"),
                    });
                    answer(200, "", &tokens)
                }
                _ => answer(
                    400,
                    "",
                    &json!({"error": "invalid_grant", "error_description": call.body}),
                ),
            }
        });
        Self { certificate, tunnel: Tunnel::to(address), refreshes }
    }

    pub fn refreshes(&self) -> usize {
        self.refreshes.load(SeqCst)
    }

    pub fn laptop(&self, cluster: &Cluster, changes: Value) -> Laptop {
        let config = json!({
            "idp-issuer-url": ISSUER,
            "idp-certificate-authority-data": base64(&self.certificate.pem),
            "client-id": "kubectl",
            "id-token": expired_token(),
            "refresh-token": "s3cret-0",
        });
        Laptop::new(cluster)
            .with_user(json!({"auth-provider": {"name": "oidc", "config": config.with(changes)}}))
            .with_variable("HTTPS_PROXY", &self.tunnel.address.to_string())
    }
}

pub fn expired_token() -> String {
    format!("e30.{}.e30", base64(r#"{"exp":1000}"#))
}

pub fn administrators_id_token(cluster: &Cluster) -> String {
    let binding = "create clusterrolebinding oidc --clusterrole=cluster-admin --serviceaccount=default:default";
    stdout_of(&mut cluster.kubectl(&binding.split(' ').collect::<Vec<_>>()));
    let token = cluster.token_of("default", "default");
    let laptop = Laptop::new(cluster).with_user(json!({"token": token}));
    wait_until("the role is in force", || laptop.kubectl().status == 0);
    token
}

pub fn an_expired_token_is_refreshed_and_stored(cluster: &Cluster, id_token: &str) {
    for (changes, proof) in [
        (json!({"id-token": null}), "client_id=kubectl".into()),
        (json!({"client-secret": "a b"}), format!("Basic {}", base64("kubectl:a+b"))),
        (json!({"client-secret": "a b"}), "client_secret=a+b".into()),
    ] {
        let issuer = Issuer::start(id_token.into(), proof);
        let laptop = issuer.laptop(cluster, changes);
        let real = laptop.home.path().join("dotfile");
        fs::rename(laptop.path(), &real)
            .and_then(|()| symlink(&real, laptop.path()))
            .expect("a link");
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).expect("it is our file");
        let identity = || {
            real.metadata().map(|file| (file.ino(), file.uid(), file.gid())).expect("it is there")
        };
        let before = identity();

        // kubectl's lock is beside the link.
        let lock = laptop.home.write(".kube/config.lock", "");
        laptop.fails_with(&["config.lock"], "s3cret");
        fs::remove_file(lock).expect("it is left alone");

        laptop.podplacer().exits(0);
        assert_eq!(identity(), before, "it is the same file, so it keeps its owner");
        laptop.both_work();
        assert_eq!(issuer.refreshes(), 1);

        let mut expected = laptop.kubeconfig.clone();
        let settings = expected.pointer_mut(SETTINGS).expect("it has a provider");
        *settings =
            settings.take().with(json!({"id-token": id_token, "refresh-token": "s3cret-1"}));
        assert_eq!(yaml(&fs::read_to_string(&real).expect("it is still there")), expected);
        assert_eq!(real.metadata().expect("it is there").permissions().mode() & 0o777, 0o640);
    }
}

pub fn a_refusal_leaves_the_kubeconfig_alone(cluster: &Cluster) {
    let issuer = Issuer::start(cluster.token_of("default", "default"), "client_id".into());
    let is_untouched = |laptop: &Laptop| {
        fs::read_to_string(laptop.path()).is_ok_and(|text| yaml(&text) == laptop.kubeconfig)
    };
    for (changes, words) in [
        (json!({"refresh-token": "s3cret-spent"}), "400 Bad Request \"invalid_grant\""),
        (json!({"refresh-token": null}), "has no refresh-token"),
        (
            json!({"idp-certificate-authority-data": base64(Certificate::for_names(&["a"]).pem)}),
            "certificate",
        ),
    ] {
        let laptop = issuer.laptop(cluster, changes);
        laptop.fails_with(&["cannot refresh the OIDC token", words], "s3cret");
        assert!(is_untouched(&laptop) && !laptop.path().with_extension("lock").exists());
    }

    // kubectl is writing the kubeconfig just now.
    let laptop = issuer.laptop(cluster, json!({}));
    let lock = laptop.home.write(".kube/config.lock", "");
    laptop.fails_with(&["config.lock"], "s3cret");
    assert!(is_untouched(&laptop) && lock.exists());
    assert_eq!(issuer.refreshes(), 0);
}

pub fn it_goes_with_a_v1_certificate(cluster: &Cluster, id_token: &str, v1: &Certificate) {
    let issuer = Issuer::start(id_token.into(), "client_id".into());
    let laptop = issuer.laptop(cluster, json!({}));
    let user = laptop.kubeconfig["users"][0]["user"].clone().with(user_with(v1));
    laptop.with_user(user).both_work();
    assert_eq!(issuer.refreshes(), 1);
}
