//! Recovers a file's data key, and decrypts the file with it. With several key groups, each has a share of that key.

use std::io::Read as _;

use super::{
    Form, Needs, Unwrapped, Wrapped,
    cipher::DataKey,
    decrypt::Decryptor,
    metadata::{Group, Metadata},
    not_sops, problem,
};
use crate::api::{Diagnostic, Object, Reason, Value, printable, shorten};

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

    /// The clear text, in the form that the file has.
    pub fn decrypt(&self, file: &str, unwrapped: Option<&Unwrapped>) -> Result<Value, Diagnostic> {
        let (file, form) = Form::of(file);
        let documents = form.read(file)?;
        let metadata = Metadata::of(documents.first().ok_or_else(not_sops)?, form)?;
        let mut decryptor = Decryptor::new(file, form, &metadata, self.data_key(&metadata, unwrapped)?)?;
        let clear = documents.iter().map(|document| decryptor.document(document)).collect::<Result<Vec<_>, _>>()?;
        match decryptor.verify(&clear)? {
            Some(bytes) => Ok(Value::from_bytes(&bytes)),
            None => Ok(form.write(&clear)?.as_str().into()),
        }
    }

    /// What the key service must unwrap before the file can be decrypted. None if the age keys suffice.
    pub fn needs(&self, file: &str) -> Option<Needs> {
        let (file, form) = Form::of(file);
        let (groups, threshold) = Metadata::of(form.read(file).ok()?.first()?, form).ok()?.groups().ok()?;
        let (open, closed): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| self.open_with_age(group).is_some());
        let count = threshold.checked_sub(open.len()).filter(|count| *count > 0)?;
        Some(Needs { groups: closed.into_iter().map(|group| group.wrapped).collect(), count })
    }

    fn data_key(&self, metadata: &Metadata<'_>, unwrapped: Option<&Unwrapped>) -> Result<DataKey, Diagnostic> {
        let (groups, threshold) = metadata.groups()?;
        let answer = |wrapped: &Wrapped| unwrapped?.answers.get(wrapped);
        let mut shares = Vec::new();
        let mut unopened = Vec::new();
        for group in &groups {
            let from_service = || group.wrapped.iter().find_map(|key| Some(answer(key)?.as_ref().ok()?.to_vec()));
            match self.open_with_age(group).or_else(from_service) {
                Some(share) => shares.push(share),
                None => unopened.extend(&group.wrapped),
            }
        }
        if shares.len() >= threshold {
            let key = if groups.len() == 1 { shares.pop() } else { combine(&shares) };
            return key.and_then(|key| DataKey::new(&key)).ok_or_else(|| problem("its data key is damaged"));
        }
        let problems = unopened.into_iter().map(|wrapped| match answer(wrapped) {
            Some(Err(problem)) => problem.clone(),
            _ => self.unasked(wrapped),
        });
        // An answer that is still missing comes first, since the file may yet open.
        let cause = problems.min_by_key(|problem| problem.reason != Reason::Incomplete);
        let cause = cause.unwrap_or_else(|| problem("it is not encrypted for any of the MergeSource's age keys"));
        let count = format!("it needs {threshold} of its key groups, and {} can be opened", shares.len());
        Err(if groups.len() > 1 { cause.about(cause.reason, &count) } else { cause })
    }

    /// The problem with a key that the key service was not asked about.
    fn unasked(&self, wrapped: &Wrapped) -> Diagnostic {
        let key = printable(&shorten(&wrapped.key.to_string(), 200));
        if self.has_service == Some(false) {
            problem(format_args!("it is encrypted for {key}, which needs the controller's flag --sops-keyservice"))
        } else {
            let detail = format_args!("it is encrypted for {key}, which only the controller's key service can use");
            Diagnostic::new(Reason::Incomplete, detail)
        }
    }

    fn open_with_age(&self, group: &Group) -> Option<Vec<u8>> {
        group.for_age.iter().find_map(|armored| {
            let armored = age::armor::ArmoredReader::new(armored.as_bytes());
            let keys = self.age.iter().map(|key| &**key as &dyn age::Identity);
            let mut share = Vec::new();
            age::Decryptor::new_buffered(armored).ok()?.decrypt(keys).ok()?.read_to_end(&mut share).ok()?;
            Some(share)
        })
    }
}

/// Combines the shares of Shamir's scheme, byte by byte. A share's last byte is its x, and the others are its values.
fn combine(shares: &[Vec<u8>]) -> Option<Vec<u8>> {
    let points: Vec<_> = shares.iter().map(|share| share.split_last()).collect::<Option<_>>()?;
    let mut secret = vec![0; points.first()?.1.len()];
    for (index, (x, values)) in points.iter().enumerate() {
        let others = points.iter().enumerate().filter(|(other, _)| *other != index);
        let weight = others.fold(1, |weight, (_, (other, _))| times(weight, times(**other, inverse(**x ^ **other))));
        for (byte, value) in secret.iter_mut().zip(*values) {
            *byte ^= times(*value, weight);
        }
    }
    Some(secret)
}

/// Multiplies in GF(256), the field of AES, with no branch on either factor.
fn times(a: u8, b: u8) -> u8 {
    (0..8).rev().fold(0, |sum: u8, bit| (sum << 1) ^ ((sum >> 7) * 0x1b) ^ (((b >> bit) & 1) * a))
}

fn inverse(a: u8) -> u8 {
    (0..254).fold(1, |power, _| times(power, a))
}
