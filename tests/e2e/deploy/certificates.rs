//! No Pod fails while replicas issue, share, renew and restore their certificates.

use std::{
    collections::BTreeSet,
    io,
    net::TcpStream,
    sync::{Arc, Barrier},
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use super::{
    MUTATING, VALIDATING, follow_the_docs, pool_policy, traffic::no_pod_fails, wait_for_pool,
};
use crate::support::{
    Cluster, Object, REQUIRED, Release, Server, Signal, eventually, scenarios, wait_until,
};

const SECRET: &str = "/api/v1/namespaces/podplacer-system/secrets/podplacer-tls";

#[test]
#[ignore = "needs a control plane: make test"]
fn no_pod_fails_through_the_life_of_a_certificate() {
    let cluster = Cluster::start();
    cluster.add_namespace("probe", REQUIRED);
    let values =
        json!({"policy": pool_policy("a"), "tls": {"certLifetime": "15s", "caLifetime": "45s"}});
    let release = Release::install(&cluster, "podplacer", "podplacer-system", &values);
    let as_installed = registrations_but_for_bundles(&cluster);
    let in_pool = |selector: &Value| selector["pool"] == "a";

    // With no Secret yet, the two race to create it. Traffic starts with the first to be ready.
    let racers = start_two_at_once(&release);
    wait_for_pool(&cluster, "probe", "a");
    scenarios![
        no_pod_fails(&cluster, "two replicas starting at once", in_pool, || {
            for replica in &racers {
                release.wait_until_routed_to(replica);
            }
            assert_eq!(trusted(&cluster).len(), 1, "the loser's CA was published");
            wait_until_all_serve_the_secret(&release);
        }),
        no_pod_fails(&cluster, "a deleted Secret", in_pool, || {
            let before = cluster.api.get(SECRET);
            cluster.api.delete(SECRET);
            let after = eventually("the Secret is back", || cluster.api.find(SECRET));
            assert_ne!(after["metadata"]["uid"], before["metadata"]["uid"]);
            let ca = certificates_in(before.text("/data/ca.crt"));
            assert!(
                certificates_in(after.text("/data/ca.crt")).iter().any(|kept| ca.contains(kept))
            );
            wait_until_all_serve_the_secret(&release);
        }),
        no_pod_fails(&cluster, "leaf renewals and a CA rotation", in_pool, || {
            let old_cas = trusted(&cluster);
            let (mut leaves, mut overlapped) = (BTreeSet::new(), false);
            wait_until("the old CA has left caBundle", || {
                leaves.extend(racers.iter().map(|replica| served_by(replica, &cluster).to_vec()));
                let cas = trusted(&cluster);
                overlapped |= cas.len() > 1;
                !cas.iter().any(|ca| old_cas.contains(ca))
            });
            assert!(overlapped && leaves.len() > 2, "{} leaves", leaves.len());
        }),
        assert_eq!(registrations_but_for_bundles(&cluster), as_installed),
        both_registrations_have_the_same_cas(&cluster),
        no_pod_fails(&cluster, "both replicas being replaced at once", in_pool, || {
            for replica in start_two_at_once(&release) {
                release.wait_until_routed_to(&replica);
            }
            for replica in &racers {
                replica.signal(Signal::TERM);
            }
            assert!(racers.iter().all(|replica| replica.wait_for_exit().success()));
        }),
    ];
}

fn both_registrations_have_the_same_cas(cluster: &Cluster) {
    let validating = format!("{VALIDATING}/podplacer");
    wait_until("the validating webhook has the same CAs", || {
        let registration = cluster.api.get(&validating);
        certificates_in(registration.text("/webhooks/0/clientConfig/caBundle")) == trusted(cluster)
    });
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_certificate_from_a_fast_clock_is_replaced_once_and_reported() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &json!({"policy": pool_policy("a")}));
    release.start_replica();
    let tomorrow = OffsetDateTime::now_utc() + Duration::DAY;
    let from_tomorrow = |names: &[String]| {
        let mut params = CertificateParams::new(names).expect("DNS names");
        (params.not_before, params.not_after) = (tomorrow, tomorrow + Duration::days(300));
        (params, KeyPair::generate().expect("a key"))
    };
    let entry = |secret: &Value, name: &str| {
        let bytes = BASE64_STANDARD.decode(secret.text(&format!("/data/{name}"))).expect("base64");
        String::from_utf8(bytes).expect("PEM")
    };

    for early in ["tls.crt", "ca.crt"] {
        let before = cluster.api.get(SECRET);
        let (mut ca, mut ca_key) = (entry(&before, "ca.crt"), entry(&before, "ca.key"));
        if early == "ca.crt" {
            let (mut params, key) = from_tomorrow(&[]);
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            (ca, ca_key) = (params.self_signed(&key).expect("a CA").pem(), key.serialize_pem());
        }
        let signer = KeyPair::from_pem(&ca_key).expect("a key");
        let issuer = Issuer::from_ca_cert_pem(&ca, signer).expect("a CA");
        let names =
            ["", ".cluster.local"].map(|domain| format!("podplacer.podplacer-system.svc{domain}"));
        let (params, key) = from_tomorrow(&names);
        let leaf = params.signed_by(&key, &issuer).expect("a leaf").pem();
        let data = json!({"ca.crt": ca, "ca.key": ca_key, "tls.crt": leaf, "tls.key": key.serialize_pem()});
        let errors = release.count("certificate_errors_total", "");

        no_pod_fails(
            &cluster,
            &format!("an early {}", early.replace('.', " ")),
            |selector: &Value| selector["pool"] == "a",
            || {
                cluster.api.patch(SECRET, &json!({"stringData": data}));
                let after = eventually("it is replaced", || {
                    Some(cluster.api.get(SECRET))
                        .filter(|secret| entry(secret, early) != data[early])
                });
                assert_eq!(entry(&after, "ca.crt") == ca, early == "tls.crt");
                wait_until_all_serve_the_secret(&release);
                assert_eq!(cluster.api.get(SECRET), after, "it was replaced again");
            },
        );
        assert!(release.count("certificate_errors_total", "") > errors);
        wait_until("an error is logged", || {
            let mut log = release.replicas().into_iter().flat_map(|replica| replica.log());
            log.any(|line| line["level"] == "ERROR" && line["certificate"] == early)
        });
    }
}

