//! `podplacer schema`.

use super::{Exit, output};
use crate::engine::policy;

pub const EXAMPLES: &str = "\
Examples:
  podplacer schema > policy.schema.json

An editor with the YAML language server uses it for a policy that starts with this line:
  # yaml-language-server: $schema=policy.schema.json";

pub fn run() -> anyhow::Result<Exit> {
    output::print(serde_json::to_string_pretty(&policy::schema())? + "\n")?;
    Ok(Exit::Clean)
}
