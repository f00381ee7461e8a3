//! `check --cluster`, against real Nodes and Deployments.

use std::fs;

use serde_json::json;

use crate::support::{
    Cluster, Object, Ran, code_blocks, deployment, example_policy, in_parallel, labels, policy,
    run_console_example,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn rules_are_checked_against_the_cluster() {
    let cluster = Cluster::start();
    let kubeconfig = fs::read_to_string(&cluster.kubeconfig).unwrap();
    let check = |policy: &str| {
        let files = [("kubeconfig", &*kubeconfig), ("-", policy)];
        Ran::with_files("check --cluster --strict -", &files)
    };
    let gpu = policy("- {name: gpu, nodeSelector: {pool: gpu}}");
    assert!(check(&gpu).exits(1).stderr.contains("the cluster has no nodes"));

    // They come first by name, so the nodes that matter are on the second page.
    in_parallel(260, |number| drop(cluster.add_node(&format!("a{number}"), "", &[])));
    cluster.add_example_nodes();
    for name in ["flux", "flux-v1", "knative", "shipwright"] {
        check(&example_policy(name)).exits(0);
    }
    let page = "docs/commands/check.md";
    let files = [("kubeconfig", &kubeconfig), ("gpu.yaml", &code_blocks(page, "yaml")[1])];
    run_console_example(page, 1, &files).exits(0);

    a_rule_is_judged_with_those_that_come_with_it(&check);
    a_rule_is_judged_with_what_it_inherits(&cluster, &check);

    let token = cluster.token_of("default", "default");
    let stranger = fs::read(cluster.write_kubeconfig(cluster.address, &token, "default")).unwrap();
    let files = [("stranger", &stranger[..]), ("-", gpu.as_bytes())];
    Ran::with_files("check --cluster --kubeconfig stranger -", &files)
        .fails_with(&["cannot list nodes", "forbidden"]);
    Ran::with_files("check --cluster --kubeconfig stranger --context other -", &files)
        .fails_with(&["cannot connect", "other"]);
}

fn a_rule_is_judged_with_those_that_come_with_it(check: &impl Fn(&str) -> Ran) {
    let gpu = "- {name: gpu, match: {namespace: ml}, nodeSelector: {pool: gpu}}";
    let tolerant = format!("{gpu}\n- {{name: all, tolerations: [{{operator: Exists}}]}}");
    check(&policy(&tolerant)).exits(0);
    let on_ssd = format!("{tolerant}\n- {{name: ssd, nodeSelector: {{disk: ssd}}}}");
    assert_eq!(check(&policy(&on_ssd)).warnings(), ["no current node satisfies rule `gpu`"]);
}

fn a_rule_is_judged_with_what_it_inherits(cluster: &Cluster, check: &impl Fn(&str) -> Ran) {
    let shard = "{name: fleet-shard1, match: {controller: fleet, shard: shard1}, nodeSelector: {disk: ssd}}";
    let fleet = format!("{}  - {shard}", example_policy("fleet"));
    let missing = "rule `fleet` inherits from Deployment cattle-fleet-system/fleet-controller, \
                   which does not exist";
    assert_eq!(check(&fleet).warnings(), [missing]);

    cluster.add_namespace("cattle-fleet-system", "");
    let controller = |selector| {
        let spec =
            json!({"nodeSelector": labels(selector), "tolerations": [{"operator": "Exists"}]});
        cluster
            .api
            .apply(&deployment("cattle-fleet-system", "fleet-controller").with_pod_spec(spec))
    };
    controller("deploy-here=true");
    check(&fleet).exits(0);
    controller("disk=hdd");
    assert_eq!(
        check(&fleet).warnings(),
        [
            "no current node satisfies rule `fleet`",
            "shard rule `fleet-shard1` contradicts its controller's rule `fleet` (line 6)",
        ]
    );
}
