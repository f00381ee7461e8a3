//! Reviews and rules with long lists, chosen so that comparing every pair would show.

use serde_json::{Value, json};

use crate::support::{Object, job, pod, review};

pub struct Shape {
    pub name: &'static str,
    /// The shorter of the two that are measured.
    pub length: usize,
    /// The rules and the review, for a length.
    pub make: fn(usize) -> (Value, Value),
}

const fn shape(name: &'static str, length: usize, make: fn(usize) -> (Value, Value)) -> Shape {
    Shape { name, length, make }
}

pub const SHAPES: [Shape; 34] = [
    // The workload's lists, and its record's.
    shape("Tolerations with a forged record", 900, |n| {
        (one_rule(), review(&forged(n, "tolerations")))
    }),
    shape("Selector keys with a forged record", 900, |n| {
        (one_rule(), review(&forged(n, "nodeSelector")))
    }),
    shape("Preferred terms with a forged record", 250, |n| {
        (one_rule(), review(&forged(n, "preferred")))
    }),
    shape("Removed tolerations in a forged record", 600, |n| {
        (one_rule(), review(&forged(n, "removed")))
    }),
    shape("Equal tolerations with a forged record", 900, |n| {
        let record = json!({"tolerations": list(n, |_| json!({"set": {"key": "k"}}))});
        let own = json!({"tolerations": list(n, |_| json!({"key": "k"}))});
        (one_rule(), review(&recorded(with(own), record)))
    }),
    shape("Pod affinity terms like a long one in a forged record", 900, |n| {
        let short = json!({"topologyKey": "k", "labelSelector": {}, "matchLabelKeys": ["app"]});
        let merged = json!({"matchExpressions": [requirement("app", "In", names(0..n))]});
        let long = short.clone().with(json!({"labelSelector": merged}));
        let record = json!({"podTerms": {"antiRequired": [{"set": long}]}});
        (one_rule(), review(&recorded(with(shunning(n, |_| short.clone())), record)))
    }),
    shape("Update of tolerations", 900, |n| {
        update(forged(n, "tolerations"), tolerating(n / 2, "k"))
    }),
    shape("Update of selector keys", 900, |n| {
        update(forged(n, "nodeSelector"), selecting(n / 2, "v"))
    }),
    shape("Update of preferred terms", 250, |n| update(forged(n, "preferred"), preferring(n / 2))),
    shape("Update of a suspended Job's tolerations", 900, |n| {
        let template = forged(n, "tolerations").with(json!({"apiVersion": null, "kind": null}));
        let stored =
            job("apps", "web").with(json!({"spec": {"suspend": true, "template": template}}));
        update(stored, tolerating(n, "other"))
    }),
    shape("Update of covered tolerations, with a class", 900, |n| {
        let stored = with(json!({"runtimeClassName": "kata", "tolerations": list(n, keyless)}));
        let longest = |i| keyless(n - 1).with(json!({"key": format!("k{i}")}));
        let sent: Value = (0..n).map(keyless).chain((0..n / 10).map(longest)).collect();
        update(recorded(stored, json!({})), json!({"tolerations": sent}))
    }),
    shape("Values of In against NotIn", 1000, |n| {
        let own = [requirement("k", "In", names(0..=n)), requirement("k", "NotIn", names(0..n))];
        (one_rule(), review(&with(requiring(json!([term(own)])))))
    }),
    shape("Requirements on one key", 1000, |n| {
        let all = (0..n).map(|i| requirement("k", "NotIn", names(i..=i)));
        let own = term([requirement("k", "In", names(0..=n))].into_iter().chain(all));
        (one_rule(), review(&with(requiring(json!([own])))))
    }),
    shape("Required terms and selector keys", 500, |n| {
        (one_rule(), review(&with(requiring(list(n, key_exists)).with(selecting(n, "v")))))
    }),
    shape("Containers, labels and annotations", 500, |n| {
        let container = |i| json!({"name": format!("c{i}"), "image": "app", "args": ["--shard=a"]});
        let metadata = json!({"labels": map(n, "v"), "annotations": map(n, "v")});
        let pod =
            with(json!({"containers": list(n, container)})).with(json!({"metadata": metadata}));
        (
            rules(1, |_| selecting(1, "v").with(json!({"except": {"image": "*/other"}}))),
            review(&pod),
        )
    }),
    // The policy's lists, alone and against the workload's.
    shape("A rule's NotIn against the workload's In", 1000, |n| {
        let of = |operator| requiring(json!([term([requirement("k", operator, names(0..n))])]));
        (rules(1, |_| of("NotIn")), review(&with(of("In"))))
    }),
    shape("Affinity rules", 100, |n| {
        (rules(n, |i| requiring(json!([key_exists(i)]))), review(&with(json!({}))))
    }),
    shape("Affinity rules that contradict each other", 100, |n| {
        let rule = |i| requiring(json!([term([requirement("k", "In", names(i..=i))])]));
        (rules(n, rule), review(&with(json!({}))))
    }),
    shape("NotIn rules against the workload's In", 100, |n| {
        let of = |operator, values| requiring(json!([term([requirement("k", operator, values)])]));
        (rules(n, |i| of("NotIn", names(i..=i))), review(&with(of("In", names(0..=n)))))
    }),
    shape("Selector rules against the workload's terms", 100, |n| {
        let rule = |i| json!({"nodeSelector": {format!("k{i}"): "v"}});
        (rules(n, rule), review(&with(requiring(list(n, key_exists)))))
    }),
    shape("Affinity rules against four terms", 100, |n| {
        (
            rules(n, |i| requiring(json!([key_exists(i)]))),
            review(&with(requiring(list(4, key_exists)))),
        )
    }),
    shape("Selector keys in conflict", 500, |n| {
        (rules(1, |_| selecting(n, "ours")), review(&with(selecting(n, "own"))))
    }),
    shape("Toleration rules against the workload's", 300, |n| {
        let rule = |i| json!({"tolerations": [{"key": format!("k{i}"), "operator": "Exists"}]});
        (rules(n, rule), review(&with(tolerating(n, "k"))))
    }),
    shape("Tolerations against the workload's keyless ones", 200, |n| {
        (rules(1, |_| tolerating(n, "k")), review(&with(json!({"tolerations": list(n, keyless)}))))
    }),
    shape("Preferred terms against the workload's", 300, |n| {
        (rules(1, |_| preferring(n)), review(&with(preferring(n / 2))))
    }),
    shape("Spread constraints against the workload's", 300, |n| {
        (rules(1, |_| spreading(n, 1)), review(&with(spreading(n / 2, 2))))
    }),
    shape("Update of spread constraints", 150, |n| {
        let set = |i| json!({"set": spread(i, 1), "was": {"topologyKey": format!("k{i}")}});
        update(recorded(with(spreading(n, 1)), json!({"spread": list(n, set)})), spreading(n, 2))
    }),
    shape("Pod affinity terms against the workload's", 300, |n| {
        (rules(1, |_| shunning(n, peers)), review(&with(shunning(n / 2, peers))))
    }),
    shape("Terms for siblings against the Pod's labels", 200, |n| {
        let pod = with(json!({})).with(json!({"metadata": {"labels": map(5 * n, "v")}}));
        (rules(1, |_| shunning(n, |i| json!({"topologyKey": format!("k{i}")}))), review(&pod))
    }),
    shape("Annotations in conflict", 500, |n| {
        (rules(1, |_| json!({"annotations": map(n, "ours")})), review(&annotated(n)))
    }),
    shape("Variables", 500, |n| {
        let entry = |i| (format!("k{i}"), format!("$(annotations.k{i})"));
        let selector: Value = (0..n).map(entry).collect();
        (rules(1, |_| json!({"nodeSelector": selector})), review(&annotated(n)))
    }),
    shape("Keys to remove against the workload's", 500, |n| {
        let keys = list(n, |i| format!("k{i}").into());
        let rule = json!({"remove": {"nodeSelector": keys, "tolerations": keys}});
        (rules(1, |_| rule.clone()), review(&with(selecting(n, "v").with(tolerating(n, "k")))))
    }),
    shape("Entries of except against the Pod's annotations", 500, |n| {
        let except = list(n, |i| json!({"annotations": {format!("k{i}"): "other"}}));
        (rules(1, |_| selecting(1, "v").with(json!({"except": except}))), review(&annotated(n)))
    }),
    shape("Rules on the workload's own selector", 300, |n| {
        let rule = |i| json!({"match": {"nodeSelector": format!("k{i}")}, "schedulerName": "s"});
        (rules(n, rule), review(&with(selecting(n, "v"))))
    }),
];

