//! Reservations.

use super::{Compiler, given, list};
use crate::engine::kubernetes::Syntax;
use crate::engine::policy::file::{self, MODES};
use crate::engine::policy::reservation::{Allowance, Reservation, is_value_character};
use crate::engine::policy::variable::{Piece, pieces};
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::Span;

/// Each makes the generated expression one level deeper.
const MAX_VARIABLES: usize = 16;

/// Every Pod gets the first two, and a DaemonSet's get the rest.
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
        let taint = &written.taint;
        if taint.contains(['=', ':']) {
            let help = "write the key alone, and its values under `allow`";
            self.error(taint.span, format!("{} is more than a taint's key", quoted(taint)), help);
        } else if taint
            .strip_prefix("node.kubernetes.io/")
            .is_some_and(|it| TOLERATED_BY_KUBERNETES.contains(&it))
        {
            let message =
                format!("Kubernetes itself gives Pods a toleration for {}", quoted(taint));
            self.error(taint.span, message, "reserve nodes by a taint of your own");
        }
        Reservation {
            name: self.name(&written.name, Syntax::DnsLabel),
            span: written.name.span,
            taint: self.name(taint, Syntax::LabelKey),
            allow: list(&written.allow).iter().map(|it| self.allowance(it)).collect(),
            audit: given(written.mode.as_ref())
                .and_then(|it| self.choice(it, &MODES, &[false, true]))
                .unwrap_or(false),
        }
    }

    fn allowance(&mut self, written: &file::Allowance) -> Allowance {
        let values = self.some_words(&written.value);
        written.namespace.iter().for_each(|globs| self.refuse_variables(globs));
        let errors_before = self.errors.len();
        let namespace_selector = self.selector(written.namespace_selector.as_ref());
        if let (Some(blank), None) = (&written.namespace_selector, &namespace_selector)
            && self.errors.len() == errors_before
        {
            self.omission(
                blank.span,
                "an empty `namespaceSelector` would allow every namespace",
                "fill it in, or remove it if that is meant",
            );
        }
        Allowance {
            values: values
                .into_iter()
                .filter_map(|(text, span)| self.allowed_value(&text, span))
                .collect(),
            namespace: written.namespace.as_ref().map(|globs| self.pattern(globs, false)),
            namespace_selector,
        }
    }

    /// `None` for one that no taint's value can match.
    fn allowed_value(&mut self, text: &str, span: Span) -> Option<Text> {
        let pieces =
            pieces(text).map_err(|error| self.error(span, error.to_string(), error.help())).ok()?;
        if pieces.iter().filter(|it| matches!(it, Piece::Variable(_))).count() > MAX_VARIABLES {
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
