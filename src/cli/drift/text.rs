//! The report for people: a plan, one paragraph an owner.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use crate::cli::output::{BOLD, DIM, GREEN, RED, YELLOW};
use crate::engine::analysis::drift::{
    DriftReport, DriftedPod, Group, Offence, Offender, ReservedGroup, ReservedReport,
};
use crate::engine::text::{counted, joined, printable};

/// One Deployment may have thousands. `-o json` lists them all.
const PODS_SHOWN: usize = 10;

pub fn render(report: &DriftReport, is_preview: bool) -> impl Display {
    fmt::from_fn(move |f| {
        for group in &report.groups {
            write_group(f, group)?;
        }
        for group in report.reservations.iter().flat_map(|it| &it.groups) {
            write_reserved_group(f, group)?;
        }
        write_summary(f, report)?;
        report.reservations.iter().try_for_each(|it| write_reserved_summary(f, it))?;
        if is_preview && !report.groups.is_empty() {
            writeln!(f, "This is a preview: apply the policy before you run these commands.")?;
        }
        Ok(())
    })
}

fn write_group(f: &mut Formatter, group: &Group) -> fmt::Result {
    let Group { namespace, owner, difference, drifted, command } = group;
    let (kind, name) = (printable(&owner.kind), printable(&owner.name));
    let rules = match &difference.rules[..] {
        [] => "no rule".to_owned(),
        [rule] => format!("rule {rule}"),
        rules => format!("rules {}", joined(rules, ", ")),
    };
    writeln!(f, "{BOLD}{kind} {namespace}/{name}{BOLD:#} {DIM}({rules}){DIM:#}")?;
    for (sign, style, settings) in [('-', RED, &difference.remove), ('+', GREEN, &difference.add)] {
        for setting in settings {
            writeln!(f, "  {style}{sign} {}{style:#}", printable(setting))?;
        }
    }
    if let Some(denial) = &difference.denial {
        writeln!(f, "  {RED}! a new Pod would be refused: {}{RED:#}", printable(denial))?;
    } else if !drifted.any_node_fits {
        writeln!(f, "  {YELLOW}! no current node fits, so a new Pod would be Pending{YELLOW:#}")?;
    }

    let mut pods: Vec<_> = drifted.pods.iter().collect();
    pods.sort_by_key(|pod| pod.node_fits != Some(false));
    for pod in pods.iter().take(PODS_SHOWN) {
        write_pod(f, pod)?;
    }
    if pods.len() > PODS_SHOWN {
        writeln!(f, "  and {} more", pods.len() - PODS_SHOWN)?;
    }
    if let Some(command) = command {
        writeln!(f, "  to move: {BOLD}{command}{BOLD:#}")?;
        if let Some(caveat) = owner.remedy.caveat() {
            writeln!(f, "  {DIM}note: {caveat}{DIM:#}")?;
        }
    }
    writeln!(f)
}

fn write_pod(
    f: &mut Formatter,
    DriftedPod { name, node, misfits, .. }: &DriftedPod,
) -> fmt::Result {
    match node {
        None => writeln!(f, "  {name} has no node yet"),
        Some(node) if misfits.is_empty() => writeln!(f, "  {name} is on {node}, which still fits"),
        Some(node) => {
            let reasons = printable(joined(misfits, ", "));
            writeln!(f, "  {name} is on {node}, which {YELLOW}does not fit{YELLOW:#}: {reasons}")
        }
    }
}

fn write_summary(f: &mut Formatter, report: &DriftReport) -> fmt::Result {
    let checked = counted(report.pods_checked, "Pod");
    let namespaces = counted(report.namespaces_checked, "namespace");
    if report.groups.is_empty() {
        let style = GREEN.bold();
        return writeln!(f, "{style}No drift{style:#} among {checked} in {namespaces}.");
    }
    let pods = report.groups.iter().flat_map(|group| &group.drifted.pods);
    let misplaced = pods.filter(|pod| pod.node_fits == Some(false)).count();
    writeln!(
        f,
        "{BOLD}Drift:{BOLD:#} {} of {checked} in {namespaces}, {misplaced} on a node that does not fit.",
        report.pods_drifted
    )
}

fn write_reserved_group(
    f: &mut Formatter,
    ReservedGroup { offence, pods }: &ReservedGroup,
) -> fmt::Result {
    let (kind, name) = (printable(&offence.owner.kind), printable(&offence.owner.name));
    let (namespace, reservation) = (&offence.namespace, &offence.reservation);
    let mode = if offence.enforced { "" } else { ", audited" };
    writeln!(
        f,
        "{BOLD}{kind} {namespace}/{name}{BOLD:#} {DIM}(reservation {reservation}{mode}){DIM:#}"
    )?;
    if let Some(refusal) = &offence.refusal {
        writeln!(f, "  {RED}! a new Pod would be refused: {}{RED:#}", printable(refusal))?;
    }
    for Offender { name, node, reserved_taint } in pods.iter().take(PODS_SHOWN) {
        match (node, reserved_taint) {
            (Some(node), Some(taint)) => {
                writeln!(f, "  {name} is on {node}, which is {YELLOW}reserved{YELLOW:#} by {taint}")
            }
            (Some(node), None) => writeln!(f, "  {name} is on {node}"),
            (None, _) => writeln!(f, "  {name} has no node yet"),
        }?;
    }
    if pods.len() > PODS_SHOWN {
        writeln!(f, "  and {} more", pods.len() - PODS_SHOWN)?;
    }
    writeln!(f)
}

fn write_reserved_summary(f: &mut Formatter, report: &ReservedReport) -> fmt::Result {
    let pods = report
        .groups
        .iter()
        .flat_map(|group| group.pods.iter().map(move |pod| (&group.offence, pod)));
    // A Pod may be at odds with several reservations.
    let count = |is_counted: fn(&Offence, &Offender) -> bool| {
        let counted = pods.clone().filter(|(offence, pod)| is_counted(offence, pod));
        counted.map(|(offence, pod)| (&offence.namespace, &pod.name)).collect::<HashSet<_>>().len()
    };
    writeln!(
        f,
        "{BOLD}Reservations:{BOLD:#} of {}, {} would be refused, and {} on nodes that are not theirs.",
        counted(report.pods_checked, "Pod"),
        count(|offence, _| offence.refusal.is_some()),
        count(|_, pod| pod.reserved_taint.is_some()),
    )
}
