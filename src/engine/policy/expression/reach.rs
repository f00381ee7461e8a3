//! Finds out how much of the containers an expression can read. Their arguments, variables and mounts
//! are most of a Pod, and turning those into CEL's values is most of what an expression costs.

use cel::IdedExpr;
use cel::common::ast::operators::OPT_SELECT;
use cel::common::ast::{Expr, LiteralValue};

use super::{OBJECT, parts_of};
use crate::engine::kubernetes::Detail;

/// The part of the Pod that a value is, as far as it has containers in it.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    PodOrSpec,
    Containers,
    Container,
    Other,
}

/// The least detail with which `tree` is sure to give the answer that it gives for the whole Pod.
pub(super) fn detail_for(tree: &mut IdedExpr) -> Detail {
    if part_of(tree, &[]) == Some(Part::Other) { Detail::Outline } else { Detail::Whole }
}

/// The part that `tree` gives. `None` if `tree` may read more than an outline has, for example because
/// it compares a container. `containers` are the names of the loop variables that hold one.
fn part_of(tree: &mut IdedExpr, containers: &[String]) -> Option<Part> {
    match &mut tree.expr {
        Expr::Ident(name) if containers.contains(name) => Some(Part::Container),
        Expr::Ident(name) if name == OBJECT => Some(Part::PodOrSpec),
        Expr::Select(select) => {
            let field = field_of(part_of(&mut select.operand, containers)?, &select.field)?;
            Some(if select.test { Part::Other } else { field })
        }
        Expr::Call(call) if call.func_name == OPT_SELECT => {
            let [operand, field] = &mut call.args[..] else { return None };
            let Expr::Literal(LiteralValue::String(field)) = &field.expr else { return None };
            field_of(part_of(operand, containers)?, field.inner())
        }
        Expr::Comprehension(each) => {
            let mut containers = containers.to_vec();
            match part_of(&mut each.iter_range, &containers)? {
                Part::Containers if each.iter_var2.is_none() => {
                    containers.push(each.iter_var.clone())
                }
                Part::Other => {}
                _ => return None,
            }
            part_of(&mut each.loop_step, &containers).filter(|step| *step == Part::Other)
        }
        _ => {
            let mut inner = parts_of(tree).into_iter().map(|part| part_of(part, containers));
            inner.all(|part| part == Some(Part::Other)).then_some(Part::Other)
        }
    }
}

fn field_of(part: Part, field: &str) -> Option<Part> {
    match (part, field) {
        (Part::PodOrSpec, "spec") => Some(Part::PodOrSpec),
        (Part::PodOrSpec, "containers" | "initContainers") => Some(Part::Containers),
        (Part::Container, "name" | "image" | "resources") | (Part::PodOrSpec | Part::Other, _) => {
            Some(Part::Other)
        }
        (Part::Container | Part::Containers, _) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::policy::expression::check::parse;

    #[test]
    fn an_outline_is_used_only_where_it_cannot_change_the_answer() {
        let is_outline = |text| {
            let parsed = stacker::grow(super::super::PARSER_STACK, || parse(text));
            detail_for(&mut parsed.ok().unwrap()) == Detail::Outline
        };
        for text in [
            "!has(object.spec.topologySpreadConstraints)",
            "has(object.spec.initContainers) && object.metadata.labels['env'] == 'a'",
            "object.spec.containers.exists(c, c.?resources.?limits.hasValue() || c.image == 'a')",
        ] {
            assert!(is_outline(text), "{text}");
        }
        for text in [
            "object.spec.containers.exists(c, has(c.env))",
            "object.spec.containers.exists(c, c.?args.hasValue())",
            "object.spec.containers.exists(c, c['env'] == [])",
            "object.spec.containers.exists(c, size(c) > 3)",
            "object.spec.containers.exists(c, c.exists(field, field == 'env'))",
            "object.spec.containers.filter(c, c.name == 'a').exists(d, has(d.env))",
            "object.spec.containers.map(c, c).exists(d, has(d.env))",
            "object.spec.?containers.orValue([]).exists(c, has(c.env))",
            "has(object.spec.containers[0].env)",
            "has(object['spec'].containers[0].env)",
            "[object].exists(pod, has(pod.spec.containers[0].env))",
        ] {
            assert!(!is_outline(text), "{text}");
        }
    }
}
