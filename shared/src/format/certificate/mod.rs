//! What a certificate says, and whether OpenSSL, Go and Java all load it. OpenSSL and Java refuse a whole bundle for
//! one certificate that they cannot read, so `check` accepts only forms that are known to be good.

mod encoding;
mod extensions;
mod facts;
mod keys;
mod names;

pub use facts::describe;
use x509_cert::{Version, certificate::Raw, crl::CertificateList, der::Decode as _};

const NOT_A_CERTIFICATE: &str = "this block is not an X.509 certificate; is a line of it missing?";
const NOT_A_LIST: &str = "this block is not a revocation list";
const NOT_TEXT: &str = "a name in this block is not text";

/// Checks a PEM block of a fragment. A block that is neither a certificate nor a revocation list always passes.
pub fn check(label: &str, der: &[u8]) -> Result<(), String> {
    match label {
        "CERTIFICATE" => check_certificate(der),
        "TRUSTED CERTIFICATE" | "X509 CERTIFICATE" => {
            Err(format!("Go skips a block labelled {label}; convert it with `openssl x509 -in old.pem -out new.pem`"))
        }
        "X509 CRL" => {
            let list = CertificateList::<Raw>::from_der(der).map_err(|_| NOT_A_LIST)?;
            facts::name(&list.tbs_cert_list.issuer).ok_or(NOT_TEXT)?;
            require(encoding::is_strict(der, encoding::is_short_oid), NOT_A_LIST)
        }
        _ => Ok(()),
    }
}

fn check_certificate(der: &[u8]) -> Result<(), String> {
    let (certificate, _) = encoding::decode(der).ok_or(NOT_A_CERTIFICATE)?;
    let tbs = certificate.tbs_certificate();
    for name in [tbs.subject(), tbs.issuer()] {
        facts::name(name).ok_or(NOT_TEXT)?;
        require(names::is_plain(name), "a name in this certificate does not fit its string type; reissue it in UTF-8")?;
    }
    let has_v3_fields =
        tbs.extensions().is_some() || tbs.issuer_unique_id().is_some() || tbs.subject_unique_id().is_some();
    let is_sound = encoding::is_strict(der, encoding::is_short_oid)
        && tbs.signature() == certificate.signature_algorithm()
        && (tbs.version() == Version::V3 || !has_v3_fields);
    require(is_sound, "this certificate is damaged or wrongly encoded; copy it again from its source")?;

    let is_negative = tbs.serial_number().as_bytes().first().is_some_and(|byte| *byte >= 0x80);
    require(!is_negative, "Go refuses this certificate's negative serial number; reissue it with a positive one")?;
    require(!tbs.issuer().is_empty(), "Java refuses this certificate's empty issuer; reissue it from a named CA")?;
    let extensions = tbs.extensions().map_or(&[][..], Vec::as_slice);
    require(
        !tbs.subject().is_empty() || extensions.iter().any(extensions::replaces_subject),
        "Java refuses an empty subject without a critical subjectAltName; reissue this certificate with a subject",
    )?;
    keys::check_signature(tbs.signature())?;
    keys::check_key(tbs.subject_public_key_info())?;
    extensions::check(extensions)
}

fn require(condition: bool, message: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(message.to_owned()) }
}
