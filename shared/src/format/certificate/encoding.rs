//! Decodes DER where `x509_cert` is stricter than other readers (dates) or laxer (identifiers and padding).

use x509_cert::{
    certificate::{CertificateInner, Raw},
    der::{AnyRef, DateTime, Decode as _, Encode as _, Reader as _, SliceReader, Tag, Tagged as _},
};

const MAX_DEPTH: usize = 16;

/// A certificate and its `notAfter`. `x509_cert` refuses dates before 1970, so it gets stand-ins for both dates.
pub fn decode(der: &[u8]) -> Option<(CertificateInner<Raw>, String)> {
    let mut parts = Vec::<AnyRef<'_>>::from_der(der).ok()?;
    let mut fields: Vec<AnyRef<'_>> = parts.first()?.decode_as().ok()?;
    let validity = if fields.first()?.tag().is_context_specific() { 4 } else { 3 };
    let [not_before, not_after] = fields.get(validity)?.decode_as::<Vec<AnyRef<'_>>>().ok()?.try_into().ok()?;
    date(not_before)?;
    fields[validity] = AnyRef::new(Tag::Sequence, b"\x17\x0d700101000000Z\x17\x0d700101000000Z").ok()?;
    let tbs = fields.to_der().ok()?;
    parts[0] = AnyRef::from_der(&tbs).ok()?;
    Some((CertificateInner::from_der(&parts.to_der().ok()?).ok()?, date(not_after)?))
}

/// The time as RFC 3339 writes it.
fn date(time: AnyRef<'_>) -> Option<String> {
    let pair = |digits: &[u8]| match digits {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => Some((tens - b'0') * 10 + (ones - b'0')),
        _ => None,
    };
    let mut pairs: Vec<u8> = time.value().strip_suffix(b"Z")?.chunks(2).map(pair).collect::<Option<_>>()?;
    match time.tag() {
        Tag::UtcTime => pairs.insert(0, if *pairs.first()? < 50 { 20 } else { 19 }),
        Tag::GeneralizedTime => {}
        _ => return None,
    }
    let [century, year, month, day, hour, minute, second] = pairs.try_into().ok()?;
    let year = u16::from(century) * 100 + u16::from(year);
    // The calendar repeats every 400 years.
    DateTime::new(2000 + year % 400, month, day, hour, minute, second).ok()?;
    Some(format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z"))
}

/// Whether this is DER at every depth, with identifiers that pass `is_valid_oid` and only zeros as padding.
pub fn is_strict(der: &[u8], is_valid_oid: fn(&[u8]) -> bool) -> bool {
    let mut pending = vec![(der, 0)];
    while let Some((bytes, depth)) = pending.pop() {
        let Ok(mut reader) = SliceReader::new(bytes) else { return false };
        while !reader.is_finished() {
            let Ok(item) = AnyRef::decode(&mut reader) else { return false };
            let is_valid = match (item.tag(), item.value()) {
                (Tag::ObjectIdentifier, oid) => is_valid_oid(oid),
                (Tag::BitString, [unused, .., last]) => *unused < 8 && last.trailing_zeros() >= u32::from(*unused),
                (Tag::BitString, empty) => empty == [0],
                _ => depth < MAX_DEPTH,
            };
            if !is_valid {
                return false;
            }
            if item.tag().is_constructed() {
                pending.push((item.value(), depth + 1));
            }
        }
    }
    true
}

/// Whether each number of an identifier is complete and has no leading zeros.
pub fn is_oid(oid: &[u8]) -> bool {
    oid.len() <= 128 && oid.last().is_some_and(|byte| *byte < 0x80) && arcs(oid).all(|arc| arc[0] != 0x80)
}

/// Go also wants each number to fit in 31 bits, except in a policy.
pub fn is_short_oid(oid: &[u8]) -> bool {
    is_oid(oid) && arcs(oid).all(|arc| arc.len() < 5 || (arc.len() == 5 && arc[0] < 0x88))
}

fn arcs(oid: &[u8]) -> impl Iterator<Item = &[u8]> {
    oid.split_inclusive(|byte| *byte < 0x80)
}
