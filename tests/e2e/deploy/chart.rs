//! What the chart renders: each value has an effect, and one that would have none is refused.

use serde_json::{Value, json};

use super::{CHART, objects_from, of_kind, render, template};
use crate::support::{Object, Ran, Scratch, read, stdout_of, yaml};

const MUTATING: &str = "MutatingWebhookConfiguration";
const VALIDATING: &str = "ValidatingWebhookConfiguration";

/// Values, then what they must lead to: a kind, a JSON pointer and its value.
/// `POD` and `CONTAINER` stand for the Deployment's.
const EFFECTS: &str = r#"
- - {image: {repository: registry.example/p, tag: "1.10", pullPolicy: Always}}
  - [CONTAINER, /image, "registry.example/p:1.10"]
  - [CONTAINER, /imagePullPolicy, Always]
- - {image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
  - [CONTAINER, /image, "localhost/podplacer@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"]
- - {image: {tag: v2, digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}}
  - [CONTAINER, /image, "localhost/podplacer:v2@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"]
- - {podLabels: {team: "1.10"}, podAnnotations: {a.example/b: "x: y"}, shutdownDelay: 2m}
  - [Deployment, /spec/template/metadata/labels/team, "1.10"]
  - [Deployment, /spec/selector/matchLabels, {app.kubernetes.io/name: podplacer, app.kubernetes.io/instance: podplacer}]
  - [Deployment, /spec/template/metadata/annotations, {a.example/b: "x: y"}]
  - [CONTAINER, /args/11, --shutdown-delay=120s]
  - [POD, /terminationGracePeriodSeconds, 135]
- - {hostNetwork: true, ports: {webhook: 9443, admin: 9444}}
  - [POD, /hostNetwork, true]
  - [CONTAINER, /args/1, "--listen=[$(POD_IP)]:9443"]
  - [CONTAINER, /args/2, "--admin-listen=[$(POD_IP)]:9444"]
  - [CONTAINER, /ports, [{name: webhook, containerPort: 9443}, {name: admin, containerPort: 9444}]]
- - {registrationName: "000"}
  - [MutatingWebhookConfiguration, /metadata/name, "000"]
  - [ValidatingWebhookConfiguration, /metadata/name, "000"]
  - [CONTAINER, /args/10, --webhook-config=000]
  - [ClusterRole, /rules/6/resourceNames, ["000"]]
- - {registrationName: zzz, tls: {certManager: true}}
  - [MutatingWebhookConfiguration, /metadata/name, zzz]
  - [MutatingWebhookConfiguration, /metadata/annotations/cert-manager.io~1inject-ca-from, podplacer-system/podplacer]
  - [Certificate, /metadata/name, podplacer]
- - {networkPolicy: {enabled: true}}
  - [NetworkPolicy, /spec/policyTypes, [Ingress]]
  - [NetworkPolicy, /spec/ingress, [{ports: [{port: webhook, protocol: TCP}]}, {ports: [{port: admin, protocol: TCP}]}]]
- - networkPolicy:
      enabled: true
      webhookFrom: [{ipBlock: {cidr: 192.0.2.0/24}}]
      adminFrom: [{namespaceSelector: {}}]
      egress: [{ports: [{port: 6443}]}]
  - [NetworkPolicy, /spec/ingress/0/from, [{ipBlock: {cidr: 192.0.2.0/24}}]]
  - [NetworkPolicy, /spec/ingress/1/from, [{namespaceSelector: {}}]]
  - [NetworkPolicy, /spec/egress, [{ports: [{port: 6443}]}]]
  - [NetworkPolicy, /spec/policyTypes, [Ingress, Egress]]
- - {monitoring: {dashboard: true, labels: {team: a}}}
  - [ConfigMap, /metadata/labels/grafana_dashboard, "1"]
  - [ConfigMap, /metadata/labels/team, a]
- - {imagePullSecrets: [{name: pull}], priorityClassName: high, replicas: 3, logLevel: debug}
  - [POD, /imagePullSecrets, [{name: pull}]]
  - [POD, /priorityClassName, high]
  - [Deployment, /spec/replicas, 3]
  - [CONTAINER, /args/5, --log-level=debug]
- - {policy: "version: 1", watchLabelSelector: "team=1.10,a.example/b=true"}
  - [CONTAINER, /args/4, "--watch-label-selector=team=1.10,a.example/b=true"]
  - [ConfigMap, /metadata/labels/team, "1.10"]
  - [ValidatingWebhookConfiguration, /webhooks/0/objectSelector/matchLabels, {team: "1.10", a.example/b: "true"}]
- - {namespaceSelector: {matchLabels: {team: blue}, matchExpressions: [{key: a, operator: Exists}]}}
  - [MutatingWebhookConfiguration, /webhooks/1/namespaceSelector/matchLabels, {team: blue}]
  - [MutatingWebhookConfiguration, /webhooks/2/namespaceSelector/matchExpressions/0, {key: a, operator: Exists}]
- - {defaultTolerationSeconds: {notReady: 60, unreachable: 0}}
  - [CONTAINER, /args/8, --default-not-ready-toleration-seconds=60]
  - [CONTAINER, /args/9, --default-unreachable-toleration-seconds=0]
- - drift: {enabled: true, interval: 2h}
    namespaceSelector:
      matchLabels: {a: b}
      matchExpressions: [{key: c, operator: NotIn, values: [d, e]}, {key: f, operator: DoesNotExist}]
  - [CONTAINER, /args/11, --drift-interval=2h]
  - [CONTAINER, /args/12, "--drift-namespace-selector=a=b,c notin (d,e),!f"]
  - [ClusterRole, /rules/7, {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [list]}]
- - {fallback: {enabled: true}}
  - [ClusterRole, /rules/0/resourceNames, [podplacer-fallback]]
- - {reservations: {enabled: true}}
  - [ClusterRole, /rules/0/resourceNames, [podplacer-reservations, podplacer-reservations-audit, podplacer-reservations-warn]]
- - {service: {port: 8443}}
  - [Service, /spec/ports/0/port, 8443]
  - [MutatingWebhookConfiguration, /webhooks/0/clientConfig/service/port, 8443]
  - [ValidatingWebhookConfiguration, /webhooks/0/clientConfig/service/port, 8443]
  - [CONTAINER, /ports/0/containerPort, 10250]
- - {tls: {certLifetime: 2h, caLifetime: 1d}}
  - [CONTAINER, /args/11, --cert-lifetime=2h]
  - [CONTAINER, /args/12, --ca-lifetime=1d]
- - {tls: {certManager: true, certLifetime: 2h, caLifetime: 1d}}
  - [Certificate, /spec/duration, 86400s]
  - [Certificate, /spec/duration, 7200s]
  - [Certificate, /spec/dnsNames, [podplacer.podplacer-system.svc]]
  - [Certificate, /spec/secretName, podplacer-cert-manager-tls]
  - [POD, /volumes/0/secret/secretName, podplacer-cert-manager-tls]
- - {tls: {existingSecret: mine, caBundle: "-----BEGIN CERTIFICATE-----"}}
  - [POD, /volumes/0/secret/secretName, mine]
  - [CONTAINER, /volumeMounts/0/mountPath, /tls]
  - [ValidatingWebhookConfiguration, /webhooks/0/clientConfig/caBundle, LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t]
- - {monitoring: {serviceMonitor: true, alerts: true, labels: {release: prometheus}}}
  - [ServiceMonitor, /metadata/labels/release, prometheus]
  - [ServiceMonitor, /spec/endpoints, [{port: metrics}]]
  - [Service, /spec/ports, [{name: metrics, port: 8080, targetPort: admin}]]
  - [PrometheusRule, /metadata/labels/release, prometheus]
- - {resources: {limits: {memory: 1Gi}}, nodeSelector: {pool: infra}, tolerations: [{operator: Exists}]}
  - [CONTAINER, /resources/limits/memory, 1Gi]
  - [POD, /nodeSelector, {kubernetes.io/os: linux, pool: infra}]
  - [POD, /tolerations, [{operator: Exists}]]
- - {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}}
  - [POD, /affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/topologyKey, zone]
