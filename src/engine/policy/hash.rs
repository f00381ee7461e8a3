//! A short hash, for names and ids that every replica must work out alike.

use std::fmt::Write;

use aws_lc_rs::digest::{self, SHA256};

/// Sixteen hexadecimal digits that stand for `parts`.
pub fn short_hash(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> String {
    let mut whole = digest::Context::new(&SHA256);
    parts.into_iter().for_each(|part| whole.update(part.as_ref()));
    whole.finish().as_ref()[..8].iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
