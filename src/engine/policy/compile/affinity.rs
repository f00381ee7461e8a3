//! Compiles a rule's node affinity, and the requirements that affinities and label selectors share.

use std::sync::Arc;

use super::{Compiler, list};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{
    MAX_TERMS, Operator, Preference, Required, Requirement, Syntax, Term,
};
use crate::engine::policy::file::{self, REQUIREMENT_OPERATORS};
use crate::engine::text::quoted;
use crate::engine::yaml::At;

/// What a requirement is about, which decides the operators and values that it may use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum About {
    ObjectLabel,
    NodeLabel,
    NodeField,
}

impl Compiler<'_> {
    pub(super) fn affinity(&mut self, written: &file::NodeAffinity) -> Vec<Setting> {
        let mut settings = Vec::new();
        if let Some(required) = &written.required {
            let terms = list(&required.node_selector_terms);
            if required.node_selector_terms.is_some() && terms.is_empty() {
                let help = "add a term, or remove the required affinity";
                self.error(required.span, "`nodeSelectorTerms` is empty, which no node fits", help);
            } else if let Some(term) = terms.get(MAX_TERMS) {
                let message = format!("the affinity is over the limit of {MAX_TERMS} terms");
                self.error(term.span, message, "list several values in one `In` requirement");
            } else if !terms.is_empty() {
                let terms: Vec<_> = terms.iter().map(|term| self.term(term)).collect();
                settings.push(Setting::Required(Arc::new(Required::from(terms))));
            }
        }
        for file::Preference { weight, preference } in list(&written.preferred) {
            let weight = self.number("weight", weight, 100);
            let preference =
                Preference { weight, preference: self.term(preference), ..Preference::default() };
            settings.push(Setting::Preferred(preference.into()));
        }
        settings
    }

    fn term(&mut self, written: &At<file::Term>) -> Term {
        let term = Term {
            match_expressions: self
                .requirements(list(&written.match_expressions), About::NodeLabel),
            match_fields: self.requirements(list(&written.match_fields), About::NodeField),
            ..Term::default()
        };
        if term.is_empty() {
            let help = "give it `matchExpressions`, or remove it";
            self.error(written.span, "an empty term matches no node", help);
        }
        term
    }

    pub(super) fn requirements(
        &mut self,
        written: &[file::Requirement],
        about: About,
    ) -> Vec<Requirement> {
        written.iter().map(|requirement| self.requirement(requirement, about)).collect()
    }

    fn requirement(&mut self, written: &file::Requirement, about: About) -> Requirement {
        use Operator::{DoesNotExist, Exists, Gt, In, Lt, NotIn};
        let (operators, syntax): (&[Operator], _) = match about {
            About::NodeField => (&[In, NotIn], Syntax::DnsSubdomain),
            About::ObjectLabel => (&[In, NotIn, Exists, DoesNotExist], Syntax::LabelValue),
            About::NodeLabel => (&[In, NotIn, Exists, DoesNotExist, Gt, Lt], Syntax::LabelValue),
        };
        let key = self.name(&written.key, Syntax::LabelKey);
        if about == About::NodeField && key != "metadata.name" {
            let message = format!("`matchFields` cannot read {}", quoted(&key));
            self.error(written.key.span, message, "use `metadata.name`, or `matchExpressions`");
        }
        let values: Arc<[_]> =
            list(&written.values).iter().map(|word| self.value(word, syntax)).collect();
        let names = &REQUIREMENT_OPERATORS[..operators.len()];
        let Some(operator) = self.choice(&written.operator, names, operators) else {
            return Requirement::new(key, In, values);
        };
        let (suits, wanted) = match operator {
            In | NotIn if about == About::NodeField => (values.len() == 1, "one node name"),
            In | NotIn => (!values.is_empty(), "at least one value"),
            Exists | DoesNotExist => (values.is_empty(), "no values"),
            Gt | Lt | Operator::Other(_) => (
                matches!(list(&written.values), [only] if self.sample(only).parse::<i64>().is_ok()),
                "one whole number",
            ),
        };
        if !suits {
            let message = format!("`{operator:?}` takes {wanted}");
            self.error(written.operator.span, message, "change `values`, or the operator");
        }
        Requirement::new(key, operator, values)
    }
}
