//! Finds the other mistakes in a policy that does not load. Loading stops at the first value that
//! it cannot read, which is all that a server needs to know. People want every mistake in one run,
//! so here each rule, reservation and controller is read on its own. The ones that can be read are
//! then checked together.

use std::mem;
use std::sync::Arc;

use super::load::{config_maps, load};
use super::{built_in, compile, file};
use crate::engine::yaml::tree::{self, Node, Pair, Shape};
use crate::engine::yaml::{
    AliasBudget, At, Diagnostic, Diagnostics, Extract, MAX_ERRORS, Nature, Scalar, Source, Span,
};

const VERSION: &str = "version";

/// The mistakes in `source`, in the order of its lines. `first` is the error from loading it, and
/// is returned if the search finds nothing.
pub fn every_mistake(source: &Arc<Source>, first: Diagnostics) -> Diagnostics {
    if first.0.iter().any(|error| error.nature() == Nature::PastLimit) {
        return first;
    }
    let policies = match config_maps(source) {
        Ok(Some(embedded)) if !embedded.is_empty() => embedded,
        _ => vec![Ok(Arc::clone(source))],
    };
    let (mut mistakes, mut budget) = (Vec::new(), AliasBudget::default());
    for policy in policies {
        let searched = policy.and_then(|policy| search_file(&policy, &mut budget, &mut mistakes));
        mistakes.extend(searched.err());
    }
    let is_cut_short = mistakes.len() >= MAX_ERRORS;
    mistakes.sort_by(|a, b| (a.place(), a.message()).cmp(&(b.place(), b.message())));
    // A mistake under an anchor is found again at each alias.
    mistakes.dedup_by(|a, b| (a.place(), a.message()) == (b.place(), b.message()));
    mistakes.truncate(MAX_ERRORS);
    if is_cut_short {
        let note = Diagnostic::warning(source, None, "there may be more mistakes than these");
        mistakes.push(note.with_help("the search is at its limit: mend them, and run it again"));
    }
    if mistakes.is_empty() { first } else { Diagnostics(mistakes) }
}

/// Adds the mistakes in each document of `source`. Fails if the file is not YAML, or is no policy.
fn search_file(
    source: &Arc<Source>,
    budget: &mut AliasBudget,
    mistakes: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    let documents = tree::read(source, budget)?;
    let is_manifest =
        |document: &Node| document.get("kind").is_some() && document.get(VERSION).is_none();
    if documents.is_empty() || documents.iter().any(is_manifest) {
        // This is no policy. Loading says so, which helps more than a list of a manifest's unknown
        // fields.
        return load("", source).map(drop).map_err(|mut errors| errors.0.swap_remove(0));
    }
    for document in documents {
        Search { source, mistakes }.document(document);
    }
    Ok(())
}

/// The search through one document of `source`, which adds to `mistakes`.
struct Search<'a> {
    source: &'a Arc<Source>,
    mistakes: &'a mut Vec<Diagnostic>,
}

impl Search<'_> {
    fn document(&mut self, document: Node) {
        let lacks_version = document.get(VERSION).is_none();
        let Shape::Map(pairs) = document.shape else {
            self.read(&document);
            return;
        };
        let (mut readable, mut has_lost_field, mut has_lost_controller) = (vec![], false, false);
        for (key, mut value) in pairs {
            let items = match &mut value.shape {
                Shape::List(items) => mem::take(items),
                _ => vec![],
            };
            if !self.can_read(&key, value.clone()) {
                has_lost_field = true;
                continue;
            }
            for item in items {
                let is_readable =
                    self.can_read(&key, Node::new(value.span, Shape::List(vec![item.clone()])));
                match &mut value.shape {
                    Shape::List(kept) if is_readable => kept.push(item),
                    _ => has_lost_controller |= key.0 == "controllers",
                }
            }
            readable.push((key, value));
        }
        // A field that could not be read may be the version, misspelt.
        if lacks_version && !has_lost_field {
            self.read(&Node::new(document.span, Shape::Map(readable.clone())));
        }
        let knows_controllers = !has_lost_field && !has_lost_controller;
        self.check(&policy_of(readable, document.span), knows_controllers);
    }

    /// Whether a policy can be read that has only the top-level field `key`, with `value`. If not,
    /// notes the mistake.
    fn can_read(&mut self, key: &At<Scalar>, value: Node) -> bool {
        self.read(&policy_of(vec![(key.clone(), value)], key.span)).is_some()
    }

    /// Reads `node` as a policy, or else notes the mistake. Once there are too many mistakes, reads
    /// nothing.
    fn read(&mut self, node: &Node) -> Option<(file::Policy, Extract<'_>)> {
        if self.mistakes.len() >= MAX_ERRORS {
            return None;
        }
        let extract = Extract::new(self.source, node);
        let policy = extract.read().map_err(|mistake| self.mistakes.push(mistake)).ok()??;
        Some((policy, extract))
    }

    /// Notes the invalid values in `node`. If `knows_controllers` is false, a definition could not
    /// be read, so an unknown controller in a rule is not reported.
    fn check(&mut self, node: &Node, knows_controllers: bool) {
        let Some((policy, extract)) = self.read(node) else { return };
        let Err(errors) = compile::document("", &extract.source, &policy, built_in()) else {
            return;
        };
        let certain = (errors.0.into_iter())
            .filter(|error| knows_controllers || error.nature() != Nature::UnknownIdentity);
        let traced: Vec<_> = certain.map(|error| extract.trace(error)).collect();
        self.mistakes.extend(traced);
    }
}

/// A policy with these top-level fields, and with `version: 1` if they have no version.
fn policy_of(mut fields: Vec<Pair>, span: Span) -> Node {
    if fields.iter().all(|(key, _)| key.0 != VERSION) {
        let key = At { value: Scalar(VERSION.into()), span };
        fields.push((key, Node::new(span, Shape::Text("1".into()))));
    }
    Node::new(span, Shape::Map(fields))
}
