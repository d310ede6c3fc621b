//! The contents of the objects that are merged. What one account has read is never served to another.

use std::{collections::HashMap, sync::Arc, time::Duration};

use cmmc_shared::{
    name::{self, Name, ObjectRef},
    object::Object,
    problem::Fault,
    select::Body,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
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
    extent: Extent,
    is_used: bool,
}

enum Extent {
    /// A target, with all its metadata.
    Whole,
    /// A source, without its metadata and without these keys, which no MergeSource takes.
    Without(Vec<String>),
    /// Nothing, since a 403. No watch shows that a right is granted, so it is believed only for a while.
    Refused { since: Instant, until: Instant },
}

impl Bodies {
    /// A source's body at exactly this version, with every key that matches `pattern`.
    pub fn source(&mut self, account: Option<&Name>, id: &ObjectRef, version: &str, pattern: &str) -> Option<Body> {
        let covers = |extent: &Extent| match extent {
            Extent::Whole => false,
            Extent::Without(keys) => !keys.iter().any(|key| name::concerns(pattern, key)),
            Extent::Refused { until, .. } => Instant::now() < *until,
        };
        self.find(id, |it| it.account.as_ref() == account && *it.version == *version && covers(&it.extent))
    }

    /// A target's body at this version or a later one.
    pub fn whole(&mut self, account: Option<&Name>, id: &ObjectRef, version: &str) -> Option<Body> {
        self.find(id, |it| {
            it.account.as_ref() == account
                && ordinal(&it.version) >= ordinal(version)
                && matches!(it.extent, Extent::Whole)
        })
    }

    fn find(&mut self, id: &ObjectRef, wanted: impl Fn(&Reading) -> bool) -> Option<Body> {
        let reading = self.0.get_mut(id)?.iter_mut().find(|reading| wanted(reading))?;
        reading.is_used = true;
        Some(reading.body.clone())
    }

    pub fn put_whole(&mut self, account: Option<&Name>, object: Arc<Object>) {
        let version = object.metadata.resource_version.as_deref().unwrap_or_default().into();
        self.put(&object.id(), account, version, Body::Read(object), Extent::Whole);
    }

    /// Keeps the keys that `is_taken` picks, and returns the body that is kept.
    pub fn put_source(&mut self, account: Option<&Name>, mut object: Object, is_taken: impl Fn(&str) -> bool) -> Body {
        let id = object.id();
        let version = object.metadata.resource_version.take().unwrap_or_default();
        object.metadata = ObjectMeta::default();
        let omitted = object.data.extract_if(.., |key, _| !is_taken(key)).map(|(key, _)| key).collect();
        let body = Body::Read(Arc::new(object));
        self.put(&id, account, version.into(), body.clone(), Extent::Without(omitted));
        body
    }

    pub fn put_refusal(&mut self, account: Option<&Name>, id: &ObjectRef, version: Box<str>, fault: Fault) {
        let since = self.refusal(account, id).map_or_else(Instant::now, |(since, _)| since);
        let until = Instant::now() + since.elapsed().clamp(RETRY.0, RETRY.1);
        self.put(id, account, version, Body::Refused(fault), Extent::Refused { since, until });
    }

    /// Since when an account has been refused an object, and when to ask again.
    pub fn refusal(&self, account: Option<&Name>, id: &ObjectRef) -> Option<(Instant, Instant)> {
        self.0.get(id)?.iter().find_map(|reading| match reading.extent {
            Extent::Refused { since, until } if reading.account.as_ref() == account => Some((since, until)),
            _ => None,
        })
    }

    fn put(&mut self, id: &ObjectRef, account: Option<&Name>, version: Box<str>, body: Body, extent: Extent) {
        let readings = self.0.entry(id.clone()).or_insert_with(|| Vec::with_capacity(1));
        let is_other_extent = |it: &Reading| {
            matches!((&it.extent, &extent), (Extent::Whole, Extent::Without(_)) | (Extent::Without(_), Extent::Whole))
        };
        readings.retain(|it| it.account.as_ref() != account || is_other_extent(it));
        readings.push(Reading { account: account.cloned(), version, body, extent, is_used: true });
    }

    /// Carries sources' bodies over a change that left their data alone.
    pub fn renumber(&mut self, id: &ObjectRef, from: &str, to: &str) {
        let readings = self.0.get_mut(id).into_iter().flatten();
        readings
            .filter(|it| *it.version == *from && !matches!(it.extent, Extent::Whole))
            .for_each(|it| it.version = to.into());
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
