//! The optional work that a replica does beside its reviews.

mod drift;
mod fallback;

pub use drift::{Counter, DriftCount};
pub use fallback::{FallbackKeeper, FallbackNames};
