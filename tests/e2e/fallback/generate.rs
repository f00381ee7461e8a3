//! Random policies and workloads. Each is a few snippets of YAML, merged. They are drawn from few
//! names, so that they often meet.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::support::{Object, job, pod, yaml};

/// One to a line.
const CONDITIONS: &str = r#"
controller: fleet
controller: [flux, shipwright]
controller: "*"
component: [git-sync, worker, build]
shard: a
shard: "*"
build: "a*"
run: [a, b]
namespace: n1
namespace: "n?"
serviceAccount: git-*
container: [main, init]
image: "docker.io/library/mysql:*"
image: [docker.io/team/app, "quay.io/*"]
image: mysql:8
resource: "example.com/*"
resource: cpu
os: windows
os: "*"
podSelector: team=a
podSelector: "team,team!=b"
podSelector: "!team"
podSelector: "tier>1"
podSelector: job-name=w
namespaceSelector: "team in (a,b)"
name: "w*"
name: ["w-", "w-0-", "w-?????-"]
annotations: {note: "*"}
annotations: {note: "it's \"a\" \\ é"}
annotations: {podplacer.io/rules: "*"}
nodeSelector: pool=a
nodeSelector: "!pool"
selectsNodes: true
selectsNodes: false
priorityClassName: "*"
priorityClassName: usual
hostNetwork: true"#;

/// Rules that differ only in the value that stands for `VALUE` share a table.
const TABLES: &str = "
shard: VALUE
{build: [VALUE, a], controller: '*'}
podSelector: team=VALUE
namespaceSelector: team=VALUE
annotations: {note: VALUE}
container: VALUE
image: docker.io/library/VALUE";

const PLACEMENTS: &str = "
nodeSelector: {pool: a}
nodeSelector: {pool: b, disk: ''}
nodeSelector: {Zone: a, example.com/a: b, schedulerName: other}
nodeSelector: {kubernetes.io/os: linux}
nodeSelector: {beta.kubernetes.io/os: windows}
nodeSelector: {kubernetes.io/arch: arm64}
nodeSelector: {beta.kubernetes.io/arch: amd64}
nodeSelector: {node.kubernetes.io/windows-build: '10.0'}
nodeSelector: {kubernetes.io/os: $(labels.os)}
nodeSelector: {pool: $(shard)}
nodeSelector: {pool: $(controller)-$(component), build: $(build)}
nodeSelector: {run: $(run), in: $(namespace)}
nodeSelector: {pool: $(namespace.labels.team)}
nodeSelector: {note: x$(annotations.note)}
nodeSelector: {job: $(labels.job-name)}
tolerations: [{key: dedicated, value: a, effect: NoSchedule}]
tolerations: [{key: dedicated, operator: Equal, value: b, effect: NoSchedule}, {key: dedicated, value: a}]
tolerations: [{key: dedicated, operator: Exists, effect: NoSchedule}]
tolerations: [{key: dedicated, value: $(labels.team), effect: NoSchedule}]
tolerations: [{key: reserved, value: $(namespace.annotations.pool)}]
tolerations: [{key: evict, effect: NoExecute, tolerationSeconds: 5}]
tolerations: [{key: evict, operator: Exists}]
tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]
tolerations: [{key: node.kubernetes.io/unreachable, effect: NoExecute, tolerationSeconds: 300}]
tolerations: [{key: node.kubernetes.io/not-ready, effect: NoExecute, tolerationSeconds: 30}, {key: node.kubernetes.io/not-ready, value: x, effect: NoExecute, tolerationSeconds: 300}]
{inheritFrom: {deployment: default/plain}, nodeSelector: {pool: $(namespace)}}
schedulerName: other
schedulerName: default-scheduler
schedulerName: $(labels.team)
inheritFrom: {deployment: default/plain, affinity: true}
inheritFrom: {deployment: default/missing}
inheritFrom: {namespaceAnnotations: true}
replace: [nodeSelector]
replace: [tolerations, schedulerName]
patchJobs: false
patchJobs: true";

const RARE_FIELDS: &str = "
onConflict: deny
onConflict: deny
onConflict: override
mode: audit
tolerations: [{operator: Exists, effect: NoExecute}]
annotations: {set: $(labels.team)}
priorityClassName: high
runtimeClassName: sandbox
remove: {nodeSelector: pool}
inheritFrom: {deployment: default/choosy, affinity: true}
inheritFrom: {deployment: default/choosy}
match: {expression: 'has(object.spec.initContainers) && size(object.spec.initContainers) > 1'}
except: {expression: 'object.metadata.labels.team == object.metadata.labels.tier', podSelector: team}
match: {owner: {kind: Job}}
except: {owner: {kind: Job}, podSelector: team}";

