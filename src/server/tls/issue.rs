//! Issues a CA and a leaf under it, and says when either is due. It has no clock and does no I/O.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use super::{TlsError, certified_key};

/// An API server whose clock is behind ours must accept a new certificate too.
const BACKDATE: Duration = Duration::from_hours(1);

#[derive(Clone, Copy)]
pub struct Lifetimes {
    pub leaf: Duration,
    pub ca: Duration,
}

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

#[derive(Clone, PartialEq)]
pub struct Issued {
    pub ca: Pair,
    pub leaf: Pair,
}

impl Issued {
    /// `before` as far as it is still good, with whatever is due or broken issued anew.
    pub fn renew(
        before: Option<&Self>,
        names: &[String],
        lifetimes: Lifetimes,
        now: OffsetDateTime,
    ) -> Result<Self, TlsError> {
        let Some(before) = before.filter(|before| before.ca.is_fresh(&[], now)) else {
            let ca = issue_ca(now, lifetimes.ca)?;
            return Ok(Self { leaf: issue_leaf(&ca, names, now, lifetimes.leaf)?, ca });
        };
        let is_fresh = before.leaf.is_fresh(names, now);
        if is_fresh && before.leaf.is_signed_by(&before.ca) {
            return Ok(before.clone());
        }
        let leaf = issue_leaf(&before.ca, names, now, lifetimes.leaf)?;
        // Even a new leaf fails the check, so we cannot verify this kind of CA. Keep the old leaf,
        // or it would be replaced in every round.
        if is_fresh && !leaf.is_signed_by(&before.ca) {
            return Ok(before.clone());
        }
        Ok(Self { leaf, ca: before.ca.clone() })
    }
}

impl Pair {
    /// Whether it is usable, has all of `names`, and has a third of its life left.
    ///
    /// That is its own life and not the configured one, so that replicas with different settings,
    /// as during an upgrade, do not replace each other's certificates without end.
    fn is_fresh(&self, names: &[String], now: OffsetDateTime) -> bool {
        let judge = || {
            certified_key(self.certificate.as_bytes(), self.key.as_bytes()).ok()?;
            let (_, pem) = parse_x509_pem(self.certificate.as_bytes()).ok()?;
            let certificate = pem.parse_x509().ok()?;
            let listed = certificate.subject_alternative_name().ok()?;
            let listed = listed.map_or(&[][..], |extension| &extension.value.general_names);
            let issued = certificate.validity().not_before.to_datetime() + BACKDATE;
            let expires = certificate.validity().not_after.to_datetime();
            let covers = names.iter().all(|name| listed.contains(&GeneralName::DNSName(name)));
            Some(covers && now < expires - (expires - issued) / 3)
        };
        judge().unwrap_or(false)
    }

    fn is_signed_by(&self, ca: &Self) -> bool {
        let verify = || {
            let (_, leaf) = parse_x509_pem(self.certificate.as_bytes()).ok()?;
            let (_, ca) = parse_x509_pem(ca.certificate.as_bytes()).ok()?;
            leaf.parse_x509().ok()?.verify_signature(Some(ca.parse_x509().ok()?.public_key())).ok()
        };
        verify().is_some()
    }
}

fn params(
    common_name: &str,
    names: &[String],
    now: OffsetDateTime,
    lifetime: Duration,
) -> Result<CertificateParams, TlsError> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = now - BACKDATE;
    params.not_after = now + lifetime;
    Ok(params)
}

fn issue_ca(now: OffsetDateTime, lifetime: Duration) -> Result<Pair, TlsError> {
    // Two CAs share the bundle during a rotation, and clients tell them apart by name.
    let mut params = params(&format!("podplacer CA {}", now.unix_timestamp()), &[], now, lifetime)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key = KeyPair::generate()?;
    Ok(Pair { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

fn issue_leaf(
    ca: &Pair,
    names: &[String],
    now: OffsetDateTime,
    lifetime: Duration,
) -> Result<Pair, TlsError> {
    let mut params = params("podplacer", names, now, lifetime)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let issuer = Issuer::from_ca_cert_pem(&ca.certificate, KeyPair::from_pem(&ca.key)?)?;
    let key = KeyPair::generate()?;
    Ok(Pair { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
}

#[cfg(test)]
mod tests {
    use rcgen::{PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384, PKCS_ED25519, PKCS_RSA_SHA256};

    use super::*;

    const DAY: Duration = Duration::from_hours(24);

    fn renewed(before: Option<&Issued>, name: &str, day: u32) -> Issued {
        let now = OffsetDateTime::UNIX_EPOCH + DAY * (20_000 + day);
        let lifetimes = Lifetimes { leaf: DAY * 90, ca: DAY * 900 };
        Issued::renew(before, &[name.to_owned()], lifetimes, now).expect("issuing works")
    }

    /// Whether the CA and the leaf were kept.
    fn kept(before: &Issued, name: &str, day: u32) -> (bool, bool) {
        let after = renewed(Some(before), name, day);
        (after.ca == before.ca, after.leaf == before.leaf)
    }

    #[test]
    fn each_is_renewed_at_two_thirds_of_its_life() {
        let first = renewed(None, "a.svc", 0);
        assert_eq!(kept(&first, "a.svc", 59), (true, true));
        assert_eq!(kept(&first, "a.svc", 61), (true, false));
        assert_eq!(kept(&first, "a.svc", 599), (true, false));
        assert_eq!(kept(&first, "a.svc", 601), (false, false));
    }

    #[test]
    fn a_leaf_for_another_name_or_with_another_key_is_replaced_under_the_same_ca() {
        let mut first = renewed(None, "a.svc", 0);
        assert_eq!(kept(&first, "b.svc", 0), (true, false));
        first.leaf.key.clone_from(&first.ca.key);
        assert_eq!(kept(&first, "a.svc", 0), (true, false));
    }

    #[test]
    fn a_leaf_is_replaced_once_when_someone_swaps_its_ca() {
        for kind in
            [&PKCS_ECDSA_P256_SHA256, &PKCS_ECDSA_P384_SHA384, &PKCS_ED25519, &PKCS_RSA_SHA256]
        {
            let key = KeyPair::generate_for(kind).unwrap();
            let certificate = CertificateParams::default().self_signed(&key).unwrap().pem();
            let ca = Pair { certificate, key: key.serialize_pem() };
            let swapped = Issued { ca, ..renewed(None, "a.svc", 0) };
            assert_eq!(kept(&swapped, "a.svc", 0), (true, false), "{kind:?}");
            assert_eq!(kept(&renewed(Some(&swapped), "a.svc", 0), "a.svc", 0), (true, true));
        }
    }
}
