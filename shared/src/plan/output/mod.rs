//! The types that [`plan`](super::plan) returns.

pub mod changes;
pub mod usage;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use changes::{LeavingSource, SourceChange};
use k8s_openapi::jiff::Timestamp;
use usage::{Gauge, Measure, Usage};

use crate::api::{
    Diagnostic, KeyStatus, MAX_ANNOTATION_BYTES, MAX_DATA_BYTES, MAX_KEYS, MergeTargetSpec, Name, Object, ObjectRef,
    Problem, Reason, State, annotation, json::stored_size,
};

/// The room for backups in the status. etcd refuses an object over 1.5 MiB, and the rest of it needs room too.
const BACKUP_ROOM: usize = 1250 << 10;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The object that this is about.
    pub target: Option<ObjectRef>,
    /// The other cluster that has it.
    pub cluster: Option<String>,
    /// Whether the object is being released.
    pub releasing: bool,
    /// What it takes to get from the live object to `next`.
    pub write: Write,
    /// What the object should be. None if it should not exist.
    pub next: Option<Object>,
    /// The status's copy of the ledger, and what that is once `next` is written.
    pub ledger_copy: Option<String>,
    pub(super) next_ledger_copy: Option<String>,
    /// What forbids the write.
    pub block: Option<Block>,
    /// Whether the object exists.
    pub exists: bool,
    /// Whether we created it, or will.
    pub created: bool,
    pub keys: BTreeMap<String, KeyReport>,
    /// By key, then in merge order.
    pub verdicts: Vec<Verdict>,
    /// The objects whose changes are left to a later plan. They stay `Pending` after this one's write.
    pub waiting: BTreeSet<ObjectRef>,
    /// The problems that belong to no fragment.
    pub problems: Vec<Diagnostic>,
    /// The warnings that belong to no fragment.
    pub warnings: Vec<Diagnostic>,
    /// How many MergeSources name the MergeTarget and are allowed to feed it.
    pub merge_sources: usize,
    /// Those in other namespaces that may not feed it. Anyone can make one, so they are not the MergeTarget's problem.
    pub refused_merge_sources: BTreeSet<Name>,
    /// The fragments that lose all their entries.
    pub departures: BTreeSet<LeavingSource>,
    /// The single entries that go, where they may only have moved.
    pub leaving_entries: BTreeSet<LeavingSource>,
    /// The sources whose entries the write changes.
    pub changes: Vec<SourceChange>,
    /// A digest of all that sources have in the target, before the write.
    pub digest_before: u64,
    pub digest_after: u64,
    /// The keys in which `adopt` has handed entries over since the last write.
    pub handed_over: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Write {
    #[default]
    Nothing,
    Create,
    Update,
    Delete,
}

/// Why the target as a whole is not written.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// The MergeTarget names no object that it may write.
    InvalidTarget(Diagnostic),
    /// Another MergeTarget has the object.
    Conflict(Name),
    /// The MergeTarget, the object or its ledger cannot be read.
    Held(Diagnostic),
    /// The object does not exist, and `createTarget` is false.
    Absent,
    Suspended,
    Immutable,
}

#[derive(Clone, Debug, Default)]
pub struct KeyReport {
    pub status: KeyStatus,
    /// Whether the write changes the value.
    pub changes: bool,
    /// Whether the write undoes another writer's edit.
    pub undoes: bool,
    /// What the write loses. It is reported once, in an Event.
    pub loss: Option<Diagnostic>,
    /// When the first of its certificates that is still valid expires.
    pub next_expiry: Option<Timestamp>,
    pub(super) on_write: OnWrite,
}

/// What becomes of a key's status once the write is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum OnWrite {
    #[default]
    Stays,
    IsWritten,
    IsReleased,
}

/// What became of one fragment.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The key of the target.
    pub key: String,
    pub merge_source: Name,
    pub object: ObjectRef,
    pub source_key: String,
    pub state: State,
    pub problem: Option<Diagnostic>,
    /// What the source should know although nothing is wrong with it.
    pub remark: Option<String>,
    /// How many of its entries are in the target as another writer's.
    pub shadowed: usize,
    /// Whether a pin stands in for it. The remark then says so.
    pub is_pinned: bool,
    /// What was done with the fragment that its author may not expect.
    pub warnings: Vec<Diagnostic>,
    pub bytes: usize,
    /// What it has in the target, as a quota counts.
    pub usage: Usage,
}

