//! What to do about one generated object. Replicas have no leader, and during an edit or an upgrade
//! they may want different things. So that they never fight, a replica writes only when its own wish
//! is new, or when the object is gone or someone else has edited it. It leaves alone what another
//! replica has written.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const CHECKSUM: &str = "podplacer.io/checksum";

/// What a replica does next about one generated object.
#[derive(Debug, PartialEq)]
pub enum WriteStep {
    /// The stored object is as this replica wants it.
    Keep,
    /// The stored object differs. Another replica may have a newer policy, so it is left for now.
    Defer,
    Create,
    Replace,
    Delete,
}

/// Whether a replica overwrites an object that another replica wrote.
#[derive(Clone, Copy, PartialEq)]
pub enum Stance {
    /// The stored object is left as it is, since the replica that wrote it may have a newer policy.
    Patient,
    /// The object is overwritten, because what this replica wants has just changed, or because the
    /// difference has lasted too long to be a rollout.
    Insistent,
}

pub fn step(wanted: Option<&Value>, stored: Option<&Value>, stance: Stance) -> WriteStep {
    let Some(stored) = stored else {
        return if wanted.is_some() { WriteStep::Create } else { WriteStep::Keep };
    };
    let annotations = &stored["metadata"]["annotations"];
    let is_intact = is_intact(stored);
    let has_annotations_of = |wanted: &Value| {
        let mut ours = wanted["metadata"]["annotations"].as_object().into_iter().flatten();
        ours.all(|(key, value)| annotations[key] == *value)
    };
    match wanted {
        Some(wanted) if is_intact && has_annotations_of(wanted) => WriteStep::Keep,
        // An exported object may stand in for a ConfigMap that is yet to be applied.
        None if is_exported(stored) => WriteStep::Keep,
        _ if stance == Stance::Patient && is_intact => WriteStep::Defer,
        Some(_) => WriteStep::Replace,
        None => WriteStep::Delete,
    }
}

/// Whether a replica wrote `stored`, and nobody has edited it since.
pub fn is_intact(stored: &Value) -> bool {
    stored["metadata"]["annotations"][CHECKSUM] == checksum_of(stored)
}

/// Whether `stored` came from `podplacer export`, and not from a replica.
pub fn is_exported(stored: &Value) -> bool {
    let metadata = &stored["metadata"];
    metadata["annotations"][CHECKSUM].is_null() && metadata["ownerReferences"].is_null()
}

/// `object` as a replica stores it: with the `owner` that it is deleted with, and a checksum.
pub fn sealed(mut object: Value, owner: &Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([owner]);
    object["metadata"]["annotations"][CHECKSUM] = checksum_of(&object).into();
    object
}

fn checksum_of(object: &Value) -> String {
    let mut covered = json!([object["spec"], object["metadata"]["ownerReferences"]]);
    covered.sort_all_objects();
    BASE64_STANDARD.encode(digest(&SHA256, covered.to_string().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(number: u8) -> Value {
        sealed(json!({"metadata": {}, "spec": {"a": number, "b": 0}}), &json!({"uid": "u"}))
    }

    #[test]
    fn a_replica_overwrites_another_only_with_a_new_wish() {
        let (ours, theirs) = (version(1), version(2));
        assert_eq!(step(Some(&ours), Some(&theirs), Stance::Patient), WriteStep::Defer);
        assert_eq!(step(None, Some(&theirs), Stance::Patient), WriteStep::Defer);
        assert_eq!(step(Some(&ours), Some(&theirs), Stance::Insistent), WriteStep::Replace);
        assert_eq!(step(None, Some(&theirs), Stance::Insistent), WriteStep::Delete);
        assert_eq!(step(Some(&ours), Some(&ours), Stance::Insistent), WriteStep::Keep);
    }

    #[test]
    fn what_is_deleted_or_edited_is_put_back_at_once() {
        let ours = version(1);
        assert_eq!(step(Some(&ours), None, Stance::Patient), WriteStep::Create);
        for pointer in ["/spec/b", "/metadata/ownerReferences", "/metadata/annotations"] {
            let mut edited = ours.clone();
            *edited.pointer_mut(pointer).unwrap() = Value::Null;
            assert_eq!(
                step(Some(&ours), Some(&edited), Stance::Patient),
                WriteStep::Replace,
                "{pointer}"
            );
        }
    }

    #[test]
    fn an_exported_object_is_taken_over_but_never_deleted() {
        let exported = json!({"metadata": {}, "spec": {}});
        assert_eq!(step(Some(&version(1)), Some(&exported), Stance::Patient), WriteStep::Replace);
        assert_eq!(step(None, Some(&exported), Stance::Insistent), WriteStep::Keep);
    }

    #[test]
    fn the_order_of_keys_is_no_edit() {
        let mut stored = version(1);
        stored["spec"] = json!({"b": 0, "a": 1});
        assert_eq!(step(Some(&version(1)), Some(&stored), Stance::Patient), WriteStep::Keep);
    }
}
