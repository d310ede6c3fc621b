//! Finds a file's data key. With several key groups, each has a share of it.

use std::io::Read as _;

use super::{
    Needs, Unwrapped, Wrapped,
    cipher::DataKey,
    metadata::{Group, Metadata},
    problem,
};
use crate::api::{Diagnostic, Object, Reason, printable, shorten};

/// The age keys of one MergeSource.
#[derive(Default)]
pub struct Keys {
    pub age: Vec<Box<dyn age::Identity + Send + Sync>>,
    /// Whether the key service can be asked. None in a preview.
    pub has_service: Option<bool>,
}

impl Keys {
    /// Reads the `*.agekey` entries of a Secret, as `age-keygen` writes them.
    pub fn of(secret: &Object, name: &str) -> Result<Self, Diagnostic> {
        let mut age = Vec::new();
        for (key, value) in secret.data.iter().filter(|(key, _)| key.strip_suffix(".agekey").is_some()) {
            let lines = value.text().unwrap_or_default().trim_start_matches('\u{feff}').lines().map(str::trim);
            let file = age::IdentityFile::from_buffer(lines.collect::<Vec<_>>().join("\n").as_bytes());
            let read = file.ok().and_then(|file| file.into_identities().ok());
            age.extend(read.ok_or_else(|| problem(format_args!("{key} in Secret {name} is not an age key")))?);
        }
        if age.is_empty() {
            return Err(problem(format_args!(
                "Secret {name} has no *.agekey entry; PGP and all other keys belong in the controller's key service, \
                 which needs no secretRef"
            )));
        }
        Ok(Self { age, has_service: None })
    }

    pub(super) fn data_key(
        &self,
        metadata: &Metadata<'_>,
        unwrapped: Option<&Unwrapped>,
    ) -> Result<DataKey, Diagnostic> {
        let (groups, threshold) = metadata.groups()?;
        let answer = |wrapped: &Wrapped| unwrapped?.answers.get(wrapped);
        let (mut shares, mut closed) = (Vec::new(), Vec::new());
        for group in &groups {
            let from_service = || group.wrapped.iter().find_map(|it| Some(answer(it)?.as_ref().ok()?.to_vec()));
            match self.open(group).or_else(from_service) {
                Some(share) => shares.push(share),
                None => closed.extend(&group.wrapped),
            }
        }
        if shares.len() >= threshold {
            let key = if groups.len() == 1 { shares.pop() } else { combine(&shares) };
            return key.and_then(|key| DataKey::new(&key)).ok_or_else(|| problem("its data key is damaged"));
        }
        let problems = closed.into_iter().map(|wrapped| match answer(wrapped) {
            Some(Err(problem)) => problem.clone(),
            _ => self.unasked(wrapped),
        });
        let cause = problems.min_by_key(|problem| problem.reason != Reason::Incomplete);
        let cause = cause.unwrap_or_else(|| problem("it is not encrypted for any of the MergeSource's age keys"));
        let count = format_args!("it needs {threshold} of its key groups, and {} can be opened", shares.len());
        Err(if groups.len() > 1 { cause.about(cause.reason, &count.to_string()) } else { cause })
    }

    /// None if the age keys suffice.
    pub(super) fn needs_of(&self, metadata: &Metadata<'_>) -> Option<Needs> {
        let (groups, threshold) = metadata.groups().ok()?;
        let (open, closed): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| self.open(group).is_some());
        let count = threshold.checked_sub(open.len()).filter(|count| *count > 0)?;
        Some(Needs { groups: closed.into_iter().map(|group| group.wrapped).collect(), count })
    }

    fn unasked(&self, wrapped: &Wrapped) -> Diagnostic {
        let key = printable(&shorten(&wrapped.key.to_string(), 200));
        if self.has_service == Some(false) {
            problem(format_args!("it is encrypted for {key}, which needs the controller's flag --sops-keyservice"))
        } else {
            let detail = format_args!("it is encrypted for {key}, which only the controller's key service can use");
            Diagnostic::new(Reason::Incomplete, detail)
        }
    }

    fn open(&self, group: &Group) -> Option<Vec<u8>> {
        group.for_age.iter().find_map(|armored| {
            let armored = age::armor::ArmoredReader::new(armored.as_bytes());
            let (keys, mut share) = (self.age.iter().map(|key| &**key as &dyn age::Identity), Vec::new());
            age::Decryptor::new_buffered(armored).ok()?.decrypt(keys).ok()?.read_to_end(&mut share).ok()?;
            Some(share)
        })
    }
}

/// Shamir's scheme, byte by byte. A share has the polynomials' values, and then the place at which they were taken.
fn combine(shares: &[Vec<u8>]) -> Option<Vec<u8>> {
    let points: Vec<_> = shares.iter().map(|share| share.split_last()).collect::<Option<_>>()?;
    let mut secret = vec![0; points.first()?.1.len()];
    for (index, (x, values)) in points.iter().enumerate() {
        let others = points.iter().enumerate().filter(|(other, _)| *other != index);
        let weight = others.fold(1, |weight, (_, (other, _))| times(weight, times(**other, inverse(**x ^ **other))));
        secret.iter_mut().zip(*values).for_each(|(byte, value)| *byte ^= times(*value, weight));
    }
    Some(secret)
}

/// In the field of AES, with no branch on either factor.
fn times(a: u8, b: u8) -> u8 {
    (0..8).rev().fold(0, |sum: u8, bit| (sum << 1) ^ ((sum >> 7) * 0x1b) ^ (((b >> bit) & 1) * a))
}

fn inverse(a: u8) -> u8 {
    (0..254).fold(1, |power, _| times(power, a))
}
