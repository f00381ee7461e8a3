//! The same expressions and Pods go to podplacer and to the API server's own CEL, which must agree
//! on whether each expression is true, is false or fails.

use std::collections::{BTreeMap, BTreeSet};

use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::support::{Cluster, Object, REQUIRED, Release, Seeded, pod, wait_until, yaml};

/// Between them, these use every function that the reference lists.
const CONDITIONS: &str = r"has(object.spec.topologySpreadConstraints)
object.spec.hostPID
object.metadata.labels['tier'] == 'web'
object.metadata.?labels[?'tier'].or(optional.of('none')).value() in ['none', 'db']
object.spec.?nodeSelector.pool.hasValue()
optional.ofNonZeroValue(object.metadata.?annotations.note.orValue('')) == optional.none()
object.spec.tolerations.exists(t, t.?key.orValue('') == 'spot') && has(object.spec.nodeSelector)
object.spec.?volumes.orValue([]).exists_one(v, has(v.emptyDir))
object.spec.?affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(p, p.weight * 2 > 15)
object.spec.containers.all(c, c.image.startsWith('registry.') && !c.image.endsWith(':1'))
object.spec.containers.map(c, c.name.upperAscii()).join('+').contains('N+S')
size(object.spec.containers.filter(c, c.image.matches('^[a-z.]+/app(:[0-9]+)?$'))) == 1
object.spec.containers[1].image.split(':')[0].replace('/', '-').lowerAscii().charAt(0) == 't'
object.metadata.annotations.note.trim().substring(1).indexOf('a') < object.metadata.annotations.note.lastIndexOf('a')
int(object.metadata.labels.rank) % 2 == 1
double(object.metadata.labels.rank) > 2.5 && uint(object.metadata.labels.rank) < 9u
bool(string(size(bytes(object.metadata.name)) > 2)) && type(dyn(object.kind)) == string
object.spec.containers.exists(c, quantity(c.?resources.?requests.?memory.orValue('0')).isGreaterThan(quantity('32Gi')))
quantity(object.spec.containers[0].resources.requests.memory).compareTo(quantity('1.1G')) == 0
quantity(object.spec.containers[0].resources.requests.cpu).add(1).sub(quantity('500m')).compareTo(quantity('1')) == 0
quantity(object.spec.containers[0].resources.requests.memory).asInteger() > 2000000000
isQuantity(object.metadata.labels.rank) && quantity(object.metadata.labels.rank).isLessThan(quantity('4'))
quantity(object.metadata.labels.rank) == quantity('3000m')
namespaceObject.metadata.labels.team == object.metadata.labels.tier";

const POD_PARTS: &str = "metadata: {labels: {tier: web, rank: '3'}}
metadata: {labels: {tier: db, rank: '1e3'}}
metadata: {labels: {rank: many}}
metadata: {annotations: {note: ' banana é '}}
metadata: {annotations: {note: ''}}
spec: {hostPID: true}
spec: {nodeSelector: {pool: a}, tolerations: [{key: spot, operator: Exists}]}
spec: {volumes: [{name: scratch, emptyDir: {}}]}
spec: {topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]}
spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 9, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}}
spec: {containers: [{name: main, image: 'registry.example/app:1', resources: {limits: {memory: 33Gi, cpu: 250m}}}]}
spec: {containers: [{name: main, image: registry.example/app, resources: {requests: {memory: 1100M, cpu: 0.5}}}, {name: side, image: 'Team/proxy:2'}]}";

/// How many expressions are in one policy. A response carries only so many warnings.
const CHUNK: usize = 15;

