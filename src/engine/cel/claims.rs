//! Which tolerations a reservation refuses, as CEL. `policy/reservation` is the original.
//! The reservations and the fallback both use it, so it keeps to the CEL of Kubernetes 1.30.

use super::program::{Program, TooLarge};
use super::syntax::{all, matches, selects, string, when};
use crate::engine::policy::variable::{Map, Piece, Variable, pieces};
use crate::engine::policy::{ANY_VALUE, Allowance, MAX_TOLERATIONS, Reservation};

/// The CEL expressions that give a reservation the tolerations to judge.
pub struct Claims<'a> {
    /// A list of maps, each with a toleration's `key`, `operator`, `value` and `effect`. Those for
    /// `PreferNoSchedule` are left out.
    pub tolerations: &'a str,
    /// The Pod's spec and who creates the Pod, if the tolerations are a request's. `None` for those
    /// of rules, which no entry for a group allows. Their toleration for a resource counts as
    /// refused too, which only leaves the workload to podplacer.
    pub spec: Option<(&'a str, Claimant)>,
}

/// Who creates the Pod that has the tolerations.
#[derive(Clone, Copy, PartialEq)]
pub enum Claimant {
    Requester,
    /// The controller of the workload in the request. The requester's groups allow it nothing.
    Controller,
}

/// The variables that hold one reservation's judgement.
pub struct Judgement {
    /// The globs that the request's namespace may have.
    pub allowed: String,
    /// The tolerations that the request's namespace may not have.
    pub refused: String,
}

impl Judgement {
    /// Whether the reservation admits a Pod, given the CEL for whether the Pod `sets_node_name`.
    pub fn passes(&self, sets_node_name: &str) -> String {
        let (Self { allowed, refused }, any) = (self, string(ANY_VALUE));
        format!("size({refused}) == 0 && (!{sets_node_name} || {any} in {allowed})")
    }
}

/// Adds to `program` the variables that judge `claims` by one reservation. `number` sets them apart
/// from other reservations' variables.
pub fn judge(
    program: &mut Program,
    number: usize,
    reservation: &Reservation,
    claims: &Claims,
) -> Result<Judgement, TooLarge> {
    let (spec, claimant) = claims.spec.unzip();
    let counts_groups = claimant == Some(Claimant::Requester);
    let allowed = define_allowed(program, number, reservation, counts_groups)?;
    let mut concerns = vec![format!("t.key in ['', {}]", string(&reservation.taint))];
    if let Some(value) = &reservation.value {
        concerns.push(format!("(t.operator != 'Equal' || t.value == {})", string(value)));
    }
    let asked = format!("{}.filter(t, {})", claims.tolerations, all(concerns));
    let asked = program.define(&format!("asked{number}"), asked);

    let needed = value_needed(reservation, spec);
    let mut given = allowed.clone();
    let mut values = reservation.allow.iter().flat_map(|entry| &entry.values);
    if values.any(|value| value != ANY_VALUE && value.contains(['*', '?'])) {
        // The API server compiles a regular expression at each use, so one call serves all values.
        // The globs hold no other special character than `.`, so they turn into one safely.
        let matched = format!(
            "{allowed} + {asked}.map(t, {needed}).join('\\n').findAll('(?m)^(' +\n\
             {allowed}.join('|').replace('.', '[.]').replace('*', '[^*\\n]*').replace('?', '[^*\\n]') +\n\
             ')$').filter(value, value != '')"
        );
        given = program.define(&format!("given{number}"), matched);
    }
    let refused = format!(
        "size({asked}) == 0 || {} in {allowed} ? [] :\n\
         {asked}.filter(t, size({asked}) > {MAX_TOLERATIONS} || !(({needed}) in {given}))",
        string(ANY_VALUE)
    );
    Ok(Judgement { refused: program.define(&format!("refused{number}"), refused), allowed })
}

/// The value that a namespace must be allowed in order to have the toleration `t`.
fn value_needed(reservation: &Reservation, spec: Option<&str>) -> String {
    let any = string(ANY_VALUE);
    let for_the_whole_key = match (&reservation.value, reservation.resource_value().zip(spec)) {
        (Some(value), _) => format!("t.key != '' ? {} : {any}", string(value)),
        (None, Some((value, spec))) => format!(
            "t.key != '' && t.operator == 'Exists' && t.effect == 'NoSchedule' &&\n\
             ({spec}.containers + {spec}.?initContainers.orValue([])).exists(container,\n  \
             quantity(container.?resources.?limits[?t.key].orValue('0')).isGreaterThan(quantity('0'))) ? {} : {any}",
            string(value)
        ),
        (None, None) => any,
    };
    format!("t.operator == 'Equal' ? t.value : {for_the_whole_key}")
}

fn define_allowed(
    program: &mut Program,
    number: usize,
    reservation: &Reservation,
    counts_groups: bool,
) -> Result<String, TooLarge> {
    let labels = program.namespace_map(Map::NamespaceLabels);
    let mut lists = Vec::new();
    for Allowance { values, namespace, namespace_selector, group } in &reservation.allow {
        if group.is_some() && !counts_groups {
            continue;
        }
        let is_member =
            |group: &str| format!("{} in request.userInfo.?groups.orValue([])", string(group));
        let conditions = [
            namespace.as_ref().map(|pattern| matches("request.namespace", pattern)),
            namespace_selector.as_ref().map(|selector| selects(&labels, selector)),
            group.as_deref().map(is_member),
        ];
        let is_for = all(conditions.into_iter().flatten());
        for value in values {
            let (is_usable, glob) = filled(program, value);
            let origin = format!("an entry of reservation {}", reservation.name);
            lists
                .push((when(&all([is_for.clone(), is_usable]), format!("[{glob}]"), "[]"), origin));
        }
    }
    program.define_sum(&format!("allowed{number}"), lists)
}

/// Whether the template's variables hold only what a taint's value can, and the glob that it gives.
fn filled(program: &mut Program, template: &str) -> (String, String) {
    let (mut tests, mut parts) = (Vec::new(), Vec::new());
    for piece in pieces(template).expect("the policy was checked") {
        parts.push(match piece {
            Piece::Text(text) => string(text),
            Piece::Variable(Variable::Attribute(_)) => "request.namespace".to_owned(),
            Piece::Variable(Variable::Entry(map, key)) => {
                let value = format!(
                    "string({}[?{}].orValue(''))",
                    program.namespace_map(map),
                    string(&key)
                );
                tests.push(format!("{value}.matches('^[A-Za-z0-9._-]{{1,63}}$')"));
                value
            }
        });
    }
    (all(tests), if parts.is_empty() { string("") } else { parts.join(" + ") })
}
