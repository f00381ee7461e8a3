//! Compiles controller definitions.

use super::{Compiler, given, list};
use crate::engine::kubernetes::Syntax;
use crate::engine::pattern::Glob;
use crate::engine::policy::{Component, Condition, Controller, ValueSource, file};
use crate::engine::text::quoted;
use crate::engine::yaml::At;

impl Compiler<'_> {
    pub(super) fn controllers(&mut self, written: &[file::Controller]) -> Vec<Controller> {
        written.iter().map(|controller| self.controller(controller)).collect()
    }

    fn controller(&mut self, written: &file::Controller) -> Controller {
        if written.components.is_empty() {
            let message = format!("controller {} has no components", quoted(&written.name));
            self.error(written.name.span, message, "add one, with a `name` and a `match`");
        }
        Controller {
            name: self.name(&written.name, Syntax::DnsLabel),
            components: written
                .components
                .iter()
                .map(|component| self.component(component))
                .collect(),
            shard: self.sources(list(&written.shard)),
            build: self.sources(list(&written.build)),
            run: self.sources(list(&written.run)),
            patch_jobs: written.patch_jobs.unwrap_or(true),
            strict_tolerations: written.strict_tolerations.unwrap_or(false),
            is_built_in: false,
        }
    }

    fn component(&mut self, written: &file::Component) -> Component {
        let matcher = self.matcher(&written.r#match);
        let span = written.r#match.span;
        let out_of_reach = matcher.conditions().iter().find(|condition| match condition {
            Condition::Attribute(attribute, _) => attribute.is_identity(),
            Condition::Expression(_) => true,
            other => other.needs_cluster(),
        });
        if let Some(condition) = out_of_reach {
            let message =
                format!("a controller definition cannot match on `{}`", condition.field());
            self.error(
                span,
                message,
                "identity comes from the Pod alone; use this field in a rule",
            );
        }
        if matcher.conditions().is_empty() {
            let help = "give it a condition; `namespace: \"*\"` claims them all on purpose";
            self.error(span, "this component would claim every workload", help);
        }
        Component { name: self.name(&written.name, Syntax::DnsLabel), matcher }
    }

    fn sources(&mut self, written: &[At<file::ValueSource>]) -> Vec<ValueSource> {
        written.iter().filter_map(|source| self.value_source(source)).collect()
    }

    fn value_source(&mut self, written: &At<file::ValueSource>) -> Option<ValueSource> {
        let fields =
            [&written.label, &written.annotation, &written.env, &written.flag, &written.key];
        Some(match fields.map(|word| given(word.as_ref())) {
            [Some(key), None, None, None, None] => {
                ValueSource::Label(self.name(key, Syntax::LabelKey))
            }
            [None, Some(key), None, None, None] => {
                ValueSource::Annotation(self.name(key, Syntax::LabelKey))
            }
            [None, None, Some(name), None, None] => ValueSource::Env(name.0.clone()),
            [None, None, None, Some(flag), key] => {
                if !flag.starts_with('-') || flag.contains(['=', ' ']) {
                    let message = format!("{} is not a flag", quoted(flag));
                    self.error(
                        flag.span,
                        message,
                        "write it with its dashes and no value: `--shard`",
                    );
                }
                ValueSource::Flag { flag: flag.0.clone(), key: key.map(|key| Glob::new(key)) }
            }
            _ => {
                let message = "a source takes one of `label`, `annotation`, `env` and `flag`";
                self.error(
                    written.span,
                    message,
                    "list one source an entry; `key` goes with `flag`",
                );
                return None;
            }
        })
    }
}