/// For a release with the default lifetimes, where no rotation is due that could pass for this one.
pub fn replace_the_ca_as_documented(release: &Release) {
    follow_the_docs(release.cluster, "operations", "Replace the CA");
    wait_until("a new CA has joined the old one", || trusted(release.cluster).len() == 2);
    wait_until_all_serve_the_secret(release);
}

fn start_two_at_once(release: &Release) -> [Arc<Server>; 2] {
    let both_prepared = Barrier::new(2);
    let start = || release.spawn_replica(|_| _ = both_prepared.wait());
    thread::scope(|scope| {
        [scope.spawn(start), scope.spawn(start)].map(|thread| thread.join().expect("it starts"))
    })
}

fn wait_until_all_serve_the_secret(release: &Release) {
    wait_until("every replica serves the Secret's certificate", || {
        let stored = certificates_in(release.cluster.api.get(SECRET).text("/data/tls.crt"));
        (release.replicas().iter()).all(|replica| served_by(replica, release.cluster) == stored[0])
    });
}

fn certificates_in(base64: &str) -> Vec<CertificateDer<'static>> {
    let pem = BASE64_STANDARD.decode(base64).expect("base64");
    CertificateDer::pem_slice_iter(&pem).map(|der| der.expect("PEM")).collect()
}

/// The CAs in the `required` webhook's `caBundle`.
fn trusted(cluster: &Cluster) -> Vec<CertificateDer<'static>> {
    let registration = cluster.api.get(&format!("{MUTATING}/podplacer"));
    certificates_in(registration.text("/webhooks/1/clientConfig/caBundle"))
}

/// The API server keeps its connections, so traffic alone would miss a certificate that has
/// expired or is not trusted. This makes a new one, and fails unless `caBundle` vouches for it.
#[track_caller]
fn served_by(replica: &Server, cluster: &Cluster) -> CertificateDer<'static> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted(cluster));
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("TLS versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    let name = "podplacer.podplacer-system.svc".try_into().expect("a DNS name");
    let mut connection = ClientConnection::new(config.into(), name).expect("a TLS client");
    let mut handshake =
        || -> io::Result<_> { connection.complete_io(&mut TcpStream::connect(replica.webhook)?) };
    handshake().expect("caBundle vouches for the replica's certificate");
    connection.peer_certificates().expect("the handshake is done")[0].clone()
}

fn registrations_but_for_bundles(cluster: &Cluster) -> Vec<Value> {
    let without_bundle =
        |webhook: &Value| webhook.clone().with(json!({"clientConfig": {"caBundle": null}}));
    let mut parts = Vec::new();
    for collection in [MUTATING, VALIDATING] {
        let registration = cluster.api.get(&format!("{collection}/podplacer"));
        parts
            .extend(["labels", "annotations"].map(|field| registration["metadata"][field].clone()));
        parts.extend(registration.items("/webhooks").iter().map(without_bundle));
    }
    parts
}
