//! A viewpoint is a group of documents that see the same controller definitions. They all give a
//! workload the same identity, so they share that identity and one index. Many small documents then
//! cost no more than one large document.

use std::collections::HashMap;
use std::sync::Arc;

use super::Document;
use super::index::{Index, Position};

pub struct Viewpoint {
    /// The index of the group's first document, whose controller definitions stand for the whole
    /// group.
    pub first: usize,
    pub index: Index,
}

#[derive(Default)]
pub struct Viewpoints {
    /// The viewpoints, in the order of their first documents.
    pub all: Vec<Viewpoint>,
    /// For each document, the index of its viewpoint in `all`.
    pub of_document: Vec<usize>,
}

impl Viewpoints {
    pub fn new(documents: &[Arc<Document>]) -> Self {
        let (mut groups, mut by_definitions) = (Vec::<Vec<usize>>::new(), HashMap::new());
        let mut of_document = Vec::with_capacity(documents.len());
        for (place, document) in documents.iter().enumerate() {
            let group = *by_definitions.entry(&document.own_controllers).or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
            groups[group].push(place);
            of_document.push(group);
        }
        let viewpoint = |group: &Vec<usize>| {
            let rules = group.iter().flat_map(|&document| {
                let rules = documents[document].rules.iter().enumerate();
                rules.map(move |(place, rule)| (Position::new(document, place), rule))
            });
            Viewpoint { first: group[0], index: Index::new(&rules) }
        };
        Self { all: groups.iter().map(viewpoint).collect(), of_document }
    }
}
