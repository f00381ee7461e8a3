//! The replicas' Secret without its keys: a fixture holds only the layout, and a test fills it in.

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P384_SHA384,
};
use serde_json::{Map, Value, json};
use time::{Duration, OffsetDateTime};
use x509_parser::{extensions::GeneralName, pem::parse_x509_pem};

use crate::support::Object;

/// The Secret with a description in place of each entry.
pub fn layout_of(secret: &Value) -> Value {
    let entries = secret["data"].as_object().expect("it has entries").keys();
    let described = entries.map(|name| (name.clone(), describe(&entry(secret, name))));
    secret.clone().with(json!({"data": described.collect::<Map<_, _>>()}))
}

pub fn entry(secret: &Value, name: &str) -> String {
    let bytes = BASE64_STANDARD.decode(secret.text(&format!("/data/{name}"))).expect("base64");
    String::from_utf8(bytes).expect("PEM is text")
}

fn describe(text: &str) -> Value {
    let (_, pem) = parse_x509_pem(text.as_bytes()).expect("it is PEM");
    let Ok(certificate) = pem.parse_x509() else {
        let key = KeyPair::from_pem(text).expect("it is a certificate or a key");
        return json!({"pem": pem.label, "algorithm": format!("{:?}", key.algorithm())});
    };
    let alternatives = certificate.subject_alternative_name().expect("it is well formed");
    let names = alternatives.iter().flat_map(|extension| &extension.value.general_names);
    let names = names.filter_map(|name| match name {
        GeneralName::DNSName(name) => Some(*name),
        _ => None,
    });
    let validity = certificate.validity();
    json!({
        "pem": pem.label,
        "isCa": certificate.is_ca(),
        "names": names.collect::<Vec<_>>(),
        "hours": (validity.not_after.to_datetime() - validity.not_before.to_datetime()).whole_hours(),
    })
}

/// A Secret of that layout, with new keys.
pub fn fill_in(layout: &Value) -> Value {
    let key = || KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384).expect("a key");
    let mut ca = params("podplacer CA", &layout["data"]["ca.crt"]);
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, key()).expect("a CA");

    let mut leaf = params("podplacer", &layout["data"]["tls.crt"]);
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let leaf_key = key();
    let leaf = leaf.signed_by(&leaf_key, &ca).expect("a leaf");

    let encoded = |pem: String| BASE64_STANDARD.encode(pem);
    let secret = layout.clone().with(json!({"data": {
        "ca.crt": encoded(ca.pem()),
        "ca.key": encoded(ca.key().serialize_pem()),
        "tls.crt": encoded(leaf.pem()),
        "tls.key": encoded(leaf_key.serialize_pem()),
    }}));
    assert_eq!(&layout_of(&secret), layout);
    secret
}

fn params(common_name: &str, described: &Value) -> CertificateParams {
    let names: Vec<String> = serde_json::from_value(described["names"].clone()).expect("names");
    let mut params = CertificateParams::new(names).expect("they are DNS names");
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = OffsetDateTime::now_utc() - Duration::days(1);
    params.not_after =
        params.not_before + Duration::hours(described["hours"].as_i64().expect("a lifetime"));
    params
}
