//! `check`'s warnings: each is given where it should be, and nowhere near.

use std::{fmt::Write, fs};

use crate::support::{
    Ran, binary, code_blocks, policy, repo, required_affinity, run_console_example,
};

fn check(rules: &str) -> Ran {
    Ran::with_files("check -", &[("-", policy(rules))]).exits(0)
}

#[track_caller]
fn warns(rules: &str, expected: &str) {
    assert_eq!(check(rules).warnings(), [expected], "{rules}");
}

#[track_caller]
fn is_quiet(rules: &str) {
    assert_eq!(check(rules).stderr, "", "{rules}");
}

/// Rules `a` and `b`, from their other fields.
fn pair(a: &str, b: &str) -> String {
    format!("- {{name: a, {a}}}\n- {{name: b, {b}}}")
}

fn required(terms: &[&str]) -> String {
    format!("affinity: {} ", required_affinity(terms))
}

const ZONE_A: &str = "{key: zone, operator: In, values: [a]}";
const ZONE_B: &str = "{key: zone, operator: In, values: [b]}";
const OVERRIDDEN: &str = "rule `a` is always overridden by rule `b` (line 4)";

#[test]
fn the_example_policies_have_no_warnings() {
    let files = fs::read_dir(repo("deploy/policies")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|it| !it.to_string_lossy().ends_with(".test.yaml")).collect();
    let run = Ran::from(binary().args(["check", "--strict"]).args(&files)).exits(0);
    assert_eq!((run.stdout.lines().count(), &*run.stderr), (files.len(), ""));
}

#[test]
fn a_rule_is_overridden_only_by_a_later_one_that_reaches_as_far() {
    for (narrow, wide) in [
        ("controller: shipwright", ""),
        ("controller: shipwright, build: model-a", "controller: shipwright"),
        ("build: model-a", "build: 'model-*'"),
        ("build: 'model-x-*'", "build: 'model-*'"),
        ("run: 'app-*-nightly'", "run: '*-nightly'"),
        ("image: 'a/*/b'", "image: '*/*/*'"),
        ("build: 'b?'", "build: 'b*'"),
        ("namespace: [b, c]", "namespace: [a, b, c]"),
        ("shard: one", "shard: '*'"),
        ("controller: flux", "namespace: '*'"),
        ("podSelector: 'app=web,tier=1'", "podSelector: 'app in (db,web)'"),
        ("namespaceSelector: team=a", "namespaceSelector: team"),
        ("owner: {kind: CronJob}, namespace: a", "owner: {kind: CronJob}"),
    ] {
        let rule = |scope, pool| format!("match: {{{scope}}}, nodeSelector: {{pool: {pool}}}");
        warns(&pair(&rule(narrow, "x"), &rule(wide, "y")), OVERRIDDEN);
        is_quiet(&pair(&rule(wide, "x"), &rule(narrow, "y")));
    }
}

#[test]
fn a_rule_that_keeps_any_effect_is_not_overridden() {
    let (x, y) = ("nodeSelector: {pool: x}", "nodeSelector: {pool: y}");
    for extra in ["tolerations: [{key: k}]", "patchJobs: false", "replace: [tolerations]"] {
        is_quiet(&pair(&format!("{x}, {extra}"), y));
    }
    for extra in ["except: {namespace: a}", "mode: audit"] {
        is_quiet(&pair(x, &format!("{y}, {extra}")));
        warns(&pair(&format!("{x}, {extra}"), &format!("{y}, {extra}")), OVERRIDDEN);
    }
    is_quiet(&pair(&format!("{x}, inheritFrom: {{deployment: a/b}}"), y));
    // Windows Pods still get the first.
    is_quiet(&pair(x, "nodeSelector: {pool: y, kubernetes.io/os: linux}"));
}

#[test]
fn replace_skip_and_several_rules_together_override_too() {
    warns(&pair("tolerations: [{key: k}]", "replace: [tolerations]"), OVERRIDDEN);
    warns(
        &pair(
            "match: {namespace: 'ci-*'}, skip: true",
            "match: {namespace: ci-1}, schedulerName: s",
        ),
        "rule `b` never applies: rule `a` (line 3) skips all that it matches",
    );
    let two = pair("nodeSelector: {pool: x}, schedulerName: s", "nodeSelector: {pool: y}");
    let three = format!("{two}\n- {{name: c, schedulerName: t}}");
    warns(&three, &format!("{OVERRIDDEN} and rule `c` (line 5)"));
}

#[test]
fn a_shard_may_add_to_its_controllers_selector_but_not_contradict_it() {
    let controller = "match: {controller: flux}, nodeSelector: {zone: a, disk: ssd}";
    let shard = |fields: &str| format!("match: {{controller: flux, shard: one}}, {fields}");
    let other_zone = shard("nodeSelector: {zone: b, pool: one}");
    let contradicts = "shard rule `b` contradicts its controller's rule `a` (line 3)";
    warns(&pair(controller, &other_zone), contradicts);
    warns(&pair(controller, &shard(&required(&[ZONE_B]))), contradicts);
    warns(&pair(&format!("{controller}, except: {{shard: two}}"), &other_zone), contradicts);
    warns(
        &pair(&other_zone, controller),
        "shard rule `a` contradicts its controller's rule `b` (line 4)",
    );

    is_quiet(&pair(controller, &shard("nodeSelector: {zone: a, pool: one}")));
    is_quiet(&pair(&controller.replace("flux", "fleet"), &other_zone));
    is_quiet(&pair(&format!("{controller}, except: {{shard: '*'}}"), &other_zone));
    is_quiet(&pair(controller, &format!("{other_zone}, replace: [nodeSelector]")));
}

