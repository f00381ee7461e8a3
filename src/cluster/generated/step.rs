//! What to do about one generated object. Replicas have no leader, and during an edit or an upgrade
//! they may want different things. So that they never fight, a replica writes only when its own wish
//! is new, or when the object is gone or someone else has edited it. It leaves alone what another
//! replica has written.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const CHECKSUM: &str = "podplacer.io/checksum";

#[derive(Debug, PartialEq)]
pub enum Step {
    /// It is as this replica wants it.
    Keep,
    /// Another replica wants it otherwise, and may know more.
    Defer,
    Create,
    Replace,
    Delete,
}

/// `insists` if the wish is new, or if the difference has lasted too long to be another's lead.
pub fn step(wanted: Option<&Value>, stored: Option<&Value>, insists: bool) -> Step {
    let Some(stored) = stored else {
        return if wanted.is_some() { Step::Create } else { Step::Keep };
    };
    let checksum = &stored["metadata"]["annotations"][CHECKSUM];
    let is_intact = *checksum == checksum_of(stored);
    match wanted {
        Some(wanted) if is_intact && wanted["metadata"]["annotations"][CHECKSUM] == *checksum => {
            Step::Keep
        }
        _ if is_intact && !insists => Step::Defer,
        Some(_) => Step::Replace,
        None => Step::Delete,
    }
}

/// `object` as a replica stores it: with the `owner` that it is deleted with, and a checksum.
pub fn sealed(mut object: Value, owner: &Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([owner]);
    object["metadata"]["annotations"] = json!({CHECKSUM: checksum_of(&object)});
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
        assert_eq!(step(Some(&ours), Some(&theirs), false), Step::Defer);
        assert_eq!(step(None, Some(&theirs), false), Step::Defer);
        assert_eq!(step(Some(&ours), Some(&theirs), true), Step::Replace);
        assert_eq!(step(None, Some(&theirs), true), Step::Delete);
        assert_eq!(step(Some(&ours), Some(&ours), true), Step::Keep);
    }

    #[test]
    fn what_is_deleted_or_edited_is_put_back_at_once() {
        let ours = version(1);
        assert_eq!(step(Some(&ours), None, false), Step::Create);
        for pointer in ["/spec/b", "/metadata/ownerReferences", "/metadata/annotations"] {
            let mut edited = ours.clone();
            *edited.pointer_mut(pointer).unwrap() = Value::Null;
            assert_eq!(step(Some(&ours), Some(&edited), false), Step::Replace, "{pointer}");
        }
    }

    #[test]
    fn the_order_of_keys_is_no_edit() {
        let mut stored = version(1);
        stored["spec"] = json!({"b": 0, "a": 1});
        assert_eq!(step(Some(&version(1)), Some(&stored), false), Step::Keep);
    }
}
