//! Reservations that are unlikely to do what their author meant.

use super::{Inventory, is_open};
use crate::engine::fields::Setting;
use crate::engine::policy::{Loaded, Reservation, Rule};
use crate::engine::text::quoted;
use crate::engine::yaml::Diagnostic;

/// About the reservations of `loaded` that reserve nothing, and its rules that one of `all` keeps
/// from applying anywhere.
pub fn about(
    loaded: &Loaded,
    all: &[&Reservation],
    cluster: Option<&Inventory>,
) -> Vec<Diagnostic> {
    let has_no_node = |it: &&Reservation| {
        cluster.is_some_and(|cluster| {
            cluster.nodes.iter().all(|node| node.values_of_taint(&it.taint).next().is_none())
        })
    };
    let idle = loaded.document.reservations.iter().filter(has_no_node).map(
        |Reservation { name, taint, span, .. }| {
            let message = format!(
                "reservation {} reserves nothing: no node has the taint {}",
                quoted(name),
                quoted(taint)
            );
            Diagnostic::warning(&loaded.source, *span, message)
                .with_help("taint the nodes with `NoSchedule`, or correct the key")
        },
    );
    let barred = loaded.document.rules.iter().filter_map(|rule| {
        let (reservation, setting) =
            all.iter().find_map(|it| Some((it, allowed_nowhere(rule, it)?)))?;
        let message = format!(
            "reservation {} allows no namespace the {setting} of rule {}",
            quoted(&reservation.name),
            quoted(&rule.name)
        );
        let help = "where that is enforced the rule does not apply; add an entry under `allow`";
        Some(Diagnostic::warning(&loaded.source, rule.span, message).with_help(help))
    });
    let second = loaded.document.reservations.iter().filter(|it| !it.audit).filter_map(|reservation| {
        let first = all.iter().find(|it| !it.audit && it.taint == reservation.taint)?;
        let message = format!("reservation {} shares its taint with reservation {}, so a Pod needs leave from both", quoted(&reservation.name), quoted(&first.name));
        let warning = Diagnostic::warning(&loaded.source, reservation.span, message);
        (!std::ptr::eq(*first, reservation)).then(|| warning.with_help("put all of a taint's entries in one reservation"))
    });
    idle.chain(second).chain(barred).collect()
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
