//! What the status saves, so that a target that is lost comes back whole: each key's base, the entries that rejected
//! sources keep, and a copy of the ledger. It does so as far as etcd has room.

use std::collections::BTreeMap;

use super::{KeyReport, Plan, key::Inputs};
use crate::{
    api::{Diagnostic, MergeTargetSpec, Reason, Value, json::stored_size},
    format::Hasher,
    ledger::Record,
    plan::admit::Decision,
};

/// etcd refuses an object over 1.5 MiB, and the metadata and the rest of the status need room too.
const ROOM: usize = 1250 << 10;

/// A longer value comes back with its entries in their order, and with the base's comments around the base.
const MAX_LAYOUT: usize = 128 << 10;

pub const BASE_LOST: &str = "the key was deleted, and its base is lost, because the status had no copy of it; write \
                             what is missing into the target again";

impl Inputs<'_> {
    /// The entries of each source that has them only in the target, because it is rejected or pinned.
    pub fn kept_texts(&self, decisions: &[Decision]) -> BTreeMap<String, String> {
        let (stored, mut texts) = (&self.key.stored, BTreeMap::new());
        for (fragment, decision) in self.key.fragments.iter().zip(decisions) {
            let is_kept = decision.problem.is_some() || fragment.is_frozen();
            if !is_kept || decision.entries.is_empty() || stored.is_secret {
                continue;
            }
            let mut hasher = Hasher::new(&self.key.settings.strategy.to_string());
            for entry in decision.entries.iter() {
                hasher.add(entry.digest);
            }
            // A text that is saved stays as it is, although the target may spell its entries otherwise by now.
            let name = hex::encode(hasher.finish());
            let saved = stored.status.and_then(|status| status.kept.get(&name)).cloned();
            let text = saved.or_else(|| self.reader.format.join(&*decision.entries, None).text().map(str::to_owned));
            texts.extend(text.map(|text| (name, text)));
        }
        texts
    }

    /// Only the value itself says where adopted entries stand among the base's comments, and how they are laid out.
    pub fn layout_to_save(&self, record: &Record, value: &Value) -> String {
        let is_needed = record.has_adopted && self.reader.format.is_tree() && !self.key.stored.is_secret;
        match value.text() {
            Some(text) if is_needed && text.len() <= MAX_LAYOUT => text.into(),
            _ => String::new(),
        }
    }

    /// The generation at which the base was lost. The owner is warned until there is a base again, or a new generation.
    pub fn base_lost_at(&self) -> Option<i64> {
        let stored = &self.key.stored;
        let status = stored.written_status()?;
        let is_lost =
            (stored.live.is_none() && status.has_unsaved_base) || status.base_lost_at == Some(stored.generation);
        (is_lost && !self.ownership.has_foreign_content()).then_some(stored.generation)
    }

    /// Whether the key has just been deleted with a base that has no copy. Without a status, it may have had one.
    pub fn has_just_lost_base(&self) -> bool {
        let stored = &self.key.stored;
        let may_have_had_base = stored.status.is_none() && stored.record().is_some_and(|record| !record.created);
        stored.live.is_none() && (may_have_had_base || self.base_lost_at().is_some())
    }
}

fn base_size(report: &KeyReport) -> usize {
    report.status.init.as_deref().map_or(0, stored_size)
}

fn kept_size(report: &KeyReport) -> usize {
    let kept: usize = report.status.kept.iter().map(|(name, text)| name.len() + stored_size(text)).sum();
    kept + if report.status.layout.is_empty() { 0 } else { stored_size(&report.status.layout) }
}

impl Plan {
    pub(super) fn fit_backups(&mut self, spec: &MergeTargetSpec) {
        if self.backup_size() < ROOM / 8 {
            return;
        }
        // `kubectl apply` keeps a second copy of the spec.
        let room = ROOM.saturating_sub(2 * serde_json::to_string(spec).map_or(0, |spec| spec.len()));
        // A base that has no room by itself must not take the smaller backups with it.
        while self.keys.values().map(base_size).sum::<usize>() > room && self.forgo_largest_base() {}
        while self.backup_size() > room && self.forgo_a_backup() {}
    }

    fn backup_size(&self) -> usize {
        let ledger = [&self.ledger_copy, &self.next_ledger_copy].into_iter().flatten().map(String::len).max();
        ledger.unwrap_or(0) + self.keys.values().map(|report| base_size(report) + kept_size(report)).sum::<usize>()
    }

    /// Leaves out of the status what would be missed least. Returns false if there is nothing left.
    pub(crate) fn forgo_a_backup(&mut self) -> bool {
        let largest = self.keys.values_mut().max_by_key(|report| kept_size(report));
        if let Some(report) = largest.filter(|report| kept_size(report) > 0) {
            if std::mem::take(&mut report.status.layout).is_empty() {
                report.status.kept.clear();
            }
            return true;
        }
        let copies = [self.ledger_copy.take(), self.next_ledger_copy.take()];
        copies.iter().any(Option::is_some) || self.forgo_largest_base()
    }

    fn forgo_largest_base(&mut self) -> bool {
        let largest = self.keys.iter_mut().max_by_key(|(_, report)| base_size(report));
        let Some((key, report)) = largest.filter(|(_, report)| base_size(report) > 0) else { return false };
        let base = report.status.init.take();
        report.status.has_unsaved_base = base.is_some_and(|base| !base.is_empty());
        let detail = "the base is not backed up, because the status has no room for it; merging goes on, but if the \
                      target is deleted, its base is not restored";
        self.warnings.push((key.clone(), Diagnostic::new(Reason::TooLarge, detail)));
        true
    }
}
