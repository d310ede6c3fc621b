//! The extensions that a reader decodes. Go fails on any that it knows and cannot decode, and Java on a critical one.

use std::collections::BTreeSet;

use x509_cert::{
    der::{
        self, AnyRef, Decode, Reader as _, Tag, Tagged as _,
        asn1::{BitStringRef, ObjectIdentifier, OctetString},
        oid::db::rfc5280 as id,
    },
    ext::{
        Extension,
        pkix::{
            AccessDescription, AuthorityKeyIdentifier, NameConstraints, PolicyConstraints, PrivateKeyUsagePeriod,
            certpolicy::PolicyQualifierInfo,
            crl::dp::DistributionPoint,
            name::{DistributionPointName, GeneralName},
        },
    },
};

use super::{encoding, names, require};

/// OpenSSL's name for an extension that Go or Java decodes.
pub fn name(oid: ObjectIdentifier) -> Option<&'static str> {
    Some(match oid.to_string().as_str() {
        "2.5.29.14" => "subjectKeyIdentifier",
        "2.5.29.15" => "keyUsage",
        "2.5.29.16" => "privateKeyUsagePeriod",
        "2.5.29.17" => "subjectAltName",
        "2.5.29.18" => "issuerAltName",
        "2.5.29.19" => "basicConstraints",
        "2.5.29.20" | "2.5.29.21" | "2.5.29.27" | "2.5.29.28" | "2.5.29.29" => "revocation list",
        "2.5.29.30" => "nameConstraints",
        "2.5.29.31" => "crlDistributionPoints",
        "2.5.29.32" => "certificatePolicies",
        "2.5.29.33" => "policyMappings",
        "2.5.29.35" => "authorityKeyIdentifier",
        "2.5.29.36" => "policyConstraints",
        "2.5.29.37" => "extendedKeyUsage",
        "2.5.29.46" => "freshestCRL",
        "2.5.29.54" => "inhibitAnyPolicy",
        "1.3.6.1.5.5.7.1.1" => "authorityInfoAccess",
        "1.3.6.1.5.5.7.1.11" => "subjectInfoAccess",
        "1.3.6.1.5.5.7.48.1.5" => "noCheck",
        "2.16.840.1.113730.1.1" => "nsCertType",
        _ => return None,
    })
}

pub fn check(extensions: &[Extension]) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for extension in extensions {
        require(seen.insert(extension.extn_id), "this certificate has an extension twice; reissue it with one")?;
        let Some(name) = name(extension.extn_id) else { continue };
        if extension.critical
            && ["subjectKeyIdentifier", "authorityKeyIdentifier", "authorityInfoAccess"].contains(&name)
        {
            return Err(format!("Go refuses a critical {name} extension; reissue this certificate without that mark"));
        }
        if !is_valid(name, extension.critical, extension.extn_value.as_bytes()) {
            return Err(format!(
                "this certificate's {name} extension is damaged or has an unusual form, which Go or Java may refuse; \
                 copy the certificate again, or reissue it"
            ));
        }
    }
    Ok(())
}

