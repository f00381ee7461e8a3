//! Pods created without pause in a `required` namespace, while something happens to podplacer.

use std::{
    io::{self, Write},
    panic::{self, AssertUnwindSafe},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
};

use serde_json::{Value, json};

use crate::support::{Api, Cluster, Object, REQUIRED, pod, wait_until};

/// More than one, so that the API server opens connections while others are in use.
const CLIENTS: usize = 2;
/// Bounds the load. No run comes near it.
const MOST_PODS: usize = 100_000;
/// Created both before and after the disruption, so that the traffic spans all of it.
const MARGIN: usize = 20;

#[derive(Default)]
struct Traffic {
    sent: AtomicUsize,
    stopped: AtomicBool,
}

impl Traffic {
    /// Returns each Pod's node selector, or why it was refused.
    fn create_pods(&self, api: &Api, namespace: &str) -> Vec<Result<Value, String>> {
        let mut outcomes = Vec::new();
        while !self.stopped.load(Relaxed) && self.sent.load(Relaxed) < MOST_PODS {
            let name = format!("pod-{}", self.sent.fetch_add(1, Relaxed));
            // The scheduler would spend a core on them, and what matters here is what is stored.
            let pod = pod(namespace, &name).with_pod_spec(json!({"schedulerName": "none"}));
            let reply = api.try_create(&pod);
            outcomes.push(if reply.is_success() {
                Ok(reply.body.node_selector().clone())
            } else {
                Err(reply.refused())
            });
        }
        outcomes
    }

    fn wait_for_margin(&self) {
        let enough = self.sent.load(Relaxed) + MARGIN;
        wait_until("more Pods are created", || self.sent.load(Relaxed) >= enough);
    }
}

/// Reports the counts, and fails if a Pod was refused or its node selector is not `well_placed`.
/// Returns the selectors.
#[track_caller]
pub fn no_pod_fails(
    cluster: &Cluster,
    through: &str,
    well_placed: impl Fn(&Value) -> bool,
    disruption: impl FnOnce(),
) -> Vec<Value> {
    let namespace = through.to_lowercase().replace(' ', "-");
    cluster.add_namespace(&namespace, REQUIRED);
    let (traffic, api) = (Traffic::default(), &cluster.api);
    let outcomes: Vec<_> = thread::scope(|scope| {
        let clients = [(); CLIENTS].map(|()| scope.spawn(|| traffic.create_pods(api, &namespace)));
        let result = panic::catch_unwind(AssertUnwindSafe(|| {
            traffic.wait_for_margin();
            disruption();
            traffic.wait_for_margin();
        }));
        traffic.stopped.store(true, Relaxed);
        result.unwrap_or_else(|panic| panic::resume_unwind(panic));
        clients
            .into_iter()
            .flat_map(|client| client.join().expect("the API server answers"))
            .collect()
    });

    let created: Vec<_> = outcomes.iter().flatten().cloned().collect();
    let refused: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    let misplaced: Vec<_> = created.iter().filter(|selector| !well_placed(selector)).collect();
    let report = format!(
        "through {through}: {} created, {} refused, {} misplaced\n",
        created.len(),
        refused.len(),
        misplaced.len(),
    );
    // The test runner hides what `eprintln!` prints for a test that passes.
    io::stderr().write_all(report.as_bytes()).expect("stderr is open");
    assert_eq!((refused.first(), misplaced.first()), (None, None), "{report}");
    created
}
