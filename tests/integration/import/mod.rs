//! `import`: the rules that each chart's values give, and what it says of the rest.

mod releases;

use serde_json::{Value, json};

use crate::support::{Object, Ran, code_blocks, labels, pod, run_console_example, yaml};

fn run(chart: &str, values: impl AsRef<[u8]>) -> Ran {
    Ran::with_files(&format!("import {chart} values.yaml"), &[("values.yaml", values)])
}

/// The rules that were printed, once `check --strict` has passed them.
#[track_caller]
fn rules_of(run: &Ran) -> Value {
    assert_eq!(run.status, 0, "{}", run.stderr);
    Ran::with_files("check --strict -", &[("-", &run.stdout)]).exits(0);
    yaml(&run.stdout)["rules"].clone()
}

/// One field of each rule.
fn each(rules: &Value, pointer: &str) -> Value {
    rules.items("").iter().map(|rule| rule.pointer(pointer).cloned()).collect()
}

#[test]
fn the_manuals_example_is_what_it_prints() {
    let page = "docs/commands/import.md";
    let run = run_console_example(page, 1, &[("values.yaml", &code_blocks(page, "yaml")[1])]);
    assert_eq!(each(&rules_of(&run), "/name"), json!(["fleet", "fleet-shard-1"]));
}

#[test]
fn fleets_shards_are_read_as_fleet_reads_them() {
    let run = run(
        "fleet",
        "nodeSelector: {zone: a}
shards:
  - {id: 1, nodeSelector: {zone: b, disk: ssd}}
  - {id: 1, nodeSelector: {disk: hdd}}
  - {id: unplaced}
  - {id: Big_One, nodeSelector: {zone: a}}
  - {id: big.one, tolerations: [{key: k}]}
fleetAgent: {nodeSelector: {pool: agents}}",
    );
    let expected = yaml(
        "- {name: fleet, match: {controller: fleet}, except: {component: fleet-agent}, nodeSelector: {zone: a}}
- {name: fleet-shard-1, match: {controller: fleet, shard: '1'}, nodeSelector: {disk: ssd}}
- {name: fleet-shard-1-controllers, match: {controller: fleet, shard: '1'}, except: {component: git-sync}, replace: [nodeSelector], nodeSelector: {zone: b, disk: ssd}}
- {name: fleet-shard-big-one, match: {controller: fleet, shard: Big_One}, nodeSelector: {zone: a}}
- {name: fleet-shard-big-one-2, match: {controller: fleet, shard: big.one}, tolerations: [{key: k}]}
- {name: fleet-agent, match: {controller: fleet, component: fleet-agent}, nodeSelector: {pool: agents}}",
    );
    assert_eq!(rules_of(&run), expected);
    assert_eq!(run.warnings(), ["the second shard `1` is not carried over"]);
}

#[test]
fn each_component_gets_its_own_values() {
    for (chart, path, controller, component) in [
        ("flux", "", "flux-v1", "flux"),
        ("flux", "memcached", "flux-v1", "memcached"),
        ("flux", "sourceController", "flux", "source-controller"),
        ("flux", "kustomizeController", "flux", "kustomize-controller"),
        ("flux", "helmController", "flux", "helm-controller"),
        ("flux", "notificationController", "flux", "notification-controller"),
        ("flux", "imageReflectionController", "flux", "image-reflector-controller"),
        ("flux", "imageAutomationController", "flux", "image-automation-controller"),
        ("flux", "sourceWatcher", "flux", "source-watcher"),
        ("knative", "knative_operator.knative_operator", "knative-operator", "operator"),
        ("knative", "knative_operator.operator_webhook", "knative-operator", "webhook"),
    ] {
        let term =
            json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
        let peers = yaml("{topologyKey: zone, labelSelector: {matchLabels: {app: a}}}");
        let placement = json!({
            "nodeSelector": {"pool": "system"},
            "tolerations": [{"key": "k", "effect": "NoExecute", "tolerationSeconds": 30}],
            "affinity": {"nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]},
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 5, "preference": term}],
            }, "podAntiAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": [peers],
            }, "podAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 5, "podAffinityTerm": peers}],
            }},
            "topologySpreadConstraints": [peers.clone().with(yaml("{maxSkew: 1, minDomains: 2, whenUnsatisfiable: DoNotSchedule}"))],
            "priorityClassName": "high",
        });
        let values =
            path.rsplit_terminator('.').fold(placement.clone(), |inner, key| json!({key: inner}));
        let run = run(chart, values.to_string());
        let rules = rules_of(&run);
        let scope = json!({"controller": controller, "component": component});
        let expected = placement.with(json!({"name": rules[0]["name"], "match": scope}));
        assert_eq!((rules, &*run.stderr), (json!([expected]), ""), "{path}");
    }
}

