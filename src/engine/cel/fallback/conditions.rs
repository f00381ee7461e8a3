//! Translates a rule's `match` and `except` into CEL.

use super::naming::{Naming, only_value};
use super::words::Beyond;
use crate::engine::cel::syntax::{all, any, entry, matches, selects, string, strings};
use crate::engine::kubernetes::{
    DEFAULT_TOLERATIONS, NODE_SELECTOR, Operator, Requirement, Selector, image,
};
use crate::engine::pattern::{Glob, Pattern};
use crate::engine::policy::{Attribute, Condition, Match, Rule};
use crate::engine::text::Text;

/// One condition of a rule, as CEL.
pub struct Test {
    /// The CEL expression that is true when the condition holds.
    pub holds: String,
    /// The same condition as a look-up of exact values, if it can be written as one.
    pub lookup: Option<Lookup>,
}

/// A test that holds exactly when the CEL list `among` contains one of `values`. One table can
/// replace many tests of this form.
pub struct Lookup {
    pub among: String,
    pub values: Vec<Text>,
}

/// The CEL that decides whether one rule applies.
pub struct Tests {
    /// The rule applies only if all of these tests hold.
    pub needed: Vec<Test>,
    /// A CEL expression, and the reason for it. If the expression holds too, only podplacer's
    /// server can tell what the rule gives.
    pub doubt: Option<(String, Beyond)>,
}

impl Tests {
    pub fn of(rule: &Rule, naming: &Naming) -> Self {
        let (mut needed, mut doubts) = (tests(&rule.matcher, naming), Vec::new());
        for except in &rule.except {
            let holds = holds(except, naming);
            if let Some(why) = beyond(except) {
                doubts.push((format!("({holds})"), why));
            } else {
                needed.push(Test { holds: format!("!({holds})"), lookup: None });
            }
        }
        if rule.inherit_namespace {
            let keys = strings([NODE_SELECTOR, DEFAULT_TOLERATIONS]);
            let asks = format!(
                "{keys}.exists(key, key in namespaceObject.metadata.?annotations.orValue({{}}))"
            );
            doubts.push((asks, Beyond::NamespaceAnnotations));
        }
        if let Some(why) = beyond(&rule.matcher) {
            doubts = vec![("true".into(), why)];
        }
        let why = doubts.first().map(|(_, why)| *why);
        Self {
            needed,
            doubt: why.map(|why| (any(doubts.into_iter().map(|(doubt, _)| doubt)), why)),
        }
    }

    pub fn beyond(&self) -> Option<Beyond> {
        self.doubt.as_ref().map(|(_, why)| *why)
    }
}

/// A CEL expression for whether all the conditions of `matcher` hold. An `owner` condition is left
/// out, because CEL cannot look up owners. So is most of an expression, whose `object` is not the
/// API server's.
pub fn holds(matcher: &Match, naming: &Naming) -> String {
    all(each_holds(matcher, naming))
}

/// The CEL expressions that [`holds`] joins.
pub fn each_holds(matcher: &Match, naming: &Naming) -> Vec<String> {
    tests(matcher, naming).into_iter().map(|test| test.holds).collect()
}

/// Why the fallback can judge only some of the conditions of `matcher`, if that is so.
fn beyond(matcher: &Match) -> Option<Beyond> {
    matcher.conditions().iter().find_map(|condition| match condition {
        Condition::Owner(_) => Some(Beyond::Owner),
        Condition::Expression(_) => Some(Beyond::Expression),
        _ => None,
    })
}

fn tests(matcher: &Match, naming: &Naming) -> Vec<Test> {
    let plain = |holds| vec![Test { holds, lookup: None }];
    let each = matcher.conditions().iter().flat_map(|condition| match condition {
        Condition::Attribute(attribute, pattern) => vec![of_attribute(*attribute, pattern, naming)],
        Condition::PodLabels(selector) => of_labels("variables.labels", selector),
        Condition::NodeSelector(selector) => of_labels("variables.ownSelector", selector),
        Condition::NamespaceLabels(selector) => of_labels("variables.namespaceLabels", selector),
        Condition::Annotation(key, pattern) => {
            vec![any_of(&entry("variables.annotations", key), pattern)]
        }
        Condition::SelectsNodes(wanted) => plain(format!("variables.selectsNodes == {wanted}")),
        Condition::HostNetwork(wanted) => {
            plain(format!("variables.spec.?hostNetwork.orValue(false) == {wanted}"))
        }
        Condition::Expression(expression) => {
            let has = |field| plain(format!("variables.spec[?{}].hasValue()", string(field)));
            expression.needed_field.as_deref().map(has).unwrap_or_default()
        }
        Condition::Owner(_) => vec![],
    });
    each.collect()
}

fn of_attribute(attribute: Attribute, pattern: &Pattern, naming: &Naming) -> Test {
    let values = naming.values_of_attribute(attribute);
    let on_hub = pattern.0.iter().filter(|glob| glob.starts_with(image::DOCKER_HUB));
    let on_hub = Pattern(on_hub.cloned().collect());
    if let Some(value) = only_value(attribute) {
        Test { holds: matches(value, pattern), ..any_of(&values, pattern) }
    } else if attribute != Attribute::Image || on_hub.0.is_empty() {
        any_of(&values, pattern)
    } else if on_hub == *pattern {
        any_of(&format!("({values} + variables.hubImage)"), pattern)
    } else {
        let either = [any_of(&values, pattern), any_of("variables.hubImage", &on_hub)];
        Test { holds: any(either.map(|test| test.holds)), lookup: None }
    }
}

/// The test of whether any string in the CEL list `among` matches `pattern`.
fn any_of(among: &str, pattern: &Pattern) -> Test {
    let literals = pattern.0.iter().map(Glob::literal).map(Option::<&Text>::cloned);
    let literals: Option<Vec<_>> = literals.collect();
    let holds = match literals.as_deref() {
        Some([only]) => format!("{} in {among}", string(only)),
        _ if pattern.0.contains(&Glob::new("*")) => format!("size({among}) > 0"),
        _ => format!("{among}.exists(it, {})", matches("it", pattern)),
    };
    Test { holds, lookup: literals.map(|values| Lookup { among: among.into(), values }) }
}

fn of_labels(labels: &str, selector: &Selector) -> Vec<Test> {
    let test = |wanted: &Requirement| Test {
        holds: selects(labels, &Selector([wanted.clone()].into())),
        lookup: (wanted.operator == Operator::In)
            .then(|| Lookup { among: entry(labels, &wanted.key), values: wanted.values.to_vec() }),
    };
    selector.0.iter().map(test).collect()
}
