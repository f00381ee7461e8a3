//! podplacer's answer to a review, and the AdmissionReview that carries it to the API server.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use crate::engine::kubernetes::Patch;

/// The length at which the API server may cut a warning short.
const WARNING_CHARACTERS: usize = 256;
/// How many warnings of full length fit in the 4096 characters that the API server passes on.
pub const MAX_WARNINGS: usize = 16;

/// Whether a workload is admitted, and the warnings for the client that sent it.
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

    /// Sets the warnings, each made one printable line that names podplacer and fits the limits.
    pub fn with_warnings(self, warnings: impl IntoIterator<Item = String>) -> Self {
        // The API server drops a warning that holds a control character.
        let one_line = |warning: String| {
            let printable =
                warning.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
            "podplacer: ".chars().chain(printable).take(WARNING_CHARACTERS).collect()
        };
        Self { warnings: warnings.into_iter().take(MAX_WARNINGS).map(one_line).collect(), ..self }
    }

    /// The JSON of the AdmissionReview that answers the request `uid`.
    pub fn to_review(&self, uid: &str) -> Vec<u8> {
        let (patch, status) = match &self.answer {
            Answer::Allow(patch) if patch.is_empty() => (None, None),
            Answer::Allow(patch) => (Some(BASE64_STANDARD.encode(to_json(patch))), None),
            Answer::Deny(message) => {
                (None, Some(DenialStatus { code: 403, reason: "Forbidden", message }))
            }
        };
        let response = AdmissionResponse {
            uid,
            allowed: status.is_none(),
            patch_type: patch.is_some().then_some("JSONPatch"),
            patch,
            status,
            warnings: &self.warnings,
        };
        to_json(&AdmissionReview {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            response,
        })
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("every key is a string")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionReview<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: AdmissionResponse<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionResponse<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    /// The JSON patch, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    /// Why the workload is denied.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<DenialStatus<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
}

#[derive(Serialize)]
struct DenialStatus<'a> {
    code: u16,
    reason: &'static str,
    message: &'a str,
}
