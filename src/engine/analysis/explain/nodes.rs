//! Which nodes a placement admits, and what rules out the others.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;

use crate::engine::analysis::opt_in::OptIn;
use crate::engine::kubernetes::{ClassKind, Facts, Node, PoolName, Scheduling, Workload};
use crate::engine::placement::{Decision, Denial, Exemption, Outcome};
use crate::engine::text::{Text, joined};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SiftedNodes {
    pub fit: Vec<Text>,
    /// The nodes that do not fit, grouped by cause. The groups that come closest to fitting are
    /// first.
    pub ruled_out: Vec<RuledOut>,
    /// The NodePools, with those that fit first, and then those that come closest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_pools: Vec<SiftedPool>,
    /// Whether a NodePool comes closer to fitting than any node does.
    #[serde(skip)]
    is_pool_closest: bool,
}

#[derive(Serialize)]
pub struct SiftedPool {
    #[serde(flatten)]
    pub pool: PoolName,
    pub fits: bool,
    /// The selector entries, affinity, taints or limits that rule the NodePool out.
    pub by: Vec<String>,
}

#[derive(Serialize)]
pub struct RuledOut {
    pub nodes: Vec<Text>,
    pub by: Vec<String>,
}

impl SiftedNodes {
    pub fn sift(nodes: &[Node], pod: &Scheduling) -> Self {
        let (mut groups, mut pools) = (BTreeMap::<_, Vec<Text>>::new(), Vec::new());
        for node in nodes {
            let by: Vec<_> = node.misfits(pod).map(|misfit| misfit.to_string()).collect();
            let distance = node.distance(pod);
            match node.as_pool(nodes) {
                Some(pool) => pools.push((distance, SiftedPool { pool, fits: by.is_empty(), by })),
                None => groups.entry((distance, by)).or_default().push(node.name.clone()),
            }
        }
        pools.sort_by_key(|(distance, _)| *distance);
        let is_pool_closest = pools.first().is_some_and(|(of_pool, _)| {
            groups.keys().next().is_none_or(|(of_node, _)| of_pool < of_node)
        });
        let fit = groups.remove(&((0, 0), vec![])).unwrap_or_default();
        let ruled_out = groups.into_iter().map(|((_, by), nodes)| RuledOut { nodes, by }).collect();
        let node_pools = pools.into_iter().map(|(_, pool)| pool).collect();
        Self { fit, ruled_out, node_pools, is_pool_closest }
    }

    pub fn total(&self) -> usize {
        self.fit.len() + self.ruled_out.iter().map(|group| group.nodes.len()).sum::<usize>()
    }
}

/// Shows one line, which names a node that fits, or else the closest node and what rules it out.
impl Display for SiftedNodes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pool = self.node_pools.first().filter(|_| self.is_pool_closest);
        let (closest, by) = match (self.fit.first(), pool, self.ruled_out.first()) {
            (Some(node), ..) => return write!(f, "node {node} fits"),
            (_, Some(SiftedPool { pool, fits: true, .. }), _) => {
                return write!(f, "it fits {pool}");
            }
            (_, Some(SiftedPool { pool, by, .. }), _) => (format!("NodePool {}", pool.name), by),
            (_, _, Some(RuledOut { nodes, by })) => (joined(nodes.first(), "").to_string(), by),
            (None, None, None) => return f.write_str("there are no nodes"),
        };
        write!(f, "no node fits: the closest, {closest}, is ruled out by {}", joined(by, " and "))
    }
}

/// What would happen to a new Pod: it is refused, has its node already, or waits for one.
pub enum Prospect {
    Refused,
    HasNode,
    /// The Pod waits for a node that fits this placement.
    Waits(Box<Scheduling>),
}

impl Prospect {
    /// The prospect of a new Pod of `workload`. In a namespace that has not opted in, only a
    /// reservation refuses the Pod, and the Pod keeps its own placement.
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
                let class = class.and_then(|class| facts.class(&class).ok()?.found());
                Self::Waits(own.clone().with_additions(class.map(|class| &class.adds)).into())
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

    /// Sorts `nodes` by whether they fit the Pod. `None` unless the Pod waits for a node.
    pub fn sift(&self, nodes: &[Node]) -> Option<SiftedNodes> {
        if let Self::Waits(pod) = self { Some(SiftedNodes::sift(nodes, pod)) } else { None }
    }
}
