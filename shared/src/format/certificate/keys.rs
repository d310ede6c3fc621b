//! The public keys and the signature parameters that every reader takes.

use x509_cert::{
    AlgorithmIdentifier, SubjectPublicKeyInfo,
    der::{
        self, Any, Decode as _, Reader as _, TagMode, TagNumber,
        asn1::{ObjectIdentifier, UintRef},
        oid::db::{fips204, rfc5912, rfc8410},
    },
    spki::AlgorithmIdentifier as Algorithm,
};

use super::require;

pub fn check_signature(algorithm: &AlgorithmIdentifier) -> Result<(), String> {
    let is_known = match &algorithm.parameters {
        Some(parameters) if algorithm.oid == rfc5912::ID_RSASSA_PSS => is_pss(parameters),
        parameters => parameters.as_ref().is_none_or(Any::is_null),
    };
    require(is_known, "this certificate's signature has unusual or damaged parameters; sign it again with SHA-256")
}

pub fn check_key(info: &SubjectPublicKeyInfo) -> Result<(), String> {
    let key = info.subject_public_key.as_bytes().unwrap_or_default();
    let parameters = info.algorithm.parameters.as_ref();
    let has_length = |length| parameters.is_none() && key.len() == length;
    let is_valid = match info.algorithm.oid {
        rfc5912::RSA_ENCRYPTION => parameters.is_some_and(Any::is_null) && is_rsa(key),
        rfc5912::ID_RSASSA_PSS => parameters.is_none_or(is_pss) && is_rsa(key),
        rfc5912::ID_EC_PUBLIC_KEY => is_on_curve(parameters, key)?,
        rfc5912::ID_DSA => parameters.is_some_and(|parameters| is_dsa(parameters, key)),
        rfc8410::ID_ED_25519 | rfc8410::ID_X_25519 => has_length(32),
        rfc8410::ID_ED_448 => has_length(57),
        rfc8410::ID_X_448 => has_length(56),
        fips204::ID_ML_DSA_44 => has_length(1312),
        fips204::ID_ML_DSA_65 => has_length(1952),
        fips204::ID_ML_DSA_87 => has_length(2592),
        _ => return Err("this certificate's type of key is unknown; reissue it with RSA, ECDSA or Ed25519".into()),
    };
    require(is_valid, "this certificate's key is damaged or of an unusual size; copy it again, or reissue it")
}

/// Java takes 512 to 16,384 bits, and Go an exponent that fits its `int`.
fn is_rsa(key: &[u8]) -> bool {
    let numbers = Vec::<Any>::from_der(key).unwrap_or_default();
    let [modulus, exponent] = numbers.as_slice() else { return false };
    modulus.decode_as::<UintRef<'_>>().is_ok_and(|modulus| (64..=2048).contains(&modulus.as_bytes().len()))
        && exponent.decode_as::<i64>().is_ok_and(|exponent| exponent >= 3)
}

fn is_dsa(parameters: &Any, key: &[u8]) -> bool {
    let is_positive = |number: &UintRef<'_>| number.as_bytes().iter().any(|byte| *byte != 0);
    let numbers: Vec<UintRef<'_>> = parameters.decode_as().unwrap_or_default();
    numbers.len() == 3 && numbers.iter().all(is_positive) && UintRef::from_der(key).as_ref().is_ok_and(is_positive)
}

fn is_on_curve(parameters: Option<&Any>, point: &[u8]) -> Result<bool, &'static str> {
    let curve = parameters.and_then(|parameters| parameters.decode_as::<ObjectIdentifier>().ok()).ok_or(
        "Go and Java refuse a key that does not name its curve; convert the key with \
         `openssl ec -param_enc named_curve` and reissue this certificate",
    )?;
    let is_on_curve = match curve {
        rfc5912::SECP_256_R_1 => p256::PublicKey::from_sec1_bytes(point).is_ok(),
        rfc5912::SECP_384_R_1 => p384::PublicKey::from_sec1_bytes(point).is_ok(),
        rfc5912::SECP_521_R_1 => p521::PublicKey::from_sec1_bytes(point).is_ok(),
        _ => return Err("this certificate's key is not on P-256, P-384 or P-521; reissue it with one of these curves"),
    };
    if is_on_curve && point.first() != Some(&4) {
        return Err("Go and Java refuse a compressed key; convert it with `openssl ec -conv_form uncompressed` \
                    and reissue this certificate");
    }
    Ok(is_on_curve)
}

/// RSA-PSS with MGF1, and SHA-1 or SHA-2 for both hashes.
fn is_pss(parameters: &Any) -> bool {
    use rfc5912::{ID_MGF_1, ID_SHA_1, ID_SHA_224, ID_SHA_256, ID_SHA_384, ID_SHA_512};
    let is_hash = |hash: AlgorithmIdentifier| {
        matches!(hash.oid, ID_SHA_1 | ID_SHA_224 | ID_SHA_256 | ID_SHA_384 | ID_SHA_512)
            && hash.parameters.as_ref().is_none_or(Any::is_null)
    };
    let verdict: der::Result<bool> = parameters.sequence(|reader| {
        let hash = reader.context_specific(TagNumber(0), TagMode::Explicit)?;
        let mask = reader.context_specific::<Algorithm<AlgorithmIdentifier>>(TagNumber(1), TagMode::Explicit)?;
        let _salt_length: Option<u16> = reader.context_specific(TagNumber(2), TagMode::Explicit)?;
        let is_mgf1 = mask.is_none_or(|mask| mask.oid == ID_MGF_1 && mask.parameters.is_some_and(is_hash));
        Ok(hash.is_none_or(is_hash) && is_mgf1)
    });
    verdict.unwrap_or(false)
}
