//! `docs/recipes/tenants.md`.

use serde_json::json;

use super::{claiming, wait_for_refusal};
use crate::recipes::follow_recipe;
use crate::support::{ENABLED, Object, Release, in_parallel, pod};

pub fn eighty_teams_each_get_their_own_nodes(release: &Release) {
    let cluster = release.cluster;
    let add_pool = |pool: &str| {
        cluster.add_node(pool, &format!("pool={pool}"), &[&format!("dedicated={pool}:NoSchedule")]);
    };
    cluster.add_node_with_cpus(1024, "untainted", "", &[]);
    ["spot", "gpu"].into_iter().for_each(add_pool);
    add_pool("shop");
    let team = |number| format!("team-{number}");
    in_parallel(80, |number| {
        add_pool(&team(number));
        cluster.add_namespace(&team(number), &format!("team={},{ENABLED}", team(number)));
    });
    follow_recipe(release, "tenants", "tenants", "shop");
    wait_for_refusal(cluster, &claiming("shop", "gpu"), "reservation pools");
    assert_eq!(cluster.lands_on(&pod("shop", "web")), "shop");
    in_parallel(80, |number| {
        assert_eq!(cluster.lands_on(&pod(&team(number), "web")), team(number));
        cluster.api.dry_run(&claiming(&team(number), &team((number + 1) % 80))).refused();
    });

    assert_eq!(cluster.lands_on(&pod("shop", "cheap").labelled("capacity=spot")), "spot");
    cluster.add_namespace("research", &format!("team=research,ml=true,{ENABLED}"));
    let training = |namespace| {
        let resources = json!({"limits": {"nvidia.com/gpu": 1}});
        let container =
            json!({"name": "main", "image": "registry.example/app", "resources": resources});
        pod(namespace, "training").with_pod_spec(json!({"containers": [container]}))
    };
    assert_eq!(
        cluster.admits(&training("research")).added_tolerations(),
        ["dedicated=gpu:NoSchedule"]
    );
    assert_eq!(
        cluster.admits(&training("shop")).added_tolerations(),
        ["dedicated=shop:NoSchedule"]
    );
}
