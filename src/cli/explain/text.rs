//! An explanation as text for people: a few aligned sections, and the result last, where the eye
//! ends up.

use std::fmt::{self, Display, Formatter};
use std::ops::Deref;

use anstyle::Style;

use crate::cli::output::{self, BOLD, DIM, GREEN, RED, YELLOW};
use crate::engine::analysis::Conclusion;
use crate::engine::analysis::explain::{
    Explanation, Owners, SiftedNodes, SiftedPool, Title, ValueStatus, shortlist,
};
use crate::engine::text::{Text, joined, printable};

const PLAIN: Style = Style::new();
/// The widest subject that counts for a section's alignment. One long affinity must not push every
/// other row's reason off the screen.
const WIDEST: usize = 56;
const NODES_NAMED: usize = 6;
const OBSTACLES_SHOWN: usize = 3;

struct Row {
    style: Style,
    mark: char,
    subject: String,
    remark: String,
}

impl Row {
    fn new(style: Style, mark: char, subject: impl Display, remark: impl Display) -> Self {
        let (subject, remark) = (printable(subject), printable(remark));
        Self { style, mark, subject, remark }
    }
}

#[derive(Clone, Copy)]
pub struct Page<'a>(pub &'a Explanation);

impl Deref for Page<'_> {
    type Target = Explanation;

    fn deref(&self) -> &Explanation {
        self.0
    }
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{BOLD}{}{BOLD:#}", self.title())?;
        if let Some(node) = &self.node {
            write!(f, ", on node {}", printable(node))?;
        }
        if self.opted_in == Some(true) {
            write!(f, " {DIM}(its namespace has opted in){DIM:#}")?;
        }
        writeln!(f)?;
        section(f, "Owners", &self.owner_rows())?;
        section(f, "Identity", &self.identity_rows())?;
        section(f, "Rules", &self.rule_rows())?;
        section(f, "Placement", &self.value_rows())?;
        if let Some(nodes) = &self.nodes {
            let title = format!("Nodes: {} of {} fit", nodes.fit.len(), nodes.total());
            section(f, &title, &node_rows(nodes))?;
        }
        let unseen: Vec<_> = self.unseen.iter().map(|what| Row::new(DIM, '?', what, "")).collect();
        section(f, "Not seen in this dry run, since you may not read the policy", &unseen)?;
        writeln!(f)?;
        let style = YELLOW.bold();
        for warning in &self.warnings {
            writeln!(f, "  {style}warning{style:#}: {}", printable(warning))?;
        }
        let style = if self.outcome.is_refusal() { RED.bold() } else { BOLD };
        writeln!(f, "  {style}Result:{style:#} {}", printable(self.result()))
    }
}

/// Prints an explanation's warnings and refusal to stderr. This is for `-o yaml`, whose standard
/// output holds only the objects.
pub fn diagnose(report: Page) {
    let title = report.title();
    for warning in &report.warnings {
        output::warn(format_args!("{title}: {}", printable(warning)));
    }
    if report.outcome.is_refusal() {
        output::error(format_args!("{title}: {}", printable(report.result())));
    }
}

/// The error line that `--fail-on unschedulable` prints for a workload. `None` unless the workload
/// would wait for a node and none fits.
pub fn stranded(report: Page) -> Option<String> {
    let cause = printable(report.stranded_by.as_ref()?);
    let unplaced = if report.opted_in == Some(false) { "it is left alone, and " } else { "" };
    Some(format!("{}: {unplaced}{cause}", report.title()))
}

fn section(f: &mut Formatter, title: &str, rows: &[Row]) -> fmt::Result {
    if !rows.is_empty() {
        writeln!(f, "\n  {BOLD}{title}{BOLD:#}")?;
    }
    let widths = rows.iter().filter(|row| !row.remark.is_empty());
    let widths = widths.map(|row| row.subject.chars().count());
    let width = widths.filter(|width| *width <= WIDEST).max().unwrap_or(0);
    rows.iter().try_for_each(|Row { style, mark, subject, remark }| match remark.as_str() {
        "" => writeln!(f, "  {style}{mark} {subject}{style:#}"),
        _ => writeln!(f, "  {style}{mark} {subject:width$}{style:#}  {DIM}{remark}{DIM:#}"),
    })
}

