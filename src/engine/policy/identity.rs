//! A workload's identity: the controller that it belongs to, and its shard, build and run. The
//! identity is read from the Pod alone, so it costs no look-up.

use std::fmt::{self, Display};

use super::subject::Identified;
use super::{Attribute, Component, Controller, Document, Subject, ValueSource};
use crate::engine::kubernetes::{Operator, Selector};
use crate::engine::text::{Text, joined};

pub struct Identity<'p> {
    pub controller: &'p Controller,
    /// The component that matched. Its `matcher` shows why the workload has this identity.
    pub component: &'p Component,
    /// The shard, build and run, as far as the workload has them.
    pub details: Vec<Found<'p>>,
}

/// A workload's shard, build or run, with the source that it was read from.
pub struct Found<'p> {
    pub attribute: Attribute,
    /// The values that were read. There are several for a controller that serves `key in (a,b)`.
    pub values: Vec<Text>,
    pub source: &'p ValueSource,
}

impl<'p> Identity<'p> {
    /// The identity that `subject` gets from the first of the document's controllers that has a
    /// matching component.
    pub fn of(document: &'p Document, subject: &Subject) -> Option<Self> {
        let (controller, component) = document.controllers().find_map(|controller| {
            let mut components = controller.components.iter();
            Some((
                controller,
                components.find(|component| component.matcher.holds(subject) == Ok(true))?,
            ))
        })?;
        let details = [Attribute::Shard, Attribute::Build, Attribute::Run].into_iter().filter_map(
            |attribute| {
                controller.sources(attribute).iter().find_map(|source| {
                    let values = read(source, subject);
                    (!values.is_empty()).then_some(Found { attribute, values, source })
                })
            },
        );
        Some(Self { controller, component, details: details.collect() })
    }

    /// Shows the identity for the log, which may hold nothing from a Pod's environment or
    /// arguments.
    pub fn redacted(&self) -> impl Display {
        fmt::from_fn(|f| {
            write!(f, "{}/{}", self.controller.name, self.component.name)?;
            self.details.iter().try_for_each(|Found { attribute, values, source }| {
                if self.is_private(*attribute) {
                    write!(f, " {}=<{source}>", attribute.field())
                } else {
                    write!(f, " {}={}", attribute.field(), joined(values, ","))
                }
            })
        })
    }
}

impl Identified for Identity<'_> {
    /// A value from the environment or a flag is private, unless a built-in controller reads it.
    /// The flags that those read hold only labels, which are public.
    fn is_private(&self, attribute: Attribute) -> bool {
        let mut found = self.details.iter().filter(|found| found.attribute == attribute);
        found.any(|found| matches!(found.source, ValueSource::Env(_) | ValueSource::Flag { .. }))
            && !self.controller.is_built_in()
    }

    fn values(&self, attribute: Attribute) -> &[Text] {
        match attribute {
            Attribute::Controller => std::slice::from_ref(&self.controller.name),
            Attribute::Component => std::slice::from_ref(&self.component.name),
            _ => self
                .details
                .iter()
                .find(|found| found.attribute == attribute)
                .map_or(&[], |found| &found.values),
        }
    }
}

/// The values that `source` finds in the workload, without empty ones.
fn read(source: &ValueSource, Subject { workload, own, .. }: &Subject) -> Vec<Text> {
    let non_empty = |value: &Text| !value.is_empty();
    let one = |value: Option<Text>| value.filter(non_empty).into_iter().collect::<Vec<_>>();
    let mut containers = workload.containers.iter();
    match source {
        ValueSource::Label(key) => one(workload.labels.get(key).cloned()),
        ValueSource::Annotation(key) => one(own.annotations.get(key).cloned()),
        ValueSource::Env(name) => {
            one(containers.find_map(|container| container.env(name).filter(non_empty)))
        }
        ValueSource::Flag { flag, key } => {
            let values_in = |text: &str| match key {
                None => one(Some(text.into())),
                Some(key) => Selector::readable_parts(text)
                    .filter(|wanted| wanted.operator == Operator::In && key.matches(&wanted.key))
                    .flat_map(|wanted| wanted.values.to_vec())
                    .filter(non_empty)
                    .collect(),
            };
            // Of a repeated flag, the last counts, as it does for most programs.
            let found = containers.find_map(|container| {
                let words = container.command_line();
                flag_values(&words, flag).rev().map(values_in).find(|values| !values.is_empty())
            });
            found.unwrap_or_default()
        }
    }
}

/// The `v` of each `--flag=v` and `--flag v` in the command line `words`.
fn flag_values<'a>(words: &'a [String], flag: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(position, word)| match word.strip_prefix(flag)? {
        "" => words.get(position + 1).map(String::as_str).filter(|next| !next.starts_with("--")),
        rest => rest.strip_prefix('='),
    })
}
