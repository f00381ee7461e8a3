//! Reading users' YAML and JSON files, with errors that point at the line.

mod diagnostic;
mod errors;
mod several;
mod source;
mod spanned;
mod unused;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

pub use diagnostic::{Diagnostic, Diagnostics};
pub use several::OneOrList;
pub use source::{Source, Span};
pub use spanned::{At, Entries, Scalar, ScalarOr};
pub use unused::{list_or_empty, map_or_empty};

const MAX_DEPTH: usize = 64;
/// Written out in full, 4 MiB of policy holds fewer.
const MAX_NODES: usize = 2_000_000;
/// Enough for 20,000 rules to share a placement. Many more, and a small ConfigMap could run every
/// replica out of memory.
const MAX_ALIASED_NODES: usize = 500_000;

/// Every document in `source` that is not empty.
pub fn read<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    read_with(source, DuplicateKeyPolicy::Error, NonFiniteFloatPolicy::Reject)
}

/// Of a repeated key the last counts, as it does for Helm and kubectl. Charts do repeat labels.
pub fn read_leniently<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    read_with(source, DuplicateKeyPolicy::LastWins, NonFiniteFloatPolicy::Reject)
}

/// Strictly, for a `T` that takes each number's spelling from the source.
pub fn read_policy<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    read_with(source, DuplicateKeyPolicy::Error, NonFiniteFloatPolicy::PassThrough)
}

/// Leniently, for a `T` that takes each number's spelling from the source. So an image tag such as
/// `4321e987` need not fit in a float.
pub fn read_as_typed<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    read_with(source, DuplicateKeyPolicy::LastWins, NonFiniteFloatPolicy::PassThrough)
}

fn read_with<T: DeserializeOwned>(
    source: &Arc<Source>,
    duplicates: DuplicateKeyPolicy,
    overflows: NonFiniteFloatPolicy,
) -> Result<Vec<T>, Diagnostic> {
    // A big file without aliases, such as a cluster's Pods, costs no more than its size.
    let nodes = MAX_NODES.max(source.text().len() / 2);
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
            max_documents: nodes,
            max_aliases: nodes,
            max_merge_keys: nodes,
            // One anchor that thousands of rules share is ordinary.
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_multiple_with_options(source.text(), options)
        .map_err(|error| errors::explain(source, &error))
}