#[test]
#[ignore = "needs a control plane: make test"]
fn expressions_give_the_api_servers_answers() {
    let mut seeded = Seeded::new(20);
    // podplacer hides the tolerations that Kubernetes adds, so the API server is told to add none.
    let cluster = Cluster::start_with(&["--disable-admission-plugins=DefaultTolerationSeconds"]);
    let podplacer = Release::running(&cluster, &json!({}));
    cluster.add_namespace("shop", &format!("team=web,{REQUIRED}"));

    let conditions: Vec<_> = CONDITIONS.lines().collect();
    let mut expressions: Vec<_> = conditions.iter().map(ToString::to_string).collect();
    let pair = (select(conditions.clone()), select(vec!["&&", "||", "!="]), select(conditions));
    for _ in 0..20 {
        let (left, operator, right) = seeded.draw(&pair);
        expressions.push(format!("({left}) {operator} ({right})"));
    }
    refuse_unless_true(&cluster, &expressions);

    let parts = subsequence(POD_PARTS.lines().map(yaml).collect::<Vec<_>>(), 0..7);
    let pods: Vec<_> = (0..seeded.cases())
        .map(|_| seeded.draw(&parts).into_iter().fold(pod("shop", "web"), Object::with))
        .collect();
    let theirs: Vec<_> = pods
        .iter()
        .map(|pod| {
            (0..expressions.len())
                .map(|number| api_server_answer(&cluster, pod, number))
                .collect::<Vec<_>>()
        })
        .collect();

    let (mut seen, mut differences) = (BTreeSet::new(), BTreeMap::new());
    for (chunk, texts) in expressions.chunks(CHUNK).enumerate() {
        let rules = texts.iter().enumerate().map(|(number, expression)| {
            json!({"name": format!("e{number}"), "match": {"expression": expression}, "annotations": {format!("e{number}"): "true"}})
        });
        podplacer.apply_policy(
            "expressions",
            &json!({"version": 1, "rules": rules.collect::<Value>()}).to_string(),
        );
        for (pod, theirs) in pods.iter().zip(&theirs) {
            let reply = cluster.api.dry_run(pod);
            for (number, expression) in texts.iter().enumerate() {
                let failed = reply
                    .warnings
                    .iter()
                    .any(|warning| warning.contains(&format!("rule e{number} does not apply")));
                let holds = reply.body["metadata"]["annotations"][format!("e{number}")] == "true";
                let ours = (!failed).then_some(holds);
                let theirs = theirs[chunk * CHUNK + number];
                if ours != theirs {
                    differences
                        .insert(expression, format!("ours {ours:?}, theirs {theirs:?}, for {pod}"));
                }
                seen.insert(ours);
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
    assert_eq!(seen.len(), 3, "some expression is true, some false, and some fails");
}

/// Has the API server judge the expression whose number is the Pod's `generateName`, and refuse the
/// Pod unless that is true.
fn refuse_unless_true(cluster: &Cluster, expressions: &[String]) {
    let validations = expressions.iter().enumerate().map(|(number, expression)| {
        json!({"expression": format!("object.metadata.generateName != 'e{number}' ? true : bool({expression})"), "message": "it is false"})
    });
    let object = |kind: &str, spec: Value| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "spec": spec})
            .named("oracle")
    };
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    cluster.api.create(&object("ValidatingAdmissionPolicy", json!({
        "matchConstraints": {"resourceRules": [pods]},
        "matchConditions": [{"name": "asked", "expression": "has(object.metadata.generateName)"}],
        "validations": validations.collect::<Value>(),
    })));
    cluster.api.create(&object(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "oracle", "validationActions": ["Deny"]}),
    ));
    wait_until("the API server judges", || {
        api_server_answer(cluster, &pod("shop", "web"), 0) == Some(false)
    });
}

/// `None` if the expression of this number fails.
fn api_server_answer(cluster: &Cluster, pod: &Value, number: usize) -> Option<bool> {
    let asking = pod.clone().with(json!({"metadata": {"generateName": format!("e{number}")}}));
    let reply = cluster.api.dry_run(&asking);
    if reply.is_success() {
        return Some(true);
    }
    let reason = reply.refused();
    assert!(reason.ends_with("it is false") || reason.contains("resulted in error"), "{reason}");
    reason.ends_with("it is false").then_some(false)
}
