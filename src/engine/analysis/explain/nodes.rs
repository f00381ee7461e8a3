//! Which nodes a placement admits, and what rules out the others.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;

use crate::engine::analysis::opt_in::OptIn;
use crate::engine::kubernetes::{ClassKind, Facts, Node, Scheduling, Workload};
use crate::engine::placement::{Decision, Denial, Exemption, Outcome};
use crate::engine::text::{Text, joined};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Nodes {
    pub fit: Vec<Text>,
    /// Those that come closest are first.
    pub ruled_out: Vec<RuledOut>,
}

#[derive(Serialize)]
pub struct RuledOut {
    pub nodes: Vec<Text>,
    pub by: Vec<String>,
}

impl Nodes {
    pub fn sift(nodes: &[Node], pod: &Scheduling) -> Self {
        let mut groups = BTreeMap::<_, Vec<Text>>::new();
        for node in nodes {
            let by: Vec<_> = node.misfits(pod).map(|misfit| misfit.to_string()).collect();
            groups.entry((node.distance(pod), by)).or_default().push(node.name.clone());
        }
        let fit = groups.remove(&((0, 0), vec![])).unwrap_or_default();
        let ruled_out = groups.into_iter().map(|((_, by), nodes)| RuledOut { nodes, by });
        Self { fit, ruled_out: ruled_out.collect() }
    }

    pub fn total(&self) -> usize {
        self.fit.len() + self.ruled_out.iter().map(|group| group.nodes.len()).sum::<usize>()
    }
}

/// One line: a node that fits, or else the closest and what rules it out.
impl Display for Nodes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.fit.first(), self.ruled_out.first()) {
            (Some(node), _) => write!(f, "node {node} fits"),
            (None, Some(RuledOut { nodes, by })) => {
                let (closest, by) = (joined(nodes.first(), ""), joined(by, " and "));
                write!(f, "no node fits: the closest, {closest}, is ruled out by {by}")
            }
            (None, None) => f.write_str("there are no nodes"),
        }
    }
}

/// What a new Pod comes to.
pub enum Prospect {
    Refused,
    HasNode,
    /// It has to be given a node that fits this.
    Waits(Box<Scheduling>),
}

impl Prospect {
    /// Where nothing is placed, only a reservation refuses a Pod, and it waits as it came.
    pub fn of(workload: &Workload, decision: &Decision, facts: &Facts, opt_in: OptIn) -> Self {
        match Self::if_opted_in(decision) {
            prospect if opt_in.known() != Some(false) => prospect,
            Self::Refused if decision.denial().is_some_and(Denial::is_by_reservation) => {
                Self::Refused
            }
            Self::HasNode => Self::HasNode,
            Self::Refused | Self::Waits(_) => {
                let own = &workload.scheduling;
                let class = own.runtime_class().map(|name| ClassKind::Runtime.named(name));
                let class = class.and_then(|it| facts.class(&it).ok()?.found());
                Self::Waits(own.clone().with_additions(class.map(|it| &it.adds)).into())
            }
        }
    }

    pub(super) fn if_opted_in(decision: &Decision) -> Self {
        match &decision.outcome {
            Outcome::Denied(_) => Self::Refused,
            Outcome::Skipped(Exemption::Rule(_) | Exemption::Charged)
            | Outcome::Patched
            | Outcome::Unchanged => Self::Waits(decision.as_scheduled().into()),
            Outcome::Skipped(_) => Self::HasNode,
        }
    }

    pub fn is_schedulable(&self, nodes: &[Node]) -> bool {
        match self {
            Self::Refused => false,
            Self::HasNode => true,
            Self::Waits(pod) => nodes.iter().any(|node| node.fits(pod)),
        }
    }

    /// `None` unless it waits for a node.
    pub fn sift(&self, nodes: &[Node]) -> Option<Nodes> {
        if let Self::Waits(pod) = self { Some(Nodes::sift(nodes, pod)) } else { None }
    }
}
