//! Reads objects from the cluster, one at a time or in pages.

mod classes;
mod lists;
mod objects;
mod pages;
mod parse;
mod storage;
mod templates;

pub use lists::UNFINISHED;
pub use pages::Pages;
pub use parse::{parse, workload};
pub use storage::ClaimOrVolume;
pub use templates::WorkloadTemplate;