impl Plan {
    /// Whether its keys were looked at.
    pub fn is_planned(&self) -> bool {
        !matches!(self.block, Some(Block::InvalidTarget(_) | Block::Conflict(_) | Block::Held(_)))
    }

    /// Turns this into the plan that would follow its write.
    pub fn mark_written(&mut self) {
        self.write = Write::Nothing;
        self.digest_before = self.digest_after;
        self.handed_over.clear();
        self.exists = self.next.is_some();
        self.ledger_copy.clone_from(&self.next_ledger_copy);
        self.keys.retain(|_, key| key.on_write != OnWrite::IsReleased);
        for key in self.keys.values_mut() {
            key.changes = false;
            if key.on_write == OnWrite::IsWritten {
                key.status.adopted = None;
            }
        }
        for verdict in self.verdicts.iter_mut().filter(|verdict| verdict.state == State::Pending) {
            if verdict.is_pinned || !self.waiting.contains(&verdict.object) {
                verdict.state = verdict.written_state();
            }
        }
    }

    /// How many fragments a pin stands in for.
    pub fn pinned(&self) -> usize {
        self.verdicts.iter().filter(|verdict| verdict.is_pinned).count()
    }

    /// The verdicts without those of the refused MergeSources.
    pub fn own_verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().filter(|verdict| !self.refused_merge_sources.contains(&verdict.merge_source))
    }

    /// Everything that is wrong, with what concerns the whole target or a whole key first.
    pub fn problems(&self) -> Vec<Problem> {
        let whole = self.block.as_ref().and_then(Block::problem).as_ref().map(Problem::from);
        let keys = self.problems.iter().map(Problem::from);
        let fragments = self.own_verdicts().filter_map(|verdict| Some(verdict.for_status(verdict.problem.as_ref()?)));
        let mut problems: Vec<_> = whole.into_iter().chain(keys).chain(fragments).collect();
        // A status lists only the first problems, and sources that are not allowed must not fill that list.
        problems.sort_by_key(|problem| problem.reason == Reason::NotAllowed);
        problems
    }

    /// Every warning, with those that concern a whole key first.
    pub fn all_warnings(&self) -> Vec<Problem> {
        let mut warnings: Vec<_> = self.warnings.iter().map(Problem::from).collect();
        for verdict in &self.verdicts {
            warnings.extend(verdict.warnings.iter().map(|warning| verdict.for_status(warning)));
        }
        warnings
    }

    /// What each namespace with a selected object has in the target.
    pub fn usage(&self) -> BTreeMap<Arc<str>, Usage> {
        usage_by_namespace(&self.verdicts)
    }

    /// The target's own gauges, and then those of each limit of the quota, the fullest namespace first.
    pub fn gauges(&self, spec: &MergeTargetSpec) -> Vec<Gauge> {
        let next = match &self.next {
            Some(next) if self.is_planned() => next,
            _ => return Vec::new(),
        };
        let own = |limit, used, most| Gauge { limit, namespace: None, used, most };
        let mut gauges = vec![
            own("targetBytes", next.size(), MAX_DATA_BYTES.saturating_sub(spec.reserved_bytes as usize)),
            own("ledgerBytes", next.annotation(annotation::LEDGER).map_or(0, str::len), MAX_ANNOTATION_BYTES),
            own("keys", self.keys.len(), MAX_KEYS),
        ];
        let quota = &spec.per_namespace;
        for measure in Measure::ALL {
            let Some(most) = measure.limit(quota) else { continue };
            let start = gauges.len();
            for (namespace, usage) in self.usage().into_iter().filter(|(namespace, _)| quota.limits(namespace)) {
                gauges.push(Gauge {
                    limit: measure.field(),
                    namespace: Some(namespace),
                    used: usage.get(measure),
                    most,
                });
            }
            gauges[start..].sort_by_key(|gauge| std::cmp::Reverse(gauge.used));
        }
        gauges
    }

    /// The status has backups, so that a lost target comes back whole: each key's base, the kept entries and the
    /// ledger. This drops those for which etcd has no room.
    pub(super) fn fit_backups(&mut self, spec: &MergeTargetSpec) {
        if self.backup_size() < BACKUP_ROOM / 8 {
            return;
        }
        // `kubectl apply` keeps a second copy of the spec.
        let room = BACKUP_ROOM.saturating_sub(2 * serde_json::to_string(spec).map_or(0, |spec| spec.len()));
        // A base that has no room by itself must not take the smaller backups with it.
        while self.keys.values().map(KeyReport::base_size).sum::<usize>() > room && self.forgo_largest_base() {}
        while self.backup_size() > room && self.forgo_a_backup() {}
    }

    fn backup_size(&self) -> usize {
        let ledger = self.ledger_copy.iter().chain(&self.next_ledger_copy).map(String::len).max();
        ledger.unwrap_or(0) + self.keys.values().map(|key| key.base_size() + key.kept_size()).sum::<usize>()
    }

    /// Leaves out of the status the backup that would be missed least. Returns false if there is none left.
    pub(crate) fn forgo_a_backup(&mut self) -> bool {
        let largest = self.keys.values_mut().max_by_key(|report| report.kept_size());
        if let Some(report) = largest.filter(|report| report.kept_size() > 0) {
            if std::mem::take(&mut report.status.layout).is_empty() {
                report.status.kept.clear();
            }
            return true;
        }
        let had_copy = self.ledger_copy.take().is_some();
        self.next_ledger_copy.take().is_some() || had_copy || self.forgo_largest_base()
    }

    fn forgo_largest_base(&mut self) -> bool {
        let largest = self.keys.iter_mut().max_by_key(|(_, report)| report.base_size());
        let Some((key, report)) = largest.filter(|(_, report)| report.base_size() > 0) else { return false };
        let base = report.status.init.take();
        report.status.has_unsaved_base = base.is_some_and(|base| !base.is_empty());
        let detail = "the base is not backed up, because the status has no room for it; merging goes on, but if the \
                      target is deleted, its base is not restored";
        self.warnings.push(Diagnostic::new(Reason::TooLarge, detail).in_key(key));
        true
    }
}

