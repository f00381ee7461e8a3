//! `inheritFrom.affinity`.

use serde_json::{Value, json};

use super::set_up;
use crate::support::{
    Object, REQUIRED, Release, deployment, example_policy, fixture, pod, required_affinity,
    wait_until,
};

fn pinned_to(zone: &str) -> Value {
    json!({"affinity": required_affinity(&[&format!("{{key: zone, operator: In, values: [{zone}]}}")])})
}

pub fn affinity_is_inherited_when_asked_for(podplacer: &Release) {
    let cluster = podplacer.cluster;
    cluster.api.create(&deployment("default", "model").with_pod_spec(pinned_to("b")));
    for (setting, node, warns) in
        [("true", "b-1", false), ("false", "anywhere", false), ("null", "anywhere", true)]
    {
        let inherit = format!("{{deployment: default/model, affinity: {setting}}}");
        set_up(podplacer, "heirs", &format!("- {{name: heir, inheritFrom: {inherit}}}"));
        let reply = cluster.api.try_create(&pod("heirs", setting));
        let warned = reply.warnings.concat().contains("set inheritFrom.affinity to true or false");
        assert_eq!((warned, reply.warnings.len()), (warns, warns.into()), "{reply:?}");
        assert_eq!(cluster.scheduled_pod_of(&reply.accepted())["spec"]["nodeName"], node);
    }
}

pub fn the_fleet_recipe_follows_a_controller_pinned_by_affinity(podplacer: &Release) {
    let cluster = podplacer.cluster;
    cluster.add_namespace("cattle-fleet-system", "");
    cluster.add_namespace("fleet-local", REQUIRED);
    podplacer.apply_policy("language", &example_policy("fleet"));
    for (zone, node) in [("b", "b-1"), ("c", "c-1")] {
        let controller = deployment("cattle-fleet-system", "fleet-controller");
        cluster.api.apply(&controller.with_pod_spec(pinned_to(zone)));
        let job = fixture("fleet-git-job").named(zone);
        wait_until("Jobs follow the Deployment", || {
            cluster.admits(&job).template()["spec"]["affinity"] == pinned_to(zone)["affinity"]
        });
        assert_eq!(cluster.lands_on(&job), node);
    }
}
