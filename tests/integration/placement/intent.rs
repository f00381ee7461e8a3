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
