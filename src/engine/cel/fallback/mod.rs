//! Translates rules into a MutatingAdmissionPolicy, which places workloads while podplacer is down.
//!
//! This fallback either gives exactly the engine's result, or leaves the workload untouched. Most
//! of it is the same for every policy, and is in the YAML and CEL files of this folder. Only what
//! depends on the policy is generated: which rules match, and what their variables hold.

mod conditions;
mod identity;
mod naming;
mod sources;
mod tables;
mod words;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::{Map as Fields, json};

use super::claims::{self, Claims};
use super::program::{Program, TooLarge};
use super::syntax::{map, string, strings};
use super::{AdmissionTarget, Bound, object, workloads_in};
use crate::engine::kubernetes::{
    DefaultTolerations, DeploymentRef, NOT_READY, RENAMED, Scheduling, UNREACHABLE,
};
use crate::engine::policy::variable::Map;
use crate::engine::policy::{Policy, Rule};
use crate::engine::text::Text;
use conditions::Tests;
use identity::Identities;
use tables::Entry;
use words::{Beyond, Words};

pub const MUTATING_POLICY: &str = "MutatingAdmissionPolicy";
/// The API versions of MutatingAdmissionPolicy, with the preferred one first. They differ in
/// nothing that the fallback uses.
pub const VERSIONS: [&str; 2] = ["v1", "v1beta1"];

/// The most rules that a fallback may have. With this many, the API server compiles it in a few
/// seconds.
const MAX_RULES: usize = 4000;
const MAX_TESTS: usize = 400;

/// The facts about the cluster that a fallback is built from, as they were last seen. CEL can read
/// only the workload and its namespace, so these are written into the generated policy.
#[derive(Clone, Default, PartialEq)]
pub struct ClusterSnapshot {
    /// The pod template of each Deployment that rules inherit from, or `None` if the Deployment
    /// does not exist. A Deployment that has never been looked up has no entry.
    pub deployments: BTreeMap<DeploymentRef, Option<Arc<Scheduling>>>,
    /// The names of the priority classes that are a global default, or `None` if they are not
    /// known.
    pub default_priorities: Option<BTreeSet<Text>>,
    /// Whether a priority class that a manifest names is assumed not to be a default. This is set
    /// when there is no cluster to ask.
    pub trusts_named_classes: bool,
    pub default_tolerations: DefaultTolerations,
}

impl ClusterSnapshot {
    /// Whether the snapshot has every fact that the rules of `policy` depend on.
    pub fn suffice_for(&self, policy: &Policy) -> bool {
        self.deployments.len() == policy.inherited_deployments().len()
            && (self.default_priorities.is_some() || !policy.matches_on_priority())
    }
}

/// A generated fallback, and the rules that it cannot carry out.
pub struct Fallback<'p> {
    pub objects: Bound,
    /// The rules whose workloads the fallback leaves to podplacer's server, each with the reason.
    pub passed: Vec<(&'p Rule, Beyond)>,
}

/// Generates the fallback for `policy`. `version` is the API version of the objects, such as `v1`.
pub fn fallback<'p>(
    policy: &'p Policy,
    snapshot: &ClusterSnapshot,
    target: &AdmissionTarget,
    version: &str,
) -> Result<Fallback<'p>, TooLarge> {
    let count = policy.rules().count();
    if count > MAX_RULES {
        return Err(TooLarge::Count { most: MAX_RULES, what: "rules" });
    }
    let mut program = Program::typed();
    program.define("policyName", string(&target.name));
    define_written(&mut program, include_str!("workload.yaml"));
    program.namespace_map(Map::NamespaceLabels);
    define_snapshot(&mut program, policy, snapshot);
    let mut identities = Identities::default();
    let (mut entries, mut passed) = (Vec::new(), Vec::new());
    let (mut sources, mut tolerated) = (BTreeMap::new(), HashSet::new());
    for document in policy.documents() {
        let naming = identities.define(&mut program, document)?;
        for rule in document.rules.iter().filter(|rule| !rule.audit) {
            let tests = Tests::of(rule, &naming);
            let words = Words::of(rule, &naming, snapshot);
            passed.extend(words.beyond.or(tests.beyond()).map(|why| (rule, why)));
            let values =
                |variable| (naming.name_of(variable), naming.values_of(variable, &mut program));
            sources.extend(rule.variables.iter().map(values));
            tolerated.extend(words.tolerated.iter().cloned());
            let number = format!("{:01$}", entries.len(), count.to_string().len());
            entries.push(Entry { rule, number, tests, words });
        }
    }
    let matched = tables::matching(&entries);
    let mut tests = identities.tests + matched.len();
    program.define("controllerAllowsPatch", identities.allow_patch());
    program.define("sources", map(sources));
    program.define_sum("matched", matched)?;
    program.explain_last(words::LEGEND);
    define_written(&mut program, include_str!("layer.yaml"));
    tests += define_barring(&mut program, policy, &tolerated)?;
    if tests > MAX_TESTS {
        return Err(TooLarge::Count { most: MAX_TESTS, what: "tests" });
    }
    let other_names =
        RENAMED.into_iter().flat_map(|(old, new)| [(old, string(new)), (new, string(old))]);
    program.define("otherNames", map(other_names));
    define_written(&mut program, include_str!("merge.yaml"));

    let settle = include_str!("settle.cel");
    let mut objects = bound(settle, target, version);
    objects[0]["spec"]["variables"] = program.finish(settle)?;
    Ok(Fallback { objects, passed })
}