const CONTROLLERS: &str = "
[]
[]
[{name: flux, components: [{name: worker, match: {podSelector: team}}], shard: [{env: SHARD}, {annotation: note}]}]
[{name: own, patchJobs: false, components: [{name: worker, match: {container: init}}], shard: [{flag: --label, key: '*'}], build: [{flag: --shard}], run: [{label: job-name}]}]";

const POD_PARTS: &str = r#"
metadata: {labels: {team: a, tier: "2"}}
metadata: {labels: {team: b, os: windows}}
metadata: {labels: {team: Big_1, os: linux, tier: x}}
metadata: {labels: {team: ""}}
metadata: {labels: {buildrun.shipwright.io/name: a, build.shipwright.io/name: ab}}
metadata: {labels: {tekton.dev/taskRun: b, tekton.dev/task: c}}
metadata: {labels: {app: fleet-controller, fleet.cattle.io/shard-id: b}}
metadata: {labels: {helmcharts.helm.cattle.io/chart: a}}
metadata: {labels: {ray.io/node-type: worker, ray.io/group: a}}
metadata: {annotations: {note: a}}
metadata: {annotations: {note: "it's \"a\" \\ é"}}
metadata: {annotations: {note: "a skip pass:$(shard)?"}}
metadata: {annotations: {note: "a-", kueue.x-k8s.io/workload: a}}
spec: {initContainers: [{name: init, image: "mysql:8", env: [{name: SHARD, value: b}, {name: SHARD, value: a}]}]}
spec: {initContainers: [{name: a, image: team/app, env: [{name: SHARD, value: b}, {name: SHARD}]}, {name: b, image: b}]}
spec: {initContainers: [{name: c, image: index.docker.io/a, resources: {limits: {example.com/gpu: 1}}}]}
spec: {initContainers: [{name: init, image: localhost/a, command: [a, --shard], args: [a, --shard, --other]}]}
spec: {nodeSelector: {pool: a}}
spec: {nodeSelector: {kubernetes.io/os: linux}}
spec: {nodeSelector: {node.kubernetes.io/windows-build: "10.0", schedulerName: other}}
spec: {nodeSelector: {beta.kubernetes.io/arch: amd64}}
{metadata: {labels: {kueue.x-k8s.io/podset: main}}, spec: {nodeSelector: {flavor: a}}}
spec: {resources: {limits: {cpu: 1}}}
spec: {os: {name: windows}}
spec: {hostNetwork: true}
spec: {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}
spec: {tolerations: [{key: dedicated, operator: Equal, value: a, effect: NoSchedule}]}
spec: {tolerations: [{key: dedicated, operator: Exists}, {key: evict, effect: NoExecute, tolerationSeconds: 5}]}
spec: {tolerations: [{key: evict, operator: Exists, effect: NoExecute, tolerationSeconds: 9007199254740993}]}
spec: {schedulerName: other}
spec: {priorityClassName: high}
spec: {priorityClassName: usual}
AFFINITY: [{matchExpressions: [{key: zone, operator: Exists}]}]
AFFINITY: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}, {}]
AFFINITY: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}, {matchExpressions: [{key: node.kubernetes.io/windows-build, operator: Exists}]}]"#;

const RARE_POD_PARTS: &str = r#"
metadata: {annotations: {podplacer.io/rules: r0}}
metadata: {annotations: {podplacer.io/rules: r0, podplacer.io/applied: '{"version":1,"nodeSelector":{"pool":{"set":"a"}}}'}}
spec: {nodeSelector: {kubernetes.io/hostname: node}}
spec: {nodeName: node}
spec: {runtimeClassName: sandbox}
AFFINITY: [{matchFields: [{key: metadata.name, operator: In, values: [node]}]}]
AFFINITY: [{matchExpressions: [{key: pool, operator: NotIn, values: [a]}]}]"#;

/// What Fleet's `--label` and Flux's `--watch-label-selector` hold. `KEY` is the shard's.
const SELECTORS: &[&str] = &[
    "KEY=a",
    "fleet.cattle.io/repo-name=ab, KEY == b",
    "KEY in (a, b),x",
    "KEY\u{a0}in(a,,a)",
    "KEY=",
    "KEY!=a",
    "KEY notin (a)",
    "!KEY",
    "KEY=a b",
    "KEY===a",
    "KEY in (a,-b)",
    "x in (y,KEY=a",
    "x),KEY=c",
    "KEY/=a",
];

