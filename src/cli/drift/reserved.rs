//! The part of the report that is about reservations.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Formatter};

use super::paragraph::{PODS_SHOWN, write_heading};
use crate::cli::output::{BOLD, RED, YELLOW};
use crate::engine::analysis::drift::{Offence, Offender, ReservedGroup, ReservedReport};
use crate::engine::text::{counted, printable};

pub fn write_group(
    f: &mut Formatter,
    ReservedGroup { offence, pods }: &ReservedGroup,
) -> fmt::Result {
    let mode = if offence.enforced { "" } else { ", audited" };
    let remark = format_args!("reservation {}{mode}", offence.reservation);
    write_heading(f, &offence.namespace, &offence.owner, remark)?;
    if pods.is_empty() {
        writeln!(f, "  it has no Pod now")?;
    }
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

pub fn write_summary(f: &mut Formatter, report: &ReservedReport) -> fmt::Result {
    let pods = report
        .groups
        .iter()
        .flat_map(|group| group.pods.iter().map(move |pod| (&group.offence, pod)));
    // A Pod may be at odds with several reservations.
    let count = |is_counted: fn(&Offence, &Offender) -> bool| {
        let counted = pods.clone().filter(|(offence, pod)| is_counted(offence, pod));
        counted.map(|(offence, pod)| (&offence.namespace, &pod.name)).collect::<HashSet<_>>().len()
    };
    let idle = report.groups.iter().filter(|group| group.pods.is_empty());
    let idle: BTreeSet<_> =
        idle.map(|group| (&group.offence.namespace, &group.offence.owner)).collect();
    let without_pods = match idle.len() {
        0 => String::new(),
        workloads => format!(" and {} with no Pod now", counted(workloads, "workload")),
    };
    writeln!(
        f,
        "{BOLD}Reservations:{BOLD:#} of {}{without_pods}, {} would be refused, and {} on nodes that are not theirs.",
        counted(report.pods_checked, "Pod"),
        count(|offence, _| offence.refusal.is_some()) + idle.len(),
        count(|_, pod| pod.reserved_taint.is_some()),
    )
}
