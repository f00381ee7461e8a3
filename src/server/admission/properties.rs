//! No review panics the parser, and none is misjudged as sound or unsound.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Action, Malformed, Request};
use crate::engine::fields::{APPLIED, patch};
use crate::engine::kubernetes::{Facts, Object};
use crate::engine::placement::{Options, decide};
use crate::engine::policy::Policy;
use crate::engine::properties::parsers::damaged;
use crate::engine::properties::{generate, seeded};

const RECORD: &str =
    r#"{"version":1,"tolerations":[{"set":{"key":"b"}}],"nodeSelector":{"zone":{"set":"1"}}}"#;

fn review() -> impl Strategy<Value = String> {
    (generate::workload(), damaged(Just(RECORD.to_owned()))).prop_map(|(object, record)| {
        let record =
            json!({"metadata": {"annotations": {APPLIED: String::from_utf8_lossy(&record)}}});
        let object = generate::merged(object, &record);
        let request =
            json!({"uid": "u", "operation": "CREATE", "kind": {"kind": "Pod"}, "object": object});
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string()
    })
}

/// Whether `review` has every field that an AdmissionReview needs around its object.
fn has_sound_envelope(review: &Value) -> bool {
    let texts = ["/request/uid", "/request/operation", "/request/kind/kind"];
    review["apiVersion"] == "admission.k8s.io/v1"
        && review["kind"] == "AdmissionReview"
        && texts.iter().all(|pointer| review.pointer(pointer).is_some_and(Value::is_string))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_review_is_refused_only_for_its_envelope_and_else_gets_a_patch_that_applies(body in damaged(review())) {
        let plain = serde_json::from_slice::<Value>(&body).ok();
        let parsed = str::from_utf8(&body).map_err(Malformed::from).and_then(|text| Ok(Request::<Object>::parse(text)?.take_action(text)));
        prop_assert_eq!(parsed.is_ok(), plain.as_ref().is_some_and(has_sound_envelope));
        if let (Ok(Action::Create(workload)), Some(mut review)) = (parsed, plain) {
            let policy = Policy::default();
            let placed = decide(&policy, &workload, &Facts::default(), Options::default()).unwrap().placed;
            prop_assert!(patch(&workload, &placed).apply(&mut review["request"]["object"]).is_ok());
        }
    }
}
