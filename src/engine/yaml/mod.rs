//! Reading users' YAML and JSON files, with errors that point at the line.

mod diagnostic;
mod encoding;
mod errors;
mod extract;
pub mod kubectl;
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
pub use extract::Extract;
pub use several::OneOrList;
pub use source::{Excerpt, Place, Source, Span};
pub use spanned::{At, Entries, Scalar, ScalarOr};
pub use unused::{list_or_empty, map_or_empty};

/// The most errors that are kept for one file. Each takes memory, and an alias can repeat one
/// mistake a hundred thousand times.
pub const MAX_ERRORS: usize = 1000;
const MAX_DEPTH: usize = 64;
/// The nodes that aliases may add to a file: enough for 20,000 rules to share a placement. With many
/// more, a small ConfigMap could run every replica out of memory.
const MAX_ALIASED_NODES: usize = 500_000;
/// The text that aliases may add to a file: about what [`MAX_ALIASED_NODES`] nodes of a real
/// placement hold. It needs a limit of its own because a long glob takes several times its size.
const MAX_ALIASED_MIB: usize = 4;

/// What aliases may still add to a file. The policies in one file's ConfigMaps share a budget.
#[derive(Clone, Copy)]
pub struct AliasBudget {
    nodes: usize,
    bytes: usize,
}

impl Default for AliasBudget {
    fn default() -> Self {
        Self { nodes: MAX_ALIASED_NODES, bytes: MAX_ALIASED_MIB << 20 }
    }
}

/// How the parser treats a repeated key and an unknown tag.
#[derive(Clone, Copy, PartialEq)]
enum Strictness {
    /// Both are errors.
    Strict,
    /// Of a repeated key the last counts. An unknown tag is an error.
    LastKeyWins,
    /// Both are passed on to the type that is read.
    AsWritten,
}

/// Reads every document in `source` that is not empty.
pub fn read<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    read_within(source, &mut AliasBudget::default())
}

/// Reads as [`read`] does, and takes what the aliases add out of `budget`.
pub fn read_within<T: DeserializeOwned>(
    source: &Arc<Source>,
    budget: &mut AliasBudget,
) -> Result<Vec<T>, Diagnostic> {
    parse(source, Strictness::Strict, budget).map_err(|error| errors::explain(source, &error))
}

/// Reads as [`read`] does, except that the last of a repeated key counts, as it does for Helm.
pub fn read_leniently<T: DeserializeOwned>(source: &Arc<Source>) -> Result<Vec<T>, Diagnostic> {
    parse(source, Strictness::LastKeyWins, &mut AliasBudget::default())
        .map_err(|error| errors::explain(source, &error))
}

fn parse<T: DeserializeOwned>(
    source: &Source,
    strictness: Strictness,
    budget: &mut AliasBudget,
) -> Result<Vec<T>, serde_saphyr::Error> {
    // The limits grow with the file, so that they stop only aliases, and never a cluster's Pods.
    let (own_nodes, own_bytes) = (source.text().len() / 2, source.text().len());
    let (nodes, bytes) = (own_nodes + budget.nodes, own_bytes + budget.bytes);
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        duplicate_keys: match strictness {
            Strictness::Strict => DuplicateKeyPolicy::Error,
            Strictness::LastKeyWins => DuplicateKeyPolicy::LastWins,
            Strictness::AsWritten => DuplicateKeyPolicy::PassThrough,
        },
        // Each number's spelling comes from the source, so `4321e987` need not fit in a float.
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // Manifests write file modes as `0644`.
        legacy_octal_numbers: true,
        // An unquoted selector such as `!canary` is a tag on nothing, which would select everything.
        reject_unsupported_tags: strictness != Strictness::AsWritten,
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
    budget.nodes = budget.nodes.min(nodes.saturating_sub(used_nodes));
    budget.bytes = budget.bytes.min(bytes.saturating_sub(used_bytes));
    documents
}
