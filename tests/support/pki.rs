//! Throwaway certificates.

use std::path::PathBuf;

use super::Scratch;

/// A self-signed certificate, which a client trusts as its own CA.
pub struct Certificate {
    pub pem: String,
    pub key_pem: String,
}

impl Certificate {
    /// `names` are DNS names or IP addresses.
    pub fn for_names(names: &[&str]) -> Self {
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        let pair = rcgen::generate_simple_self_signed(names).expect("the names are valid");
        Self { pem: pair.cert.pem(), key_pem: pair.signing_key.serialize_pem() }
    }

    /// Writes `tls.crt` and `tls.key`, and returns their paths.
    pub fn write_to(&self, directory: &Scratch) -> (PathBuf, PathBuf) {
        (directory.write("tls.crt", &self.pem), directory.write("tls.key", &self.key_pem))
    }
}
