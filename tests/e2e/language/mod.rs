//! Variables, priority, spread, Pod affinity, annotations and `remove`, against the real API server
//! and scheduler.

mod chart;
mod drift;
mod inheritance;
mod intent;
mod priority;
mod reapply;
mod refusals;
mod spread;
mod variables;

use serde_json::{Value, json};

use crate::support::{Cluster, Object, REQUIRED, Release, pod, policy, scenarios, wait_until};

#[test]
#[ignore = "needs a control plane: make test"]
fn pods_go_where_the_fields_and_variables_say() {
    let cluster = Cluster::start();
    // The largest node attracts whatever has not been placed.
    cluster.add_node_with_cpus(1024, "anywhere", "zone=a", &[]);
    cluster.add_node_with_cpus(1, "b-1", "zone=b", &[]);
    cluster.add_node_with_cpus(1, "c-1", "zone=c", &[]);
    let podplacer = Release::running(&cluster, &json!({}));

    scenarios![
        variables::one_rule_sends_each_team_to_its_pool(&podplacer),
        variables::a_value_that_turns_out_invalid_never_reaches_a_patch(&podplacer),
        spread::six_replicas_land_two_to_a_zone(&podplacer),
        spread::pod_affinity_gathers_and_parts_pods(&podplacer),
        inheritance::affinity_is_inherited_when_asked_for(&podplacer),
        inheritance::the_fleet_recipe_follows_a_controller_pinned_by_affinity(&podplacer),
        priority::a_class_replaces_the_global_default(&podplacer),
        priority::a_missing_class_is_left_out_or_refused(&podplacer),
        priority::the_global_default_is_not_a_pod_s_own(&podplacer),
        priority::no_pod_is_skipped_for_what_a_class_gave_it(&podplacer),
        drift::label_keys_cause_no_drift_and_apply_twice(&podplacer),
        drift::a_generated_name_causes_no_drift(&podplacer),
        drift::a_label_gained_later_causes_no_drift(&podplacer),
        chart::a_policy_as_a_map_keeps_its_numbers_and_booleans(&podplacer),
    ];
}

/// Opts a new namespace in, and makes `rules` the whole policy.
fn set_up<'a>(podplacer: &Release<'a>, namespace: &str, rules: &str) -> &'a Cluster {
    podplacer.cluster.add_namespace(namespace, REQUIRED);
    podplacer.apply_policy("language", &policy(rules));
    podplacer.cluster
}

/// Returns once the API server gives Pods the class, which it learns of a moment after it is stored.
fn add_priority_class(cluster: &Cluster, name: &str, fields: Value) {
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"});
    cluster.api.create(&class.named(name).with(fields));
    let probe = pod("default", "probe").with_pod_spec(json!({"priorityClassName": name}));
    wait_until("the class is in force", || cluster.api.dry_run(&probe).is_success());
}
