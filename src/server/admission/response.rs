//! What we answer.

use base64::Engine;
use serde_json::json;

use crate::engine::json::append;
use crate::engine::kubernetes::Patch;

/// The API server cuts longer warnings short, and drops what exceeds 4096 characters in all.
const WARNING_CHARACTERS: usize = 256;
pub const MAX_WARNINGS: usize = 16;

pub struct Response {
    answer: Answer,
    warnings: Vec<String>,
}

enum Answer {
    Allow(Patch),
    Deny(String),
}

impl Response {
    pub fn allow() -> Self {
        Self::patch(Patch::default())
    }

    pub fn patch(patch: Patch) -> Self {
        Self { answer: Answer::Allow(patch), warnings: vec![] }
    }

    pub fn deny(message: String) -> Self {
        Self { answer: Answer::Deny(message), warnings: vec![] }
    }

    pub fn with_warnings(self, warnings: impl IntoIterator<Item = String>) -> Self {
        // The API server drops a warning that holds a control character.
        let one_line = |warning: String| {
            let printable = warning.chars().map(|c| if c.is_control() { ' ' } else { c });
            "podplacer: ".chars().chain(printable).take(WARNING_CHARACTERS).collect()
        };
        Self { warnings: warnings.into_iter().take(MAX_WARNINGS).map(one_line).collect(), ..self }
    }

    /// The AdmissionReview that answers the request `uid`. Most of it never varies, and base64
    /// needs no escaping, so serde sees only the rest.
    pub fn to_review(&self, uid: &str) -> Vec<u8> {
        let mut json = Vec::with_capacity(1000);
        json.extend(br#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","#);
        json.extend(br#""response":{"uid":"#);
        append(&mut json, uid);
        match &self.answer {
            Answer::Allow(patch) if patch.is_empty() => json.extend(br#","allowed":true"#),
            Answer::Allow(patch) => {
                json.extend(br#","allowed":true,"patchType":"JSONPatch","patch":""#);
                json.extend(base64::prelude::BASE64_STANDARD.encode(patch.json()).as_bytes());
                json.push(b'"');
            }
            Answer::Deny(message) => {
                json.extend(br#","allowed":false,"status":"#);
                append(&mut json, &json!({"code": 403, "reason": "Forbidden", "message": message}));
            }
        }
        if !self.warnings.is_empty() {
            json.extend(br#","warnings":"#);
            append(&mut json, &self.warnings);
        }
        json.extend(b"}}");
        json
    }
}
