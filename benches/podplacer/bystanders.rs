//! What podplacer costs a namespace that has not opted in. Two control planes are alike, except
//! that only one has podplacer.

use serde_json::json;

use crate::report::{at_most, medians, millis, note};
use crate::support::{Cluster, Object, Release};
use crate::work::{self, Keyed};

const ROUNDS: usize = 7;
const REQUESTS: usize = 300;

pub fn run() {
    let pod = work::pod(1).within("bystander");
    let clusters = [(); 2].map(|()| {
        let mut cluster = Cluster::start();
        cluster.stop_controllers();
        cluster.add_namespace("bystander", "");
        cluster
    });
    let _podplacer =
        Release::running(&clusters[1], &json!({"policy": work::rules(100, Keyed::Build)}));
    let compare = |what: &str, request: &dyn Fn(&Cluster)| {
        let [without, with] =
            medians(ROUNDS, REQUESTS, &clusters, |cluster| millis(|| request(cluster)));
        note(format_args!("Milliseconds for {what} without podplacer"), &without);
        at_most("  with podplacer, against that", &with.over(&without), 1.05);
    };

    compare("creating a Pod", &|cluster| drop(cluster.admits(&pod)));
    for cluster in &clusters {
        cluster.api.create(&pod);
    }
    let path = format!("{}?dryRun=All", pod.path());
    let label = json!({"metadata": {"labels": {"edited": "true"}}});
    compare("updating a Pod", &|cluster| drop(cluster.api.patch(&path, &label)));
}
