//! All the reservations of one version of the policy. During an edit the API server allows what
//! either version allows, so replicas must be able to name, compare and store such sets.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Reservation;
use crate::engine::policy::Document;
use crate::engine::policy::hash::short_hash;
use crate::engine::text::Text;

/// The id of every set that enforces nothing.
const OPEN: &str = "none";

#[derive(Clone)]
pub struct ReservationSet {
    /// The documents that have any reservation.
    documents: Vec<Arc<Document>>,
    id: Text,
}

/// One document's reservations as they are stored. They keep the syntax of a policy, which every
/// later release reads.
#[derive(Deserialize, Serialize)]
pub struct StoredDocument {
    /// The ConfigMap or file that the reservations came from.
    pub policy: Text,
    pub reservations: Vec<Value>,
}

impl ReservationSet {
    /// The id that names the set in a replica's Lease.
    pub fn id(&self) -> &Text {
        &self.id
    }

    pub fn iter(&self) -> impl Iterator<Item = &Reservation> + Clone {
        self.documents.iter().flat_map(|document| &document.reservations)
    }

    pub fn enforced(&self) -> impl Iterator<Item = &Reservation> + Clone {
        self.iter().filter(|reservation| !reservation.audit)
    }

    /// Whether the set refuses nothing.
    pub fn is_open(&self) -> bool {
        self.id == OPEN
    }

    /// Whether the set plainly admits every workload that `other` admits.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || self.enforced().all(|ours| other.implies(ours))
    }

    /// Whether the set plainly refuses every workload that `reservation` refuses.
    pub fn implies(&self, reservation: &Reservation) -> bool {
        self.enforced().any(|ours| reservation.covers(ours))
    }

    /// The ConfigMaps or files that the reservations came from.
    pub fn policies(&self) -> impl Iterator<Item = &Text> {
        self.documents.iter().map(|document| &document.name)
    }

    /// The set in the form in which it is stored. [`from_json`](Self::from_json) reads it back.
    pub fn to_json(&self) -> Value {
        json!(self.stored().collect::<Vec<_>>())
    }

    pub(in crate::engine::policy) fn stored(&self) -> impl Iterator<Item = StoredDocument> {
        self.documents.iter().map(|document| StoredDocument {
            policy: document.name.clone(),
            reservations: document.reservations.iter().map(Reservation::to_json).collect(),
        })
    }
}

impl<'a> FromIterator<&'a Arc<Document>> for ReservationSet {
    fn from_iter<I: IntoIterator<Item = &'a Arc<Document>>>(documents: I) -> Self {
        let reserving = documents.into_iter().filter(|document| !document.reservations.is_empty());
        let mut set = Self { documents: reserving.cloned().collect(), id: Text::new_static(OPEN) };
        if set.enforced().next().is_some() {
            set.id = short_hash([set.to_json().to_string()]).into();
        }
        set
    }
}

impl Default for ReservationSet {
    fn default() -> Self {
        [].into_iter().collect()
    }
}

impl PartialEq for ReservationSet {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Reservation {
    /// Whether this reservation plainly admits every workload that `other` admits.
    fn covers(&self, other: &Self) -> bool {
        let gives_all = |theirs: &super::Allowance| {
            let is_given =
                |value| self.allow.iter().any(|ours| ours.gives_as_widely(value, theirs));
            theirs.values.iter().all(is_given)
        };
        (&self.taint, &self.value) == (&other.taint, &other.value)
            && other.resource_value().is_none_or(|value| self.resource_value() == Some(value))
            && other.allow.iter().all(gives_all)
    }

    /// The reservation in the syntax of a policy. `acceptRefusals` is left out, because the API
    /// server does not need it.
    pub fn to_json(&self) -> Value {
        let entries = self.allow.iter().filter(|entry| !entry.values.is_empty()).map(|entry| {
            let mut written = json!({
                "value": entry.values,
                "namespace": entry.namespace.as_ref().map(|pattern| &pattern.0),
                "namespaceSelector": entry.namespace_selector.as_ref().map(ToString::to_string),
                "group": entry.group,
            });
            written.as_object_mut().expect("it is a map").retain(|_, field| !field.is_null());
            written
        });
        json!({
            "name": self.name,
            "taint": self.written_taint(),
            "allow": entries.collect::<Value>(),
            "mode": if self.audit { "audit" } else { "enforce" },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::policy::load;
    use crate::engine::yaml::Source;

    fn set(reservations: &str) -> ReservationSet {
        let text = format!("version: 1\nreservations: [{reservations}]");
        let loaded = load("pools", &Source::new("pools", text.as_bytes())).unwrap();
        loaded.iter().map(|loaded| &loaded.document).collect()
    }

    #[test]
    fn a_set_that_is_stored_and_read_again_is_the_same() {
        let original = set(
            "{name: a, taint: 'k=v', allow: [{value: [v, '$(namespace.labels.a)-*'], group: \"o'ps\\n\"}]},
             {name: b, taint: k, mode: audit, allow: [{value: 'no value'}, {value: '', namespace: ['1', 'n*']}]},
             {name: c, taint: 'l=', allow: [{value: '**', namespaceSelector: 'a>1,!b,c notin (d,),e=,f in (,g)'}]}",
        );
        let again = ReservationSet::from_json(&original.to_json()).unwrap();
        assert_eq!(again.to_json(), original.to_json());
        let selector = |set: &ReservationSet| {
            set.iter().last().unwrap().allow[0].namespace_selector.clone().unwrap()
        };
        assert_eq!(selector(&again), selector(&original));
        assert!(original.part_from("pools").is_some() && original.part_from("other").is_none());
    }

    #[test]
    fn a_set_covers_a_narrower_one_only() {
        let allowing = |entries| format!("{{name: r, taint: k, allow: [{entries}]}}");
        for (wide, narrow) in [
            (String::new(), allowing("")),
            ("{name: r, taint: k, mode: audit}".into(), allowing("")),
            (allowing(""), allowing("") + ", {name: s, taint: l}"),
            (allowing("{value: [a, b]}"), allowing("{value: a}")),
            (allowing("{value: '*'}"), allowing("{value: a*}")),
            (allowing("{value: a, namespace: [m, n]}"), allowing("{value: a, namespace: n}")),
            (allowing("{value: a}"), allowing("{value: a, namespaceSelector: team}")),
            (allowing("{value: a}"), allowing("{value: a, group: ops}")),
        ] {
            let (wider, narrower) = (set(&wide), set(&narrow));
            assert!(wider.covers(&narrower) && !narrower.covers(&wider), "{wide} | {narrow}");
        }
    }

    #[test]
    fn a_second_value_for_a_resource_takes_away_its_toleration() {
        let gpus =
            |values| set(&format!("{{name: r, taint: a.io/gpu, allow: [{{value: {values}}}]}}"));
        assert!(!gpus("[a, b]").covers(&gpus("a")) && !gpus("a").covers(&gpus("[a, b]")));
    }
}