impl Block {
    /// None for a wait that the MergeTarget asks for.
    pub fn problem(&self) -> Option<Diagnostic> {
        match self {
            Self::InvalidTarget(problem) | Self::Held(problem) => Some(problem.clone()),
            Self::Conflict(_) => Some(Diagnostic::new(Reason::Conflict, self)),
            Self::Immutable => Some(Diagnostic::new(Reason::Forbidden, self)),
            Self::Absent | Self::Suspended => None,
        }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidTarget(problem) | Self::Held(problem) => problem.fmt(f),
            Self::Conflict(owner) => write!(f, "the target belongs to MergeTarget {owner}, and can have only one"),
            Self::Absent => f.write_str("the target does not exist, and createTarget is false"),
            Self::Suspended => f.write_str("a change waits, because the MergeTarget is suspended"),
            Self::Immutable => f.write_str("the target is immutable; recreate it without that field"),
        }
    }
}

impl KeyReport {
    fn base_size(&self) -> usize {
        self.status.init.as_deref().map_or(0, stored_size)
    }

    fn kept_size(&self) -> usize {
        let kept: usize = self.status.kept.iter().map(|(name, text)| name.len() + stored_size(text)).sum();
        kept + if self.status.layout.is_empty() { 0 } else { stored_size(&self.status.layout) }
    }
}

impl Verdict {
    /// Notes that its key is held.
    pub(super) fn hold(&mut self) {
        self.state = if self.problem.is_some() { State::Rejected } else { State::Held };
        self.shadowed = 0;
        if !self.is_pinned {
            self.remark = None;
        }
    }

    /// Its state once it is accepted and written.
    pub(super) fn written_state(&self) -> State {
        match self.shadowed {
            _ if self.is_pinned => State::Pinned,
            0 => State::Merged,
            _ => State::Shadowed,
        }
    }

    fn for_status(&self, problem: &Diagnostic) -> Problem {
        Problem { key: self.key.clone(), source: Some(self.object.name.to_string()), ..problem.into() }
    }
}

pub fn usage_by_namespace<'a>(verdicts: impl IntoIterator<Item = &'a Verdict>) -> BTreeMap<Arc<str>, Usage> {
    let mut totals = BTreeMap::<_, Usage>::new();
    for verdict in verdicts {
        let total = totals.entry(verdict.object.name.namespace.clone()).or_default();
        *total = total.replacing(Usage::default(), verdict.usage);
    }
    totals
}
