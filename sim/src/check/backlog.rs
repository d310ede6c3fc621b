//! The changes of the target that no MergeRevision has recorded yet, and the faults that they have met.
//!
//! A record waits in the controller's memory, so some faults lose it. A gap in the history is right only if such a
//! fault has struck while a change was waiting. Each revision is checked as it is stored, so pruning hides none.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use cmmc_shared::{
    api::{MergeRevisionSpec, Subject, annotation},
    history::History,
};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::{
    api::{Change, Object},
    format::{Entries, author, by},
    journal::count,
    network::{CONTROLLER, Loss},
};

#[derive(Default)]
pub struct Backlog {
    /// Oldest first.
    changes: Vec<Unrecorded>,
    /// The revisions that were checked. A late write can store one again after it has been pruned.
    checked: BTreeSet<String>,
    /// Each set of entries that one author has had in a version of a target.
    shown: BTreeSet<Entries>,
    /// How often a fault has struck while a change was waiting.
    pub losses: usize,
}

struct Unrecorded {
    time: Timestamp,
    /// The version that the controller wrote. None for a change that it never records.
    written: Option<Arc<Object>>,
    loss: Option<Loss>,
}

impl Backlog {
    /// Takes in a new version of a target, which has these entries.
    pub fn add(&mut self, change: &Change, entries: &[String]) {
        self.shown.extend(entries.iter().map(|entry| by(author(entry), entries)));
        if change.user != CONTROLLER || ledger(change.before.as_deref()) == ledger(change.after.as_deref()) {
            return;
        }
        if ledger(change.after.as_deref()).is_some() {
            self.changes.push(Unrecorded { time: change.time, written: change.after.clone(), loss: None });
        } else {
            self.add_loss(change.time, Loss::Release);
        }
    }

    /// Takes in something that may have lost a record.
    pub fn add_loss(&mut self, time: Timestamp, loss: Loss) {
        let first_lost = match loss {
            Loss::ProcessEnded | Loss::RevisionRefused => 0,
            Loss::WriteUnanswered => self.changes.len().saturating_sub(1),
            Loss::Adoption | Loss::Release | Loss::Restore => {
                self.changes.push(Unrecorded { time, written: None, loss: None });
                self.changes.len() - 1
            }
        };
        for change in &mut self.changes[first_lost..] {
            change.loss = Some(loss);
            self.losses += 1;
        }
        if loss == Loss::Restore {
            // The numbers of the revisions since the backup are given out again.
            self.checked.clear();
        }
    }

    /// A new MergeTarget starts a new history, in which nothing from before explains a gap.
    pub fn start_afresh(&mut self) {
        self.changes.clear();
    }

    /// Why a change that is still waiting may never be recorded.
    pub fn loss(&self) -> Option<Loss> {
        self.changes.iter().find_map(|change| change.loss)
    }

    pub fn has_shown(&self, entries: &Entries) -> bool {
        entries.is_empty() || self.shown.contains(entries)
    }

    /// Checks a revision that has just been stored, and takes the changes up to its own out of the backlog.
    pub fn check_revision(&mut self, name: &str, revision: &Object) -> Result<()> {
        if !self.checked.insert(name.into()) {
            return Ok(());
        }
        let spec: MergeRevisionSpec = serde_json::from_value(revision.value["spec"].clone())?;
        if spec.gap {
            count(self.loss().context("the revision shows a gap, and no fault has lost a change")?.tally_name());
        } else if spec.digest_before == spec.digest_after {
            return Ok(());
        }
        // A revision's time is cut to the second.
        let latest = spec.time.as_ref().context("the revision has no time")?.0 + Duration::from_secs(1);
        let is_adoption = spec.changes.iter().any(|change| change.of == Subject::Adoption);
        let history = History(vec![spec]);
        let mut recorded = 0;
        for (index, change) in self.changes.iter().enumerate() {
            // A write that only comes back to the entries of an adoption is no part of that adoption's revision.
            let follows_other_write = recorded == 0 && index > 0 && self.changes[index - 1].written.is_some();
            if change.time < latest && !(is_adoption && follows_other_write) && change.is_end_of(&history)? {
                recorded = index + 1;
            } else if recorded > 0 {
                break;
            }
        }
        self.changes.drain(..recorded);
        Ok(())
    }
}

impl Unrecorded {
    fn is_end_of(&self, history: &History) -> Result<bool> {
        let Some(written) = &self.written else { return Ok(false) };
        let target: cmmc_shared::api::Object = serde_json::from_value(written.value.clone())?;
        // A new target can have the very entries that the former one had.
        let name = format!("/{}", target.id().name);
        Ok(history.0.iter().all(|revision| revision.target.ends_with(&name)) && history.is_current(&target))
    }
}

fn ledger(target: Option<&Object>) -> Option<&Value> {
    target?.value["metadata"]["annotations"].get(annotation::LEDGER)
}
