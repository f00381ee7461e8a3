//! A server that is reached without TLS, such as `kubectl proxy`, gets no credential.

use std::sync::mpsc;

use serde_json::json;

use super::plugins::{has_run, issue, with_plugin};
use super::{Laptop, oidc, site};
use crate::support::Cluster;

/// Points the laptop at a plain HTTP server, and returns the headers about the user that podplacer
/// sends there. kubectl must send the same.
#[track_caller]
fn identity_headers(laptop: Laptop) -> (Laptop, Vec<String>) {
    let (seen, calls) = mpsc::channel();
    let server = site::serve(None, move |call| {
        let lines = call.headers.lines().map(str::to_lowercase);
        let is_identity =
            |line: &String| line.starts_with("authorization") || line.starts_with("impersonate");
        let mut headers: Vec<_> = lines.filter(is_identity).collect();
        headers.sort();
        seen.send(headers).expect("the test is waiting");
        site::answer(200, "", &json!({"metadata": {}, "items": []}))
    });
    let laptop = laptop.with_cluster(json!({"server": format!("http://{server}")}));
    laptop.both_work();
    let mut calls: Vec<_> = calls.try_iter().collect();
    calls.dedup();
    assert_eq!(calls.len(), 1, "podplacer and kubectl differ: {calls:?}");
    (laptop, calls.remove(0))
}

pub fn no_token_or_password_is_sent(cluster: &Cluster) {
    let id_token = json!({"name": "oidc", "config": {"id-token": oidc::expired_token()}});
    for user in [
        json!({"token": "s3cret"}),
        json!({"tokenFile": "token"}),
        json!({"username": "me", "password": "s3cret"}),
        json!({"auth-provider": id_token}),
    ] {
        let laptop = Laptop::new(cluster).with_user(user.clone());
        laptop.home.write(".kube/token", "s3cret");
        assert_eq!(identity_headers(laptop).1, [""; 0], "{user}");
    }
}

pub fn no_plugin_runs(cluster: &Cluster) {
    let laptop = with_plugin(cluster, json!({}));
    issue(&laptop, &json!({"token": "s3cret"}));
    let (laptop, headers) = identity_headers(laptop);
    assert!(headers.is_empty() && !has_run(&laptop), "{headers:?}");
}

pub fn impersonation_still_holds(cluster: &Cluster) {
    let user = json!({
        "token": "s3cret",
        "as": "viewer",
        "as-uid": "7",
        "as-groups": ["team"],
        "as-user-extra": {"reason": ["audit"]},
    });
    let expected = [
        "impersonate-extra-reason: audit",
        "impersonate-group: team",
        "impersonate-uid: 7",
        "impersonate-user: viewer",
    ];
    assert_eq!(identity_headers(Laptop::new(cluster).with_user(user)).1, expected);
}