impl Page<'_> {
    fn is_of_a_dry_run(self) -> bool {
        !self.unseen.is_empty()
    }

    fn title(self) -> String {
        let Title { kind, namespace, name, template, is_built_in } = &self.title;
        printable(match template.as_ref().filter(|_| !is_built_in) {
            Some(template) => format!("{kind} {namespace}/{name}, {template}"),
            None => format!("{kind} {namespace}/{name}"),
        })
    }

    fn owner_rows(self) -> Vec<Row> {
        let owners = self.owners.iter().filter(|_| !self.title.is_built_in);
        let rows = owners.map(|Owners { chain, is_guess }| {
            let remark =
                if *is_guess { "a guess: this kind's controller is not known" } else { "" };
            Row::new(PLAIN, ' ', joined(chain, ", of "), remark)
        });
        rows.collect()
    }

    fn identity_rows(self) -> Vec<Row> {
        if self.identities.is_empty() && !self.rules.is_empty() && !self.is_of_a_dry_run() {
            return vec![Row::new(PLAIN, ' ', "none", "no controller definition matches")];
        }
        let fields = self.identities.iter().flat_map(|identity| {
            let fields = [
                ("controller", identity.controller.to_string()),
                ("component", identity.component.to_string()),
                ("shard", identity.shard.join(", ")),
                ("build", identity.build.join(", ")),
                ("run", identity.run.join(", ")),
            ];
            fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(field, value)| {
                let evidence = joined(identity.evidence.get(field), "");
                Row::new(PLAIN, ' ', format_args!("{field:10}  {value}"), evidence)
            })
        });
        fields.collect()
    }

    fn rule_rows(self) -> Vec<Row> {
        let (shown, summary) = shortlist(&self.rules);
        let several_policies = self.rules.iter().any(|rule| rule.policy != self.rules[0].policy);
        let rows = shown.into_iter().map(|rule| {
            let (style, mark) = if rule.applies { (GREEN, '✓') } else { (PLAIN, '✗') };
            let policy =
                if several_policies { format!(" ({})", rule.policy) } else { String::new() };
            Row::new(style, mark, format_args!("{}{policy}", rule.name), &rule.reason)
        });
        rows.chain(summary.map(|summary| Row::new(DIM, '…', summary, ""))).collect()
    }

    fn value_rows(self) -> Vec<Row> {
        let rows = self.values.iter().map(|value| {
            let (style, mark) = match value.status {
                ValueStatus::Added => (GREEN, '+'),
                ValueStatus::Kept => (PLAIN, ' '),
                ValueStatus::Removed => (RED, '-'),
                ValueStatus::Lost => (DIM, '✗'),
            };
            Row::new(style, mark, &value.value, &value.reason)
        });
        rows.collect()
    }

    fn result(self) -> String {
        let count = |status| self.values.iter().filter(|value| value.status == status).count();
        let changes = match (count(ValueStatus::Added), count(ValueStatus::Removed)) {
            (0, 0) => "only podplacer's annotations change".to_owned(),
            (added, 0) => format!("{added} to add"),
            (added, removed) => format!("{added} to add, {removed} to remove"),
        };
        // A dry run shows what does happen, and not what would in another namespace.
        let outcome = match self.opted_in.filter(|_| !self.is_of_a_dry_run()) {
            Some(false) if self.outcome != Conclusion::Invalid && !self.is_reserved => {
                format!(
                    "left alone. In a namespace that has opted in, it would be {}",
                    self.outcome
                )
            }
            _ if self.exists
                && matches!(self.outcome, Conclusion::Patched | Conclusion::Denied) =>
            {
                format!("this Pod stays as it is. A new one would be {}", self.outcome)
            }
            _ => self.outcome.to_string(),
        };
        match (self.outcome, &self.reason) {
            (Conclusion::Patched, Some(reason)) => format!("{outcome} ({changes}; {reason})"),
            (Conclusion::Patched, None) => format!("{outcome} ({changes})"),
            (_, Some(reason)) => format!("{outcome} ({reason})"),
            _ if self.rules.iter().any(|rule| rule.applies) => outcome,
            _ => format!("{outcome} (no rule applies)"),
        }
    }
}

fn node_rows(nodes: &SiftedNodes) -> Vec<Row> {
    let named = (!nodes.fit.is_empty()).then(|| some_of(&nodes.fit, NODES_NAMED));
    let pools = nodes.node_pools.iter().filter(|pool| pool.fits);
    let pools = pools.map(|SiftedPool { pool, .. }| format!("fits {pool}"));
    let fitting: Vec<_> =
        named.into_iter().chain(pools).map(|subject| Row::new(GREEN, '✓', subject, "")).collect();
    if !fitting.is_empty() {
        return fitting;
    }
    let pools =
        nodes.node_pools.iter().take(OBSTACLES_SHOWN).map(|SiftedPool { pool, by, .. }| {
            Row::new(RED, '✗', pool, format_args!("ruled out by {}", joined(by, " and ")))
        });
    let closest = nodes.ruled_out.iter().take(OBSTACLES_SHOWN).map(|group| {
        let by = format_args!("ruled out by {}", joined(&group.by, " and "));
        Row::new(RED, '✗', some_of(&group.nodes, 2), by)
    });
    let further = nodes.ruled_out.iter().skip(OBSTACLES_SHOWN).map(|group| group.nodes.len());
    let further = further.sum::<usize>() + nodes.node_pools.len().saturating_sub(OBSTACLES_SHOWN);
    let rest = (further > 0).then(|| Row::new(DIM, '…', format_args!("{further} more"), ""));
    closest.chain(pools).chain(rest).collect()
}

fn some_of(names: &[Text], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
