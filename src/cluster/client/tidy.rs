//! Reads the fields of a cluster or a user as kubectl does: an empty field is not set, and base64
//! may be wrapped. kube takes both literally:
//! <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/config/file_config.rs#L737-L755>.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::ClientError;

/// The fields that hold the path of a file.
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// A copy of a cluster or user, without empty fields and without line breaks in base64. `file` is
/// the kubeconfig that defines `entry`.
pub fn tidy<T: Serialize + DeserializeOwned>(entry: &T, file: &Path) -> T {
    let mut entry = json!(entry);
    for (name, value) in entry.as_object_mut().into_iter().flatten() {
        let Value::String(text) = value else { continue };
        if name.ends_with("-data") {
            text.retain(|letter| !matches!(letter, '\r' | '\n'));
        }
        // kube has resolved an empty path to the kubeconfig's directory.
        let is_no_path = PATHS.contains(&name.as_str()) && file.parent() == Some(Path::new(text));
        if text.is_empty() || is_no_path {
            *value = Value::Null;
        }
    }
    serde_json::from_value(entry).expect("each text field is optional")
}

/// The DER of each certificate in a PEM bundle.
pub fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>, ClientError> {
    let each = CertificateDer::pem_slice_iter(pem).map(|der| Ok(der?.to_vec()));
    each.collect::<Result<_, _>>().map_err(ClientError::Authority)
}

/// `text`, unless it is empty. kubectl writes `""` for a field that is not set.
pub fn filled(text: Option<&String>) -> Option<&str> {
    text.map(String::as_str).filter(|text| !text.is_empty())
}
