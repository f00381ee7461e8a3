//! What we answer.

use base64::Engine;
use json_patch::Patch;
use serde::Serialize;

use super::{API_VERSION, KIND};

/// The API server cuts longer warnings short, and drops what exceeds 4096 characters in all.
const WARNING_CHARACTERS: usize = 256;
const MAX_WARNINGS: usize = 16;

#[derive(Serialize)]
pub struct Response {
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(flatten)]
    patch: Option<EncodedPatch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

/// One of these two without the other counts as a failed call.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EncodedPatch {
    patch_type: &'static str,
    patch: String,
}

impl Response {
    pub fn allow() -> Self {
        Self { allowed: true, status: None, patch: None, warnings: vec![] }
    }

    pub fn deny(message: String) -> Self {
        let status = Some(Status { code: 403, reason: "Forbidden", message });
        Self { allowed: false, status, ..Self::allow() }
    }

    pub fn patch(patch: &Patch) -> Self {
        let patch = (!patch.is_empty()).then(|| EncodedPatch {
            patch_type: "JSONPatch",
            patch: base64::prelude::BASE64_STANDARD.encode(to_json(patch)),
        });
        Self { patch, ..Self::allow() }
    }

    pub fn with_warnings(self, warnings: impl IntoIterator<Item = String>) -> Self {
        // The API server drops a warning that holds a control character.
        let one_line = |warning: String| {
            let printable = warning.chars().map(|c| if c.is_control() { ' ' } else { c });
            "podplacer: ".chars().chain(printable).take(WARNING_CHARACTERS).collect()
        };
        Self { warnings: warnings.into_iter().take(MAX_WARNINGS).map(one_line).collect(), ..self }
    }

    /// The AdmissionReview that answers the request `uid`.
    pub fn to_review(&self, uid: &str) -> Vec<u8> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Review<'a> {
            api_version: &'static str,
            kind: &'static str,
            response: Addressed<'a>,
        }
        #[derive(Serialize)]
        struct Addressed<'a> {
            uid: &'a str,
            #[serde(flatten)]
            response: &'a Response,
        }
        let response = Addressed { uid, response: self };
        to_json(&Review { api_version: API_VERSION, kind: KIND, response })
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(1024);
    serde_json::to_writer(&mut json, value).expect("every key is a string, and a Vec never fails");
    json
}
