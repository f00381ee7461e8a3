//! Compiling `match` and `except`, and the patterns and selectors in them.

use super::affinity::About;
use super::{Compiler, NO_VARIABLES_HERE, advice_on, list};
use crate::engine::kubernetes::{Requirement, Selector, Syntax};
use crate::engine::pattern::{Glob, Pattern};
use crate::engine::policy::file::{self, Globs};
use crate::engine::policy::matcher::OwnerMatch;
use crate::engine::policy::variable::{Piece, is_template, pieces};
use crate::engine::policy::{Attribute, Condition, Expression, Match};
use crate::engine::text::{quoted, suggestion};
use crate::engine::yaml::Span;

impl Compiler<'_> {
    pub(super) fn matcher(&mut self, written: &file::Match) -> Match {
        let mut conditions = Vec::new();
        for (attribute, globs) in patterns(written) {
            let pattern = match attribute {
                Attribute::Namespace => self.namespace_pattern(globs),
                Attribute::Resource => self.resource_pattern(globs),
                // Kubernetes spells operating systems in lower case, and people do not.
                _ => self.pattern(globs, attribute == Attribute::Os),
            };
            conditions.push(Condition::Attribute(attribute, pattern));
        }
        for (os, span) in written.os.iter().flat_map(|globs| self.words(globs)).collect::<Vec<_>>()
        {
            self.check_os(&Glob::new(&os.to_lowercase()), span);
        }
        conditions.extend(self.selector(written.pod_selector.as_ref()).map(Condition::PodLabels));
        for (key, globs) in self.entries(written.annotations.as_ref()) {
            conditions.push(Condition::Annotation(
                self.name(key, Syntax::AnnotationKey),
                self.text_pattern(globs),
            ));
        }
        conditions
            .extend(self.selector(written.node_selector.as_ref()).map(Condition::NodeSelector));
        conditions.extend(written.selects_nodes.map(Condition::SelectsNodes));
        conditions.extend(written.host_network.map(Condition::HostNetwork));
        let namespace = self.selector(written.namespace_selector.as_ref());
        conditions.extend(namespace.map(Condition::NamespaceLabels));
        if let Some(owner) = &written.owner {
            conditions.push(Condition::Owner(Box::new(self.owner(owner))));
        }
        if let Some(text) = &written.expression {
            match Expression::compile(text) {
                Ok(expression) => conditions.push(Condition::Expression(Box::new(expression))),
                Err(mistake) => self.error(text.span, mistake.message, mistake.help),
            }
        }
        Match(conditions.into())
    }

    /// Warns if `os` matches no operating system that a node can have.
    pub(super) fn check_os(&mut self, os: &Glob, span: Span) {
        const KNOWN: [&str; 2] = ["linux", "windows"];
        if !KNOWN.iter().any(|known| os.matches(known)) {
            let os = os.to_string();
            self.warn(span, format!("no node has the OS {}", quoted(&os)), suggestion(&os, KNOWN));
        }
    }

    fn owner(&mut self, written: &file::Owner) -> OwnerMatch {
        let owner = OwnerMatch {
            kind: written.kind.as_ref().map(|globs| self.pattern(globs, false)),
            name: written.name.as_ref().map(|globs| self.pattern(globs, false)),
            selector: self.selector(written.selector.as_ref()),
        };
        for (kind, span) in
            written.kind.iter().flat_map(|globs| self.words(globs)).collect::<Vec<_>>()
        {
            if kind.starts_with(|first: char| first.is_ascii_lowercase()) {
                let help = "write it as in a manifest, as in `CronJob`";
                self.error(span, format!("no owner has the kind {}", quoted(&kind)), help);
            }
        }
        if let (Some(kind), Some(_), Some(at)) = (&owner.kind, &owner.selector, &written.selector)
            && !["Job", "ReplicaSet"].iter().any(|looked_up| kind.matches(looked_up))
        {
            let message = "`owner.selector` sees only the labels of Jobs and ReplicaSets";
            self.error(
                at.span,
                message,
                "match this owner by `name`, or select its Job or ReplicaSet",
            );
        }
        owner
    }

    /// The globs of a pattern, whether it is written as one or as a list, each with its place.
    pub(super) fn words(&self, globs: &Globs) -> Vec<(String, Span)> {
        match globs.scalar(self.source) {
            Ok(text) => vec![(text.to_owned(), globs.span)],
            Err(words) => words.iter().map(|word| (word.to_string(), word.span)).collect(),
        }
    }

    /// Compiles a pattern of label or taint keys. Only a toleration's key `may_be_empty`.
    pub(super) fn key_pattern(&mut self, written: &Globs, may_be_empty: bool) -> Pattern {
        let globs = self.some_words(written).into_iter().map(|(text, span)| {
            let is_in_keys = |c: char| c.is_ascii_alphanumeric() || "-_./*?".contains(c);
            let message = format!("{} can match no key", quoted(&text));
            if is_template(&text) {
                self.warn(span, message, NO_VARIABLES_HERE);
            } else if (text.is_empty() && !may_be_empty) || !text.chars().all(is_in_keys) {
                let help =
                    "write each key alone, or a glob with `*` and `?`, as in `[pool, gpu-*]`";
                self.error(span, message, help);
            }
            Glob::new(&text)
        });
        Pattern(globs.collect())
    }

    /// Compiles a pattern of an annotation's value. That may be any text, even `$(date)`, so only
    /// a real variable gets a warning.
    fn text_pattern(&mut self, written: &Globs) -> Pattern {
        let globs = self.some_words(written).into_iter().map(|(text, span)| {
            if pieces(&text).into_iter().flatten().any(|piece| matches!(piece, Piece::Variable(_)))
            {
                let message = format!("{} has a variable, which is not filled in", quoted(&text));
                self.warn(span, message, NO_VARIABLES_HERE);
            }
            Glob::new(&text)
        });
        Pattern(globs.collect())
    }

    /// The globs of a pattern, as [`words`](Self::words) gives them. An empty list is an error.
    pub(super) fn some_words(&mut self, written: &Globs) -> Vec<(String, Span)> {
        let words = self.words(written);
        if words.is_empty() {
            self.error(
                written.span,
                "an empty list matches nothing",
                "add a name, or remove the field",
            );
        }
        words
    }

    /// Compiles a pattern of names, and reports the globs that no name can match.
    pub(super) fn pattern(&mut self, written: &Globs, lower_case: bool) -> Pattern {
        let globs = self.some_words(written).into_iter().map(|(mut text, span)| {
            if text.is_empty() {
                let help = "for workloads that lack this fact, use `except` with \"*\"";
                self.error(span, "an empty pattern matches nothing", help);
            } else if text.contains([',', ' ', '“', '”', '‘', '’']) {
                let help = "write a list as `[a, b]`, and use straight quotes";
                self.error(span, format!("{} can match no name", quoted(&text)), help);
            }
            if text.contains(['[', '{', '|', '^']) {
                let help = "a glob knows only `*` and `?`; list the names instead";
                self.error(span, format!("{} can match no name", quoted(&text)), help);
            }
            if let Some(name) = text.strip_prefix('!') {
                let message =
                    format!("{} excludes nothing: `!` has no meaning in a pattern", quoted(&text));
                self.warn(
                    span,
                    message,
                    format!("to leave out {}, name it under `except`", quoted(name)),
                );
            }
            if is_template(&text) {
                self.warn(span, format!("{} can match no name", quoted(&text)), NO_VARIABLES_HERE);
            }
            if lower_case {
                text.make_ascii_lowercase();
            }
            Glob::new(&text)
        });
        Pattern(globs.collect())
    }

    /// Compiles a label selector. `None` if it is absent or selects everything.
    pub(super) fn selector(&mut self, written: Option<&file::Selector>) -> Option<Selector> {
        let written = written?;
        let selector = match written.scalar(self.source) {
            Ok(text) => self.selector_string(text, written.span)?,
            Err(fields) => {
                let labels = self.labels(fields.match_labels.as_ref()).into_iter();
                let mut all: Vec<_> = labels.map(|(k, v)| Requirement::equals(k, v)).collect();
                all.extend(self.requirements(list(&fields.match_expressions), About::ObjectLabel));
                Selector(all.into())
            }
        };
        (!selector.0.is_empty()).then_some(selector)
    }

    fn selector_string(&mut self, text: &str, span: Span) -> Option<Selector> {
        let help = "write it as for `kubectl -l`, as in `app=web,tier in (a,b),!canary`";
        if !self.selectors.contains_key(&span) {
            let parsed = text
                .parse()
                .map_err(|error| self.error(span, format!("{error}"), advice_on(text, help)));
            self.selectors.insert(span, parsed.ok());
        }
        self.selectors[&span].clone()
    }
}

/// The fields of `written` that hold a pattern, with the cheapest to judge first.
pub(super) fn patterns(written: &file::Match) -> impl Iterator<Item = (Attribute, &Globs)> {
    let fields = [
        (Attribute::Controller, &written.controller),
        (Attribute::Component, &written.component),
        (Attribute::Shard, &written.shard),
        (Attribute::Build, &written.build),
        (Attribute::Run, &written.run),
        (Attribute::Namespace, &written.namespace),
        (Attribute::ServiceAccount, &written.service_account),
        (Attribute::Name, &written.name),
        (Attribute::PriorityClass, &written.priority_class_name),
        (Attribute::Os, &written.os),
        (Attribute::Container, &written.container),
        (Attribute::Image, &written.image),
        (Attribute::Resource, &written.resource),
    ];
    fields.into_iter().filter_map(|(attribute, globs)| Some((attribute, globs.as_ref()?)))
}
