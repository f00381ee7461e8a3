//! Which nodes a placement admits, and what rules out the others.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::kubernetes::{Node, Scheduling};
use crate::engine::text::Text;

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
