//! Warnings about names that are valid in a policy, but that cannot do there what they seem to.

use super::{Compiler, given};
use crate::engine::kubernetes::{Labels, RENAMED, Syntax};
use crate::engine::pattern::Pattern;
use crate::engine::policy::file::{self, Globs};
use crate::engine::text::quoted;

impl Compiler<'_> {
    /// Compiles a pattern of namespaces.
    pub(super) fn namespace_pattern(&mut self, written: &Globs) -> Pattern {
        let help = "a namespace's name has only lower-case letters, digits and `-`";
        self.pattern_of(written, "namespace", help, |glob| {
            Syntax::DnsLabel.allows(&example_of(glob))
        })
    }

    /// Compiles a pattern of the names of resources.
    pub(super) fn resource_pattern(&mut self, written: &Globs) -> Pattern {
        let help = "write `cpu`, `memory`, `ephemeral-storage`, `hugepages-*`, or a name with its domain, as in `nvidia.com/gpu`";
        self.pattern_of(written, "resource", help, |glob| {
            // A wildcard may stand for a domain and its slash.
            let is_known = glob.contains(['/', '*', '?'])
                || glob.starts_with("hugepages-")
                || ["cpu", "memory", "ephemeral-storage"].contains(&glob);
            is_known && Syntax::LabelKey.allows(&example_of(glob))
        })
    }

    /// Compiles a pattern, and warns of each glob that cannot match a `noun`.
    fn pattern_of(
        &mut self,
        written: &Globs,
        noun: &str,
        help: &str,
        can_match: fn(&str) -> bool,
    ) -> Pattern {
        let reported = self.errors.len() + self.warnings.len();
        let pattern = self.pattern(written, false);
        if self.errors.len() + self.warnings.len() == reported {
            for (glob, span) in self.words(written).into_iter().filter(|(glob, _)| !can_match(glob))
            {
                self.warn(span, format!("{} can match no {noun}", quoted(&glob)), help);
            }
        }
        pattern
    }

    /// Warns if the rule's `selector` gives one label two values, under its two names.
    pub(super) fn check_renamed_labels(&mut self, rule: &file::Rule, selector: &Labels) {
        for (deprecated, current) in RENAMED {
            if selector
                .get(deprecated)
                .zip(selector.get(current))
                .is_some_and(|(old, new)| old != new)
            {
                let message =
                    format!("no node has different values in `{deprecated}` and `{current}`");
                self.warn(rule.name.span, message, format!("keep only `{current}`"));
            }
        }
    }

    /// Warns of an owner whose Pods are never placed, and of a priority class that some clusters
    /// refuse.
    pub(super) fn check_reach(&mut self, rule: &file::Rule) {
        let kinds = rule.r#match.iter().filter_map(|written| written.owner.as_ref()?.kind.as_ref());
        for (kind, span) in kinds.flat_map(|kinds| self.words(kinds)).collect::<Vec<_>>() {
            if kind == "DaemonSet" {
                let message =
                    format!("rule {} never applies to a DaemonSet's Pods", quoted(&rule.name));
                self.warn(
                    span,
                    message,
                    "podplacer leaves them alone, so put the values in the DaemonSet itself",
                );
            }
        }
        if let Some(class) =
            given(rule.priority_class_name.as_ref()).filter(|class| class.starts_with("system-"))
        {
            let message = format!(
                "GKE refuses Pods of the priority class {} outside kube-system",
                quoted(class)
            );
            self.warn(class.span, message, "create a priority class of your own");
        }
    }
}

/// One name that `glob` matches.
fn example_of(glob: &str) -> String {
    glob.replace(['*', '?'], "a")
}
