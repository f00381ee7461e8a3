//! Which nodes a placement admits, and what rules out the others.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;

use crate::engine::kubernetes::{Node, Scheduling};
use crate::engine::placement::{Decision, Exemption, Outcome};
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

/// Whether the Pod is admitted, and then has to be given a node.
pub fn waits_for_a_node(decision: &Decision) -> bool {
    match &decision.outcome {
        Outcome::Skipped(why) => matches!(why, Exemption::Rule(_) | Exemption::Charged),
        Outcome::Denied(_) => false,
        Outcome::Patched | Outcome::Unchanged => true,
    }
}

/// Whether it is admitted, and has a node already or fits one of these.
pub fn is_schedulable(nodes: &[Node], decision: &Decision) -> bool {
    if !waits_for_a_node(decision) {
        return decision.denial().is_none();
    }
    let pod = decision.as_scheduled();
    nodes.iter().any(|node| node.fits(&pod))
}
