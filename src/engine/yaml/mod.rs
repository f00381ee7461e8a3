//! Reading users' YAML and JSON files, with errors that point at the line.

mod diagnostic;
mod encoding;
mod errors;
pub mod kubectl;
mod mend;
mod several;
mod source;
mod spanned;
pub mod tree;
mod unused;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

pub use diagnostic::{Diagnostic, Diagnostics, Nature};
pub use encoding::replaced_bytes;
pub use mend::Mender;
pub use several::OneOrList;
pub use source::{Excerpt, Place, Source, Span};
pub use spanned::{At, Entries, Scalar, ScalarOr};
pub use unused::{list_or_empty, map_or_empty};

/// Each takes memory, and an alias can repeat one mistake a hundred thousand times.
pub const MAX_ERRORS: usize = 1000;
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
    read_within(source, &mut Allowance::default())
}

pub fn read_within<T: DeserializeOwned>(
    source: &Arc<Source>,
    allowance: &mut Allowance,
) -> Result<Vec<T>, Diagnostic> {
    parse(source, DuplicateKeyPolicy::Error, allowance).map_err(|it| errors::explain(source, &it))
}

/// Of a repeated key the last counts, as it does for Helm.
pub fn read_leniently<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    parse(source, DuplicateKeyPolicy::LastWins, &mut Allowance::default())
        .map_err(|error| errors::explain(source, &error))
}

fn parse<T: DeserializeOwned>(
    source: &Source,
    duplicates: DuplicateKeyPolicy,
    allowance: &mut Allowance,
) -> Result<Vec<T>, serde_saphyr::Error> {
    // A big file without aliases, such as a cluster's Pods, costs no more than its size.
    let (own_nodes, own_bytes) = (source.text().len() / 2, source.text().len());
    let (nodes, bytes) = (own_nodes + allowance.nodes, own_bytes + allowance.bytes);
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        duplicate_keys: duplicates,
        // Each number's spelling comes from the source, so `4321e987` need not fit in a float.
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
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
    documents
}
