//! Issues a CA and a leaf certificate under it, and renews either when it is due. This module has no
//! clock and does no I/O.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use super::validity::{Clocks, Validity};
use super::{TlsError, certified_key};

/// How long newly issued certificates are valid.
#[derive(Clone, Copy)]
pub struct Lifetimes {
    pub leaf: Duration,
    pub ca: Duration,
}

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct PemPair {
    pub certificate: String,
    pub key: String,
}

/// podplacer's own CA, and the leaf certificate that the webhook presents.
#[derive(Clone, PartialEq)]
pub struct Issued {
    pub ca: PemPair,
    pub leaf: PemPair,
}

impl Issued {
    /// The certificates to use for the DNS names `names`. Those of `before` are kept while they are
    /// good, and a certificate that is missing, due or broken is issued anew.
    pub fn renew(
        before: Option<&Self>,
        names: &[String],
        lifetimes: Lifetimes,
        clocks: Clocks,
    ) -> Result<Self, TlsError> {
        let succeeding = |replaced: Option<&PemPair>, lifetime| {
            Validity::succeeding(replaced.and_then(PemPair::validity), lifetime, clocks)
        };
        let leaf_dates = succeeding(before.map(|issued| &issued.leaf), lifetimes.leaf);
        let Some(before) = before.filter(|before| before.ca.is_fresh(&[], clocks)) else {
            let ca = issue_ca(succeeding(before.map(|issued| &issued.ca), lifetimes.ca))?;
            return Ok(Self { leaf: issue_leaf(&ca, names, leaf_dates)?, ca });
        };
        let is_fresh = before.leaf.is_fresh(names, clocks);
        if is_fresh && before.leaf.is_signed_by(&before.ca) {
            return Ok(before.clone());
        }
        let leaf = issue_leaf(&before.ca, names, leaf_dates)?;
        // If even a new leaf fails the signature check, podplacer cannot verify this kind of CA. The
        // old leaf stays, or it would be replaced in every round.
        if is_fresh && !leaf.is_signed_by(&before.ca) {
            return Ok(before.clone());
        }
        Ok(Self { leaf, ca: before.ca.clone() })
    }
}

impl PemPair {
    /// The certificate's dates. `None` if the certificate or the key is unusable.
    pub fn validity(&self) -> Option<Validity> {
        Some(certified_key(self.certificate.as_bytes(), self.key.as_bytes()).ok()?.1)
    }

    /// Whether the pair can stay: it is usable, has all of `names`, is valid already and is not due.
    fn is_fresh(&self, names: &[String], clocks: Clocks) -> bool {
        let judge = || {
            let dates = self.validity()?;
            let (_, pem) = parse_x509_pem(self.certificate.as_bytes()).ok()?;
            let certificate = pem.parse_x509().ok()?;
            let listed = certificate.subject_alternative_name().ok()?;
            let listed = listed.map_or(&[][..], |extension| &extension.value.general_names);
            let covers = names.iter().all(|name| listed.contains(&GeneralName::DNSName(name)));
            Some(covers && !dates.starts_too_late(clocks) && clocks.now < dates.due())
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
    dates: Validity,
) -> Result<CertificateParams, TlsError> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = dates.not_before;
    params.not_after = dates.not_after;
    Ok(params)
}

fn issue_ca(dates: Validity) -> Result<PemPair, TlsError> {
    // Two CAs share the bundle during a rotation, and clients tell them apart by name.
    let name = format!("podplacer CA {}", dates.not_after.unix_timestamp());
    let mut params = params(&name, &[], dates)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key = KeyPair::generate()?;
    Ok(PemPair { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

fn issue_leaf(ca: &PemPair, names: &[String], dates: Validity) -> Result<PemPair, TlsError> {
    let mut params = params("podplacer", names, dates)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let issuer = Issuer::from_ca_cert_pem(&ca.certificate, KeyPair::from_pem(&ca.key)?)?;
    let key = KeyPair::generate()?;
    Ok(PemPair { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
}

#[cfg(test)]
mod tests {
    use rcgen::{PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384, PKCS_ED25519, PKCS_RSA_SHA256};
    use time::OffsetDateTime;

    use super::*;

    const DAY: Duration = Duration::from_hours(24);

    const LIFETIMES: Lifetimes =
        Lifetimes { leaf: Duration::from_hours(90 * 24), ca: Duration::from_hours(900 * 24) };

    fn date(day: u32) -> OffsetDateTime {
        OffsetDateTime::UNIX_EPOCH + DAY * (20_000 + day)
    }

    fn renewed(before: Option<&Issued>, name: &str, day: u32) -> Issued {
        let clocks = Clocks { now: date(day), stored_at: None };
        Issued::renew(before, &[name.to_owned()], LIFETIMES, clocks).expect("issuing works")
    }

    fn is_valid(issued: &Issued, day: u32) -> bool {
        [&issued.ca, &issued.leaf]
            .iter()
            .all(|pair| pair.validity().unwrap().check(date(day)).is_ok())
    }

    #[test]
    fn what_is_not_valid_yet_is_replaced() {
        let first = renewed(None, "a.svc", 0);
        assert_eq!(kept(&renewed(Some(&first), "a.svc", 70), "a.svc", 0), (true, false));
        for day in [1, 5_000, 2_900_000] {
            let early = renewed(None, "a.svc", day);
            assert_eq!(kept(&early, "a.svc", 0), (false, false));
            assert!(is_valid(&renewed(Some(&early), "a.svc", 0), 0));
        }
    }

    #[test]
    fn replicas_whose_clocks_disagree_settle_on_certificates_that_suit_them_all() {
        for days in [[0, 1, 1], [70, 0, 0], [0, 700, 70], [20_000, 700, 0], [0, 20_000, 700]] {
            let mut issued = renewed(None, "a.svc", days[0]);
            for day in days.repeat(2) {
                issued = renewed(Some(&issued), "a.svc", day);
            }
            for day in days {
                assert_eq!(kept(&issued, "a.svc", day), (true, true), "{days:?}");
                assert!(is_valid(&issued, day), "{days:?}");
            }
        }
    }

    #[test]
    fn a_lone_replica_with_a_fast_clock_goes_by_the_api_servers() {
        let clocks = Clocks { now: date(700), stored_at: Some(date(0)) };
        let renew =
            |before| Issued::renew(Some(before), &["a.svc".into()], LIFETIMES, clocks).unwrap();
        let first = renewed(None, "a.svc", 700);
        let second = renew(&first);
        assert!(is_valid(&second, 0) && renew(&second) == second);
    }

    /// Whether a renewal on `day` keeps the CA, and whether it keeps the leaf.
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
            let ca = PemPair { certificate, key: key.serialize_pem() };
            let swapped = Issued { ca, ..renewed(None, "a.svc", 0) };
            assert_eq!(kept(&swapped, "a.svc", 0), (true, false), "{kind:?}");
            assert_eq!(kept(&renewed(Some(&swapped), "a.svc", 0), "a.svc", 0), (true, true));
        }
    }
}