/// The objects to install when there can be no fallback. They place nothing, and only keep a
/// workload from claiming that the fallback has settled it.
pub fn no_fallback(target: &AdmissionTarget, version: &str) -> Bound {
    bound("[]", target, version)
}

/// The MutatingAdmissionPolicy and its binding. The CEL in `patch` runs for each workload that does
/// not claim to be settled. There is only one mutation, because the API server converts, patches and
/// decodes the whole object for each.
fn bound(
    patch: &str,
    AdmissionTarget { name, namespaces }: &AdmissionTarget,
    version: &str,
) -> Bound {
    let expression = [include_str!("strip.cel"), patch.trim()].concat();
    let policy = json!({
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "matchConstraints": workloads_in(namespaces, &["CREATE"]),
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    });
    [
        object(version, MUTATING_POLICY, name, &policy),
        object(version, &format!("{MUTATING_POLICY}Binding"), name, &json!({"policyName": name})),
    ]
}

/// Defines each variable of `yaml`, one of this folder's files of hand-written CEL.
fn define_written(program: &mut Program, yaml: &str) {
    let variables: Fields<_, _> = serde_saphyr::from_str(yaml).expect("the tests read this file");
    for (name, expression) in &variables {
        program.define(name, expression.as_str().expect("an expression is text"));
    }
}

fn define_snapshot(program: &mut Program, policy: &Policy, snapshot: &ClusterSnapshot) {
    let DefaultTolerations { not_ready_seconds, unreachable_seconds } =
        snapshot.default_tolerations;
    let seconds = [(NOT_READY, not_ready_seconds), (UNREACHABLE, unreachable_seconds)];
    program.define(
        "defaultSeconds",
        map(seconds.map(|(key, limit)| (key, string(&limit.to_string())))),
    );

    let defaults = snapshot.default_priorities.iter().flatten().map(Text::as_str);
    let unchosen = strings([""].into_iter().chain(defaults));
    let class = "string(variables.spec.?priorityClassName.orValue(''))";
    program.define("priorityClassName", format!("[{class}].filter(it, !(it in {unchosen}))"));
    let doubt = if !policy.matches_on_priority() || snapshot.default_priorities.is_some() {
        "false"
    } else if snapshot.trusts_named_classes {
        "// Its client did not write the class, so that may be the cluster's default.\n\
         !variables.isJob && size(variables.priorityClassName) > 0 &&\n\
         !object.metadata.?managedFields.orValue([]).exists(entry, entry.?fieldsV1[?'f:spec'][?'f:priorityClassName'].hasValue())"
    } else {
        "size(variables.priorityClassName) > 0"
    };
    program.define("priorityIsInDoubt", doubt);
}

/// Defines the variable `barring`, which lists the reservations that forbid a toleration of a
/// matching rule. `tolerated` are the keys of all the rules' tolerations. Returns how many tests
/// this adds.
fn define_barring(
    program: &mut Program,
    policy: &Policy,
    tolerated: &HashSet<Text>,
) -> Result<usize, TooLarge> {
    let concerned = policy.reservations().filter(|reservation| {
        !reservation.audit && (tolerated.contains("") || tolerated.contains(&reservation.taint))
    });
    let offered = program.define(
        "offeredClaims",
        "variables.fit.map(word, word.field == 'tolerations' && word.effect != 'PreferNoSchedule',\n  \
         {'key': word.key, 'operator': word.operator == '' ? 'Equal' : word.operator, 'value': word.value, 'effect': word.effect})",
    );
    let claims = Claims { tolerations: &offered, spec: None };
    let (mut lists, mut tests) = (Vec::new(), 0);
    for (number, reservation) in concerned.enumerate() {
        let bars =
            format!("size({}) > 0", claims::judge(program, number, reservation, &claims)?.refused);
        let origin = format!("reservation {}", reservation.name);
        lists.push((format!("[{bars} ? {} : '']", string(&reservation.name)), origin));
        tests += 1 + reservation.allow.iter().map(|allowed| allowed.values.len()).sum::<usize>();
    }
    program.define_sum("barring", lists)?;
    Ok(tests)
}
