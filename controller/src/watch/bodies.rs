//! The cached contents of targets and of Secrets with encryption keys, and the reads that were forbidden. A change that
//! a watch shows drops them. What one account has read is never served to another.

use std::{collections::HashMap, sync::Arc};

use cmmc_shared::{
    api::{Diagnostic, Name, Object, ObjectRef},
    select::{Body, Catalog},
};
use tokio::time::Instant;

use super::parse_version;
use crate::client::Backoff;

#[derive(Default)]
pub struct Bodies(HashMap<ObjectRef, Vec<Read>>);

struct Read {
    /// Who read it. None is the controller.
    account: Option<Name>,
    version: Box<str>,
    answer: Answer,
}

enum Answer {
    /// `is_used` says whether a plan has needed it since the last sweep.
    Object { object: Arc<Object>, is_used: bool },
    /// No watch shows that a right is granted, so a 403 holds only until `retry_at`. `since` is None once it has ended.
    Forbidden { problem: Diagnostic, since: Option<Instant>, retry_at: Instant },
}

impl Bodies {
    /// A body at this version or a later one.
    pub fn get(&mut self, account: Option<&Name>, id: &ObjectRef, version: &str) -> Option<Body> {
        let read = self.find(account, id)?;
        match &mut read.answer {
            Answer::Object { object, is_used } if parse_version(&read.version) >= parse_version(version) => {
                *is_used = true;
                Some(Body::Read(object.clone()))
            }
            _ => None,
        }
    }

    /// The refusal of exactly this version, until it is time to try again.
    pub fn refusal(&mut self, account: Option<&Name>, id: &ObjectRef, version: &str) -> Option<Body> {
        let read = self.find(account, id)?;
        match &read.answer {
            Answer::Forbidden { problem, retry_at, .. } if *read.version == *version && Instant::now() < *retry_at => {
                Some(Body::Refused(problem.clone()))
            }
            _ => None,
        }
    }

    /// When to read again, if `body` is a refusal that is stored here.
    pub fn retry_at(&mut self, account: Option<&Name>, id: &ObjectRef, body: &Body) -> Option<Instant> {
        let Body::Refused(refusal) = body else { return None };
        match &self.find(account, id)?.answer {
            Answer::Forbidden { problem, retry_at, .. } if problem == refusal => Some(*retry_at),
            _ => None,
        }
    }

    /// The record stays, for a plan that has just been given the refusal and has yet to ask when to retry.
    pub fn end_refusal(&mut self, account: Option<&Name>, id: &ObjectRef) {
        if let Some(Read { answer: Answer::Forbidden { since, retry_at, .. }, .. }) = self.find(account, id) {
            *since = None;
            *retry_at = Instant::now();
        }
    }

    pub fn put(&mut self, account: Option<&Name>, object: Arc<Object>) {
        let version = object.metadata.resource_version.as_deref().unwrap_or_default().into();
        self.insert(account, object.id(), version, Answer::Object { object, is_used: true });
    }

    pub fn put_refusal(&mut self, account: Option<&Name>, id: &ObjectRef, version: Box<str>, problem: Diagnostic) {
        let since = match self.find(account, id) {
            Some(Read { answer: Answer::Forbidden { since: Some(since), .. }, .. }) => *since,
            _ => Instant::now(),
        };
        let retry_at = Backoff::FORBIDDEN_READ.next_try(since);
        self.insert(account, id.clone(), version, Answer::Forbidden { problem, since: Some(since), retry_at });
    }

    pub fn remove(&mut self, id: &ObjectRef) {
        self.0.remove(id);
    }

    /// Carries refusals over a change that left the data alone.
    pub(super) fn renumber(&mut self, id: &ObjectRef, from: &str, to: &str) {
        for read in self.0.get_mut(id).into_iter().flatten() {
            if *read.version == *from && matches!(read.answer, Answer::Forbidden { .. }) {
                read.version = to.into();
            }
        }
    }

    pub(super) fn remove_older(&mut self, id: &ObjectRef, version: u128) {
        let Some(reads) = self.0.get_mut(id) else { return };
        reads.retain(|read| parse_version(&read.version) >= version);
        if reads.is_empty() {
            self.0.remove(id);
        }
    }

    /// Keeps only what is at the catalog's version.
    pub(super) fn retain_current(&mut self, catalog: &Catalog) {
        self.retain(|id, read| catalog.objects.get(id).is_some_and(|head| head.version == read.version));
    }

    /// Forgets what was not used since the last sweep, and whatever depends on rights, which may have changed.
    pub(super) fn sweep(&mut self) {
        self.retain(|_, read| match &mut read.answer {
            Answer::Object { is_used, .. } => std::mem::take(is_used) && read.account.is_none(),
            Answer::Forbidden { .. } => false,
        });
    }

    fn find(&mut self, account: Option<&Name>, id: &ObjectRef) -> Option<&mut Read> {
        self.0.get_mut(id)?.iter_mut().find(|read| read.account.as_ref() == account)
    }

    fn insert(&mut self, account: Option<&Name>, id: ObjectRef, version: Box<str>, answer: Answer) {
        let reads = self.0.entry(id).or_insert_with(|| Vec::with_capacity(1));
        reads.retain(|read| read.account.as_ref() != account);
        reads.push(Read { account: account.cloned(), version, answer });
    }

    fn retain(&mut self, mut keep: impl FnMut(&ObjectRef, &mut Read) -> bool) {
        self.0.retain(|id, reads| {
            reads.retain_mut(|read| keep(id, read));
            !reads.is_empty()
        });
    }
}
