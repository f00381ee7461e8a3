//! Lints about reservations that are unlikely to do what their author meant.

use super::{Inventory, is_open};
use crate::engine::fields::Setting;
use crate::engine::policy::{ANY_VALUE, Attribute, Condition, Document, Loaded, Reservation, Rule};
use crate::engine::text::quoted;
use crate::engine::yaml::Diagnostic;

/// The warnings about the reservations of `loaded`, and about its rules under `all` reservations.
pub fn about(
    loaded: &Loaded,
    all: &[&Reservation],
    rules: &[&Rule],
    cluster: Option<&Inventory>,
) -> Vec<Diagnostic> {
    let Document { reservations, rules: own_rules, .. } = &*loaded.document;
    let of_reservations = reservations.iter().flat_map(|reservation| {
        let found = [
            cluster.and_then(|cluster| on_no_node(reservation, cluster)),
            sharing_a_taint(reservation, all),
            refusing_a_resource(reservation, rules),
        ];
        found.into_iter().flatten().map(|warning| (reservation.span, warning))
    });
    let of_rules = own_rules.iter().filter_map(|rule| Some((rule.span, barred(rule, all)?)));
    let warnings = of_reservations.chain(of_rules).map(|(span, (message, help))| {
        Diagnostic::warning(&loaded.source, span, message).with_help(help)
    });
    warnings.collect()
}

/// A warning's message, and the help that says how to clear the warning.
type Advice = (String, &'static str);

fn on_no_node(reservation: &Reservation, cluster: &Inventory) -> Option<Advice> {
    let mut values = cluster.nodes.iter().flat_map(|node| node.values_of_taint(&reservation.taint));
    (!values.any(|value| reservation.reserves(value))).then(|| {
        let (name, taint) = (quoted(&reservation.name), quoted(&reservation.written_taint()));
        let message = format!("reservation {name} reserves nothing: no node has the taint {taint}");
        (message, "taint the nodes with `NoSchedule`, or correct the key")
    })
}

fn sharing_a_taint(reservation: &Reservation, all: &[&Reservation]) -> Option<Advice> {
    let first = all.iter().find(|other| !other.audit && other.overlaps(reservation))?;
    (!reservation.audit && !std::ptr::eq(*first, reservation)).then(|| {
        let (name, first) = (quoted(&reservation.name), quoted(&first.name));
        let message = format!(
            "reservation {name} shares its taint with reservation {first}, so a Pod needs leave from both"
        );
        (message, "put all of a taint's entries in one reservation")
    })
}

/// Warns if a reservation of a resource's taint would refuse the Pods that request the resource.
/// Kubernetes may tolerate that taint with `Exists`, which opens every value of the key.
fn refusing_a_resource(reservation: &Reservation, rules: &[&Rule]) -> Option<Advice> {
    let mut values = reservation.allow.iter().flat_map(|entry| &entry.values);
    let has_several_values = reservation.value.is_none()
        && reservation.resource_value().is_none()
        && values.any(|value| value != ANY_VALUE);
    let names_the_key = |condition: &Condition| matches!(condition, Condition::Attribute(Attribute::Resource, pattern) if pattern.matches(&reservation.taint));
    let is_placed = || rules.iter().any(|rule| rule.matcher.conditions().iter().any(names_the_key));
    (reservation.is_on_a_resource() && has_several_values && is_placed()).then(|| {
        let (name, taint) = (quoted(&reservation.name), quoted(&reservation.taint));
        let message = format!(
            "reservation {name} will refuse the Pods that request {taint} where the \
             ExtendedResourceToleration plugin runs, as on EKS and GKE"
        );
        (message, "name one literal value under `allow`, or divide the nodes by another taint")
    })
}

fn barred(rule: &Rule, all: &[&Reservation]) -> Option<Advice> {
    let (reservation, setting) = all
        .iter()
        .find_map(|reservation| Some((reservation, allowed_nowhere(rule, reservation)?)))?;
    let message = format!(
        "reservation {} allows no namespace the {setting} of rule {}",
        quoted(&reservation.name),
        quoted(&rule.name)
    );
    Some((message, "where that is enforced the rule does not apply; add an entry under `allow`"))
}

fn allowed_nowhere<'a>(rule: &'a Rule, reservation: &Reservation) -> Option<&'a Setting> {
    rule.settings.iter().find(|setting| match setting {
        Setting::Toleration(toleration) => {
            reservation.concerns(toleration)
                && !is_open(rule, setting)
                && !reservation.may_allow(toleration)
        }
        _ => false,
    })
}
