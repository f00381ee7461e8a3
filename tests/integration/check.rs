//! `check`'s warnings: each is given where it should be, and nowhere near.

use std::{fmt::Write, fs};

use serde_json::json;

use crate::support::{
    Object, Ran, Webhook, binary, code_blocks, pod, policy, read, repo, required_affinity,
    run_console_example, yaml,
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
    let files: Vec<_> =
        files.filter(|path| !path.to_string_lossy().ends_with(".test.yaml")).collect();
    let run = Ran::from(binary().args(["check", "--strict"]).args(&files)).exits(0);
    assert_eq!((run.stdout.lines().count(), &*run.stderr), (files.len(), ""));
}

#[test]
fn a_rule_can_name_every_built_in_component() {
    let built_in = read("src/engine/policy/controllers.yaml");
    for controller in yaml(&built_in)["controllers"].as_array().unwrap() {
        let components: Vec<_> = controller["components"]
            .as_array()
            .unwrap()
            .iter()
            .map(|component| &component["name"])
            .collect();
        let matcher = json!({"controller": controller["name"], "component": components});
        let policy = format!("{{version: 1, rules: [{{name: a, match: {matcher}, skip: true}}]}}");
        Ran::with_files("check -", &[("-", policy)]).exits(0);
    }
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

/// One rule for each of these builds, in this order.
fn rules_for_builds(builds: impl Iterator<Item = usize>) -> String {
    let mut rules = String::new();
    for (number, build) in builds.enumerate() {
        let scope = format!("match: {{controller: shipwright, build: 'b{build}-*'}}");
        writeln!(rules, "- {{name: r{number}, {scope}, nodeSelector: {{pool: p}}}}")
            .expect("a String takes it");
    }
    rules
}

#[test]
fn an_override_is_found_among_a_thousand_rules() {
    let rules = rules_for_builds((0..1000).chain([7]));
    warns(&rules, "rule `r7` is always overridden by rule `r1000` (line 1003)");
}

#[test]
fn among_many_thousands_of_rules_only_neighbours_are_compared() {
    let rules = rules_for_builds((0..5000).chain([7, 4900]));
    warns(&rules, "rule `r4900` is always overridden by rule `r5001` (line 5004)");
}

#[test]
fn past_a_limit_check_says_once_that_warnings_may_be_missing_and_strict_still_passes() {
    let notes = |rules: &str| {
        let run = Ran::with_files("check --strict -", &[("-", policy(rules))]).exits(0);
        run.stderr.matches("some warnings may be missing").count()
    };
    assert_eq!(notes(&rules_for_builds(0..1000)), 0);
    assert_eq!(notes(&rules_for_builds(0..5000)), 1);

    let for_every_pod = |count| {
        let rule = |number| format!("- {{name: r{number}, nodeSelector: {{k{number}: v}}}}");
        (0..count).map(rule).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(notes(&for_every_pod(33)), 0);
    assert_eq!(notes(&for_every_pod(34)), 1);
}

#[test]
fn a_later_toleration_overrides_only_as_it_does_in_a_pod() {
    let tolerates = |value| format!("tolerations: [{{key: dedicated, value: {value}}}]");
    let (x, y) = (tolerates("x"), tolerates("y"));
    warns(&pair(&x, &y), OVERRIDDEN);
    let in_pool = |pool, tolerations| format!("nodeSelector: {{pool: {pool}}}, {tolerations}");
    warns(&pair(&in_pool("x", &x), &in_pool("y", &y)), OVERRIDDEN);
    // `b` selects no nodes, so it only adds to the toleration of `a`.
    let moved =
        |b| format!("{}\n- {{name: c, nodeSelector: {{pool: y}}}}", pair(&in_pool("x", &x), b));
    is_quiet(&moved(&y));
    warns(&moved(&x), "rule `a` is always overridden by rule `c` (line 5) and rule `b` (line 4)");
}

#[test]
fn a_rule_that_lifts_a_denial_is_named_whichever_is_the_wider() {
    let lifts = "rule `b` lifts the `deny` of rule `a` (line 3)";
    let denying = "onConflict: deny, nodeSelector: {pool: x, disk: ssd}";
    let (ci, pool) = ("match: {namespace: ci}, ", "nodeSelector: {pool: y}");
    for (a, b) in [("", ci), (ci, ""), (ci, ci)] {
        let (a, b) = (format!("{a}{denying}"), format!("{b}{pool}"));
        warns(&pair(&a, &b), lifts);
        warns(&pair(&a, &b.replace("pool: y", "pool: x")), lifts);
        for stated in ["onConflict: keep", "onConflict: deny", "mode: audit"] {
            is_quiet(&pair(&a, &format!("{b}, {stated}")));
        }
        is_quiet(&pair(&a.replace("deny", "override"), &b));
        is_quiet(&pair(&a, &b.replace("pool", "zone")));
    }
    warns(&pair(denying, &format!("{ci}replace: [nodeSelector]")), lifts);
    warns(&pair(&format!("{ci}{denying}"), &format!("except: {{image: a}}, {pool}")), lifts);
    is_quiet(&pair(&format!("except: {{namespace: ci}}, {denying}"), &format!("{ci}{pool}")));
    is_quiet(&pair(&format!("match: {{namespace: web}}, {denying}"), &format!("{ci}{pool}")));

    let tolerating = |effect| {
        let toleration = format!("tolerations: [{{key: k, effect: {effect}}}]");
        pair(&format!("{denying}, {toleration}"), &format!("{ci}{toleration}"))
    };
    warns(&tolerating("NoExecute"), lifts);
    is_quiet(&tolerating("NoSchedule"));
}

#[test]
fn a_tekton_rule_that_leaves_the_assistant_behind_is_named() {
    let rule = |scope| format!("- {{name: a, match: {{{scope}}}, nodeSelector: {{pool: gpu}}}}");
    let by_gpu = "controller: tekton, resource: nvidia.com/gpu";
    for scope in [by_gpu, "controller: tekton, image: 'cuda*'", "podSelector: tekton.dev/task=fit"]
    {
        warns(&rule(scope), "rule `a` parts Tekton's tasks from their affinity assistant");
    }
    for scope in [
        "controller: tekton, build: train",
        "resource: nvidia.com/gpu",
        "podSelector: tekton.dev/pipeline=train",
        "controller: shipwright, podSelector: tekton.dev/taskRun",
    ] {
        is_quiet(&rule(scope));
    }
    is_quiet(&format!("- {{name: a, match: {{{by_gpu}}}, tolerations: [{{key: gpu}}]}}"));
    // The assistant gets the same nodes from another rule.
    is_quiet(&format!("- {{name: all, nodeSelector: {{pool: gpu}}}}\n{}", rule(by_gpu)));
}

#[test]
fn a_negated_pattern_is_warned_of_and_still_served() {
    let rule = "- {name: a, match: {namespace: ['team-*', '!team-5']}, nodeSelector: {pool: x}}";
    warns(rule, "`!team-5` excludes nothing: `!` has no meaning in a pattern");
    assert!(check(rule).stderr.contains("name it under `except`"));
    assert_eq!(Webhook::serving(policy(rule)).admit(&pod("team-5", "web")).applied_rules(), "a");
}

#[test]
fn files_are_judged_together_in_the_order_given() {
    let flux = "match: {controller: flux}";
    let files = [
        ("flux", format!("- {{name: a, {flux}, nodeSelector: {{pool: x}}}}")),
        ("all", "- {name: a, nodeSelector: {pool: y}}".into()),
        ("skip", format!("- {{name: b, {flux}, skip: true}}")),
        ("one", "- {name: b, match: {controller: flux, shard: a}, nodeSelector: {pool: y}}".into()),
    ]
    .map(|(name, rules)| (name, policy(&rules)));
    let run = |names| Ran::with_files(&format!("check --strict {names}"), &files);
    run("all flux").exits(0);
    let overridden = run("flux all").exits(1);
    assert_eq!(overridden.warnings(), ["rule `a` is always overridden by rule `a` (all:3)"]);
    assert_eq!(overridden.stdout, "flux: valid, 1 rule, 1 warning\nall: valid, 1 rule\n");
    assert_eq!(
        run("skip flux").warnings(),
        ["rule `a` never applies: rule `b` (skip:3) skips all that it matches"]
    );
    assert_eq!(
        run("flux one").warnings(),
        ["shard rule `b` contradicts its controller's rule `a` (flux:3)"]
    );
}

#[test]
fn a_controllers_name_is_compared_only_where_it_means_the_same() {
    let own = |name, label| {
        let component = format!("{{name: c, match: {{podSelector: {label}}}}}");
        format!("controllers: [{{name: {name}, components: [{component}]}}]")
    };
    let (flux, none) = ("match: {controller: flux}", String::new());
    for (first, second, scope, is_overridden) in [
        (own("flux", "a"), own("flux", "a"), flux, true),
        (own("flux", "a"), own("flux", "b"), flux, false),
        (own("flux", "a"), none.clone(), flux, false),
        // It is tried first, and may claim some of Flux's Pods.
        (none.clone(), own("acme", "a"), flux, false),
        (own("flux", "a"), none, "match: {}", true),
    ] {
        let file = |scope, controllers| {
            policy(&format!("- {{name: a, {scope}, schedulerName: s}}")) + controllers
        };
        let files = [("a", file(flux, &first)), ("b", file(scope, &second))];
        let run = Ran::with_files("check a b", &files).exits(0);
        assert_eq!(run.warnings().len(), usize::from(is_overridden), "{files:?}");
    }
}

#[test]
fn very_long_globs_are_compared_too() {
    let long = "a".repeat(10_000);
    let rule = |glob: &str| format!("match: {{image: '{glob}'}}, schedulerName: s");
    warns(&pair(&rule(&format!("{long}b")), &rule(&format!("{long}*"))), OVERRIDDEN);
    warns(&pair(&rule(&format!("b{long}")), &rule(&format!("*{long}"))), OVERRIDDEN);
}

#[test]
fn the_manuals_example_fails_only_under_strict() {
    let page = "docs/commands/check.md";
    let files = [("policy.yaml", &code_blocks(page, "yaml")[0])];
    run_console_example(page, 0, &files).exits(0);
    Ran::with_files("check --strict policy.yaml", &files).exits(1);
}

#[test]
fn an_invalid_file_stops_no_other() {
    let good = policy("- {name: a, nodeSelector: {pool: x}}");
    let other = policy("- {name: a, schedulerName: s}");
    let files = [("good", &*good), ("bad", "version: 2"), ("other", &other)];
    let run = Ran::with_files("check good bad other", &files).exits(1);
    assert_eq!(run.stdout, "good: valid, 1 rule\nother: valid, 1 rule\n");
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

#[test]
fn a_value_with_a_variable_is_taken_as_unknown_and_its_rule_as_one_that_may_not_apply() {
    let (by_team, fixed) =
        ("nodeSelector: {zone: $(namespace.labels.team)}", "nodeSelector: {zone: a}");
    is_quiet(&pair(fixed, by_team));
    is_quiet(&pair(by_team, &required(&[ZONE_A])));
    is_quiet(&format!("- {{name: a, {by_team}, {}}}", required(&[ZONE_A])));
    warns(&pair(by_team, fixed), OVERRIDDEN);
    warns(&pair(by_team, by_team), OVERRIDDEN);
}
