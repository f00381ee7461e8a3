//! Client certificates.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, SigningKey};
use serde_json::json;

use super::{Laptop, base64, site, user_with};
use crate::support::{Certificate, Cluster, Scratch};

/// An administrator's certificate in each version of X.509. Each is its own authority.
pub struct Pairs {
    pub v1: Certificate,
    pub v3: Certificate,
    files: Scratch,
}

impl Pairs {
    pub fn new() -> Self {
        let issue = |name: &str| {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, name);
            params.distinguished_name.push(DnType::OrganizationName, "system:masters");
            let key = KeyPair::generate().expect("a key");
            (params.self_signed(&key).expect("the names are valid"), key)
        };
        let ((old, old_key), (new, new_key)) = (issue("old"), issue("new"));
        Self {
            v1: Certificate { pem: as_v1(old.der(), &old_key), key_pem: old_key.serialize_pem() },
            v3: Certificate { pem: new.pem(), key_pem: new_key.serialize_pem() },
            files: Scratch::new(),
        }
    }

    /// Starts a control plane that accepts both certificates.
    pub fn start_trusting_cluster(&self) -> Cluster {
        let trusted = self.files.write("clients.crt", format!("{}{}", self.v1.pem, self.v3.pem));
        Cluster::start_with(&[&format!("--client-ca-file={}", trusted.display())])
    }
}

/// Signs a certificate anew without its version field, which no library here would leave out.
fn as_v1(der: &[u8], key: &KeyPair) -> String {
    const SEQUENCE: u8 = 0x30;
    const BIT_STRING: u8 = 0x03;
    const VERSION_3: &[u8] = b"\xa0\x03\x02\x01\x02";
    let tagged = |tag: u8, content: &[u8]| {
        let header = match u16::try_from(content.len()).expect("it is short").to_be_bytes() {
            [0, short @ ..0x80] => vec![tag, short],
            [0, low] => vec![tag, 0x81, low],
            [high, low] => vec![tag, 0x82, high, low],
        };
        [&header, content].concat()
    };
    let (_, v3) = x509_parser::parse_x509_certificate(der).expect("rcgen writes DER");
    assert!(v3.extensions().is_empty(), "version 1 has none");
    let signed = v3.tbs_certificate.as_ref();
    // The algorithm follows the signed part, which follows a header of 4 bytes.
    let algorithm = &der[4 + signed.len()..];
    let algorithm = &algorithm[..2 + usize::from(algorithm[1])];
    let version =
        signed.windows(VERSION_3.len()).position(|bytes| bytes == VERSION_3).expect("a version");
    let signed = tagged(SEQUENCE, &signed[version + VERSION_3.len()..]);
    let signature = tagged(BIT_STRING, &[vec![0], key.sign(&signed).expect("it signs")].concat());
    let v1 = tagged(SEQUENCE, &[&signed, algorithm, &signature].concat());
    assert_eq!(x509_parser::parse_x509_certificate(&v1).expect("it is DER").1.version().0, 0);
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", base64(v1))
}

pub fn both_versions_log_in(cluster: &Cluster, pairs: &Pairs) {
    for pair in [&pairs.v1, &pairs.v3] {
        let laptop = Laptop::new(cluster).with_user(user_with(pair));
        laptop.both_work();
        let (certificate, key) = pair.write_to(&laptop.home);
        laptop.with_user(json!({"client-certificate": certificate, "client-key": key})).both_work();
    }

    let crossed = |certificate: &Certificate, key: &Certificate| {
        let pair = Certificate { pem: certificate.pem.clone(), key_pem: key.key_pem.clone() };
        Laptop::new(cluster).with_user(user_with(&pair)).podplacer()
    };
    crossed(&pairs.v3, &pairs.v1).fails_with(&["KeyMismatch"]);
    crossed(&pairs.v1, &pairs.v3).exits(2);
}

pub fn a_server_with_an_authoritys_certificate_is_named(cluster: &Cluster) {
    let laptop_for = |is_ca| {
        let mut params = CertificateParams::new(["kubernetes".into()]).expect("the name is valid");
        params.is_ca = is_ca;
        let key = KeyPair::generate().expect("a key");
        let pem = params.self_signed(&key).expect("it signs").pem();
        let pair = Certificate { pem, key_pem: key.serialize_pem() };
        let empty = json!({"metadata": {}, "items": []});
        let server = site::serve(Some(&pair), move |_| site::answer(200, "", &empty));
        Laptop::new(cluster).with_server(server, &pair)
    };
    let laptop = laptop_for(IsCa::Ca(BasicConstraints::Unconstrained));
    laptop.kubectl().exits(0);
    laptop.podplacer().fails_with(&["marked as an authority (CA:TRUE)"]);
    laptop_for(IsCa::ExplicitNoCa).both_work();
}
