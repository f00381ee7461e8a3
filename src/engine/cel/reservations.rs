//! Reservations as ValidatingAdmissionPolicies. They keep to the CEL of Kubernetes 1.30.

use serde_json::{Value, json};

use super::program::{Program, TooLarge};
use super::syntax::{all, list, matches, selects, string, when};
use super::{Bound, Target, object, workloads_in};
use crate::engine::policy::variable::{Map, Piece, Variable, pieces};
use crate::engine::policy::{ANY_VALUE, Allowance, Policy, Reservation};

/// With this many of each, the API server compiles the policy in a few seconds.
const MAX_RESERVATIONS: usize = 200;
const MAX_VALUES: usize = 400;

/// The tolerations that are not plain values need "any value".
const IS_PLAIN: &str = "t.key != '' && t.operator == 'Equal'";

/// The binding says what a breach leads to, so audited reservations have a policy of their own.
pub fn audit_name(name: &str) -> String {
    format!("{name}-audit")
}

/// Those that are enforced, and then those that are audited. `None` where there are none.
pub fn reservations(policy: &Policy, target: &Target) -> Result<[Option<Bound>; 2], TooLarge> {
    let values =
        policy.reservations().flat_map(|it| &it.allow).map(|it| it.values.len().max(1)).sum();
    for (count, most, what) in [
        (policy.reservations().count(), MAX_RESERVATIONS, "reservations"),
        (values, MAX_VALUES, "values under `allow`"),
    ] {
        if count > most {
            return Err(TooLarge::Count { most, what });
        }
    }
    let (audited, enforced): (Vec<_>, Vec<_>) = policy.reservations().partition(|it| it.audit);
    Ok([
        bound(&enforced, &target.name, target, "Fail", &["Deny"])?,
        bound(&audited, &audit_name(&target.name), target, "Ignore", &["Warn", "Audit"])?,
    ])
}

fn bound(
    reservations: &[&Reservation],
    name: &str,
    target: &Target,
    on_failure: &str,
    actions: &[&str],
) -> Result<Option<Bound>, TooLarge> {
    if reservations.is_empty() {
        return Ok(None);
    }
    let mut program = Program::untyped();
    let claims = define_claims(&mut program, reservations);
    let validations =
        reservations.iter().enumerate().map(|(n, it)| validation(&mut program, &claims, n, it));
    let validations: Value = validations.collect::<Result<_, _>>()?;
    let policy = json!({
        "failurePolicy": on_failure,
        "matchConstraints": workloads_in(&target.namespaces, &["CREATE", "UPDATE"]),
        "variables": program.finish(&validations.to_string())?,
        "validations": validations,
    });
    let binding = json!({"policyName": name, "validationActions": actions});
    Ok(Some([
        object("v1", "ValidatingAdmissionPolicy", name, &policy),
        object("v1", "ValidatingAdmissionPolicyBinding", name, &binding),
    ]))
}

/// The variables that say what a request asks for.
struct Claims {
    /// The reserved tolerations that it brings.
    claimed: String,
    sets_node_name: String,
}

fn define_claims(program: &mut Program, reservations: &[&Reservation]) -> Claims {
    let spec_of = |object| format!("dyn({object}).spec.?template.orValue(dyn({object})).spec");
    let mut taints: Vec<_> =
        reservations.iter().map(|it| string(&it.taint)).chain([string("")]).collect();
    taints.sort();
    taints.dedup();
    // Without their seconds, which an update may change.
    let reserved_in = |spec: &str| {
        format!(
            "{spec}.?tolerations.orValue([]).map(t, t.?key.orValue('') in {}, {{\n  \
             'key': string(t.?key.orValue('')),\n  \
             'operator': t.?operator.orValue('') == '' ? 'Equal' : string(t.operator),\n  \
             'value': string(t.?value.orValue('')),\n  \
             'effect': string(t.?effect.orValue(''))\n}})",
            list(taints.clone())
        )
    };
    let spec = program.define("spec", spec_of("object"));
    let old_spec = program.define("oldSpec", spec_of("oldObject"));
    let is_mirror = program.define(
        "isKubeletsMirror",
        "request.kind.kind == 'Pod' && 'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}) &&\n\
         request.userInfo.?username.orValue('').startsWith('system:node:') && 'system:nodes' in request.userInfo.?groups.orValue([])",
    );
    let is_new = program.define("isNew", format!("request.operation == 'CREATE' && !{is_mirror}"));
    let reserved = program.define("reserved", reserved_in(&spec));
    let before = program.define("reservedBefore", reserved_in(&old_spec));
    let claimed = format!(
        "{is_new} ? {reserved} :\n\
         request.operation == 'UPDATE' && {spec}.?tolerations != {old_spec}.?tolerations ?\n  \
         {reserved}.filter(t, !(t in {before})) : []"
    );
    let sets_node_name = format!("{is_new} && {spec}.?nodeName.orValue('') != ''");
    Claims {
        claimed: program.define("claimed", claimed),
        sets_node_name: program.define("setsNodeName", sets_node_name),
    }
}

