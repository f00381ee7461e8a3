//! Each match field, on a workload that it takes and on one that it leaves.

use serde_json::{Value, json};

use super::{job_with, pod_with, under};
use crate::support::{Object, Webhook, policy};

#[track_caller]
fn tells_apart(scope: &str, taken: &Value, left: &Value) {
    let webhook = under(&format!("- {{name: r, {scope}, nodeSelector: {{a: b}}}}"));
    assert_eq!(webhook.admit(taken).applied_rules(), "r", "{scope}");
    assert_eq!(&webhook.admit(left), left, "{scope}");
}

#[test]
fn fields_of_the_pod_spec() {
    let plain = pod_with("{}");
    let init = pod_with("initContainers: [{name: setup, image: 'tools:1.2'}]");
    let gpu = |field| {
        pod_with(&format!("containers: [{{resources: {{{field}: {{nvidia.com/gpu: 1}}}}}}]"))
    };
    tells_apart("match: {container: [x, set??]}", &init, &plain);
    tells_apart("match: {image: 'tools:*'}", &init, &plain);
    tells_apart("match: {resource: nvidia.com/*}", &gpu("limits"), &plain);
    tells_apart("match: {resource: nvidia.com/gpu}", &gpu("requests"), &plain);
    tells_apart("match: {serviceAccount: default}", &plain, &pod_with("serviceAccountName: ci"));
    tells_apart("match: {serviceAccount: ci}", &pod_with("serviceAccount: ci"), &plain);
    tells_apart("match: {os: Windows}", &pod_with("os: {name: windows}"), &plain);
    tells_apart("match: {namespace: team-*}", &plain.clone().within("team-a"), &plain);
}

#[test]
fn pod_selectors_in_both_forms() {
    let (db, web) =
        (pod_with("{}").labelled("tier=db,v=1.10"), pod_with("{}").labelled("tier=web,v=1.1"));
    for selector in [
        "'tier in (db,cache),!canary'",
        "{matchLabels: {v: 1.10}}",
        "{matchExpressions: [{key: tier, operator: notin, values: [web]}]}",
    ] {
        tells_apart(&format!("match: {{podSelector: {selector}}}"), &db, &web);
    }
}

#[test]
fn every_field_must_hold_in_match_and_in_except() {
    let (db, plain) = (pod_with("{}").labelled("tier=db"), pod_with("{}"));
    let elsewhere = db.clone().within("other");
    tells_apart("match: {namespace: apps, podSelector: tier}", &db, &elsewhere);
    tells_apart("except: {namespace: apps, podSelector: tier}", &elsewhere, &db);
    tells_apart("except: {namespace: apps, podSelector: tier}", &plain, &db);
}

#[test]
fn a_fact_that_the_workload_lacks_matches_no_pattern() {
    let gitjob =
        |shard| pod_with("{}").labelled(&format!("app=gitjob,fleet.cattle.io/shard-id={shard}"));
    tells_apart("match: {shard: '*'}", &gitjob("a"), &gitjob(""));
    tells_apart("except: {shard: '*'}", &gitjob(""), &gitjob("a"));
    tells_apart("match: {controller: '*'}", &gitjob(""), &pod_with("{}"));
    for (typed, other) in
        [("010", "8"), ("1.10", "1.1"), ("yes", "true"), ("4321e987", "inf"), ("[0x1F]", "31")]
    {
        let shard = typed.trim_matches(['[', ']']);
        tells_apart(&format!("match: {{shard: {typed}}}"), &gitjob(shard), &gitjob(other));
    }
}

#[test]
fn a_job_is_judged_by_the_labels_that_its_pods_will_have() {
    let on_template = json!({"spec": {"template": {"metadata": {"labels": {"tier": "db"}}}}});
    let job = || job_with("{}");
    tells_apart("match: {podSelector: tier}", &job().with(on_template), &job().labelled("tier=db"));
    tells_apart(
        "match: {podSelector: batch.kubernetes.io/job-name=once}",
        &job(),
        &job().named("twice"),
    );
}

#[test]
fn files_layer_in_the_order_given_and_each_sees_only_its_own_controllers() {
    let own = "controllers: [{name: mine, components: [{name: all, match: {namespace: '*'}}]}]\n";
    let first =
        policy("- {name: a, match: {controller: mine}, nodeSelector: {pool: a, disk: ssd}}") + own;
    let second = policy("- {name: b, except: {controller: '*'}, nodeSelector: {pool: b}}");
    let files = crate::support::Scratch::new();
    let second = files.write("a-second.yaml", second);
    Webhook::serving_with(first, |command| {
        command.args(["--policy", "policy.yaml", "--policy"]).arg(second);
    })
    .given(pod_with("{}"))
    .gets("nodeSelector: {pool: b, disk: ssd}");
}

#[test]
fn documents_share_an_identity_only_if_their_definitions_are_the_same_throughout() {
    let document = |(name, shard_label): (&str, &str)| {
        let components = json!([{"name": "all", "match": {"namespace": "*"}}]);
        let mine =
            json!({"name": "mine", "components": components, "shard": [{"label": shard_label}]});
        let rule =
            json!({"name": name, "match": {"shard": "*"}, "nodeSelector": {name: "$(shard)"}});
        json!({"version": 1, "controllers": [mine], "rules": [rule]}).to_string()
    };
    let documents = [("a", "zone"), ("b", "rack"), ("c", "zone")].map(document);
    Webhook::serving(documents.join("\n---\n"))
        .given(pod_with("{}").labelled("zone=east,rack=r1"))
        .gets("nodeSelector: {a: east, b: r1, c: east}");
}