/// `name` is one that [`name`] returns.
fn is_valid(name: &str, is_critical: bool, der: &[u8]) -> bool {
    let is_oid = |item: &AnyRef<'_>| item.tag() == Tag::ObjectIdentifier;
    let is_count = |count: Option<u32>| count.is_none_or(|count| i32::try_from(count).is_ok());
    let is_valid = match name {
        "subjectKeyIdentifier" => OctetString::from_der(der).is_ok(),
        "authorityKeyIdentifier" => AuthorityKeyIdentifier::from_der(der).is_ok(),
        "basicConstraints" => basic_constraints(der).is_ok_and(|(_, path_length)| is_count(path_length)),
        "keyUsage" => BitStringRef::from_der(der).is_ok(),
        "extendedKeyUsage" => is_list(der, is_oid),
        "subjectAltName" => is_list(der, names::is_alternative),
        "nameConstraints" => NameConstraints::from_der(der).is_ok_and(are_constraints),
        "crlDistributionPoints" => is_list(der, |point| is_distribution_point(point, is_critical)),
        "authorityInfoAccess" => is_list(der, |_: &AccessDescription| true),
        "certificatePolicies" => are_policies(der),
        "policyMappings" => is_list(der, |pair: &Vec<AnyRef<'_>>| pair.len() == 2 && pair.iter().all(is_oid)),
        "policyConstraints" => PolicyConstraints::from_der(der)
            .is_ok_and(|limits| is_count(limits.require_explicit_policy) && is_count(limits.inhibit_policy_mapping)),
        "inhibitAnyPolicy" => i32::from_der(der).is_ok_and(|count| count >= 0),
        // Only Java decodes the rest.
        _ if !is_critical => return true,
        "issuerAltName" => is_list(der, names::is_alternative),
        "subjectInfoAccess" => {
            is_list(der, |access: &AccessDescription| names::is_alternative(&access.access_location))
        }
        "freshestCRL" => is_list(der, |point| is_distribution_point(point, true)),
        "privateKeyUsagePeriod" => PrivateKeyUsagePeriod::from_der(der).is_ok(),
        "nsCertType" => BitStringRef::from_der(der).is_ok(),
        "noCheck" => true,
        _ => false,
    };
    let has_policies = matches!(name, "certificatePolicies" | "policyMappings");
    is_valid && encoding::is_strict(der, if has_policies { encoding::is_oid } else { encoding::is_short_oid })
}

/// Whether this is a sequence of one or more items that are all valid.
fn is_list<'a, T: Decode<'a>>(der: &'a [u8], is_valid: impl FnMut(&T) -> bool) -> bool {
    Vec::<T>::from_der(der).is_ok_and(|items| !items.is_empty() && items.iter().all(is_valid))
}

fn are_constraints(constraints: NameConstraints) -> bool {
    let mut subtrees = constraints.permitted_subtrees.unwrap_or_default();
    subtrees.extend(constraints.excluded_subtrees.unwrap_or_default());
    !subtrees.is_empty()
        && subtrees.iter().all(|tree| tree.minimum == 0 && tree.maximum.is_none() && names::is_constraint(&tree.base))
}

fn is_distribution_point(point: &DistributionPoint, is_critical: bool) -> bool {
    let are_valid = |all: &Vec<GeneralName>| !is_critical || (!all.is_empty() && all.iter().all(names::is_alternative));
    let has_place = match &point.distribution_point {
        Some(DistributionPointName::FullName(names)) => are_valid(names),
        Some(DistributionPointName::NameRelativeToCRLIssuer(_)) => false,
        None => point.crl_issuer.is_some(),
    };
    has_place && point.crl_issuer.as_ref().is_none_or(are_valid)
}

/// The identifiers stay undecoded, because `x509_cert` refuses those that are made from a UUID.
fn are_policies(der: &[u8]) -> bool {
    let are_qualifiers = |list: &AnyRef<'_>| {
        let qualifiers: Vec<PolicyQualifierInfo> = list.decode_as().unwrap_or_default();
        !qualifiers.is_empty() && qualifiers.iter().all(|info| info.qualifier.is_some())
    };
    let mut seen = BTreeSet::new();
    is_list(der, |policy: &Vec<AnyRef<'_>>| {
        let [oid, rest @ ..] = policy.as_slice() else { return false };
        oid.tag() == Tag::ObjectIdentifier
            && seen.insert(oid.value())
            && rest.len() <= 1
            && rest.iter().all(are_qualifiers)
    })
}

/// The CA flag and the path length, which `x509_cert` would limit to 255.
fn basic_constraints(der: &[u8]) -> der::Result<(Option<bool>, Option<u32>)> {
    AnyRef::from_der(der)?.sequence(|reader| Ok((reader.decode()?, reader.decode()?)))
}

pub fn is_ca(extensions: &[Extension]) -> bool {
    let found: Vec<_> =
        extensions.iter().filter(|extension| extension.extn_id == id::ID_CE_BASIC_CONSTRAINTS).collect();
    matches!(found[..], [only] if matches!(basic_constraints(only.extn_value.as_bytes()), Ok((Some(true), _))))
}

/// Whether this extension lets a certificate have an empty subject.
pub fn replaces_subject(extension: &Extension) -> bool {
    extension.extn_id == id::ID_CE_SUBJECT_ALT_NAME && extension.critical
}