fn validation(
    program: &mut Program,
    Claims { claimed, sets_node_name }: &Claims,
    number: usize,
    reservation: &Reservation,
) -> Result<Value, TooLarge> {
    let allowed = define_allowed(program, number, reservation)?;
    let (name, taint) = (&reservation.name, &reservation.taint);
    let refused = format!(
        "{claimed}.filter(t, t.key in ['', {}] && !{})",
        string(taint),
        may_tolerate(&allowed, IS_PLAIN, "t.value")
    );
    let refused = program.define(&format!("refused{number}"), refused);
    let any = string(ANY_VALUE);
    let toleration = "(t.key == '' ? '*' : t.key + (t.operator == 'Exists' ? '=*' : t.operator == 'Equal' ? '=' + t.value : ' ' + t.operator + ' ' + t.value)) + (t.effect == '' ? '' : ':' + t.effect)";
    let message = format!(
        "{} + request.namespace + ' may not ' +\n\
         (size({refused}) == 0 ? 'set nodeName' : 'have the toleration ' + [{refused}[0]].map(t, {toleration})[0]) +\n\
         {} +\n\
         (size({allowed}) == 0 ? 'none' : [{allowed}.join(', ')].map(all, '[' + (size(all) > 500 ? all.substring(0, 500) + '...' : all) + ']')[0])",
        string(&format!("reservation {name}: namespace ")),
        string(&format!(". The values of {taint} that it may have: ")),
    );
    Ok(json!({
        "expression": format!("size({refused}) == 0 && (!{sets_node_name} || {any} in {allowed})"),
        "message": format!("reservation {name} does not allow this in this namespace"),
        "messageExpression": message,
        "reason": "Forbidden",
    }))
}

/// Whether the list of globs `allowed` lets in a toleration. The globs hold no other special
/// character than `.`, so they turn into regular expressions safely.
pub(super) fn may_tolerate(allowed: &str, is_plain: &str, value: &str) -> String {
    format!(
        "({} in {allowed} || {is_plain} && ({value} in {allowed} || {allowed}.exists(glob, glob.matches('[*?]') && \
         {value}.matches('^' + glob.replace('.', '[.]').replace('*', '.*').replace('?', '.') + '$'))))",
        string(ANY_VALUE)
    )
}

/// Defines the globs that the request's namespace may have.
pub(super) fn define_allowed(
    program: &mut Program,
    number: usize,
    reservation: &Reservation,
) -> Result<String, TooLarge> {
    let labels = program.namespace_map(Map::NamespaceLabels);
    let mut lists = Vec::new();
    for Allowance { values, namespace, namespace_selector } in &reservation.allow {
        let by_name = namespace.iter().map(|pattern| matches("request.namespace", pattern));
        let is_for = all(by_name.chain(namespace_selector.iter().map(|it| selects(&labels, it))));
        for value in values {
            let (is_usable, glob) = filled(program, value);
            let origin = format!("an entry of reservation {}", reservation.name);
            lists
                .push((when(&all([is_for.clone(), is_usable]), format!("[{glob}]"), "[]"), origin));
        }
    }
    program.define_sum(&format!("allowed{number}"), lists)
}

/// Whether the template's variables hold only what a taint's value can, and the glob that it gives.
fn filled(program: &mut Program, template: &str) -> (String, String) {
    let (mut tests, mut parts) = (Vec::new(), Vec::new());
    for piece in pieces(template).expect("the policy was checked") {
        parts.push(match piece {
            Piece::Text(text) => string(text),
            Piece::Variable(Variable::Attribute(_)) => "request.namespace".to_owned(),
            Piece::Variable(Variable::Entry(map, key)) => {
                let value = format!(
                    "string({}[?{}].orValue(''))",
                    program.namespace_map(map),
                    string(&key)
                );
                tests.push(format!("{value}.matches('^[A-Za-z0-9._-]{{1,63}}$')"));
                value
            }
        });
    }
    (all(tests), if parts.is_empty() { string("") } else { parts.join(" + ") })
}
