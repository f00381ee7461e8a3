//! Whether the API server can take all the reservations together, as one admission policy.

use std::sync::Arc;

use super::{AdmissionTarget, TooLarge, reservations};
use crate::engine::policy::{Document, Loaded};
use crate::engine::yaml::Diagnostic;

/// Fails if the reservations of `documents` and of `others` are together too large for the API
/// server. The error points at the last reservation in `documents`.
pub fn fit_together<'a>(
    documents: impl IntoIterator<Item = &'a Loaded>,
    others: &[Arc<Document>],
) -> Result<(), Diagnostic> {
    let (mut all, mut last) = (others.to_vec(), None);
    for Loaded { document, source, .. } in documents {
        all.push(Arc::clone(document));
        last = document.reservations.last().map(|reservation| (source, reservation.span)).or(last);
    }
    let Some((source, span)) = last else { return Ok(()) };
    reservations(&all.iter().collect(), &AdmissionTarget::default()).map(drop).map_err(
        |cause: TooLarge| {
            let error = Diagnostic::error(
                source,
                span,
                format!("the API server cannot take these reservations: {cause}"),
            );
            error.with_help(
                "let one entry stand for many, with a variable, a glob or a `namespaceSelector`",
            )
        },
    )
}