"#;

/// The values that hold others, each with a meaning of its own.
const GROUPS: &str = "image defaultTolerationSeconds reservations fallback drift service tls \
                      monitoring ports networkPolicy";

/// The dotted names of the values in a file.
fn names_in(values: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for (name, value) in values.as_object().expect("values are a map") {
        if GROUPS.split(' ').any(|group| group == name) {
            names.extend(names_in(value).iter().map(|key| format!("{name}.{key}")));
        } else {
            names.push(name.clone());
        }
    }
    names
}

#[test]
#[ignore = "needs Helm: make test"]
fn every_value_has_an_effect_and_is_documented() {
    let mut tried = Vec::new();
    for case in yaml(EFFECTS).items("") {
        let (values, effects) = case.items("").split_first().unwrap();
        let objects = render(values);
        for effect in effects {
            let (kind, root) = match effect.text("/0") {
                "POD" => ("Deployment", "/spec/template/spec"),
                "CONTAINER" => ("Deployment", "/spec/template/spec/containers/0"),
                kind => (kind, ""),
            };
            let found: Vec<_> = (objects.iter().filter(|object| object["kind"] == kind))
                .filter_map(|object| object.pointer(&format!("{root}{}", effect.text("/1"))))
                .collect();
            assert!(found.contains(&&effect[2]), "{effect} with {values}: {found:?}");
        }
        tried.extend(names_in(values));
    }

    let docs = read("docs/install.md");
    for name in names_in(&yaml(&read(&format!("{CHART}/values.yaml")))) {
        assert!(tried.contains(&name), "no case sets {name}");
        assert!(docs.contains(&format!("`{name}`")), "{name} is not documented");
    }
}