#[test]
fn a_term_selects_the_pods_that_it_selected_in_the_chart() {
    let run = run(
        "flux",
        "topologySpreadConstraints:
  - {topologyKey: none, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
  - {topologyKey: all, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}
affinity:
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: none, labelSelector: null}]
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, podAffinityTerm: {topologyKey: none}}
      - {weight: 2, podAffinityTerm: {topologyKey: all, labelSelector: {matchLabels: {}}, namespaceSelector: {}}}",
    );
    let rule = &rules_of(&run)[0];
    let spread =
        "[{topologyKey: all, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]";
    assert_eq!(rule["topologySpreadConstraints"], yaml(spread));
    let affinity = "podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 2, podAffinityTerm: {topologyKey: all, labelSelector: {}, namespaceSelector: {}}}";
    assert_eq!(rule["affinity"], yaml(affinity));
    assert_eq!(run.warnings(), ["a term with no `labelSelector` is not carried over"; 3]);

    let pod = pod("flux", "flux").labelled("app=flux").to_string();
    let placed = &placed_by(&run, &pod)["spec"];
    let spread = spread.replace("maxSkew", "nodeTaintsPolicy: Honor, maxSkew");
    assert_eq!(
        (&placed["topologySpreadConstraints"], &placed["affinity"]),
        (&yaml(&spread), &yaml(affinity))
    );
}

/// The manifest as the printed policy places it.
fn placed_by(run: &Ran, manifest: &str) -> Value {
    let files = [("policy.yaml", &*run.stdout), ("-", manifest)];
    yaml(&Ran::with_files("explain --policy policy.yaml -f - -o yaml", &files).exits(0).stdout)
}

#[test]
fn the_annotations_that_a_chart_gives_its_pods_are_carried_over() {
    for (chart, values, component) in [
        ("flux", "annotations: {a: b}", "flux"),
        (
            "flux",
            "helmController: {annotations: {a: b}, service: {annotations: {c: d}}}",
            "helm-controller",
        ),
        (
            "knative",
            "knative_operator: {operator_webhook: {podAnnotations: {a: b}, annotations: {c: d}}}",
            "webhook",
        ),
        (
            "fleet",
            "{extraAnnotations: {fleetController: {a: b}}, annotations: {c: d}}",
            "fleet-controller",
        ),
        ("fleet", "extraAnnotations: {gitjob: {a: b}}", "gitjob"),
        ("fleet", "extraAnnotations: {helmops: {a: b}, gitjob: {}}", "helmops"),
    ] {
        let rules = rules_of(&run(chart, values));
        assert_eq!(each(&rules, "/match/component"), json!([component]), "{values}");
        assert_eq!(rules[0]["annotations"], json!({"a": "b"}), "{values}");
    }
}

#[test]
fn an_annotation_stays_text_or_stays_behind() {
    let run = run(
        "flux",
        "annotations:
  run: echo $(date) $$(shard) $(namespace)
  container.apparmor.security.beta.kubernetes.io/flux: runtime/default",
    );
    let behind =
        "the annotation `container.apparmor.security.beta.kubernetes.io/flux` is not carried over";
    assert_eq!(run.warnings(), [behind]);
    let placed = placed_by(&run, &pod("flux", "flux").labelled("app=flux").to_string());
    assert_eq!(placed["metadata"]["annotations"]["run"], "echo $(date) $$(shard) $(namespace)");
}

#[test]
fn empty_values_give_a_valid_policy_with_no_rules() {
    for values in [
        "",
        "# nothing\n",
        "null",
        "{}",
        "nodeSelector: {}\ntolerations: []\naffinity: {}\nshards: []\npriorityClassName: ''",
        "nodeSelector:\ntolerations: {}\naffinity: {nodeAffinity: {}}\nmemcached:",
        "knative_operator: {knative_operator: {affinity: {}, tolerations: []}}",
    ] {
        for chart in ["fleet", "flux", "knative"] {
            let run = run(chart, values);
            assert_eq!(rules_of(&run), json!([]), "{values}");
            assert!(matches!(run.warnings()[..], [only] if only.contains("no rules")), "{values}");
        }
    }
}

#[test]
fn later_files_lie_over_earlier_ones_as_in_helm() {
    let files = [
        ("base", "nodeSelector: {a: '1', b: '1', c: '1'}\ntolerations: [{key: old}]"),
        ("more", "memcached: {nodeSelector: {a: '1'}}\n---\nnodeSelector: {d: '2'}"),
        ("-", "nodeSelector: {b: '2', c: null}\ntolerations: [{key: new}]\nmemcached: null"),
    ];
    let run = Ran::with_files("import flux base more -", &files);
    let rules = rules_of(&run);
    assert_eq!(each(&rules, "/nodeSelector"), json!([{"a": "1", "b": "2", "d": "2"}]));
    assert_eq!(each(&rules, "/tolerations"), json!([[{"key": "new"}]]));
    assert_eq!(run.stderr, "");
}

