//! AdmissionReview on the wire. kube's own types parse the whole object, lose the uid to one bad
//! field, and send the patch as an array of numbers.

mod request;
mod response;

pub use request::{Change, Malformed, Operation, Request};
pub use response::Response;
