//! Reservations as ValidatingAdmissionPolicies. They keep to the CEL of Kubernetes 1.30.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::claims::{self, Claimant, Claims, Judgement};
use super::program::{Program, TooLarge};
use super::syntax::{all, any, list, string};
use super::{AdmissionTarget, Bound, object, workloads_in};
use crate::engine::json;
use crate::engine::policy::{MAX_TOLERATIONS, Reservation, ReservationSet};
use crate::engine::text::Text;

/// With this many of each, the API server compiles the policy in a few seconds.
const MAX_RESERVATIONS: usize = 200;
const MAX_VALUES: usize = 400;

/// The annotation that says which sets of reservations a generated policy was made from.
const SETS: &str = "podplacer.io/reservation-sets";
/// Kubernetes takes 256 KiB of annotations, and `kubectl apply` copies ours into one of its own.
const MAX_SETS_BYTES: usize = 200 << 10;

/// The binding says what a breach leads to, so audited reservations have a policy of their own.
pub fn audit_name(name: &str) -> String {
    format!("{name}-audit")
}

/// The policy that enforces `set`, and then the one that audits it. `None` where there is no need.
pub fn reservations(
    set: &ReservationSet,
    target: &AdmissionTarget,
) -> Result<[Option<Bound>; 2], TooLarge> {
    Ok([enforcing(std::slice::from_ref(set), target)?, auditing(set, target)?])
}

/// The policy that admits whatever one of `sets` admits. A refusal is in the words of the last.
pub fn enforcing(
    sets: &[ReservationSet],
    target: &AdmissionTarget,
) -> Result<Option<Bound>, TooLarge> {
    sets.iter().try_for_each(check_counts)?;
    if sets.iter().any(ReservationSet::is_open) {
        return Ok(None);
    }
    let mut widest: Vec<&ReservationSet> = Vec::new();
    for set in sets {
        widest.retain(|earlier| !set.covers(earlier));
        if !widest.iter().any(|earlier| earlier.covers(set)) {
            widest.push(set);
        }
    }
    let alternatives: Vec<_> = widest.iter().map(|set| set.enforced().collect()).collect();
    let spec = spec(&alternatives, target, "Fail")?;
    Ok(Some(recording(bound(&target.name, &spec, &["Deny"]), sets)))
}

pub fn auditing(set: &ReservationSet, target: &AdmissionTarget) -> Result<Option<Bound>, TooLarge> {
    check_counts(set)?;
    let audited: Vec<_> = set.iter().filter(|reservation| reservation.audit).collect();
    if audited.is_empty() {
        return Ok(None);
    }
    let (name, spec) = (audit_name(&target.name), spec(&[audited], target, "Ignore")?);
    Ok(Some(recording(bound(&name, &spec, &["Warn", "Audit"]), std::slice::from_ref(set))))
}

/// The sets that a stored policy was made from, oldest first. `None` if its metadata do not say.
pub fn sets_in(metadata: &Value) -> Option<Vec<ReservationSet>> {
    let sets: Vec<Value> = serde_json::from_str(metadata["annotations"][SETS].as_str()?).ok()?;
    let sets: Vec<_> = sets.iter().map(ReservationSet::from_json).collect::<Option<_>>()?;
    (!sets.is_empty()).then_some(sets)
}

/// The names of the reservations in a stored policy, whether or not it says what sets it is from.
/// They are read from each [`plain_message`], which every release words in the same way.
pub fn names_in(policy: &Value) -> BTreeSet<Text> {
    let validations = policy["spec"]["validations"].as_array().into_iter().flatten();
    let plain_messages = validations.filter_map(|validation| validation["message"].as_str());
    plain_messages.filter_map(|message| message.split(' ').nth(1)).map(Text::from).collect()
}

fn check_counts(set: &ReservationSet) -> Result<(), TooLarge> {
    let entries = set.iter().flat_map(|reservation| &reservation.allow);
    let values = entries.map(|entry| entry.values.len().max(1)).sum();
    for (count, most, what) in [
        (set.iter().count(), MAX_RESERVATIONS, "reservations"),
        (values, MAX_VALUES, "values under `allow`"),
    ] {
        if count > most {
            return Err(TooLarge::Count { most, what });
        }
    }
    Ok(())
}

pub(super) fn bound(name: &str, spec: &Value, actions: &[&str]) -> Bound {
    let binding = json!({"policyName": name, "validationActions": actions});
    [
        object("v1", "ValidatingAdmissionPolicy", name, spec),
        object("v1", "ValidatingAdmissionPolicyBinding", name, &binding),
    ]
}

/// Notes on the policy the `sets` that it was made from, if they fit in an annotation.
fn recording([mut policy, binding]: Bound, sets: &[ReservationSet]) -> Bound {
    let sets: Value = sets.iter().map(ReservationSet::to_json).collect();
    if json::size(&sets) <= MAX_SETS_BYTES {
        policy["metadata"]["annotations"] = json!({SETS: sets.to_string()});
    }
    [policy, binding]
}

/// A policy's spec. It admits a request that passes all the reservations of some alternative.
fn spec(
    alternatives: &[Vec<&Reservation>],
    target: &AdmissionTarget,
    on_failure: &str,
) -> Result<Value, TooLarge> {
    let (latest, earlier) = alternatives.split_last().expect("the callers have some");
    let mut writer = Writer::new(alternatives);
    let mut passes_earlier = Vec::new();
    for reservations in earlier {
        let tests = reservations.iter().map(|reservation| writer.passes(reservation));
        let tests = all(tests.collect::<Result<Vec<_>, _>>()?);
        let name = format!("passesEarlier{}", passes_earlier.len());
        passes_earlier.push(writer.program.define(&name, tests));
    }
    let mut validations = Vec::new();
    for reservation in latest {
        let passes = [writer.passes(reservation)?].into_iter().chain(passes_earlier.clone());
        validations.push(json!({
            "expression": any(passes),
            "message": plain_message(reservation),
            "messageExpression": message(reservation, writer.judgement(reservation)?),
            "reason": "Forbidden",
        }));
    }
    let validations = Value::from(validations);
    Ok(json!({
        "failurePolicy": on_failure,
        "matchConstraints": workloads_in(&target.namespaces, &["CREATE", "UPDATE"]),
        "variables": writer.program.finish(&validations.to_string())?,
        "validations": validations,
    }))
}