#[test]
fn an_affinity_that_no_node_can_satisfy_is_named() {
    let rule = |fields: &str| format!("- {{name: a, {fields}}}");
    let impossible = "rule `a` has an affinity that cannot hold";
    let both = format!("{ZONE_A}, {ZONE_B}");
    warns(&rule(&required(&[&both])), impossible);
    warns(&rule(&required(&[ZONE_A, &both])), impossible);
    warns(&rule(&format!("nodeSelector: {{zone: b}}, {}", required(&[ZONE_A]))), impossible);
    let preferred = format!(
        "affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: \
         [{{weight: 1, preference: {{matchExpressions: [{both}]}} }}] }} }}"
    );
    warns(&rule(&preferred), impossible);
    is_quiet(&rule(&format!("nodeSelector: {{zone: b}}, {}", required(&[ZONE_A, ZONE_B]))));
}

#[test]
fn an_affinity_that_drops_another_rules_value_is_named() {
    let narrow = format!("match: {{namespace: ci}}, {}", required(&[ZONE_B]));
    let contradicts = "rule `b` contradicts rule `a` (line 3) through affinity";
    warns(&pair(&required(&[ZONE_A]), &narrow), contradicts);
    warns(&pair("nodeSelector: {zone: a}", &narrow), contradicts);
    is_quiet(&pair(&required(&[ZONE_A, ZONE_B]), &narrow));
    is_quiet(&pair(&required(&[ZONE_A]), &format!("{narrow}, replace: [affinity]")));
}

#[test]
fn a_windows_rule_needs_a_match() {
    let windows = "nodeSelector: {kubernetes.io/os: windows}";
    let by_affinity = required(&["{key: kubernetes.io/os, operator: In, values: [windows]}"]);
    let linux = "nodeSelector: {kubernetes.io/os: linux}";
    for fields in [
        windows,
        &by_affinity,
        &format!("match: {{namespace: '*'}}, {windows}"),
        &format!("except: {{os: linux}}, {windows}"),
    ] {
        warns(&pair(linux, fields), "rule `b` sends every Pod that declares no OS to Windows");
    }
    is_quiet(&pair(linux, &format!("match: {{os: windows}}, {windows}")));
    is_quiet(&pair(linux, &format!("match: {{namespace: dotnet}}, {by_affinity}")));
    // The last rule to select an OS decides it.
    is_quiet(&pair(windows, linux));
}

#[test]
fn a_windows_rule_may_be_narrowed_by_other_rules() {
    let windows = "nodeSelector: {kubernetes.io/os: windows}";
    let linux = "nodeSelector: {kubernetes.io/os: linux}";
    let elsewhere = format!("except: {{namespace: win}}, {linux}");
    let skip = "except: {namespace: win}, skip: true";
    is_quiet(&pair(windows, &elsewhere));
    is_quiet(&pair(windows, &format!("match: {{namespace: web}}, {linux}")));
    is_quiet(&pair(windows, skip));
    is_quiet(&pair(skip, windows));

    let for_all = |name| format!("rule `{name}` sends every Pod that declares no OS to Windows");
    warns(&pair(&elsewhere, windows), &for_all("b"));
    warns(&pair(windows, &format!("{elsewhere}, mode: audit")), &for_all("a"));
    warns(&pair(windows, &format!("match: {{os: linux}}, {linux}")), &for_all("a"));
}

#[test]
fn an_override_is_found_among_thousands_of_rules() {
    let mut rules = String::new();
    for (number, build) in (0..2000).chain([7]).enumerate() {
        let scope = format!("match: {{controller: shipwright, build: 'b{build}-*'}}");
        writeln!(rules, "- {{name: r{number}, {scope}, nodeSelector: {{pool: p}}}}").unwrap();
    }
    warns(&rules, "rule `r7` is always overridden by rule `r2000` (line 2003)");
}

#[test]
fn the_manuals_example_fails_only_under_strict() {
    let page = "docs/commands/check.md";
    let files = [("policy.yaml", &code_blocks(page, "yaml")[0])];
    run_console_example(page, 0, &files).exits(0);
    Ran::with_files("check --strict policy.yaml", &files).exits(1);
}

#[test]
fn each_file_is_judged_alone_and_an_invalid_one_stops_no_other() {
    let good = policy("- {name: a, nodeSelector: {pool: x}}");
    let files = [("good", &*good), ("bad", "version: 2")];
    let run = Ran::with_files("check good bad good", &files).exits(1);
    assert_eq!(run.stdout, "good: valid, 1 rule\n".repeat(2));
    Ran::with_files("check good absent", &files).fails_with(&["cannot read absent"]);
}

#[test]
fn cluster_flags_need_a_cluster() {
    let files = [("-", "version: 1")];
    for flag in ["--kubeconfig", "--context"] {
        Ran::with_files(&format!("check {flag} x -"), &files).fails_with(&["--cluster"]);
    }
    for line in ["check --cluster -", "drift", "drift --policy -"] {
        Ran::with_files(line, &files).fails_with(&["cannot connect to a cluster", "kubeconfig"]);
    }
    Ran::with_files("drift --policy - --watch-label-selector a", &files)
        .fails_with(&["cannot be used with"]);
    Ran::with_files("drift --policy -", &[("-", "version: 2")]).exits(1);
}