#[test]
#[ignore = "needs Helm: make test"]
fn the_defaults_are_self_contained_and_repeatable() {
    let scratch = Scratch::new();
    let text = || stdout_of(&mut template(&scratch, "podplacer", ""));
    assert_eq!(text(), text());
    assert!(!text().contains("helm.sh/hook"));

    let objects = render(&json!({}));
    let mut kinds: Vec<_> = objects.iter().map(|object| object.text("/kind")).collect();
    kinds.sort_unstable();
    let built_in = format!(
        "ClusterRole ClusterRoleBinding Deployment {MUTATING} PodDisruptionBudget \
         Role RoleBinding Service ServiceAccount ValidatingAdmissionPolicy \
         ValidatingAdmissionPolicyBinding {VALIDATING}"
    );
    assert_eq!(kinds.join(" "), built_in);
    assert!(objects.iter().all(|object| object.name().replace("-guard", "") == "podplacer"));

    let deployment = of_kind(&objects, "Deployment");
    assert_eq!(deployment.node_selector(), &json!({"kubernetes.io/os": "linux"}));
    let container = &deployment.template()["spec"]["containers"][0];
    let image = concat!("localhost/podplacer:", env!("CARGO_PKG_VERSION"));
    assert_eq!(container["image"], image);
    for flag in container.items("/args")[1..].iter().map(|flag| flag.text("")) {
        assert!(flag.starts_with("--") && flag.contains('='), "{flag}");
    }

    let renamed = objects_from(&mut template(&scratch, "blue", ""));
    assert!(renamed.iter().all(|object| object.name().replace("-guard", "") == "podplacer-blue"));
}

#[test]
#[ignore = "needs Helm: make test"]
fn probes_the_budget_and_the_calls_are_what_the_server_is_built_for() {
    let objects = render(&json!({}));
    let container = &of_kind(&objects, "Deployment").template()["spec"]["containers"][0];
    assert_eq!(container["readinessProbe"]["httpGet"], yaml("{path: /readyz, port: admin}"));
    assert_eq!(container["livenessProbe"]["httpGet"], yaml("{path: /livez, port: admin}"));
    assert_eq!(container["startupProbe"]["httpGet"], container["livenessProbe"]["httpGet"]);
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
        assert_eq!(container[probe]["timeoutSeconds"], 5, "{probe}");
    }
    assert!(container.items("/args").contains(&json!("--shutdown-delay=20s")));
    assert_eq!(container["ports"][1], yaml("{name: admin, containerPort: 8080}"));
    assert!(container.items("/args").contains(&json!("--admin-listen=[$(POD_IP)]:8080")));

    let budget = &of_kind(&objects, "PodDisruptionBudget")["spec"];
    assert_eq!(budget["maxUnavailable"], 1);
    assert_eq!(budget["selector"], of_kind(&objects, "Deployment")["spec"]["selector"]);

    let webhooks = [MUTATING, VALIDATING].map(|kind| of_kind(&objects, kind).items("/webhooks"));
    let fields = ["name", "reinvocationPolicy", "sideEffects", "timeoutSeconds"];
    let calls: Value = webhooks
        .concat()
        .iter()
        .map(|webhook| json!(fields.map(|field| &webhook[field])))
        .collect();
    let expected = json!([
        ["enabled.podplacer.io", "IfNeeded", "None", 5],
        ["required.podplacer.io", "IfNeeded", "None", 5],
        ["lookalike.podplacer.io", "IfNeeded", "None", 5],
        ["reapply.podplacer.io", null, "None", 5],
        ["reapply-pod.podplacer.io", null, "None", 5],
        ["preview.podplacer.io", null, "None", 2],
        ["policy.podplacer.io", null, "None", 5],
    ]);
    assert_eq!(calls, expected);
}

/// `helm upgrade --reuse-values` renders with the earlier chart's defaults.
#[test]
#[ignore = "needs Helm: make test"]
fn a_value_that_an_earlier_chart_lacks_is_named() {
    for name in ["ports", "networkPolicy", "shutdownDelay", "reservations", "fallback", "drift"] {
        let ran = Ran::from(&mut template(&Scratch::new(), "podplacer", &format!("{name}: null")));
        assert!(ran.exits(1).stderr.contains(name), "{name}");
    }
}