#[test]
fn label_text_stays_as_it_was_typed() {
    let run = run(
        "flux",
        "nodeSelector: {a: 1.10, b: 010, c: true, d: no, e: '', 7: 'null', weight: '01'}",
    );
    let expected = json!({"a": "1.10", "b": "010", "c": "true", "d": "no", "e": "", "7": "null", "weight": "01"});
    assert_eq!(rules_of(&run)[0]["nodeSelector"], expected);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_policy() {
    let clean = "nodeSelector:\n  pool: system\ntolerations:\n  - key: k\n    effect: NoExecute\n    tolerationSeconds: 30\n";
    let expected = run("flux", clean).exits(0).stdout;
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}---\n# Réglages\n{clean}").into(),
        utf16,
        clean.replace("system", "'system'").replace("30", "\"30\"").into(),
        format!("USER-SUPPLIED VALUES:\n{clean}").into(),
        format!("image: {{tag: 4321e987}}\n{clean}").into(),
        format!("x: &x {{pool: system}}\n{}", clean.replace("pool: system", "<<: *x")).into(),
        format!("nodeSelector: {{old: x}}\n{clean}").into(),
        format!("x: &x {{pool: old}}\n{}", clean.replace("system", "system\n  <<: *x")).into(),
        yaml(clean).to_string().into(),
    ] {
        let run = run("flux", &saved);
        assert_eq!((&run.stdout, &*run.stderr), (&expected, ""), "{}", saved.escape_ascii());
    }
    let latin_1 = run("flux", [b"# R\xe9glages\n", clean.as_bytes()].concat());
    assert_eq!((&latin_1.stdout, latin_1.warnings().len()), (&expected, 1));
}

#[test]
fn each_placement_that_is_left_behind_is_named() {
    let run = run(
        "flux",
        "nodeSelector: {pool: system, node-role.kubernetes.io/infra: }
affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}
helmOperator: {nodeSelector: {pool: helm}, tolerations: []}
memcached: {node_selector: {pool: cache}, nodeName: cache-1}",
    );
    assert_eq!(each(&rules_of(&run), "/nodeSelector"), json!([{"pool": "system"}]));
    assert_eq!(
        run.warnings(),
        [
            "`node-role.kubernetes.io/infra` has no value, and is not carried over",
            "a term with no `labelSelector` is not carried over",
            "`helmOperator.nodeSelector` is not carried over",
            "`memcached.node_selector` is not carried over",
            "`memcached.nodeName` is not carried over",
        ]
    );
    assert!(run.stderr.contains("did you mean `nodeSelector`?"));
}

#[test]
fn bad_values_get_one_message_on_their_own_line() {
    for (second_line, cause) in [
        ("\tnodeSelector: {}", "tab"),
        ("nodeSelector: {{ toYaml .Values.nodeSelector }}", "Helm template"),
        ("nodeSelector: linux", "`nodeSelector` is not a map"),
        ("nodeSelector: {pool: two words}", "`two words` is not a valid label value"),
        ("nodeSelector: {pool: \"a\\n    skip: true\"}", "not a valid label value"),
        ("tolerations: [{key: k, efect: NoSchedule}]", "did you mean `effect`?"),
        ("tolerations: {key: k}", "expected a list"),
        ("nodeSelector: {pool: $(shard)}", "not a valid label value"),
        ("priorityClassName: High", "`High` is not a valid name"),
        (
            "topologySpreadConstraints: [{topologyKey: z, maxSkew: 0, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]",
            "maxSkew 0",
        ),
        ("shards: [one]", "`- id: NAME`"),
        ("shards: [{nodeSelector: {a: b}}]", "no `id`"),
        ("shards: [{id: '*'}]", "not a valid shard id"),
        ("shards: [{id: 010}]", "in quotes"),
    ] {
        run("fleet", format!("image:\n{second_line}\n")).fails_with(&["values.yaml:2:", cause]);
    }
    run("fleet", "- a list").fails_with(&["not Helm values"]);
    Ran::with_files("import fleet absent", &[("-", "")]).fails_with(&["cannot read absent"]);
}

#[test]
fn a_key_that_a_shard_shares_is_the_shards_on_its_deployments_and_global_on_its_git_jobs() {
    let run = run(
        "fleet",
        "{nodeSelector: {zone: a, os: x}, shards: [{id: s, nodeSelector: {zone: b, disk: ssd}}]}",
    );
    let of =
        |shard| pod("fleet", "c").labelled(&format!("app=gitjob,fleet.cattle.io/shard-id={shard}"));
    let git_job = "{serviceAccountName: git-a, containers: [{name: fleet, args: [--label=fleet.cattle.io/shard-ref=s]}]}";
    for (pod, selector) in [
        (of("s"), "zone=b,os=x,disk=ssd"),
        (pod("fleet", "j").with_pod_spec(yaml(git_job)), "zone=a,os=x,disk=ssd"),
        (of("other"), "zone=a,os=x"),
    ] {
        assert_eq!(placed_by(&run, &pod.to_string()).node_selector(), &labels(selector));
    }
}