fn line_of(lines: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(lines.trim().lines().collect::<Vec<_>>())
}

fn merged(lines: &[&str]) -> Value {
    lines.iter().fold(json!({}), |all, line| all.with(yaml(line)))
}

fn sometimes(chance: f64, lines: &'static str) -> impl Strategy<Value = Vec<&'static str>> {
    proptest::option::weighted(chance, line_of(lines)).prop_map(Vec::from_iter)
}

/// One rule, or several for a table. They have no names yet.
fn rules() -> impl Strategy<Value = Vec<Value>> {
    let placement = || vec(line_of(PLACEMENTS), 1..4).prop_map(|lines| merged(&lines));
    let scope = (vec(line_of(CONDITIONS), 0..2), sometimes(0.2, CONDITIONS));
    let rule = (scope, placement(), sometimes(0.12, RARE_FIELDS));
    let rule = rule.prop_map(|((conditions, except), placement, rare)| {
        let except = (!except.is_empty()).then(|| merged(&except));
        let scope = json!({"match": merged(&conditions), "except": except});
        vec![placement.with(scope).with(merged(&rare))]
    });
    let skip = vec(line_of(CONDITIONS), 2)
        .prop_map(|conditions| vec![json!({"match": merged(&conditions), "skip": true})]);
    let table = (line_of(TABLES), vec(placement(), 5)).prop_map(|(condition, placements)| {
        let rows = ["b", "a", "c", "ab", "a"].into_iter().zip(placements);
        let matching = |value| json!({"match": yaml(&condition.replace("VALUE", value))});
        rows.map(|(value, placement)| placement.with(matching(value))).collect()
    });
    prop_oneof![12 => rule, 1 => skip, 3 => table]
}

pub fn document() -> impl Strategy<Value = Value> {
    (vec(rules(), 2..6), line_of(CONTROLLERS)).prop_map(|(rules, controllers)| {
        let named = rules.concat().into_iter().enumerate();
        let named = named.map(|(n, rule)| rule.with(json!({"name": format!("r{n}")})));
        json!({"version": 1, "controllers": yaml(controllers), "rules": named.collect::<Value>()})
    })
}

/// A container of Fleet's git Job or of a Flux controller.
fn controller() -> impl Strategy<Value = Value> {
    let kinds = select(vec![
        ("fleet", "git-sync", "--label", "fleet.cattle.io/shard-ref"),
        ("manager", "source-controller", "--watch-label-selector", "sharding.fluxcd.io/key"),
    ]);
    let flags = vec((select(SELECTORS), any::<bool>()), 0..3);
    (kinds, flags).prop_map(|((name, account, flag, key), flags)| {
        let words = flags.into_iter().flat_map(|(selector, is_joined)| {
            let selector = selector.replace("KEY", key);
            if is_joined { vec![format!("{flag}={selector}")] } else { vec![flag.into(), selector] }
        });
        let container =
            json!({"name": name, "image": "quay.io/a", "args": words.collect::<Value>()});
        json!({"spec": {"serviceAccountName": account, "containers": [container]}})
    })
}

pub fn workload(namespaces: &'static [&'static str]) -> impl Strategy<Value = Value> {
    let parts = (vec(line_of(POD_PARTS), 0..5), sometimes(0.08, RARE_POD_PARTS));
    let shapes = select(vec![
        "kind: Pod",
        "{kind: Pod, metadata: {name: null, generateName: w-}}",
        "{kind: Pod, metadata: {name: other}}",
        "kind: Job",
        "{kind: Job, metadata: {name: null, generateName: w-}}",
        "{kind: Job, spec: {completionMode: Indexed, completions: 2}}",
    ]);
    let all = (select(namespaces), shapes, parts, proptest::option::weighted(0.4, controller()));
    all.prop_map(|(namespace, shape, (usual, rare), controller)| {
        let mut template = merged(&[usual, rare].concat()).with(controller.unwrap_or(json!({})));
        if let Some(terms) = template.as_object_mut().and_then(|fields| fields.remove("AFFINITY")) {
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            template = template.with(json!({"spec": {"affinity": {"nodeAffinity": required}}}));
        }
        let workload = if shape.contains("Job") {
            job(namespace, "w").with(json!({"spec": {"template": template}}))
        } else {
            pod(namespace, "w").with(template)
        };
        workload.with(yaml(shape))
    })
}
