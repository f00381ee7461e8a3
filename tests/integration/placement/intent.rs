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

#[test]
fn a_deprecated_label_conflicts_with_its_current_name() {
    for (old, new) in [
        ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
        ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
        ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
        ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ] {
        for (own, ruled) in [(old, new), (new, old)] {
            let wanted = format!("nodeSelector: {{{ruled}: b}}");
            let selecting = || pod_with(&format!("nodeSelector: {{{own}: a}}"));
            let keeping = under(&format!("- {{name: r, {wanted}}}"));
            keeping.given(selecting()).is_left_alone().with_warning(&format!(
                "rule r does not set nodeSelector {ruled}=b, because the workload has nodeSelector {own}=a"
            ));
            let terms =
                format!("[{{matchExpressions: [{{key: {own}, operator: In, values: [a]}}]}}]");
            keeping.given(pod_with(&format!(
                "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {terms}}}}}}}"
            ))).is_left_alone();
            under(&format!("- {{name: r, onConflict: override, {wanted}}}"))
                .given(selecting())
                .gets(&wanted);
            under(&format!("- {{name: q, nodeSelector: {{{own}: a}}}}\n- {{name: r, {wanted}}}"))
                .given(pod_with("{}"))
                .gets(&wanted);
        }
    }
}

#[test]
fn a_gang_keeps_its_priority_and_its_scheduler() {
    let member = || pod_with("schedulingGroup: {podGroupName: g}");
    for field in ["priorityClassName", "schedulerName"] {
        under(&format!("- {{name: r, {field}: low, nodeSelector: {{pool: batch}}}}"))
            .given(member())
            .gets("nodeSelector: {pool: batch}")
            .with_warning(&format!("rule r does not set {field} low, because the Pod must agree with its schedulingGroup"));
        under(&format!("- {{name: r, {field}: low, onConflict: override}}"))
            .given(member())
            .gets(&format!("{field}: low"));
    }
}

#[test]
fn a_gang_keeps_what_its_job_was_given() {
    let webhook = under("- {name: r, priorityClassName: low, schedulerName: batch}");
    let pod = pod_of(&webhook.admit(&job_with("{}")));
    webhook.given(pod.with_pod_spec(yaml("schedulingGroup: {podGroupName: g}"))).is_left_alone();
}

#[test]
fn a_pod_stays_on_the_flavor_that_its_queue_chose_without_the_rules() {
    let rule = "name: r, nodeSelector: {pool: gpu}, tolerations: [{key: gpu}]";
    let webhook = under(&format!("- {{{rule}}}"));
    for mark in
        ["annotations: {kueue.x-k8s.io/workload: w}", "labels: {kueue.x-k8s.io/podset: workers}"]
    {
        let admitted = |spec| pod_with(spec).with(json!({"metadata": yaml(mark)}));
        webhook.given(admitted("nodeSelector: {flavor: spot}")).gets("tolerations: [{key: gpu}]").with_warning(
            "rule r does not set nodeSelector pool=gpu, because the Pod's queue has charged quota for a flavor that it chose without that",
        );
        webhook
            .given(admitted("{}"))
            .gets("{nodeSelector: {pool: gpu}, tolerations: [{key: gpu}]}");
        under(&format!("- {{{rule}, onConflict: override}}"))
            .given(admitted("nodeSelector: {flavor: spot}"))
            .gets("{nodeSelector: {flavor: spot, pool: gpu}, tolerations: [{key: gpu}]}");
    }
}

#[test]
fn only_a_real_flavor_is_kept_and_all_of_it() {
    let mark = yaml("metadata: {annotations: {kueue.x-k8s.io/workload: w}}");
    let admitted = |spec| pod_with(spec).with(mark.clone());
    under("- {name: r, remove: {nodeSelector: [flavor], tolerations: [spot]}}")
        .given(admitted("{nodeSelector: {flavor: spot}, tolerations: [{key: spot}]}"))
        .is_left_alone();
    under("- {name: r, nodeSelector: {pool: gpu}}")
        .given(admitted("nodeSelector: {kubernetes.io/os: linux}"))
        .gets("nodeSelector: {kubernetes.io/os: linux, pool: gpu}");
}

#[test]
fn override_settles_a_label_that_has_two_values_under_its_two_names() {
    under("- {name: r, onConflict: override, nodeSelector: {kubernetes.io/arch: arm64}}")
        .given(pod_with(
            "nodeSelector: {beta.kubernetes.io/arch: amd64, kubernetes.io/arch: arm64}",
        ))
        .gets("nodeSelector: {kubernetes.io/arch: arm64}");
}

#[test]
fn a_job_sets_suspended_job_is_left_for_its_queue() {
    let webhook = under("- {name: r, nodeSelector: {pool: gpu}}");
    let owner = "metadata: {ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: s}]}";
    let child = || job_with("{}").with(yaml(owner));
    webhook.given(child().with(yaml("spec: {suspend: true}"))).is_left_alone();
    webhook.given(child()).gets("nodeSelector: {pool: gpu}");
}

#[test]
fn check_warns_of_an_allowed_namespace_that_cannot_exist() {
    let policy =
        "{version: 1, reservations: [{name: r, taint: t, allow: [{value: a, namespace: Team_A}]}]}";
    let ran =
        crate::support::Ran::with_files("check policy.yaml", &[("policy.yaml", policy)]).exits(0);
    assert!(format!("{}{}", ran.stdout, ran.stderr).contains("`Team_A` can match no namespace"));
}

#[test]
fn resource_sees_what_the_pod_as_a_whole_asks_for() {
    under("- {name: r, match: {resource: hugepages-*}, nodeSelector: {pool: huge}}")
        .given(pod_with("resources: {limits: {hugepages-2Mi: 64Mi}}"))
        .gets("nodeSelector: {pool: huge}");
}
