//! Rules do what their author meant, where the literal result would leave a Pod badly placed.

use super::*;

#[test]
fn siblings_are_selected_without_the_labels_that_tell_them_apart() {
    let term = "topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway";
    let webhook = under(&format!("- {{name: apart, topologySpreadConstraints: [{{{term}}}]}}"));
    for label in [
        "controller-revision-hash=db-5c7",
        "instance=web",
        "ray.io/worker-group-replica-index=3",
        "spark-exec-id=7",
        "tekton.dev/taskRun=lint-1",
    ] {
        webhook.given(pod_with("{}").labelled("app=db").labelled(label)).gets(&format!(
            "topologySpreadConstraints: [{{{term}, labelSelector: {{matchLabels: {{app: db}}}}}}]"
        ));
    }
}

#[test]
fn a_hard_spread_counts_only_the_nodes_that_the_pod_tolerates() {
    let hard = |more: &str| {
        format!(
            "topologySpreadConstraints: [{{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {{matchLabels: {{a: b}}}}{more}}}]"
        )
    };
    let denying = |spread: &str| under(&format!("- {{name: r, onConflict: deny, {spread}}}"));
    let [unset, honor, ignore] =
        ["", ", nodeTaintsPolicy: Honor", ", nodeTaintsPolicy: Ignore"].map(hard);
    denying(&unset).given(pod_with("{}")).gets(&honor);
    denying(&ignore).given(pod_with("{}")).gets(&ignore);
    denying(&unset).given(pod_with(&unset)).is_left_alone().without_warning();
    assert_eq!(denying(&honor).given(pod_with(&unset)).response["allowed"], false);
}
