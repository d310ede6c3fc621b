//! Reads what the cluster has stored about a target: its values, its ledger and its MergeTarget's status.
//!
//! This is how cmmc knows whose an entry is:
//!
//! 1. This file puts all that is stored about one key into a [`StoredKey`], whichever controller wrote it.
//! 2. [`evidence`] decides what to believe. Usually that is the ledger, which lists each owner's entries.
//! 3. [`ownership`] sorts the entries of the live value by that. What is not known to be ours is the base, unless
//!    [`evidence::FixedBase`] says that the base does not follow the live value.
//!
//! The last two steps run when a key is prepared or released, because without a ledger they need its fragments.

mod evidence;
mod ownership;

pub use ownership::{OwnerSearch, Ownership};

use super::Block;
use crate::{
    api::{Diagnostic, KeyStatus, Kind, MergeTargetStatus, NO, ObjectRef, Problem, Reason, Value, YES, annotation},
    format::Digest,
    ledger::{self, Ledger, Record, Salt, Seal},
    select::{Body, Snapshot},
};

pub struct StoredTarget<'a> {
    pub snapshot: &'a Snapshot,
    pub id: ObjectRef,
    /// None if the status is about another object.
    pub status: Option<&'a MergeTargetStatus>,
    pub ledger: Option<Ledger>,
    /// The salt of the ledger, and of the next one.
    pub salt: Salt,
}

impl<'a> StoredTarget<'a> {
    /// Fails if the target as a whole cannot be planned.
    pub fn for_planning(snapshot: &'a Snapshot) -> Result<Self, Block> {
        if let Some(error) = &snapshot.merge_target.spec.undecodable {
            return Err(Block::Held(Diagnostic::new(Reason::InvalidSettings, error)));
        }
        let id = snapshot.target.clone().map_err(Block::InvalidTarget)?;
        match &snapshot.live {
            Body::Unread => {
                return Err(Block::Held(Diagnostic::new(Reason::Incomplete, format_args!("{id} could not be read"))));
            }
            Body::Refused(problem) => return Err(Block::Held(problem.clone())),
            Body::Read(_) | Body::Missing => {}
        }
        if let Some(owner) = snapshot.other_owner() {
            return Err(Block::Conflict(owner));
        }
        if let Some(problem) = snapshot.cluster_conflict() {
            return Err(Block::Held(problem));
        }
        Self::read(snapshot, id).map_err(Block::Held)
    }

    pub fn read(snapshot: &'a Snapshot, id: ObjectRef) -> Result<Self, Diagnostic> {
        let merge_target = &snapshot.merge_target;
        let is_about_another =
            merge_target.status_target().is_some_and(|about| about != id) || snapshot.has_changed_cluster();
        let status = if is_about_another { None } else { merge_target.status.as_ref() };
        let fresh_salt = Salt::fresh(snapshot);
        let mut ledger = find_ledger(snapshot, status)?.map(|ledger| ledger.salted(fresh_salt));
        for record in ledger.iter_mut().flat_map(|ledger| ledger.keys.values_mut().flatten()) {
            record.format.use_cache(&snapshot.parse_cache);
        }
        let salt = ledger.as_ref().map_or(fresh_salt, |ledger| ledger.salt);
        Ok(Self { snapshot, id, status, ledger, salt })
    }

    /// Whether we created the object, or will. The status only counts once it has seen a write, since another writer
    /// may create the object before we do.
    pub fn is_created(&self) -> bool {
        let written = self.status.filter(|status| status.data.values().any(KeyStatus::is_written));
        match (written.map(|status| status.newly_created.as_str()), &self.ledger) {
            (Some(YES), _) => true,
            (Some(NO), _) => false,
            (_, Some(ledger)) => ledger.created,
            (_, None) => self.snapshot.live.object().is_none(),
        }
    }

    pub fn is_annotated_as_ours(&self) -> bool {
        self.snapshot.annotated_owner() == Some(self.snapshot.merge_target.name())
    }

    /// What a ledger has as `merged_for` if this MergeTarget merges all of its keys.
    pub fn own_mark(&self) -> Option<Digest> {
        self.snapshot.merge_target.metadata.uid.as_ref().map(|uid| Digest::of("uid", uid))
    }

    /// Whether this very MergeTarget had each of the ledger's keys in its spec at the last write.
    pub fn has_merged_every_key(&self) -> bool {
        let mark = self.ledger.as_ref().and_then(|ledger| ledger.merged_for);
        mark.is_some() && mark == self.own_mark() && self.is_annotated_as_ours()
    }

    pub fn ledger_keys(&self) -> impl Iterator<Item = &str> {
        self.ledger.iter().flat_map(|ledger| ledger.keys.keys()).map(String::as_str)
    }

