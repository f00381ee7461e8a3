//! Where the policy comes from. Each source follows its edits, and hands them to the rollout.

pub mod config_maps;
pub mod files;
