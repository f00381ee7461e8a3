//! The failures that a real API server cannot be made to give on cue.

use hyper::{Request, Response};
use kube::Client;
use kube::client::Body;
use serde_json::json;

use crate::cluster::Cluster;
use crate::engine::analysis::drift::LivePod;
use crate::engine::analysis::drift::evict::{PodName, Reason};

fn answering(code: u16, message: &str) -> Cluster {
    let status = json!({"status": "Failure", "code": code, "message": message}).to_string();
    let service = tower::service_fn(move |_: Request<Body>| {
        std::future::ready(
            Response::builder().status(code).body(Body::from(status.clone().into_bytes())),
        )
    });
    Cluster { client: Client::new(service, "shop") }
}

#[tokio::test]
async fn a_failed_call_is_no_verdict_on_a_pod() {
    let name = PodName { namespace: "shop".into(), name: "a".into() };
    let mut pod = LivePod { namespace: "shop".into(), ..LivePod::default() };
    pod.storage.claims.push("disk".into());
    for code in [401, 408, 429, 500, 502, 503, 504] {
        let cluster = answering(code, "try again later");
        assert!(cluster.try_pod("shop", &json!({})).await.is_err(), "{code}");
        assert!(cluster.try_eviction(&name, "1").await.is_err(), "{code}");
        assert!(cluster.volumes_of(&pod).await.is_err(), "{code}");
    }
}

#[tokio::test]
async fn a_webhook_may_refuse_with_any_code() {
    let (name, denial) = (
        PodName { namespace: "shop".into(), name: "a".into() },
        "admission webhook \"guard\" denied the request",
    );
    let cluster = answering(429, denial);
    assert_eq!(cluster.try_pod("shop", &json!({})).await.unwrap(), Err(denial.into()));
    assert_eq!(
        cluster.try_eviction(&name, "1").await.unwrap(),
        Err(Reason::Blocked(denial.into()))
    );
}
