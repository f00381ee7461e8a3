//! All that podplacer knows about placement, as pure code: no async, no I/O and no cluster client.
//! The engine asks its caller for the facts that it lacks, and answers with data.

// `.clippy.toml` lists the I/O and the clocks that these lints keep out of the engine.
#![forbid(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]

pub mod analysis;
pub mod cel;
pub mod fields;
pub mod json;
pub mod kubernetes;
pub mod pattern;
pub mod placement;
pub mod policy;
#[cfg(test)]
pub mod properties;
pub mod text;
pub mod yaml;
