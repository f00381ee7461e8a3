//! The text of an imported policy. A comment above each entry says what it was derived from.

use std::fmt::Display;

use serde_json::{Value, json};

use super::yaml::Writer;
use crate::engine::analysis::import::{AllowEntry, ImportedReservation, ImportedRule, Scope};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Node, PREFERRED, REQUIRED};
use crate::engine::text::{Text, counted, joined};
use crate::offline::import::draft::Names;

/// The most names that one comment lists.
const NAMES_SHOWN: usize = 5;
const ABOUT_RESERVATIONS: &str = "These need the chart value reservations.enabled=true. They only \
                                  warn until you remove `mode: audit`.";

/// A policy with only `rules`, to try them.
pub fn of_rules(rules: &[ImportedRule]) -> String {
    of_policy(&[], rules, &[])
}

/// The whole policy. `to_label` are the namespaces that have yet to opt in.
pub fn of_policy(
    to_label: &[&Text],
    rules: &[ImportedRule],
    reservations: &[ImportedReservation],
) -> String {
    let mut out = Writer::default();
    out.comment(0, "The cluster as it runs today, from `podplacer import cluster`.");
    if !to_label.is_empty() {
        out.comment(0, "The rules apply once their namespaces have opted in:");
        let names = joined(to_label, " ");
        let command = format!("kubectl label --overwrite namespace {names}");
        out.line(0, &format!("#   {command} podplacer.io/placement=enabled"));
    }
    out.line(0, "version: 1");
    let mut names = Names::default();
    for (position, rule) in rules.iter().enumerate() {
        out.line(0, if position == 0 { "rules:" } else { "" });
        out.comment(2, &origin_of(rule));
        out.block_item(2, &written_rule(&names.fresh(&name_of(rule)), rule));
    }
    let mut names = Names::default();
    for (position, reservation) in reservations.iter().enumerate() {
        if position == 0 {
            out.line(0, "");
            out.comment(0, ABOUT_RESERVATIONS);
        }
        out.line(0, if position == 0 { "reservations:" } else { "" });
        write_reservation(&mut out, &names.fresh(&slug(last_part(reservation.taint))), reservation);
    }
    out.0
}

fn origin_of(rule: &ImportedRule) -> String {
    if rule.owners.is_some() {
        return if rule.settings.is_empty() {
            "These run without values that the rest of their namespace gets. If that is only \
             because their Pods are older than the mutator, remove this rule."
        } else {
            "What the Pods of these workloads have and their templates lack, unlike the rest of \
             their namespace."
        }
        .into();
    }
    let seen_in = counted(rule.seen_in.len(), "namespace");
    let mut sentences = vec![format!("What Pods have and their templates lack, in {seen_in}.")];
    sentences.extend(
        rule.label
            .iter()
            .map(|label| format!("The value is always the namespace's label {label}.")),
    );
    if !rule.extends_to.is_empty() {
        sentences.push(format!(
            "The rule also applies in the other namespaces with that label: {}.",
            some_of(&rule.extends_to)
        ));
    }
    if matches!(&rule.scope, Scope::AllBut(names) if !names.is_empty()) {
        sentences.push("Pods under `except` run without these values.".into());
    }
    sentences.extend(
        rule.overrides.then(|| "Some Pods have lost their template's value to these.".into()),
    );
    sentences.join(" ")
}

fn name_of(rule: &ImportedRule) -> String {
    slug(&match (&rule.owners, &rule.label, &rule.settings[..]) {
        (Some((_, names)), ..) => format!("{} {}", joined(&rule.seen_in, " "), names[0]),
        (_, Some(label), _) => format!("by {}", last_part(label)),
        (.., [Setting::Selector((key, value)), ..]) => format!("{} {value}", last_part(key)),
        (.., [Setting::Toleration(first), ..]) => {
            format!("tolerate {} {}", last_part(&first.key), first.value)
        }
        (.., [Setting::Scheduler(name), ..]) => format!("scheduler {name}"),
        (.., [Setting::RuntimeClass(name), ..]) => format!("runtime {name}"),
        (.., [Setting::PriorityClass(name), ..]) => format!("priority {name}"),
        (.., [Setting::Spread(_), ..]) => "spread".into(),
        _ => "affinity".into(),
    })
}

fn written_rule(name: &str, rule: &ImportedRule) -> Value {
    let mut written = json!({"name": name});
    match &rule.scope {
        Scope::Only(names) => written["match"]["namespace"] = one_or_list(names),
        Scope::AllBut(names) if names.is_empty() => {}
        Scope::AllBut(names) => written["except"]["namespace"] = one_or_list(names),
    }
    if let Some((kind, names)) = &rule.owners {
        written["match"]["owner"] = json!({"kind": kind, "name": one_or_list(names)});
    }
    if !rule.replace.is_empty() {
        written["replace"] = json!(rule.replace);
    }
    for setting in &rule.settings {
        let field = &mut written[setting.field()];
        match setting {
            Setting::Selector((key, value)) => field[key.as_str()] = json!(value),
            Setting::Toleration(_) | Setting::Spread(_) => push(field, json!(setting)),
            Setting::Required(_) => field[setting.subfield()][REQUIRED] = json!(setting),
            Setting::Preferred(_) => {
                push(&mut field[setting.subfield()][PREFERRED], json!(setting))
            }
            Setting::PodTerm((list, term)) => {
                let list = if list.is_required() { REQUIRED } else { PREFERRED };
                push(&mut field[setting.subfield()][list], json!(term));
            }
            _ => *field = json!(setting),
        }
    }
    if rule.overrides {
        written["onConflict"] = "override".into();
    }
    written
}

fn write_reservation(out: &mut Writer, name: &str, reservation: &ImportedReservation) {
    let (pools, nodes): (Vec<&Node>, Vec<&Node>) =
        reservation.nodes.iter().partition(|node| node.is_pool());
    // Nodes come and go, so the comment counts them and does not name them.
    let of_nodes = (!nodes.is_empty()).then(|| counted(nodes.len(), "node"));
    let of_pools = (!pools.is_empty()).then(|| some_of(&pools));
    let holders: Vec<_> = of_nodes.into_iter().chain(of_pools).collect();
    out.comment(2, &format!("A taint of {}.", holders.join(" and ")));
    out.block_item(2, &json!({"name": name, "taint": reservation.taint, "mode": "audit"}));
    if !reservation.allow.is_empty() {
        out.line(4, "allow:");
    }
    for AllowEntry { value, scope, needed_by } in &reservation.allow {
        let mut entry = json!({"value": value});
        match scope {
            Scope::Only(names) => entry["namespace"] = one_or_list(names),
            Scope::AllBut(names) if names.is_empty() => {}
            Scope::AllBut(names) => {
                let key = "kubernetes.io/metadata.name";
                let others = json!({"key": key, "operator": "NotIn", "values": names});
                entry["namespaceSelector"] = json!({"matchExpressions": [others]});
            }
        }
        out.comment(6, &format!("For {}.", some_of(needed_by)));
        out.item(6, &entry);
    }
}

fn some_of<I: IntoIterator<Item: Display>>(all: I) -> String {
    let mut all = all.into_iter();
    let shown: Vec<_> = all.by_ref().take(NAMES_SHOWN).map(|item| item.to_string()).collect();
    match all.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn one_or_list(names: &[Text]) -> Value {
    if let [only] = names { json!(only) } else { json!(names) }
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

/// A label's or a taint's key without its prefix.
fn last_part(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// The letters and digits of `text`, with a dash between words.
fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    joined(words, "-").to_string()
}
