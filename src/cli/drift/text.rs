//! The report for people: a plan, one paragraph an owner.

use std::fmt::{self, Display, Formatter};

use super::paragraph::{PODS_SHOWN, write_heading};
use super::{evict, reserved};
use crate::cli::output::{BOLD, DIM, GREEN, RED, YELLOW};
use crate::engine::analysis::drift::{
    DriftReport, DriftedPod, ForeignValue, Group, IdleWorkload, NamespacedOwner, NearMiss,
    PendingGroup, PendingPod,
};
use crate::engine::text::{Text, counted, joined, printable};

/// The report as text. `preview` is what must be done before the commands of a preview are run.
pub fn render(report: &DriftReport, preview: Option<&str>) -> impl Display {
    fmt::from_fn(move |f| {
        match &report.eviction {
            Some(eviction) => evict::write_pods(f, eviction)?,
            None => report.groups.iter().try_for_each(|group| write_group(f, group))?,
        }
        for group in &report.pending {
            write_pending_group(f, group)?;
        }
        report.idle.iter().try_for_each(|workload| write_idle(f, workload))?;
        write_foreign(f, &report.foreign)?;
        for group in report.reservations.iter().flat_map(|reserved| &reserved.groups) {
            reserved::write_group(f, group)?;
        }
        match &report.eviction {
            Some(eviction) if !report.groups.is_empty() => evict::write_summary(f, eviction)?,
            _ => write_summary(f, report)?,
        }
        write_pending_summary(f, &report.pending)?;
        write_idle_summary(f, &report.idle)?;
        report.reservations.iter().try_for_each(|found| reserved::write_summary(f, found))?;
        if let Some(preview) = preview.filter(|_| !report.groups.is_empty()) {
            writeln!(f, "This is a preview: {preview} before you run these commands.")?;
        }
        Ok(())
    })
}

fn named_rules(rules: &[Text]) -> String {
    match rules {
        [] => "no rule".to_owned(),
        [rule] => format!("rule {rule}"),
        rules => format!("rules {}", joined(rules, ", ")),
    }
}

