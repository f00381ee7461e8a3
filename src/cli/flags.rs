//! Flags, and parsers of flags, that several commands share.

use crate::labels::Selector;
use crate::labels::syntax::Syntax;

pub const DEFAULT_POLICY_SELECTOR: &str = "podplacer.io/policy=true";

/// The name of a Kubernetes object.
pub fn name(text: &str) -> Result<String, &'static str> {
    let syntax = Syntax::DnsSubdomain;
    if syntax.allows(text) { Ok(text.to_owned()) } else { Err(syntax.advice()) }
}

pub fn selector(text: &str) -> Result<Selector, String> {
    match text.parse::<Selector>() {
        Ok(selector) if selector.0.is_empty() => Err("it would select every ConfigMap".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}
