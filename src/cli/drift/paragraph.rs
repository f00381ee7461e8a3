//! What the paragraphs of the text report share. Each paragraph is about one owner.

use std::fmt::{self, Display, Formatter};

use crate::cli::output::{BOLD, DIM};
use crate::engine::analysis::drift::TopOwner;
use crate::engine::text::printable;

/// The Pods that are listed for one owner, which may have thousands. `-o json` lists them all.
pub const PODS_SHOWN: usize = 10;

pub fn write_heading(
    f: &mut Formatter,
    namespace: &str,
    owner: &TopOwner,
    remark: impl Display,
) -> fmt::Result {
    let (kind, name, remark) = (printable(&owner.kind), printable(&owner.name), printable(remark));
    writeln!(f, "{BOLD}{kind} {namespace}/{name}{BOLD:#} {DIM}({remark}){DIM:#}")
}
