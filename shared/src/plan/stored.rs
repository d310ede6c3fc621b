//! What the cluster has stored about a target: its value, its ledger and its MergeTarget's status.

use crate::{
    api::{Diagnostic, KeyStatus, Kind, MergeTargetStatus, ObjectRef, Problem, Value, annotation},
    ledger::{Ledger, Record, Salt, Seal, go},
    select::Snapshot,
};

#[derive(Clone, Copy)]
pub struct StoredTarget<'a> {
    pub snapshot: &'a Snapshot,
    pub status: Option<&'a MergeTargetStatus>,
    pub ledger: Option<&'a Ledger>,
    /// That of the ledger, and of the next one.
    pub salt: Salt,
}

fn status_about<'a>(snapshot: &'a Snapshot, target: &ObjectRef) -> Option<&'a MergeTargetStatus> {
    let merge_target = &snapshot.merge_target;
    let is_about_another =
        merge_target.status_target().is_some_and(|about| about != *target) || snapshot.has_changed_cluster();
    if is_about_another { None } else { merge_target.status.as_ref() }
}

/// The target's ledger or, if it has lost that, the copy in the status.
pub fn find_ledger(snapshot: &Snapshot, target: &ObjectRef) -> Result<Option<Ledger>, Diagnostic> {
    let (live, status) = (snapshot.live.object(), status_about(snapshot, target));
    let seal = live.and_then(Seal::of).or_else(|| Seal::fresh(snapshot));
    let text = live.and_then(|live| live.annotation(annotation::LEDGER));
    let own = text.map(|text| Ledger::decode(text, seal.as_ref())).transpose()?.flatten();
    let copied_text = status.and_then(|status| status.ledger.as_deref()).filter(|copy| Some(*copy) != text);
    let copy = copied_text.and_then(|copy| Ledger::decode(copy, seal.as_ref()).ok()?);
    let ledger = match (own, copy) {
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
    };
    Ok(ledger.map(|ledger| ledger.salted(Salt::fresh(snapshot))))
}

impl<'a> StoredTarget<'a> {
    pub fn new(snapshot: &'a Snapshot, target: &ObjectRef, ledger: Option<&'a Ledger>) -> Self {
        let salt = ledger.map_or_else(|| Salt::fresh(snapshot), |ledger| ledger.salt);
        Self { snapshot, status: status_about(snapshot, target), ledger, salt }
    }

    pub fn key(&self, key: &str) -> StoredKey<'a> {
        let snapshot = self.snapshot;
        let listing = match self.ledger.map(|ledger| ledger.keys.get(key)) {
            Some(Some(Some(record))) => Listing::Recorded(record),
            Some(Some(None)) => Listing::Uncut,
            None if snapshot.annotated_owner() == Some(snapshot.merge_target.name()) => Listing::Lost,
            _ => Listing::Unlisted,
        };
        let status = self.status.and_then(|status| status.data.get(key));
        // A status is stored before a key is first written, so one that lacks the key has never written it.
        let is_new = status.is_none() && self.status.is_some_and(|status| !status.data.is_empty());
        let is_secret = snapshot.target.as_ref().is_ok_and(|target| target.kind == Kind::Secret);
        StoredKey {
            live: snapshot.live.object().and_then(|live| live.data.get(key)),
            listing: if is_new && matches!(listing, Listing::Lost) { Listing::Unlisted } else { listing },
            status,
            is_unmanaged: snapshot.annotated_owner().is_none(),
            is_from_copy: self.ledger.is_some_and(|ledger| ledger.is_copy),
            problems: self.status.map_or(&[], |status| &status.problems),
            generation: snapshot.merge_target.metadata.generation.unwrap_or_default(),
            salt: self.salt,
            reserved: snapshot.merge_target.spec.reserved_bytes as usize,
            is_secret,
            has_history: snapshot.merge_target.history_limit() > 0 && !snapshot.releasing,
            is_withheld: is_secret && !snapshot.policy.shows_secrets,
        }
    }
}

/// What the cluster has stored about one key.
#[derive(Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "each is known by itself")]
pub struct StoredKey<'a> {
    pub live: Option<&'a Value>,
    pub listing: Listing<'a>,
    /// Whether that is from the status's copy of the ledger.
    pub is_from_copy: bool,
    /// Those in the status, of all keys.
    pub problems: &'a [Problem],
    /// The MergeTarget's.
    pub generation: i64,
    pub salt: Salt,
    /// The room in the target that fragments may not take.
    pub reserved: usize,
    pub status: Option<&'a KeyStatus>,
    pub is_secret: bool,
    pub has_history: bool,
    /// Whether what is wrong with the value must be told without details.
    pub is_withheld: bool,
    /// Whether no annotation gives the target a MergeTarget, as after a release that left the ledger behind.
    pub is_unmanaged: bool,
}

/// What the target's annotations say about one key.
#[derive(Clone, Copy)]
pub enum Listing<'a> {
    Recorded(&'a Record),
    /// The ledger says that it has entries of ours, and not which.
    Uncut,
    /// There is no ledger, but the target is annotated as ours.
    Lost,
    /// Nothing says that it is ours.
    Unlisted,
}

impl<'a> StoredKey<'a> {
    pub fn record(&self) -> Option<&'a Record> {
        if let Listing::Recorded(record) = self.listing { Some(record) } else { None }
    }

    /// A fault that came from looking at the whole value, as it may be told.
    pub fn redact(&self, problem: Diagnostic) -> Diagnostic {
        if self.is_withheld { problem.withheld() } else { problem }
    }

    /// The status, if it has seen the key written.
    pub fn written_status(&self) -> Option<&'a KeyStatus> {
        self.status.filter(|status| status.is_adopted())
    }

    /// Whether the status says what the base is, whatever the record says.
    pub fn status_leads(&self) -> bool {
        go::outranks_ledger(self.status)
    }

    /// The record, unless another controller may have written the key since.
    pub fn current_record(&self) -> Option<&'a Record> {
        self.record().filter(|_| !self.status_leads())
    }

    /// Whether the key may have entries of ours.
    pub fn may_be_ours(&self) -> bool {
        match self.listing {
            Listing::Recorded(_) | Listing::Uncut => true,
            Listing::Lost => self.status.is_none_or(KeyStatus::is_adopted),
            Listing::Unlisted => self.written_status().is_some(),
        }
    }
}