fn write_group(f: &mut Formatter, group: &Group) -> fmt::Result {
    let Group { namespace, owner, difference, drifted, command, withheld } = group;
    write_heading(f, namespace, owner, named_rules(&difference.rules))?;
    for (sign, style, settings) in [('-', RED, &difference.remove), ('+', GREEN, &difference.add)] {
        for setting in settings {
            let origin =
                if difference.foreign.contains(setting) { " (from another mutator)" } else { "" };
            writeln!(f, "  {style}{sign} {}{style:#}{origin}", printable(setting))?;
        }
    }
    for setting in difference.foreign.iter().filter(|value| !difference.remove.contains(value)) {
        writeln!(f, "  {YELLOW}? {}{YELLOW:#} (from another mutator)", printable(setting))?;
    }
    if let Some(denial) = &difference.denial {
        writeln!(f, "  {RED}! a new Pod would be refused: {}{RED:#}", printable(denial))?;
    } else if !drifted.any_node_fits {
        writeln!(f, "  {YELLOW}! no current node fits, so a new Pod would be Pending{YELLOW:#}")?;
    } else if let Some(pool) = &drifted.node_pool {
        writeln!(f, "  a new Pod fits {pool}")?;
    }
    if !drifted.data_at_risk.is_empty() {
        let volumes = printable(joined(&drifted.data_at_risk, " and "));
        writeln!(f, "  {YELLOW}! a new Pod would not have the data in {volumes}{YELLOW:#}")?;
    }

    let mut pods: Vec<_> = drifted.pods.iter().collect();
    pods.sort_by_key(|pod| (pod.held_by.is_empty(), pod.node_fits != Some(false)));
    for pod in pods.iter().take(PODS_SHOWN) {
        write_pod(f, pod)?;
        if !pod.held_by.is_empty() {
            let volumes = printable(joined(&pod.held_by, " and "));
            let name = &pod.name;
            writeln!(f, "  {RED}! no node fits both a new {name} and its {volumes}{RED:#}")?;
        }
    }
    if pods.len() > PODS_SHOWN {
        writeln!(f, "  and {} more", pods.len() - PODS_SHOWN)?;
    }
    if let Some(command) = command {
        writeln!(f, "  to move: {BOLD}{command}{BOLD:#}")?;
        if !difference.foreign.is_empty() {
            let caveat = "remove the other mutator first, or new Pods may be misplaced or refused";
            writeln!(f, "  {DIM}note: {caveat}{DIM:#}")?;
        }
    } else if let Some(cause) = withheld {
        writeln!(f, "  {YELLOW}! {cause}{YELLOW:#}")?;
    }
    if let Some(caveat) = owner.remedy.caveat() {
        writeln!(f, "  {DIM}note: {caveat}{DIM:#}")?;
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

fn write_pending_group(
    f: &mut Formatter,
    PendingGroup { placed, pods }: &PendingGroup,
) -> fmt::Result {
    let remark = format_args!("placed by {}", named_rules(&placed.rules));
    write_heading(f, &placed.namespace, &placed.owner, remark)?;
    for PendingPod { name, near_miss, volumes } in pods.iter().take(PODS_SHOWN) {
        writeln!(f, "  {name} is {YELLOW}Pending{YELLOW:#}, and {}", nearly(near_miss))?;
        if !volumes.is_empty() {
            writeln!(
                f,
                "  {DIM}note: it is bound to {}{DIM:#}",
                printable(joined(volumes, " and "))
            )?;
        }
    }
    if pods.len() > PODS_SHOWN {
        writeln!(f, "  and {} more", pods.len() - PODS_SHOWN)?;
    }
    writeln!(f)
}

fn write_pending_summary(f: &mut Formatter, groups: &[PendingGroup]) -> fmt::Result {
    if groups.is_empty() {
        return Ok(());
    }
    let pods = counted(groups.iter().map(|group| group.pods.len()).sum(), "Pod");
    writeln!(f, "{BOLD}Pending:{BOLD:#} {pods} that no node fits because of podplacer's values.")
}

fn nearly(NearMiss { nearest_node, misfits }: &NearMiss) -> String {
    printable(format_args!("{nearest_node} would fit but for {}", joined(misfits, ", ")))
}

fn write_idle(f: &mut Formatter, workload: &IdleWorkload) -> fmt::Result {
    write_heading(f, &workload.namespace, &workload.owner, named_rules(&workload.rules))?;
    writeln!(f, "  it has no Pod now")?;
    if let Some(denial) = &workload.denial {
        writeln!(f, "  {RED}! a new Pod would be refused: {}{RED:#}", printable(denial))?;
    }
    if let Some(near_miss) = &workload.near_miss {
        writeln!(f, "  {YELLOW}! a new Pod would be Pending: {}{YELLOW:#}", nearly(near_miss))?;
    }
    writeln!(f)
}

fn write_idle_summary(f: &mut Formatter, idle: &[IdleWorkload]) -> fmt::Result {
    if idle.is_empty() {
        return Ok(());
    }
    let refused = idle.iter().filter(|workload| workload.denial.is_some()).count();
    let (refused, pending) = (counted(refused, "workload"), idle.len() - refused);
    writeln!(
        f,
        "{BOLD}Without a Pod now:{BOLD:#} {refused} would be refused, and {pending} would fit no node."
    )
}

fn write_foreign(f: &mut Formatter, values: &[ForeignValue]) -> fmt::Result {
    if values.is_empty() {
        return Ok(());
    }
    writeln!(
        f,
        "{BOLD}From another mutator{BOLD:#} {DIM}(new Pods get these only while it runs){DIM:#}"
    )?;
    for ForeignValue { value, owners } in values.iter().take(PODS_SHOWN) {
        let Some(NamespacedOwner { namespace, owner }) = owners.first() else { continue };
        let first = format_args!("{value}, on {} {namespace}/{}", owner.kind, owner.name);
        match owners.len() - 1 {
            0 => writeln!(f, "  {}", printable(first)),
            more => writeln!(f, "  {} and {more} more", printable(first)),
        }?;
    }
    if values.len() > PODS_SHOWN {
        writeln!(f, "  and {} more", values.len() - PODS_SHOWN)?;
    }
    writeln!(f)
}
