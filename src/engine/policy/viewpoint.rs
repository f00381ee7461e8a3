//! Documents that see the same controller definitions take a workload for the same thing. So they
//! share one identity and one index, and many small documents cost no more than one large one.

use std::collections::HashMap;
use std::sync::Arc;

use super::Document;
use super::index::{Index, Position};

pub struct Viewpoint {
    /// The place of its first document, whose definitions stand for all.
    pub first: usize,
    pub index: Index,
}

#[derive(Default)]
pub struct Viewpoints {
    /// In the order of their first documents.
    pub all: Vec<Viewpoint>,
    /// For each document, the place of its own among those.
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
                rules.map(move |(rule, it)| (Position::new(document, rule), it))
            });
            Viewpoint { first: group[0], index: Index::new(&rules) }
        };
        Self { all: groups.iter().map(viewpoint).collect(), of_document }
    }
}
