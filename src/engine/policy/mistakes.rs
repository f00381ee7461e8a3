//! Every mistake in a file that does not load. Loading stops at the first that keeps it from being
//! read, which is all that a server needs to know.

use std::sync::Arc;

use super::load::{config_maps, load};
use super::{compile, file};
use crate::engine::yaml::tree::{Documents, Node};
use crate::engine::yaml::{Allowance, Diagnostic, Diagnostics, MAX_ERRORS, Mender, Nature, Source};

/// `first` is what loading `source` gave. It stands where there is nothing to add.
pub fn every_mistake(source: &Arc<Source>, first: Diagnostics) -> Diagnostics {
    if first.0.iter().any(|error| error.nature() == Nature::Excess) {
        return first;
    }
    let policies = match config_maps(source) {
        Ok(Some(embedded)) if !embedded.is_empty() => embedded,
        _ => vec![Ok(Arc::clone(source))],
    };
    let (mut mender, mut allowance) = (Mender::default(), Allowance::default());
    for policy in policies {
        let looked_over = policy.and_then(|it| look_over(&it, &mut allowance, &mut mender));
        mender.mistakes.extend(looked_over.err());
    }
    let (is_cut_short, mut all) = (mender.is_at_limit(), mender.mistakes);
    all.sort_by(|a, b| (a.place(), a.message()).cmp(&(b.place(), b.message())));
    // A mistake under an anchor is found again at each alias.
    all.dedup_by(|a, b| (a.place(), a.message()) == (b.place(), b.message()));
    all.truncate(MAX_ERRORS);
    if is_cut_short {
        let note = Diagnostic::warning(source, None, "there may be more mistakes than these");
        all.push(note.with_help("the search is at its limit: mend them, and run it again"));
    }
    if all.is_empty() { first } else { Diagnostics(all) }
}

/// The error is one that leaves nothing to read.
fn look_over(
    source: &Arc<Source>,
    allowance: &mut Allowance,
    mender: &mut Mender,
) -> Result<(), Diagnostic> {
    let documents: Vec<_> = Documents::new(source, allowance).collect::<Result<_, _>>()?;
    let is_manifest =
        |document: &Node| document.get("kind").is_some() && document.get("version").is_none();
    if documents.iter().all(|it| it.text().is_some()) || documents.iter().any(is_manifest) {
        // It is no policy at all, and a list of its unknown fields would not say so.
        return load("", source).map(drop).map_err(|mut errors| errors.0.swap_remove(0));
    }
    for document in &documents {
        if let Some(mended) = mender.mend::<file::Policy>(source, document)
            && let Err(errors) = compile::document("", &mended.source, &mended.value)
        {
            mender.mistakes.extend(errors.0.into_iter().filter_map(|error| mended.trace(error)));
        }
    }
    Ok(())
}
