//! The admission policy that warns whoever applies a workload of the reservations that its Pods
//! will break. It refuses nothing, and keeps to the CEL of Kubernetes 1.30.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::claims::{self, Claimant, Claims};
use super::program::{Program, TooLarge};
use super::reservations::{bound, message, plain_message, reserved_in};
use super::syntax::{all, any, selects, string};
use super::{AdmissionTarget, Bound, constraints};
use crate::engine::fields::{Removal, Setting};
use crate::engine::kubernetes::Selector;
use crate::engine::policy::variable::Map;
use crate::engine::policy::{Reservation, ReservationSet, Rule};
use crate::engine::text::Text;

const KINDS: [(&str, &str); 4] = [
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("apps", "daemonsets"),
    ("batch", "cronjobs"),
];
const HAS_A_NEW_TEMPLATE: &str = "request.operation == 'CREATE' ||\n\
    ['template', 'jobTemplate'].exists(field, dyn(object).spec[?field] != dyn(oldObject).spec[?field])";

/// The reserved taints for which some rule may remove a toleration. A template with such a
/// toleration may still give Pods that are admitted, and only podplacer's decision can tell.
#[derive(Clone, Default, PartialEq)]
pub struct RemovableTaints(BTreeSet<Text>);

impl RemovableTaints {
    pub fn of<'a>(set: &ReservationSet, rules: impl Iterator<Item = &'a Rule>) -> Self {
        let mut taints = BTreeSet::new();
        for setting in rules.filter(|rule| !rule.audit).flat_map(|rule| &rule.settings) {
            if let Setting::Removal(Removal::Tolerations(keys)) = setting {
                // A toleration with no key is for every taint.
                let is_removed = |taint: &&Text| keys.matches("") || keys.matches(taint);
                let reserved = set.iter().map(|reservation| &reservation.taint);
                taints.extend(reserved.filter(is_removed).cloned());
            }
        }
        Self(taints)
    }

    pub fn include(&self, reservation: &Reservation) -> bool {
        self.0.contains(&reservation.taint)
    }
}

pub fn warning_name(name: &str) -> String {
    format!("{name}-warn")
}

/// The policy that warns of `set`. `None` if there is no reservation. It says nothing of a
/// `removable` taint to a workload that podplacer places, which needs an `opted_in` namespace.
pub fn warning(
    set: &ReservationSet,
    removable: &RemovableTaints,
    opted_in: &Selector,
    target: &AdmissionTarget,
) -> Result<Option<Bound>, TooLarge> {
    if set.iter().next().is_none() {
        return Ok(None);
    }
    let mut program = Program::untyped();
    // This one policy has both the enforced and the audited reservations.
    program.double_the_limit();
    let spec = "dyn(object).spec.?jobTemplate.orValue(dyn(object)).spec.template.spec";
    let spec = program.define("spec", spec);
    let claimed = program.define("claimed", reserved_in(&spec, set.iter()));
    let sets_node_name =
        program.define("setsNodeName", format!("{spec}.?nodeName.orValue('') != ''"));
    let labels = program.namespace_map(Map::NamespaceLabels);
    let is_movable = format!("request.kind.kind != 'DaemonSet' && !{sets_node_name}");
    let is_placed = program.define("isPlaced", all([is_movable, selects(&labels, opted_in)]));

    let claims = Claims { tolerations: &claimed, spec: Some((&spec, Claimant::Controller)) };
    let mut validations = Vec::new();
    for (number, reservation) in set.iter().enumerate() {
        let judgement = claims::judge(&mut program, number, reservation, &claims)?;
        let left_to_podplacer = removable.include(reservation).then(|| is_placed.clone());
        let fate =
            if reservation.audit { " will get a warning: audit: " } else { " will be refused: " };
        validations.push(json!({
            "expression": any(left_to_podplacer.into_iter().chain([judgement.passes(&sets_node_name)])),
            "message": plain_message(reservation),
            "messageExpression": format!(
                "'the Pods of ' + request.kind.kind + ' ' + string(dyn(object).metadata.name) + {} +\n{}",
                string(fate),
                message(reservation, &judgement),
            ),
        }));
    }
    let validations = Value::from(validations);
    let spec = json!({
        "failurePolicy": "Ignore",
        "matchConstraints": constraints(&target.namespaces, &["CREATE", "UPDATE"], &KINDS),
        "matchConditions": [{"name": "has-a-new-template", "expression": HAS_A_NEW_TEMPLATE}],
        "variables": program.finish(&validations.to_string())?,
        "validations": validations,
    });
    Ok(Some(bound(&warning_name(&target.name), &spec, &["Warn"])))
}
