//! How much each namespace has in a target, and how near that and the target are to their limits.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;

use super::{Plan, Verdict};
use crate::{
    api::{Diagnostic, MAX_ANNOTATION_BYTES, MAX_DATA_BYTES, MAX_KEYS, MergeTargetSpec, Quota, Reason, annotation},
    plan::admit::FULL,
};

/// What a quota counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub bytes: usize,
    pub entries: usize,
    pub fragments: usize,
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
    /// That of one fragment. Without entries it counts nothing.
    pub(super) fn of(entries: usize, bytes: impl FnOnce() -> usize) -> Self {
        if entries == 0 { Self::default() } else { Self { bytes: bytes(), entries, fragments: 1 } }
    }

    /// In the order of [`limits`].
    pub(super) fn figures(self) -> [usize; 3] {
        [self.bytes, self.entries, self.fragments]
    }

    /// The total once a part of it is `new` and no longer `old`.
    pub(super) fn with(self, old: Self, new: Self) -> Self {
        let [bytes, entries, fragments] =
            [0, 1, 2].map(|it| self.figures()[it] + new.figures()[it] - old.figures()[it]);
        Self { bytes, entries, fragments }
    }
}

/// Each limit's field, its unit and its value.
pub(super) fn limits(quota: &Quota) -> [(&'static str, &'static str, Option<usize>); 3] {
    let Quota { max_bytes, max_entries, max_fragments, .. } = *quota;
    [
        ("maxBytes", "bytes", max_bytes),
        ("maxEntries", "entries", max_entries),
        ("maxFragments", "fragments", max_fragments),
    ]
    .map(|(field, unit, most)| (field, unit, most.map(|most| most as usize)))
}

/// Only a measure in which the fragment grows counts against it.
pub(super) fn excess(quota: &Quota, namespace: &str, total: Usage, grows: [bool; 3]) -> Option<Diagnostic> {
    limits(quota).into_iter().zip(total.figures()).zip(grows).find_map(|(((field, unit, most), figure), grows)| {
        let most = most.filter(|most| grows && figure > *most)?;
        let detail = format_args!(
            "with this, namespace {namespace} would have {figure} {unit} in the target, and perNamespace.{field} is {most}"
        );
        Some(Diagnostic::new(Reason::Quota, detail))
    })
}

pub(super) fn totals<'a>(verdicts: impl IntoIterator<Item = &'a Verdict>) -> BTreeMap<Arc<str>, Usage> {
    let mut totals = BTreeMap::<_, Usage>::new();
    for verdict in verdicts {
        let total = totals.entry(verdict.object.name.namespace.clone()).or_default();
        *total = total.with(Usage::default(), verdict.usage);
    }
    totals
}

impl Gauge {
    pub fn ratio(&self) -> f64 {
        f64::from(crate::api::count(self.used)) / f64::from(crate::api::count(self.most).max(1))
    }
}

impl Plan {
    /// What each namespace with a selected object has in the target.
    pub fn usage(&self) -> BTreeMap<Arc<str>, Usage> {
        totals(&self.verdicts)
    }

    /// The target's own gauges, and then those of each limit of the quota, the fullest namespace first.
    pub fn gauges(&self, spec: &MergeTargetSpec) -> Vec<Gauge> {
        let Some(next) = self.next.as_ref().filter(|_| self.is_planned()) else { return Vec::new() };
        let own = |limit, used, most| Gauge { limit, namespace: None, used, most };
        let mut gauges = vec![
            own("targetBytes", next.size(), MAX_DATA_BYTES.saturating_sub(spec.reserved_bytes as usize)),
            own("ledgerBytes", next.annotation(annotation::LEDGER).map_or(0, str::len), MAX_ANNOTATION_BYTES),
            own("keys", self.keys.len(), MAX_KEYS),
        ];
        for (measure, (limit, _, most)) in limits(&spec.per_namespace).into_iter().enumerate() {
            let Some(most) = most else { continue };
            let start = gauges.len();
            for (namespace, usage) in self.usage().into_iter().filter(|(it, _)| spec.per_namespace.limits(it)) {
                gauges.push(Gauge { limit, namespace: Some(namespace), used: usage.figures()[measure], most });
            }
            gauges[start..].sort_by_key(|gauge| std::cmp::Reverse(gauge.used));
        }
        gauges
    }

    /// Tells those who find the target full whom to ask for room.
    pub(super) fn name_the_largest(&mut self) {
        let is_full = |it: &Verdict| {
            it.problem.as_ref().is_some_and(|it| it.reason == Reason::TooLarge && it.detail.starts_with(FULL))
        };
        if !self.verdicts.iter().any(is_full) {
            return;
        }
        let usage = self.usage();
        for problem in self.verdicts.iter_mut().filter(|it| is_full(it)).filter_map(|it| it.problem.as_mut()) {
            let measure = usize::from(problem.detail.contains("ledger"));
            let largest = usage.iter().max_by_key(|(_, usage)| usage.figures()[measure]);
            // No figure, which would rewrite every such note at each of that namespace's edits.
            if let Some((namespace, _)) = largest.filter(|(_, usage)| usage.fragments > 0) {
                problem.detail = format!("{}; namespace {namespace} has the most in it", problem.detail);
            }
        }
    }
}
