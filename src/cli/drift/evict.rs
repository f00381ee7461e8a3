//! `drift --evict`: its flags, its progress, and its part of the report.

use std::fmt::{self, Formatter};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::flags;
use crate::cli::output::{self, BOLD, DIM, GREEN, RED, YELLOW};
use crate::engine::analysis::drift::evict::{
    Eviction, Left, Limits, Moved, News, Progress, Waiver,
};
use crate::engine::text::{counted, joined, printable};

// A new Pod is placed by what is in force, so evicting for a preview would move nothing.
#[derive(clap::Args)]
#[group(id = "moving", conflicts_with_all = ["policy", "assume_opted_in", "include_audit"])]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Flags {
    /// Evicts the drifted Pods that are Pending or on a node that does not fit
    #[arg(long, help_heading = "Moving")]
    pub evict: bool,
    /// How many Pods may be on their way at once, and how many of one owner's may be unready
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        requires = "evict",
        help_heading = "Moving"
    )]
    max_unavailable: NonZeroUsize,
    /// How long to wait for each replacement to be ready, and for a disruption budget
    #[arg(
        long,
        value_name = "TIME",
        default_value = "5m",
        requires = "evict",
        help_heading = "Moving"
    )]
    #[arg(value_parser = flags::timeout)]
    timeout: Duration,
    /// Makes every check, and evicts nothing
    #[arg(long, requires = "evict", help_heading = "Moving")]
    dry_run: bool,
    /// Also moves Pods whose emptyDir or ephemeral volumes are then lost
    #[arg(long, requires = "evict", help_heading = "Moving")]
    delete_emptydir_data: bool,
    /// Also moves a Pod that is its owner's only ready replica
    #[arg(long, requires = "evict", help_heading = "Moving")]
    allow_downtime: bool,
    /// Also moves Pods that ask not to be evicted, and those with a system priority class
    #[arg(long, requires = "evict", help_heading = "Moving")]
    ignore_opt_outs: bool,
    /// Also moves Pods that no node can take now: one first, to see whether an autoscaler adds a node
    #[arg(long, requires = "evict", help_heading = "Moving")]
    expect_scale_up: bool,
}

impl Flags {
    /// What the flags ask of an eviction. `None` without `--evict`.
    pub fn limits(&self, kubectl: String) -> Option<Limits> {
        let waivers = [
            self.delete_emptydir_data.then_some(Waiver::DataLoss),
            self.allow_downtime.then_some(Waiver::Downtime),
            self.ignore_opt_outs.then_some(Waiver::OptOuts),
            self.expect_scale_up.then_some(Waiver::ScaleUp),
        ];
        self.evict.then_some(Limits {
            max_unavailable: self.max_unavailable.get(),
            timeout: self.timeout,
            is_dry_run: self.dry_run,
            waivers: waivers.into_iter().flatten().collect(),
            kubectl,
        })
    }
}

/// From now on, Ctrl-C and SIGTERM complete the future in place of ending the process.
pub fn interrupted() -> anyhow::Result<impl Future<Output = ()>> {
    let handle = |kind| signal(kind).context("cannot handle signals");
    let (mut interrupt, mut terminate) =
        (handle(SignalKind::interrupt())?, handle(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

pub fn show(Progress { done, total, pod, news }: Progress) {
    let news = match news {
        News::Evicted(lost) => format!("evicted{}", loss(&lost)),
        News::Waiting(reason) => format!("waiting: {reason}"),
        News::WouldWait(reason) => format!("would have to wait: {reason}"),
        News::Moved => "moved".into(),
        News::Movable(lost) => format!("can be moved{}", loss(&lost)),
        News::Resolved => "needs no move any more".into(),
        News::Left(reason) => format!("left: {reason}"),
    };
    output::diagnose(format_args!("{DIM}[{done}/{total}]{DIM:#} {pod} {}", printable(news)));
}

fn loss(volumes: &[String]) -> String {
    match volumes {
        [] => String::new(),
        volumes => format!(", losing the data in its {}", joined(volumes, " and ")),
    }
}

pub fn write_pods(f: &mut Formatter, eviction: &Eviction) -> fmt::Result {
    let (moved, left) =
        if eviction.dry_run { ("would move", "would leave") } else { ("moved", "left") };
    for Moved { pod, node, replacement, node_pool, needs_scale_up, lost } in &eviction.moved {
        write!(f, "{GREEN}{moved}{GREEN:#} {pod}")?;
        match node {
            Some(node) => write!(f, " from {node}"),
            None => write!(f, " from Pending"),
        }?;
        match replacement {
            Some(new) => write!(f, " to {}, as {}", new.node, new.name),
            None if *needs_scale_up => {
                write!(f, ": it stays Pending unless an autoscaler adds a node")
            }
            None if eviction.dry_run => {
                node_pool.iter().try_for_each(|pool| write!(f, ": it fits {pool}"))
            }
            None => write!(f, ", and its owner no longer wants another"),
        }?;
        writeln!(f, "{}", printable(loss(lost)))?;
    }
    for Left { pod, evicted, reason, would_wait } in &eviction.left {
        let reason = printable(reason);
        if *evicted {
            writeln!(f, "{RED}evicted{RED:#} {pod}, but {reason}")?;
        } else if *would_wait {
            writeln!(f, "{YELLOW}may move{YELLOW:#} {pod}, after a wait: {reason}")?;
        } else {
            writeln!(f, "{YELLOW}{left}{YELLOW:#} {pod}: {reason}")?;
        }
    }
    if eviction.moved.is_empty() && eviction.left.is_empty() { Ok(()) } else { writeln!(f) }
}

pub fn write_summary(f: &mut Formatter, eviction: &Eviction) -> fmt::Result {
    let (moved, left) = (counted(eviction.moved.len(), "Pod"), eviction.left.len());
    let waiting = eviction.left.iter().filter(|left| left.would_wait).count();
    match &eviction.stopped {
        Some(stop) if eviction.dry_run => writeln!(
            f,
            "{BOLD}Dry run stopped{BOLD:#} because {stop}: it would move {moved} of those that it had checked."
        ),
        None if waiting > 0 => writeln!(
            f,
            "{BOLD}Dry run:{BOLD:#} it would move {moved}, may move {waiting} more after a wait, and would leave {}.",
            left - waiting
        ),
        None if eviction.dry_run => {
            writeln!(f, "{BOLD}Dry run:{BOLD:#} it would move {moved}, and leave {left}.")
        }
        None => writeln!(f, "{BOLD}Done:{BOLD:#} moved {moved}, and left {left}."),
        Some(stop) => {
            writeln!(f, "{BOLD}Stopped{BOLD:#} because {stop}: moved {moved}, and left {left}.")
        }
    }
}
