//! The status as text.

use std::fmt::{self, Display, Formatter};

use super::Report;
use crate::cli::output::{BOLD, DIM, GREEN, RED, YELLOW};
use crate::engine::analysis::status::{
    AuditedReservation, Code, Problem, ReplicaReport, RuleUsage, Status, Upkept, UsageReport,
};
use crate::engine::text::{counted, joined, printable};

const UNKNOWN: &str = "unknown";
/// The most ConfigMaps, and refused workloads of one reservation, that are named. `-o json` has all.
const SHOWN: usize = 10;

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { status, problems, warnings, .. } = self;
        if problems.iter().all(|problem| problem.code != Code::NotInstalled) {
            write_installation(f, status)?;
            self.usage.iter().try_for_each(|usage| write_usage(f, usage))?;
        }
        let labelled = problems.iter().map(|problem| ("problem", RED, problem));
        for (label, style, Problem { message, help, .. }) in
            labelled.chain(warnings.iter().map(|warning| ("warning", YELLOW, warning)))
        {
            writeln!(f, "{style}{label}{style:#}: {}", printable(message))?;
            writeln!(f, "  To do: {}\n", printable(help))?;
        }
        for refusal in &status.missing_rights {
            writeln!(f, "{YELLOW}missing right{YELLOW:#}: {}\n", printable(refusal))?;
        }
        match (self.healthy, problems.len()) {
            (true, _) if status.registration.reaches_replicas.is_none() => writeln!(
                f,
                "{GREEN}Healthy{GREEN:#}: the policy is in force, but no call to a replica was tried."
            ),
            (true, _) => writeln!(f, "{GREEN}Healthy{GREEN:#}: the policy is in force."),
            (_, 0) => {
                writeln!(f, "{YELLOW}Not known{YELLOW:#}: you lack rights that it takes to tell.")
            }
            (_, count) => writeln!(f, "{RED}Not healthy{RED:#}: {}.", counted(count, "problem")),
        }
    }
}

fn write_installation(f: &mut Formatter, status: &Status) -> fmt::Result {
    let Status { installation, namespace, .. } = status;
    writeln!(f, "{BOLD}Installation {installation}{BOLD:#} in namespace {namespace}\n")?;
    let namespaces = status
        .opted_in
        .as_ref()
        .map(|count| format!("{} enabled, {} required", count.enabled, count.required));
    let certificate = status.certificate().map(|one| format!("valid until {}", one.expires));
    let gate = match status.fallback_feature_gate {
        _ if status.fallback().is_none() => "",
        Some(true) => ", and its feature gate is on",
        Some(false) => ", and its feature gate is off",
        None => ", and its feature gate is unknown",
    };
    // Only a live replica can tell of the generated policies.
    let generated = |upkept| status.replicas().next().map(|_| state_of(upkept));
    let facts = [
        ("Registration", registration(status)),
        ("Certificate", certificate),
        ("Namespaces", namespaces),
        ("ConfigMaps", config_maps(status)),
        ("Reservations", generated(status.reservations()).map(String::from)),
        ("Fallback", generated(status.fallback()).map(|state| format!("{state}{gate}"))),
    ];
    write_table(f, facts.map(|(label, fact)| [label.into(), fact.unwrap_or(UNKNOWN.into())]))?;
    if status.replicas().next().is_some() {
        let heading = ["REPLICA", "VERSION", "STATE", "POLICY"].map(String::from);
        write_table(f, [heading].into_iter().chain(status.replicas().map(replica_row)))?;
    }
    Ok(())
}

fn registration(Status { registration, .. }: &Status) -> Option<String> {
    let Some(name) = &registration.name else {
        return registration.exists.map(|_| "none".into());
    };
    Some(match registration.reaches_replicas {
        Some(true) => format!("{name}, and calls get through"),
        Some(false) => format!("{name}, but calls do not get through"),
        None => format!("{name}, and no call was tried"),
    })
}

fn config_maps(status: &Status) -> Option<String> {
    let maps = status.config_maps.as_ref()?;
    Some(match maps.names.len() {
        0 => "none".into(),
        1..=SHOWN => format!("{} ({})", joined(&maps.names, ", "), maps.hash),
        count => format!("{count} ({})", maps.hash),
    })
}

fn state_of(upkept: Option<&Upkept>) -> &'static str {
    match upkept {
        None => "not enabled",
        Some(Upkept { error: Some(_), .. }) => "stale",
        Some(Upkept { current: false, .. }) => "being updated",
        Some(Upkept { current: true, .. }) => "current",
    }
}

fn replica_row(replica: &ReplicaReport) -> [String; 4] {
    let state = match (replica.stopping, replica.ready) {
        (true, _) => "stopping",
        (false, true) => "ready",
        (false, false) => "not ready",
    };
    let policy = replica.policy.as_ref().map_or("none".into(), |policy| {
        let (rules, audited) = (counted(policy.rules, "rule"), policy.audited);
        match policy.reservations.saturating_sub(audited) {
            0 if audited == 0 => format!("{} ({rules})", policy.hash),
            enforced => format!(
                "{} ({rules}; reservations: {enforced} enforced, {audited} audited)",
                policy.hash
            ),
        }
    });
    [replica.name.clone(), replica.version.clone(), state.into(), policy]
}

fn write_usage(f: &mut Formatter, usage: &UsageReport) -> fmt::Result {
    let heading = ["RULE", "CONFIGMAP", "WORKLOADS", "PODS", ""].map(String::from);
    write_table(f, [heading].into_iter().chain(usage.rules.iter().map(rule_row)))?;
    for AuditedReservation { name, would_refuse } in &usage.audited_reservations {
        let (name, count) = (printable(name), counted(would_refuse.len(), "workload"));
        writeln!(f, "  Audited reservation {BOLD}{name}{BOLD:#} would refuse {count}.")?;
        for refused in would_refuse.iter().take(SHOWN) {
            let (namespace, owner) = (&refused.workload.namespace, &refused.workload.owner);
            let workload = printable(format_args!("{} {namespace}/{}", owner.kind, owner.name));
            let pods = counted(refused.pods, "Pod");
            writeln!(f, "    {workload} {DIM}({pods}){DIM:#}: {}", printable(&refused.reason))?;
        }
        if would_refuse.len() > SHOWN {
            writeln!(f, "    and {} more", would_refuse.len() - SHOWN)?;
        }
        writeln!(f)?;
    }
    Ok(())
}

fn rule_row(RuleUsage { policy, name, audit, tally }: &RuleUsage) -> [String; 5] {
    let remark = match (audit, tally.applies, tally.workloads.len()) {
        (true, ..) => "in audit mode",
        (_, false, _) => "decides nothing: it applies to no workload now",
        (_, true, 0) => "decides nothing: other values always win",
        _ => "",
    };
    let (workloads, pods) = (tally.workloads.len().to_string(), tally.pods.to_string());
    [name.to_string(), policy.to_string(), workloads, pods, remark.into()]
}

/// Writes `rows` in aligned columns, and then an empty line.
fn write_table<const N: usize>(
    f: &mut Formatter,
    rows: impl IntoIterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(printable)).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
    });
    for row in &rows {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        writeln!(f, "  {}", joined(cells, "  ").to_string().trim_end())?;
    }
    writeln!(f)
}