fn rules(count: usize, rule: impl Fn(usize) -> Value) -> Value {
    list(count, |i| rule(i).with(json!({"name": format!("r{i}")})))
}

/// It sets every list.
fn one_rule() -> Value {
    let affinity = requiring(json!([key_exists(0)])).with(preferring(1));
    rules(1, |_| selecting(1, "v").with(tolerating(1, "k")).with(affinity.clone()))
}

fn with(spec: Value) -> Value {
    pod("apps", "web").with_pod_spec(spec)
}

fn annotated(keys: usize) -> Value {
    with(json!({})).with(json!({"metadata": {"annotations": map(keys, "own")}}))
}

fn recorded(pod: Value, record: Value) -> Value {
    let record = record.with(json!({"version": 1})).to_string();
    assert!(record.len() < 256 << 10, "a longer record is not read");
    pod.with(json!({"metadata": {"annotations": {"podplacer.io/applied": record}}}))
}

/// A Pod whose record claims every entry of one part, last first.
fn forged(length: usize, part: &str) -> Value {
    let set = |entries: &[Value]| entries.iter().rev().map(|entry| json!({"set": entry})).collect();
    let (spec, entries): (_, Value) = match part {
        "tolerations" => {
            (tolerating(length, "k"), set(tolerating(length, "k").items("/tolerations")))
        }
        "nodeSelector" => (selecting(length, "v"), map(length, json!({"set": "v"}))),
        "preferred" => (preferring(length), set(list(length, preference).items(""))),
        _ => {
            let removed = list(length, |i| json!({"at": i, "was": {"key": format!("r{i}")}}));
            (tolerating(length, "k"), json!({"tolerations": removed}))
        }
    };
    recorded(with(spec), json!({part: entries}))
}

