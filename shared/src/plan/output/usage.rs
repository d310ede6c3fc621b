//! How much a fragment or a namespace has in a target, and how near that is to a limit.

use std::sync::Arc;

use serde::Serialize;

use crate::api::{Diagnostic, Quota, Reason, count};

/// What a quota counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub bytes: usize,
    pub entries: usize,
    pub fragments: usize,
}

/// One field of [`Usage`].
#[derive(Clone, Copy)]
pub enum Measure {
    Bytes,
    Entries,
    Fragments,
}

/// How much of one limit is used.
#[derive(Clone, Debug, PartialEq)]
pub struct Gauge {
    /// `targetBytes`, `ledgerBytes`, `keys`, or a field of `perNamespace`.
    pub limit: &'static str,
    /// Whose quota it is.
    pub namespace: Option<Arc<str>>,
    pub used: usize,
    pub most: usize,
}

impl Usage {
    /// A fragment without entries counts nothing.
    pub(crate) fn of_fragment(entries: usize, bytes: usize) -> Self {
        if entries == 0 { Self::default() } else { Self { bytes, entries, fragments: 1 } }
    }

    pub(crate) fn get(self, measure: Measure) -> usize {
        match measure {
            Measure::Bytes => self.bytes,
            Measure::Entries => self.entries,
            Measure::Fragments => self.fragments,
        }
    }

    /// The total once a part of it is `new` and no longer `old`.
    pub(crate) fn replacing(self, old: Self, new: Self) -> Self {
        Self {
            bytes: self.bytes + new.bytes - old.bytes,
            entries: self.entries + new.entries - old.entries,
            fragments: self.fragments + new.fragments - old.fragments,
        }
    }

    /// Why a namespace cannot have this much. Only the measures in which a fragment `grows` count against it.
    pub(crate) fn excess(self, quota: &Quota, namespace: &str, grows: &[Measure]) -> Option<Diagnostic> {
        grows.iter().find_map(|measure| {
            let used = self.get(*measure);
            let most = measure.limit(quota).filter(|most| used > *most)?;
            let detail = format_args!(
                "with this, namespace {namespace} would have {used} {} in the target, and perNamespace.{} is {most}",
                measure.unit(),
                measure.field()
            );
            Some(Diagnostic::new(Reason::Quota, detail))
        })
    }
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Bytes, Self::Entries, Self::Fragments];

    pub fn limit(self, quota: &Quota) -> Option<usize> {
        let most = match self {
            Self::Bytes => quota.max_bytes,
            Self::Entries => quota.max_entries,
            Self::Fragments => quota.max_fragments,
        };
        most.map(|most| most as usize)
    }

    /// The name of its limit in `perNamespace`.
    pub fn field(self) -> &'static str {
        match self {
            Self::Bytes => "maxBytes",
            Self::Entries => "maxEntries",
            Self::Fragments => "maxFragments",
        }
    }

    fn unit(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Entries => "entries",
            Self::Fragments => "fragments",
        }
    }
}

impl Gauge {
    pub fn ratio(&self) -> f64 {
        f64::from(count(self.used)) / f64::from(count(self.most).max(1))
    }
}