    pub fn key<'k>(&'k self, name: &'k str) -> StoredKey<'k> {
        let snapshot = self.snapshot;
        let status = self.status.and_then(|status| status.data.get(name));
        // A status is stored before a key is first written, so one that has only other keys has never written this one.
        let is_new = status.is_none() && self.status.is_some_and(|status| !status.data.is_empty());
        let is_secret = self.id.kind == Kind::Secret;
        StoredKey {
            name,
            live: snapshot.live.object().and_then(|live| live.data.get(name)),
            listing: match self.ledger.as_ref().map(|ledger| ledger.keys.get(name)) {
                Some(Some(Some(record))) => Listing::Recorded(record),
                Some(Some(None)) => Listing::EntriesUnknown,
                None if !is_new && self.is_annotated_as_ours() => Listing::Lost,
                _ => Listing::Unlisted,
            },
            is_from_copy: self.ledger.as_ref().is_some_and(|ledger| ledger.is_copy),
            is_unmanaged: snapshot.annotated_owner().is_none(),
            reported: match status {
                None => Reported::Nothing,
                Some(status) if !status.is_written() => Reported::NotYetWritten,
                Some(status) if status.is_from_go() => Reported::WrittenByGo,
                Some(_) => Reported::Written,
            },
            saved_base: status.and_then(KeyStatus::base),
            saved_as_created: status.is_some_and(KeyStatus::is_created),
            status,
            problems: self.status.map_or(&[], |status| &status.problems),
            salt: self.salt,
            is_secret,
            has_history: snapshot.merge_target.history_limit() > 0 && !snapshot.releasing,
            is_withheld: is_secret && !snapshot.policy.shows_secrets,
        }
    }
}

/// The target's ledger or, if it has lost that, the copy in the status.
fn find_ledger(snapshot: &Snapshot, status: Option<&MergeTargetStatus>) -> Result<Option<Ledger>, Diagnostic> {
    let live = snapshot.live.object();
    let seal = live.and_then(Seal::of).or_else(|| Seal::fresh(snapshot));
    let text = live.and_then(|live| live.annotation(annotation::LEDGER));
    let own = text.map(|text| ledger::decode(text, seal.as_ref())).transpose()?.flatten();
    let copied_text = status.and_then(|status| status.ledger.as_deref()).filter(|copy| Some(*copy) != text);
    let copy = copied_text.and_then(|copy| ledger::decode(copy, seal.as_ref()).ok()?);
    Ok(match (own, copy) {
        (Some(mut own), Some(copy)) => {
            own.update_from(copy);
            Some(own)
        }
        // Once a release is written, what the target has is no longer ours, whatever the status still says.
        (None, Some(mut copy)) if !snapshot.releasing || snapshot.annotated_owner().is_some() => {
            let is_managed = |key: &String| status.is_some_and(|status| status.data.contains_key(key));
            copy.keys.retain(|key, _| is_managed(key) || live.is_some_and(|live| live.data.contains_key(key)));
            Some(Ledger { is_copy: true, ..copy })
        }
        (own, _) => own,
    })
}

/// What the cluster has stored about one key.
#[derive(Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is known by itself")]
pub struct StoredKey<'a> {
    pub name: &'a str,
    pub live: Option<&'a Value>,

    pub listing: Listing<'a>,
    /// Whether the listing is from the status's copy of the ledger.
    pub is_from_copy: bool,
    /// Whether no annotation gives the target a MergeTarget, as after a release that left the ledger behind.
    pub is_unmanaged: bool,

    pub reported: Reported,
    /// The base, if the status has a copy of it.
    pub saved_base: Option<&'a str>,
    /// Whether the status says that the controller created the key.
    pub saved_as_created: bool,
    /// The whole status, for the backups in it and for the next status.
    pub status: Option<&'a KeyStatus>,
    /// The problems in the status, of all keys.
    pub problems: &'a [Problem],

    pub salt: Salt,
    pub is_secret: bool,
    pub has_history: bool,
    /// Whether problems with the value must be reported without details.
    pub is_withheld: bool,
}

/// What the target's annotations say about one key.
#[derive(Clone, Copy, Debug, Default)]
pub enum Listing<'a> {
    Recorded(&'a Record),
    /// The ledger says that the key has entries of ours, but not which.
    EntriesUnknown,
    /// There is no ledger, but the target is annotated as ours.
    Lost,
    /// Nothing says that the key is ours.
    #[default]
    Unlisted,
}

/// What the MergeTarget's status says about one key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reported {
    #[default]
    Nothing,
    /// The status was stored ahead of the key's first write, and has not seen that write.
    NotYetWritten,
    Written,
    /// The Go controller wrote the key last. It leaves any ledger out of date, and the base that it saves is all of the
    /// base, whatever the value has gained since.
    WrittenByGo,
}

impl<'a> StoredKey<'a> {
    pub fn record(&self) -> Option<&'a Record> {
        if let Listing::Recorded(record) = self.listing { Some(record) } else { None }
    }

    /// The record, unless the Go controller may have written the key since.
    pub fn current_record(&self) -> Option<&'a Record> {
        if self.is_written_by_go() { None } else { self.record() }
    }

    pub fn is_written_by_go(&self) -> bool {
        self.reported == Reported::WrittenByGo
    }

    /// The status, if it has seen the key written.
    pub fn written_status(&self) -> Option<&'a KeyStatus> {
        self.status.filter(|status| status.is_written())
    }

    pub fn is_reported_written(&self) -> bool {
        matches!(self.reported, Reported::Written | Reported::WrittenByGo)
    }

    /// Whether the key may have entries of ours.
    pub fn may_be_ours(&self) -> bool {
        match self.listing {
            Listing::Recorded(_) | Listing::EntriesUnknown => true,
            Listing::Lost => self.reported != Reported::NotYetWritten,
            Listing::Unlisted => self.is_reported_written(),
        }
    }

    /// Removes what must not be shown from a problem that may quote the value.
    pub fn redact(&self, problem: Diagnostic) -> Diagnostic {
        if self.is_withheld { problem.withheld() } else { problem }
    }
}
