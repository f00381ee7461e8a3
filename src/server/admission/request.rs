//! The request in an AdmissionReview, and what it does to a Pod or Job.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::engine::json::{self, null_as_default};
use crate::engine::kubernetes::{Kind, Object, Workload};
use crate::engine::text::{Text, quoted};

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";

/// Why a request's body is not an AdmissionReview.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("the body is not UTF-8: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    #[error("the body is not an AdmissionReview: {0}")]
    Json(#[from] serde_json::Error),
    #[error("expected an {KIND} of {API_VERSION}, not {} of {}", quoted(.kind), quoted(.api_version))]
    Version { api_version: Text, kind: Text },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<T> {
    api_version: Text,
    kind: Text,
    request: Request<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<T> {
    pub uid: Text,
    kind: GroupKind,
    #[serde(default, deserialize_with = "null_as_default")]
    sub_resource: Text,
    /// The object's namespace. Old API servers leave the namespace inside the object empty.
    #[serde(default, deserialize_with = "null_as_default")]
    pub namespace: Text,
    pub operation: RequestOperation,
    #[serde(default, deserialize_with = "null_as_default")]
    pub dry_run: bool,
    pub object: Option<T>,
    pub old_object: Option<T>,
    /// Why the objects are left out, if one of them is over a limit.
    #[serde(skip)]
    excess: Option<String>,
}

#[derive(Deserialize)]
struct GroupKind {
    #[serde(default, deserialize_with = "null_as_default")]
    group: Text,
    kind: Text,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RequestOperation {
    Create,
    Update,
    #[serde(other)]
    Other,
}

impl<'a, T: Deserialize<'a>> Request<T> {
    /// Parses an AdmissionReview. An object that cannot be read is left out, since the request
    /// itself is sound and refusing the object is the API server's job.
    pub fn parse(text: &'a str) -> Result<Self, Malformed> {
        let Envelope { api_version, kind, request } = match serde_json::from_str(text) {
            Ok(review) => review,
            Err(error) => {
                let envelope: Envelope<IgnoredAny> = serde_json::from_str(text)?;
                envelope.without_objects(json::is_over_bound(&error).then(|| error.to_string()))
            }
        };
        if api_version != API_VERSION || kind != KIND {
            return Err(Malformed::Version { api_version, kind });
        }
        Ok(request)
    }

    /// Whether the request is about an object of this kind, and not about one of its subresources.
    pub fn is_for(&self, group: &str, kind: &str) -> bool {
        self.kind.group == group && self.kind.kind == kind && self.sub_resource.is_empty()
    }
}

impl Envelope<IgnoredAny> {
    fn without_objects<T>(self, excess: Option<String>) -> Envelope<T> {
        let Request { uid, kind, sub_resource, namespace, operation, dry_run, .. } = self.request;
        let (object, old_object) = (None, None);
        let request = Request {
            uid,
            kind,
            sub_resource,
            namespace,
            operation,
            dry_run,
            object,
            old_object,
            excess,
        };
        Envelope { api_version: self.api_version, kind: self.kind, request }
    }
}

/// What a request does to a Pod or Job.
#[expect(clippy::large_enum_variant, reason = "it lives for one request, on the stack")]
pub enum Action<'a> {
    Create(Workload<'a>),
    Update {
        old: Workload<'a>,
        new: Workload<'a>,
    },
    /// A new Pod or Job that is over a limit. It may be valid, so it must not slip through unplaced.
    Excessive(String),
    /// A Pod or Job without a spec that we can read.
    Unreadable,
    Irrelevant,
}

impl<'a> Request<Object<'a>> {
    /// Takes the objects out of the request, and says what the request does with them. `body` is
    /// the text that the request was parsed from.
    pub fn take_action(&mut self, body: &'a str) -> Action<'a> {
        let kind = match (self.is_for("", "Pod"), self.is_for("batch", "Job")) {
            (true, _) => Kind::Pod,
            (_, true) => Kind::Job,
            _ => return Action::Irrelevant,
        };
        let workload = |object: Option<_>| Workload::new(kind, &self.namespace, object?, body);
        match (self.operation, workload(self.old_object.take()), workload(self.object.take())) {
            (RequestOperation::Create, _, Some(workload)) => Action::Create(workload),
            (RequestOperation::Update, Some(old), Some(new)) => Action::Update { old, new },
            (RequestOperation::Other, ..) => Action::Irrelevant,
            (RequestOperation::Create, ..) => {
                self.excess.take().map_or(Action::Unreadable, Action::Excessive)
            }
            (RequestOperation::Update, ..) => Action::Unreadable,
        }
    }
}