#[test]
#[ignore = "needs Helm: make test"]
fn an_empty_value_renders_nothing() {
    let empty =
        ["nodeSelector", "tolerations", "affinity", "imagePullSecrets", "priorityClassName"];
    for values in [
        "{nodeSelector: {kubernetes.io/os: null}, tolerations: [], affinity: {}, policy: {}}",
        "{nodeSelector: null, tolerations: null, affinity: null, namespaceSelector: null, policy: ''}",
    ] {
        let objects = objects_from(&mut template(&Scratch::new(), "podplacer", values));
        let spec = &of_kind(&objects, "Deployment").template()["spec"];
        assert!(empty.iter().all(|field| spec.get(field).is_none()), "{values}: {spec}");
        assert!(objects.iter().all(|object| object["kind"] != "ConfigMap"), "{values}");
    }
}

#[test]
#[ignore = "needs Helm: make test"]
fn a_policy_is_stored_as_typed() {
    let scratch = Scratch::new();
    let stored =
        |objects: &[Value]| of_kind(objects, "ConfigMap").text("/data/policy.yaml").to_owned();
    let clean =
        "---\n# café {{ .Release.Name }}\nrules:\n  - nodeSelector: {a: 1.10, b: 010, c: yes}\n";
    for text in [
        clean.to_owned(),
        clean.trim_end().to_owned(),
        format!("  \n{clean}"),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    ] {
        let file = format!("--set-file=policy={}", scratch.write("policy.yaml", &text).display());
        assert_eq!(stored(&objects_from(template(&scratch, "podplacer", "").arg(file))), text);
    }

    let map = json!({"version": 1, "rules": [
        {"name": "a", "nodeSelector": {"v": "1.10", "w": "010", "x": "yes"}, "patchJobs": false},
        {"name": "b", "tolerations": [{"key": "k", "tolerationSeconds": 86_400_000}]},
        {"name": "c", "inheritFrom": {"namespaceAnnotations": true}, "skip": true},
    ]});
    assert_eq!(yaml(&stored(&render(&json!({"policy": map})))), map);
}

#[test]
#[ignore = "needs Helm: make test"]
fn a_value_that_would_be_ignored_or_misread_is_refused() {
    let mounted = "existingSecret: mine, caBundle: '-----BEGIN CERTIFICATE-----'";
    for (values, cause) in [
        ("nodeSelecter: {a: b}", "nodeSelecter"),
        ("tls: {certLifetme: 1d}", "certLifetme"),
        ("tolerations: [{key: a, efect: NoSchedule}]", "efect"),
        ("namespaceSelector: {team: blue}", "team"),
        ("nodeSelector: {version: 1.10}", "want string"),
        ("watchLabelSelector: 'a!=b'", "watchLabelSelector"),
        (
            "policy: {rules: [{nodeSelector: {v: 1.10}}]}",
            "rules[0].nodeSelector.v: Helm read this as 1.1",
        ),
        ("policy: {rules: [{nodeSelector: {skip: yes}}]}", "Helm read this as true"),
        ("policy: {rules: [{match: {shard: [010]}}]}", "Helm read this as 8"),
        ("tls: {certLifetime: 9s}", "at least 10s"),
        ("tls: {certLifetime: 59m, certManager: true}", "1h with cert-manager"),
        ("tls: {caLifetime: 269d}", "at least 3 times"),
        ("tls: {existingSecret: mine}", "needs tls.caBundle"),
        ("tls: {caBundle: text}", "only with tls.existingSecret"),
        (&format!("tls: {{{mounted}, certManager: true}}"), "not both"),
        (&format!("tls: {{{mounted}, certLifetime: 1d}}"), "no effect"),
        ("monitoring: {labels: {a: b}}", "monitoring.labels needs"),
        ("drift: {interval: 1m}", "needs drift.enabled"),
        ("drift: {enabled: true, interval: 25h}", "from 1s to 24h"),
        ("policy: my/policy.yaml", "use --set-file"),
        ("enabled: false", "condition: podplacer.enabled"),
        ("hostNetwork: true", "the kubelet's port"),
        ("ports: {webhook: 8080}", "must differ"),
        ("ports: {webhook: 443}", "webhook"),
        (
            "{hostNetwork: true, ports: {webhook: 9443}, networkPolicy: {enabled: true}}",
            "no effect",
        ),
        ("networkPolicy: {adminFrom: [{podSelector: {}}]}", "need networkPolicy.enabled"),
        ("networkPolicy: {enabled: true, webhookFrom: [{cidr: 192.0.2.0/24}]}", "cidr"),
        ("podLabels: {app.kubernetes.io/name: mine}", "podLabels cannot set"),
        ("image: {digest: latest}", "digest"),
        ("registrationName: 'a b'", "registrationName"),
        ("shutdownDelay: 601s", "at most 10m"),
        ("shutdownDelay: 20", "shutdownDelay"),
    ] {
        let error = Ran::from(&mut template(&Scratch::new(), "podplacer", values)).exits(1).stderr;
        assert!(error.contains(cause), "{values}: {error}");
    }
}