fn update(stored: Value, edit: Value) -> (Value, Value) {
    let sent = stored.clone().with_pod_spec(json!({"nodeSelector": null})).with_pod_spec(edit);
    let request = json!({"operation": "UPDATE"});
    let mut review = review(&sent).with(json!({"request": request}));
    review["request"]["oldObject"] = stored;
    (one_rule(), review)
}

fn selecting(keys: usize, value: &str) -> Value {
    json!({"nodeSelector": map(keys, value)})
}

fn tolerating(keys: usize, prefix: &str) -> Value {
    json!({"tolerations": list(keys, |i| json!({"key": format!("{prefix}{i}")}))})
}

fn keyless(seconds: usize) -> Value {
    json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds})
}

fn preferring(terms: usize) -> Value {
    let terms = list(terms, preference);
    json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}})
}

fn requiring(terms: Value) -> Value {
    let required = Value::from_iter([("nodeSelectorTerms", terms)]);
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
}

fn spreading(constraints: usize, skew: u32) -> Value {
    json!({"topologySpreadConstraints": list(constraints, |i| spread(i, skew))})
}

fn spread(i: usize, skew: u32) -> Value {
    json!({"topologyKey": format!("k{i}"), "labelSelector": {}, "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule"})
}

fn shunning(terms: usize, term: impl Fn(usize) -> Value) -> Value {
    let terms = list(terms, term);
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
}

fn peers(i: usize) -> Value {
    json!({"topologyKey": format!("k{i}"), "labelSelector": {}, "matchLabelKeys": ["app"]})
}

fn preference(i: usize) -> Value {
    json!({"weight": 1, "preference": key_exists(i)})
}

fn key_exists(i: usize) -> Value {
    term([json!({"key": format!("k{i}"), "operator": "Exists"})])
}

fn term(requirements: impl IntoIterator<Item = Value>) -> Value {
    json!({"matchExpressions": Value::from_iter(requirements)})
}

fn requirement(key: &str, operator: &str, values: Value) -> Value {
    Value::from_iter([("key", key.into()), ("operator", operator.into()), ("values", values)])
}

fn names(numbers: impl Iterator<Item = usize>) -> Value {
    numbers.map(|i| format!("v{i}")).collect()
}

fn list(length: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..length).map(item).collect()
}

fn map(length: usize, value: impl Into<Value>) -> Value {
    let value = value.into();
    (0..length).map(|i| (format!("k{i}"), value.clone())).collect()
}
