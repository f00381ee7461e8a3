//! Aliases may repeat a placement in every rule, but cannot make a small file huge.

use serde_json::json;

use crate::support::{Object, Ran, Webhook, policy, review};

const PAST_BYTES: &str = "aliases expand past the limit of 4 MiB";

/// A policy of about 64 KB, whose one long glob is repeated so many times.
fn repeating_a_glob(times: usize) -> String {
    let images = format!("&long '{}*'{}", "x".repeat(64_000), ", *long".repeat(times));
    policy(&format!("- {{name: a, match: {{image: [{images}]}}, schedulerName: s}}"))
}

#[track_caller]
fn refuses(line: &str, text: &str, limit: &str) {
    let ran = Ran::with_files(line, &[("file", text), ("empty", "version: 1")]);
    assert!(ran.status != 0 && ran.stderr.contains(limit), "{line}: {:.400}", ran.stderr);
}

#[test]
fn twenty_thousand_rules_can_share_a_placement() {
    let first = "- name: r
  nodeSelector: &selector {kubernetes.io/os: linux, karpenter.sh/nodepool: general-purpose-builds}
  tolerations: &tolerations
    - {key: example.com/dedicated, operator: Equal, value: general-purpose-builds, effect: NoSchedule}";
    let rest = (1..20_000).map(|n| {
        let shared = "nodeSelector: *selector, tolerations: *tolerations";
        format!("- {{name: r{n}, match: {{namespace: n{n}}}, {shared}}}")
    });
    let rules: Vec<_> = [first.to_owned()].into_iter().chain(rest).collect();
    Ran::with_files("check -", &[("-", policy(&rules.join("\n")))]).exits(0);
}

#[test]
fn every_reader_limits_the_bytes_that_aliases_add() {
    refuses("check file", &repeating_a_glob(500), PAST_BYTES);
    let long = format!("[&long {}{}]", "x".repeat(64_000), ", *long".repeat(500));
    let manifest = format!("{{apiVersion: v1, kind: Pod, spec: {{args: {long}}}}}");
    refuses("explain --policy empty -f file", &manifest, PAST_BYTES);
    refuses("test file", &format!("version: 1\nmanifests: [{manifest}]"), PAST_BYTES);
}

#[test]
fn the_documents_and_config_maps_of_a_file_share_one_limit() {
    let values = format!("&a [{}]", "v, ".repeat(1000));
    let many = (0..300).map(|n| {
        let namespace = if n == 0 { &values } else { "*a" };
        format!("- {{name: r{n}, match: {{namespace: {namespace}}}, skip: true}}")
    });
    let many_nodes = policy(&many.collect::<Vec<_>>().join("\n"));
    for (one, limit) in [(repeating_a_glob(40), PAST_BYTES), (many_nodes, "limit of 500000 nodes")]
    {
        let wrapped = json!({"kind": "ConfigMap", "data": {"policy.yaml": one}}).to_string();
        Ran::with_files("check -", &[("-", &wrapped)]).exits(0);
        for document in [one, wrapped] {
            refuses("check file", &format!("{document}\n---\n{document}"), limit);
        }
    }
}

#[test]
fn a_replica_stays_small_on_either_side_of_the_limit() {
    let webhook = Webhook::serving(repeating_a_glob(64));
    for (times, is_allowed) in [(64, true), (500, false)] {
        let data = json!({"policy.yaml": repeating_a_glob(times)});
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
        let answer = webhook.ask("/validate-policy", &review(&config_map.named("p").within("a")));
        assert_eq!(answer["allowed"], is_allowed);
        assert_eq!(answer.text("/status/message").contains(PAST_BYTES), !is_allowed);
    }
    let peak = webhook.memory_kib("VmHWM");
    assert!(peak < 128 << 10, "{peak} KiB");
}

#[test]
fn the_aliases_of_a_long_selector_share_its_memory() {
    let long = format!("&long '{}app'", "a,".repeat(16_000));
    let rules = (0..50).map(|n| {
        let selector = if n == 0 { &long } else { "*long" };
        format!("- {{name: r{n}, match: {{podSelector: {selector}}}, skip: true}}")
    });
    let [small, large] = ["version: 1".into(), policy(&rules.collect::<Vec<_>>().join("\n"))]
        .map(|text| Webhook::serving(text).memory_kib("VmHWM"));
    assert!(large < small + (20 << 10), "{large} KiB against {small}");
}
