//! What `export` prints for rules, and what the server makes of the fallback's mark.

use serde_json::{Value, json};

use crate::support::{Object, Ran, Webhook, example_policy, job, policy, yaml};

fn export(flags: &str, policy: &str) -> Ran {
    Ran::with_files(&format!("export {flags} policy.yaml"), &[("policy.yaml", policy)])
}

fn objects(exported: &Ran) -> Vec<Value> {
    serde_saphyr::from_multiple(&exported.stdout).expect("it prints YAML")
}

fn variable(exported: &Ran, name: &str) -> String {
    let objects = objects(exported);
    let mut all = objects[0].items("/spec/variables").iter();
    all.find(|entry| entry["name"] == name).expect("it is defined").text("/expression").into()
}

#[test]
fn each_flag_of_export_has_its_effect() {
    let kinds = |flags| {
        let objects = objects(&export(flags, &example_policy("tenants")).exits(0));
        let version = |object: &Value| {
            object.text("/apiVersion").replace("admissionregistration.k8s.io/", "")
        };
        objects
            .iter()
            .map(|object| format!("{} {}", object.name(), version(object)))
            .step_by(2)
            .collect::<Vec<_>>()
    };
    let reserving = ["podplacer-reservations v1", "podplacer-reservations-warn v1"];
    assert_eq!(kinds(""), [reserving[0], reserving[1], "podplacer-fallback v1"]);
    assert_eq!(
        kinds("--api-version v1beta1 --name a"),
        ["a-reservations v1", "a-reservations-warn v1", "a-fallback v1beta1"]
    );
    assert_eq!(kinds("--no-rules"), reserving);

    let flux = example_policy("flux");
    let seconds = "--default-unreachable-toleration-seconds=7";
    assert!(variable(&export(seconds, &flux), "defaultSeconds").contains("unreachable': '7'"));
    assert_eq!(export("--no-rules", &flux).exits(0).warnings(), ["there is nothing to export"]);
    export("--api-version v2", &flux).fails_with(&["v1beta1"]);
    for ignored in [seconds, "--api-version=v1"] {
        export(&format!("--no-rules {ignored}"), &flux).fails_with(&["cannot be used with"]);
    }
}

#[test]
fn export_lists_what_it_leaves_to_the_server() {
    let rules = "
- {name: plain, nodeSelector: {pool: a}}
- {name: owned, match: {owner: {kind: Job}}, nodeSelector: {pool: b}}
- {name: follows, match: {controller: fleet}, inheritFrom: {deployment: a/b}}
- {name: urgent, match: {controller: flux}, priorityClassName: high}
- {name: trial, mode: audit, nodeSelector: {disk: ssd}}";
    let exported = export("", &policy(rules)).exits(0);
    let left: Vec<_> = exported
        .warnings()
        .iter()
        .filter_map(|line| line.strip_prefix("left to the server: "))
        .collect();
    assert_eq!(
        left[..4],
        [
            "every workload that rule owned might match, because it matches on `owner`",
            "every workload that rule follows might match, because it inherits from a Deployment",
            "every workload that rule urgent might match, because it has `priorityClassName`",
            "the warnings of the audit rule trial",
        ]
    );
}

#[test]
fn rules_that_differ_in_one_value_share_a_table_and_the_bytes_never_change() {
    let rule = |n| {
        format!(
            "- {{name: r{n}, match: {{namespace: n{n}, hostNetwork: false}}, nodeSelector: {{pool: p{n}}}}}\n"
        )
    };
    let rules = policy(&(0..50).map(rule).collect::<String>());
    let exported = export("", &rules).exits(0);
    let matched = variable(&exported, "matched");
    assert_eq!(matched.matches("hostNetwork").count(), 1, "{matched}");
    assert!(matched.contains("\n  'n7': '07 rule:r7 nodeSelector:pool:p7',\n"), "{matched}");
    assert!(!exported.stdout.contains("--watch-label-selector"), "no rule reads a shard");
    assert_eq!(export("", &rules).stdout, exported.stdout);
}

#[test]
fn too_many_rules_export_nothing() {
    let rule =
        |n| format!("- {{name: r{n}, match: {{name: 'n{n}-*'}}, nodeSelector: {{pool: a}}}}\n");
    export("", &policy(&(0..401).map(rule).collect::<String>())).fails_with(&["400 tests"]);
}

#[test]
fn the_server_starts_from_what_the_client_sent_and_only_once() {
    let earlier = Webhook::serving(policy("- {name: old, nodeSelector: {pool: old}}"));
    let mark = yaml(
        "status: {conditions: [{type: other}, {type: podplacer.io/settled, reason: Patched}]}",
    );
    let settled = earlier.admit(&job("ci", "j")).with(mark);
    assert_eq!(settled.applied_rules(), "old");

    let leaving =
        Webhook::serving(policy("- {name: new, nodeSelector: {pool: new}, patchJobs: false}"));
    let left = leaving.admit(&settled);
    assert_eq!(left["spec"]["template"]["spec"], job("ci", "j")["spec"]["template"]["spec"]);
    assert_eq!(left.applied_rules(), "");

    let once = earlier.admit(&settled);
    assert_eq!(
        (&once["spec"], &once["status"]["conditions"][1]["reason"]),
        (&settled["spec"], &json!("Kept"))
    );
    assert_eq!(earlier.admit(&once), once);
    let count = |outcome| earlier.metrics().count("decisions_total", &format!("outcome={outcome}"));
    assert_eq!([count("patched"), count("unchanged")], [2, 1]);
}
