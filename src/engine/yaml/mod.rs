//! Reading users' YAML and JSON files, with errors that point at the line.

mod diagnostic;
mod errors;
mod several;
mod source;
mod spanned;
mod unused;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

pub use diagnostic::{Diagnostic, Diagnostics};
pub use several::OneOrList;
pub use source::{Excerpt, Source, Span};
pub use spanned::{At, Entries, Scalar, ScalarOr};
pub use unused::{list_or_empty, map_or_empty};

const MAX_DEPTH: usize = 64;
/// Enough for 20,000 rules to share a placement. Many more, and a small ConfigMap could run every
/// replica out of memory.
const MAX_ALIASED_NODES: usize = 500_000;
/// What that many nodes hold in a real placement. A long glob takes several times its size.
const MAX_ALIASED_MIB: usize = 4;

/// What aliases may still add to a file. The files that are embedded in one share its allowance.
#[derive(Clone, Copy)]
pub struct Allowance {
    nodes: usize,
    bytes: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { nodes: MAX_ALIASED_NODES, bytes: MAX_ALIASED_MIB << 20 }
    }
}

/// Every document in `source` that is not empty.
pub fn read<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    read_with(
        source,
        DuplicateKeyPolicy::Error,
        NonFiniteFloatPolicy::Reject,
        &mut Allowance::default(),
    )
}

/// Of a repeated key the last counts, as it does for Helm and kubectl. Charts do repeat labels.
pub fn read_leniently<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    read_with(
        source,
        DuplicateKeyPolicy::LastWins,
        NonFiniteFloatPolicy::Reject,
        &mut Allowance::default(),
    )
}

/// Strictly, for a `T` that takes each number's spelling from the source.
pub fn read_policy<T: DeserializeOwned>(
    source: &Arc<Source>,
    allowance: &mut Allowance,
) -> Result<Vec<T>, Diagnostic> {
    read_with(source, DuplicateKeyPolicy::Error, NonFiniteFloatPolicy::PassThrough, allowance)
}

/// Leniently, for a `T` that takes each number's spelling from the source. So an image tag such as
/// `4321e987` need not fit in a float.
pub fn read_as_typed<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    read_with(
        source,
        DuplicateKeyPolicy::LastWins,
        NonFiniteFloatPolicy::PassThrough,
        &mut Allowance::default(),
    )
}

fn read_with<T: DeserializeOwned>(
    source: &Arc<Source>,
    duplicates: DuplicateKeyPolicy,
    overflows: NonFiniteFloatPolicy,
    allowance: &mut Allowance,
) -> Result<Vec<T>, Diagnostic> {
    // A big file without aliases, such as a cluster's Pods, costs no more than its size.
    let (own_nodes, own_bytes) = (source.text().len() / 2, source.text().len());
    let (nodes, bytes) = (own_nodes + allowance.nodes, own_bytes + allowance.bytes);
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        duplicate_keys: duplicates,
        non_finite_float_policy: overflows,
        legacy_octal_numbers: true,
        // Or an unquoted `!canary` would be a tag on nothing, and select everything.
        reject_unsupported_tags: true,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: nodes,
            max_events: 2 * nodes,
            max_total_scalar_bytes: bytes,
            max_recorded_anchor_bytes: bytes,
            max_documents: nodes,
            max_aliases: nodes,
            max_merge_keys: nodes,
            // One anchor that thousands of rules share is ordinary.
            enforce_alias_anchor_ratio: false,
        },
    };
    let used = Rc::new(Cell::new((0, 0)));
    let options = options.with_budget_report({
        let used = Rc::clone(&used);
        move |report| used.set((report.nodes, report.total_scalar_bytes))
    });
    let documents = serde_saphyr::from_multiple_with_options(source.text(), options);
    let (used_nodes, used_bytes) = used.get();
    allowance.nodes = allowance.nodes.min(nodes.saturating_sub(used_nodes));
    allowance.bytes = allowance.bytes.min(bytes.saturating_sub(used_bytes));
    documents.map_err(|error| errors::explain(source, &error))
}
