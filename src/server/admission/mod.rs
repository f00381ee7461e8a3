//! AdmissionReview on the wire. kube's own types parse the whole object, lose the uid to one bad
//! field, and send the patch as an array of numbers.

#[cfg(test)]
mod properties;
mod request;
mod response;

pub use request::{Action, Malformed, Request, RequestOperation};
pub use response::{MAX_WARNINGS, Response};
