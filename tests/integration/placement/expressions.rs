//! `match.expression`.

use super::*;
use crate::support::Ran;

const POOL: &str = "nodeSelector: {pool: a}";

fn matching(expression: &str) -> Webhook {
    under(&format!("- {{name: r, match: {{expression: {}}}, {POOL}}}", json!(expression)))
}

fn with_variables(count: usize) -> Value {
    let env: Vec<_> =
        (0..count).map(|number| json!({"name": format!("V{number}"), "value": "secret"})).collect();
    pod_with("{}").with_pod_spec(json!({"containers": [{"name": "main", "env": env}]}))
}

#[test]
fn an_expression_sees_only_the_workloads_own_values() {
    let webhook = matching(
        "!has(object.spec.nodeSelector) && !has(object.spec.tolerations) && !has(object.metadata.annotations)",
    );
    let default = "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]";
    webhook.given(pod_with(default)).gets(POOL);
    webhook.given(pod_with("tolerations: [{key: a}]")).is_left_alone().without_warning();
}

#[test]
fn an_expression_does_not_see_the_service_accounts_volume() {
    let token = "[{name: kube-api-access-x7k2p}]";
    matching("!has(object.spec.volumes) && !has(object.spec.containers[0].volumeMounts)")
        .given(pod_with(&format!(
            "{{volumes: {token}, containers: [{{name: a, volumeMounts: {token}}}]}}"
        )))
        .gets(POOL);
}

#[test]
fn an_expression_sees_a_job_as_its_pod() {
    matching("object.kind == 'Pod' && object.metadata.ownerReferences[0].kind == 'Job' && object.spec.containers[0].resources.requests.cpu == '2'")
        .given(job_with("containers: [{name: main, resources: {limits: {cpu: 2}}}]"))
        .gets(POOL);
}

#[test]
fn an_expression_can_except() {
    let webhook =
        under(&format!("- {{name: r, except: {{expression: has(object.spec.hostPID)}}, {POOL}}}"));
    webhook.given(pod_with("{}")).gets(POOL);
    webhook.given(pod_with("hostPID: true")).is_left_alone();
}

#[test]
fn a_failed_expression_warns_or_refuses_but_only_where_the_rest_holds() {
    let rule = format!(
        "name: r, match: {{expression: object.spec.hostPID}}, except: {{podSelector: spared}}, {POOL}"
    );
    let cause = "its expression reads `hostPID`, which is absent: use has() or `.?`";
    under(&format!("- {{{rule}}}"))
        .given(pod_with("{}"))
        .is_left_alone()
        .with_warning(&format!("rule r does not apply: {cause}"));
    let strict = under(&format!("- {{{rule}, onConflict: deny}}"));
    strict.given(pod_with("{}")).is_denied(&format!("rule r cannot place this workload: {cause}"));
    strict.given(pod_with("{}").labelled("spared=yes")).is_left_alone().without_warning();
}

#[test]
fn a_failure_never_quotes_the_pod() {
    for shape in ["int(X) == 1", "object.spec[X]", "X < 1", "X + 1 == 2", "quantity(X) == 1", "X"] {
        let case = matching(&shape.replace('X', "object.spec.containers[0].env[0].value"))
            .given(with_variables(1));
        let warning = case.response["warnings"][0].as_str().expect(shape);
        assert!(!warning.contains("secret"), "{warning}");
    }
}

#[test]
fn a_pod_cannot_make_an_expression_costly() {
    let too_costly =
        "rule r does not apply: its expression costs too much for a workload of this size";
    for expression in [
        "ENV.all(a, ENV.all(b, true)) || true",
        "ENV.all(a, object.?spec.hasValue())",
        "size(ENV.map(a, object)) > 0",
    ] {
        let webhook = matching(&expression.replace("ENV", "object.spec.containers[0].env"));
        webhook.given(with_variables(30)).gets(POOL);
        webhook.given(with_variables(3000)).is_left_alone().with_warning(too_costly);
    }
    matching("size(object.spec.containers[0].env.filter(e, e.name.matches('^V[0-9]+$'))) == 3000")
        .given(with_variables(3000))
        .gets(POOL);
}

#[test]
fn literals_cannot_make_an_expression_costly() {
    let (text, list) = (format!("'{}'", "a".repeat(1200)), format!("{:?}", [0; 400]));
    for expression in [
        format!("{text}.replace('a', {text}).replace('a', {text}) == ''"),
        format!("{list}.all(a, {list}.all(b, {list}.all(c, true)))"),
    ] {
        matching(&expression).given(pod_with("{}")).is_left_alone().with_warning(
            "rule r does not apply: its expression costs too much for a workload of this size",
        );
    }
}

#[test]
fn explain_reads_the_namespace_and_names_a_false_expression() {
    let policy = policy(&format!(
        "- {{name: r, match: {{expression: namespaceObject.metadata.labels.team == 'a'}}, {POOL}}}\n\
         - {{name: s, match: {{expression: has(object.spec.hostPID)}}, skip: true}}"
    ));
    let objects = format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: apps, labels: {{team: a}}}}}}\n---\n{}",
        pod_with("{}")
    );
    let files = [("policy.yaml", policy), ("pod.yaml", objects)];
    let shown = Ran::with_files("explain --policy policy.yaml -f pod.yaml", &files).exits(0).stdout;
    assert!(shown.contains("pool=a"), "{shown}");
    assert!(shown.contains("wants expression has(object.spec.hostPID), found false"), "{shown}");
}

#[test]
fn the_deepest_expressions_fit_the_servers_stack() {
    for expression in [
        format!("{}true{}", "(".repeat(30), ")".repeat(30)),
        format!("{}true{}", "[1].all(x, ".repeat(28), ")".repeat(28)),
        format!("'a'{} == 'a'", ".trim()".repeat(30)),
    ] {
        matching(&expression).given(pod_with("{}")).gets(POOL);
    }
}