/// Defines a policy's variables: what the request asks for, and each reservation's judgement of it.
struct Writer {
    program: Program,
    spec: String,
    /// The tolerations for reserved keys that the request brings.
    claimed: String,
    sets_node_name: String,
    /// By the reservation as JSON, so that the alternatives share what an edit left alone.
    judgements: HashMap<String, Judgement>,
}

impl Writer {
    fn new(alternatives: &[Vec<&Reservation>]) -> Self {
        let mut program = Program::untyped();
        if alternatives.len() > 1 {
            program.double_the_limit();
        }
        let spec_of = |object| format!("dyn({object}).spec.?template.orValue(dyn({object})).spec");
        let reserved_in = |spec: &str| reserved_in(spec, alternatives.iter().flatten().copied());
        let spec = program.define("spec", spec_of("object"));
        let old_spec = program.define("oldSpec", spec_of("oldObject"));
        let is_mirror = program.define(
            "isKubeletsMirror",
            "request.kind.kind == 'Pod' && 'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}) &&\n\
             request.userInfo.?username.orValue('').startsWith('system:node:') && 'system:nodes' in request.userInfo.?groups.orValue([])",
        );
        let is_new =
            program.define("isNew", format!("request.operation == 'CREATE' && !{is_mirror}"));
        let reserved = program.define("reserved", reserved_in(&spec));
        let before = program.define("reservedBefore", reserved_in(&old_spec));
        let claimed = format!(
            "{is_new} ? {reserved} :\n\
             request.operation == 'UPDATE' && {spec}.?tolerations != {old_spec}.?tolerations ?\n  \
             {reserved}.filter(t, !(t in {before})) : []"
        );
        let claimed = program.define("claimed", claimed);
        let sets_node_name = format!("{is_new} && {spec}.?nodeName.orValue('') != ''");
        let sets_node_name = program.define("setsNodeName", sets_node_name);
        Self { program, spec, claimed, sets_node_name, judgements: HashMap::new() }
    }

    fn judgement(&mut self, reservation: &Reservation) -> Result<&Judgement, TooLarge> {
        let key = reservation.to_json().to_string();
        if !self.judgements.contains_key(&key) {
            let claims = Claims {
                tolerations: &self.claimed,
                spec: Some((&self.spec, Claimant::Requester)),
            };
            let number = self.judgements.len();
            let judgement = claims::judge(&mut self.program, number, reservation, &claims)?;
            self.judgements.insert(key.clone(), judgement);
        }
        Ok(&self.judgements[&key])
    }

    /// Whether the reservation admits the request.
    fn passes(&mut self, reservation: &Reservation) -> Result<String, TooLarge> {
        let sets_node_name = self.sets_node_name.clone();
        Ok(self.judgement(reservation)?.passes(&sets_node_name))
    }
}

/// The tolerations in the Pod's `spec` that could concern the `reservations`, in the form that
/// [`Claims`] takes. The seconds are left out, since an update may change them.
pub(super) fn reserved_in<'a>(
    spec: &str,
    reservations: impl Iterator<Item = &'a Reservation>,
) -> String {
    let keys = reservations.map(|reservation| string(&reservation.taint));
    let keys: BTreeSet<_> = keys.chain([string("")]).collect();
    format!(
        "{spec}.?tolerations.orValue([]).map(t,\n  \
         t.?key.orValue('') in {} && t.?effect.orValue('') != 'PreferNoSchedule', {{\n  \
         'key': string(t.?key.orValue('')),\n  \
         'operator': t.?operator.orValue('') == '' ? 'Equal' : string(t.operator),\n  \
         'value': string(t.?value.orValue('')),\n  \
         'effect': string(t.?effect.orValue(''))\n}})",
        list(keys)
    )
}

/// What the API server says if it cannot work out the [`message`].
pub(super) fn plain_message(reservation: &Reservation) -> String {
    format!("reservation {} does not allow this in this namespace", reservation.name)
}

/// The words of `Breach`.
pub(super) fn message(
    reservation: &Reservation,
    Judgement { allowed, refused }: &Judgement,
) -> String {
    let toleration = "(t.key == '' ? '*' : t.key + (t.operator == 'Exists' ? '=*' : t.operator == 'Equal' ? '=' + t.value : ' ' + t.operator + ' ' + t.value)) + (t.effect == '' ? '' : ':' + t.effect)";
    format!(
        "{} + request.namespace + ' may not ' +\n\
         (size({refused}) == 0 ? 'set nodeName' : size({refused}) > {MAX_TOLERATIONS} ? 'have over {MAX_TOLERATIONS} such tolerations' :\n\
         'have the toleration ' + [{refused}[0]].map(t, {toleration})[0]) +\n\
         {} +\n\
         (size({allowed}) == 0 ? 'none' : [{allowed}.join(', ')].map(all, '[' + (size(all) > 500 ? all.substring(0, 500) + '...' : all) + ']')[0])",
        string(&format!("reservation {}: namespace ", reservation.name)),
        string(&format!(". The values of {} that it may have: ", reservation.taint)),
    )
}
