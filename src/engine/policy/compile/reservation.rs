//! Checks a reservation as it is written, and compiles it.

use super::{Compiler, given, list};
use crate::engine::kubernetes::Syntax;
use crate::engine::policy::file::{self, MODES, Word};
use crate::engine::policy::reservation::{Allowance, Reservation, is_value_character};
use crate::engine::policy::variable::{Piece, is_template, pieces};
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::Span;

/// The most variables in one allowed value. Each makes the generated expression one level deeper.
const MAX_VARIABLES: usize = 16;

/// The taints that Kubernetes itself makes Pods tolerate. Every Pod gets the first two, and a
/// DaemonSet's Pods get the rest.
const TOLERATED_BY_KUBERNETES: [&str; 7] = [
    "not-ready",
    "unreachable",
    "disk-pressure",
    "memory-pressure",
    "pid-pressure",
    "unschedulable",
    "network-unavailable",
];

impl Compiler<'_> {
    pub(super) fn reservations(&mut self, written: &[file::Reservation]) -> Vec<Reservation> {
        self.unique("reservation", written.iter().map(|reservation| &reservation.name));
        written.iter().map(|reservation| self.reservation(reservation)).collect()
    }

    fn reservation(&mut self, written: &file::Reservation) -> Reservation {
        let (taint, value) = self.taint(&written.taint);
        let entries = list(&written.allow).iter();
        Reservation {
            name: self.name(&written.name, Syntax::DnsLabel),
            span: written.name.span,
            allow: entries.map(|entry| self.allowance(entry, value.as_ref())).collect(),
            taint,
            value,
            accept_refusals: written
                .accept_refusals
                .as_ref()
                .map(|globs| self.namespace_pattern(globs)),
            audit: given(written.mode.as_ref())
                .and_then(|mode| self.choice(mode, &MODES, &[false, true]))
                .unwrap_or(false),
        }
    }

    /// Splits the reserved taint into its key and, if only one value is reserved, that value.
    fn taint(&mut self, written: &Word) -> (Text, Option<Text>) {
        let (key, value) = written
            .split_once('=')
            .map_or((written.0.as_str(), None), |(key, value)| (key, Some(value)));
        let builtin = key.strip_prefix("node.kubernetes.io/");
        if written.contains(':') {
            let message = format!("{} is more than a taint's key and value", quoted(written));
            self.error(written.span, message, "leave out the effect: a reservation holds for all");
        } else if builtin.is_some_and(|name| TOLERATED_BY_KUBERNETES.contains(&name)) {
            let message = format!("Kubernetes itself gives Pods a toleration for {}", quoted(key));
            self.error(written.span, message, "reserve nodes by a taint of your own");
        } else if let Some(value) = value.filter(|value| !Syntax::LabelValue.allows(value)) {
            let message = format!("{} is not a taint's value", quoted(value));
            self.error(written.span, message, "write one literal value, or the key alone for all");
        } else {
            self.check_syntax(written, key, Syntax::LabelKey);
        }
        (key.into(), value.map(Text::from))
    }

    /// Compiles one entry of `allow`. `reserved` is the reservation's value, if it has only one.
    fn allowance(&mut self, written: &file::AllowEntry, reserved: Option<&Text>) -> Allowance {
        let values = self.some_words(&written.value);
        let errors_before = self.errors.len();
        let namespace_selector = self.selector(written.namespace_selector.as_ref());
        if let (Some(blank), None) = (&written.namespace_selector, &namespace_selector)
            && self.errors.len() == errors_before
        {
            self.error(
                blank.span,
                "an empty `namespaceSelector` would allow every namespace",
                "fill it in, or remove it if that is meant",
            );
        }
        let entry = Allowance {
            values: values
                .into_iter()
                .filter_map(|(text, span)| self.allowed_value(&text, span))
                .collect(),
            namespace: written.namespace.as_ref().map(|globs| self.namespace_pattern(globs)),
            namespace_selector,
            group: written.group.as_ref().map(|group| self.group(group)),
        };
        if let Some(value) = reserved.filter(|value| !entry.may_give(value)) {
            let message = format!("this entry has no effect: only {} is reserved", quoted(value));
            let help = "every other value is free, so allow that one, or remove the entry";
            self.warn(written.value.span, message, help);
        }
        entry
    }

    fn group(&mut self, group: &Word) -> Text {
        let holds_controllers = group.0 == "system:authenticated"
            || group.split(':').take(2).eq(["system", "serviceaccounts"]);
        if group.trim().is_empty() {
            let help = "fill it in, or remove it if everyone is meant";
            self.error(group.span, "an empty `group` would allow everyone", help);
        } else if holds_controllers {
            let message = format!("the group {} would allow everyone", quoted(group));
            let help = "controllers create everyone's Pods, so name a group of people";
            self.error(group.span, message, help);
        } else if group.contains('*') || is_template(group) {
            let message = format!("the group {} is taken literally", quoted(group));
            self.warn(group.span, message, "write one entry for each group");
        }
        group.0.clone()
    }

    /// Checks a pattern of allowed values. Returns `None` if no taint's value can match it.
    fn allowed_value(&mut self, text: &str, span: Span) -> Option<Text> {
        let pieces =
            pieces(text).map_err(|error| self.error(span, error.to_string(), error.help())).ok()?;
        if pieces.iter().filter(|piece| matches!(piece, Piece::Variable(_))).count() > MAX_VARIABLES
        {
            self.error(
                span,
                format!("the value is over the limit of {MAX_VARIABLES} variables"),
                "use fewer",
            );
        }
        let mut can_match = true;
        for piece in pieces {
            match piece {
                Piece::Text(text) => {
                    can_match &= text.chars().all(|c| is_value_character(c) || "*?".contains(c))
                }
                Piece::Variable(variable) if !variable.is_of_namespace() => {
                    let help = "use `$(namespace)`, `$(namespace.labels.KEY)` or `$(namespace.annotations.KEY)`";
                    self.error(
                        span,
                        format!("a reservation cannot use {variable}, which a Pod can choose"),
                        help,
                    );
                }
                Piece::Variable(_) => {}
            }
        }
        if !can_match {
            let help = "a value has letters, digits, `-`, `_` and `.`, and a glob adds `*` and `?`; a variable is `$(namespace)`, and a list `[a, b]`";
            self.warn(span, format!("{} can match no taint's value", quoted(text)), help);
        }
        // A run of stars is one star, and must count as "any value" wherever that is asked.
        let is_any = !text.is_empty() && text.chars().all(|c| c == '*');
        can_match.then(|| if is_any { "*" } else { text }.into())
    }
}
