//! The contents of targets and of Secrets of keys, and the reads that were refused. What one account has read is never
//! served to another.

use std::{collections::HashMap, sync::Arc, time::Duration};

use cmmc_shared::{
    api::{Diagnostic, Name, Object, ObjectRef},
    select::Body,
};
use tokio::time::Instant;

use super::ordinal;

/// A read that was refused is tried again after as long as it has been refused, within these bounds.
const RETRY: (Duration, Duration) = (Duration::from_millis(200), Duration::from_mins(1));

#[derive(Default)]
pub struct Bodies(HashMap<ObjectRef, Vec<Reading>>);

struct Reading {
    /// Who read it. None is the controller.
    account: Option<Name>,
    version: Box<str>,
    body: Body,
    /// For a 403: since when, unless it has ended, and until when it is believed. No watch shows that a right is granted.
    refused: Option<(Option<Instant>, Instant)>,
    is_used: bool,
}

impl Bodies {
    /// A body at this version or a later one.
    pub fn whole(&mut self, account: Option<&Name>, id: &ObjectRef, version: &str) -> Option<Body> {
        let reading =
            self.find(account, id).filter(|it| it.refused.is_none() && ordinal(&it.version) >= ordinal(version))?;
        reading.is_used = true;
        Some(reading.body.clone())
    }

    /// The refusal of exactly this version, while it is believed.
    pub fn refused(&mut self, account: Option<&Name>, id: &ObjectRef, version: &str) -> Option<Body> {
        let reading = self.find(account, id).filter(|it| *it.version == *version)?;
        reading.refused.filter(|(_, until)| Instant::now() < *until).map(|_| reading.body.clone())
    }

    /// When to ask again, if `problem` is a refusal of ours.
    pub fn retry(&mut self, account: Option<&Name>, id: &ObjectRef, problem: &Diagnostic) -> Option<Instant> {
        let reading = self.find(account, id).filter(|it| matches!(&it.body, Body::Refused(own) if own == problem))?;
        Some(reading.refused?.1)
    }

    /// The reading stays, for a plan that has just been given the refusal and has yet to ask when to retry.
    pub fn end_refusal(&mut self, account: Option<&Name>, id: &ObjectRef) {
        if let Some(refused) = self.find(account, id).and_then(|it| it.refused.as_mut()) {
            *refused = (None, Instant::now());
        }
    }

    fn find(&mut self, account: Option<&Name>, id: &ObjectRef) -> Option<&mut Reading> {
        self.0.get_mut(id)?.iter_mut().find(|reading| reading.account.as_ref() == account)
    }

    pub fn put_whole(&mut self, account: Option<&Name>, object: Arc<Object>) {
        let (id, version) = (object.id(), object.metadata.resource_version.as_deref().unwrap_or_default().into());
        self.put(
            &id,
            Reading { account: account.cloned(), version, body: Body::Read(object), refused: None, is_used: true },
        );
    }

    pub fn put_refusal(&mut self, account: Option<&Name>, id: &ObjectRef, version: Box<str>, problem: Diagnostic) {
        let since = self.find(account, id).and_then(|it| it.refused?.0).unwrap_or_else(Instant::now);
        let refused = Some((Some(since), Instant::now() + since.elapsed().clamp(RETRY.0, RETRY.1)));
        self.put(
            id,
            Reading { account: account.cloned(), version, body: Body::Refused(problem), refused, is_used: true },
        );
    }

    fn put(&mut self, id: &ObjectRef, reading: Reading) {
        let readings = self.0.entry(id.clone()).or_insert_with(|| Vec::with_capacity(1));
        readings.retain(|it| it.account != reading.account);
        readings.push(reading);
    }

    /// Carries refusals over a change that left the data alone.
    pub fn renumber(&mut self, id: &ObjectRef, from: &str, to: &str) {
        let readings = self.0.get_mut(id).into_iter().flatten();
        readings.filter(|it| *it.version == *from && it.refused.is_some()).for_each(|it| it.version = to.into());
    }

    pub fn remove(&mut self, id: &ObjectRef) {
        self.0.remove(id);
    }

    pub fn remove_older(&mut self, id: &ObjectRef, version: u128) {
        let Some(readings) = self.0.get_mut(id) else { return };
        readings.retain(|reading| ordinal(&reading.version) >= version);
        if readings.is_empty() {
            self.0.remove(id);
        }
    }

    /// Keeps only the readings that are at the version which `current` gives.
    pub fn retain_current<'a>(&mut self, current: impl Fn(&ObjectRef) -> Option<&'a str>) {
        self.retain(|id, reading| current(id) == Some(&reading.version));
    }

    /// Forgets what was not used since the last sweep, and whatever depends on rights, which may have changed.
    pub fn sweep(&mut self) {
        self.retain(|_, reading| {
            std::mem::take(&mut reading.is_used) && reading.account.is_none() && matches!(reading.body, Body::Read(_))
        });
    }

    fn retain(&mut self, mut keep: impl FnMut(&ObjectRef, &mut Reading) -> bool) {
        self.0.retain(|id, readings| {
            readings.retain_mut(|reading| keep(id, reading));
            !readings.is_empty()
        });
    }
}
