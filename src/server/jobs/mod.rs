//! The optional work that a replica does beside its reviews.

mod drift;
mod fallback;
mod report;

pub use drift::{Counter, DriftCount};
pub use fallback::{FallbackKeeper, FallbackNames};
pub use report::{Reporter, certificate_notice};
