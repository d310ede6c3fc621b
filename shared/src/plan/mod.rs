//! `plan`: from a snapshot to the next target and a verdict for every fragment. It is pure, and never fails.
//!
//! A key is planned in one direction: what was ours, what is given, who is admitted, the next value, the verdicts.
//! `merge` has that order. Each module below uses only those above it, and the types of this file.

pub(crate) mod admit;

// What was ours.
pub(crate) mod stored;

mod ownership;

// What is given.
pub(crate) mod route;

mod pins;

pub(crate) mod key;

mod expiry;
mod places;

// What is said of a key.
mod outcome;

mod changes;
mod usage;

mod backup;

mod account;
mod failing;
mod growth;
mod warn;

// Who is admitted, and the next value: of one key, of all, and of the object.
mod release;

mod merge;

mod metadata;
mod quota;

mod keys;
mod leaving;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};

pub use changes::{Digests, SourceChange};
use k8s_openapi::jiff::Timestamp;
pub use leaving::LeavingSource;
pub use usage::{Gauge, Usage};

use crate::{
    api::{
        Diagnostic, KeyStatus, MergeTarget, MergeTargetStatus, NO, Name, Object, ObjectRef, Problem, Reason, State, YES,
    },
    fragment::{self, Reader},
    ledger::Ledger,
    select::{Body, Snapshot},
};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The object that this is about.
    pub target: Option<ObjectRef>,
    /// The other cluster that has it.
    pub cluster: Option<String>,
    /// Whether the object is being given up.
    pub releasing: bool,
    /// What it takes to get from the live object to `next`.
    pub write: Write,
    /// What the object should be. None if it should not exist.
    pub next: Option<Object>,
    /// The status's copy of the ledger, and what that is once `next` is written.
    pub ledger_copy: Option<String>,
    next_ledger_copy: Option<String>,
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
    /// The problems that belong to no fragment, each with its key or pattern.
    pub problems: Vec<(String, Diagnostic)>,
    /// The warnings that belong to no fragment, each with its key.
    pub warnings: Vec<(String, Diagnostic)>,
    /// How many MergeSources name the MergeTarget and are allowed to feed it.
    pub merge_sources: usize,
    /// Those in other namespaces that may not feed it. Anyone can make one, so they are not the MergeTarget's problem.
    pub refused_merge_sources: BTreeSet<Name>,
    pub departures: BTreeSet<LeavingSource>,
    /// The single entries that go, where they may only have moved.
    pub removals: BTreeSet<LeavingSource>,
    /// The sources whose entries the write changes.
    pub changes: Vec<SourceChange>,
    /// Of all that sources have in the target, before the write and after it.
    pub digests: [u64; 2],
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

#[derive(Clone, Debug)]
pub struct KeyReport {
    pub status: KeyStatus,
    /// Whether the write changes the value.
    pub changes: bool,
    /// Whether the write undoes another writer's edit.
    pub undoes: bool,
    /// Something that a person should hear once.
    pub warning: Option<String>,
    /// The reason of that warning's Event.
    pub warning_reason: &'static str,
    /// When the first of its certificates that is still valid expires.
    pub next_expiry: Option<Timestamp>,
    on_write: OnWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OnWrite {
    Stays,
    IsAdopted,
    IsReleased,
}

/// Where one fragment stands.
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
    /// Whether a pin stands in for it, which the remark then tells.
    pub is_pinned: bool,
    /// What became of the fragment that its author may not expect.
    pub warnings: Vec<Diagnostic>,
    pub bytes: usize,
    /// What it has in the target, as a quota counts.
    pub usage: Usage,
}

pub fn plan(snapshot: &Snapshot) -> Plan {
    let sifted = fragment::completed(snapshot);
    let snapshot = sifted.as_ref().unwrap_or(snapshot);
    let refused = snapshot.feeds.iter().filter(|feed| {
        feed.refusal.is_some() && feed.merge_source.metadata.namespace != snapshot.merge_target.metadata.namespace
    });
    let live = snapshot.live.object();
    let mut plan = Plan {
        target: snapshot.target.clone().ok(),
        cluster: snapshot.cluster.clone(),
        releasing: snapshot.releasing,
        next: live.cloned(),
        exists: live.is_some(),
        merge_sources: snapshot.feeds.iter().filter(|feed| feed.refusal.is_none()).count(),
        refused_merge_sources: refused.map(|feed| feed.merge_source.name()).collect(),
        ..Plan::default()
    };
    let (target, ledger) = match preconditions(snapshot) {
        Ok(found) => found,
        Err(block) => {
            return Plan { verdicts: route::Routes::of(snapshot, None).all_held(), block: Some(block), ..plan };
        }
    };
    let routes = route::Routes::of(snapshot, ledger.as_ref());

    let stored = stored::StoredTarget::new(snapshot, target, ledger.as_ref());
    plan.created = was_created(stored.status, ledger.as_ref()).unwrap_or(live.is_none());
    let outcomes = keys::plan_all(stored, &routes);
    plan.departures = leaving::find(&stored, &outcomes.keys);
    plan.removals = leaving::removals(&stored, &outcomes.keys);
    plan.digests = changes::totals(ledger.as_ref(), &outcomes.keys);
    let next = metadata::next_object(stored, target, plan.created, &outcomes.keys);
    plan.ledger_copy = stored.status.and_then(|status| status.ledger.clone());
    plan.next_ledger_copy = next.as_ref().and_then(|next| next.ledger_copy.clone());
    plan.next = next.map(|next| next.object);
    plan.write = match (live, &plan.next) {
        (None, Some(_)) => Write::Create,
        (Some(_), None) => Write::Delete,
        (Some(live), Some(next)) if live != next => Write::Update,
        _ => Write::Nothing,
    };
    plan.block = write_block(snapshot, &plan);
    (plan.problems, plan.warnings) = (outcomes.problems, outcomes.warnings);
    for (key, outcome) in outcomes.keys {
        plan.verdicts.extend(outcome.verdicts);
        plan.changes.extend(outcome.changes);
        plan.problems.extend(outcome.problems.into_iter().map(|problem| (key.clone(), problem)));
        plan.warnings.extend(outcome.warnings.into_iter().map(|warning| (key.clone(), warning)));
        plan.keys.extend(outcome.report.map(|report| (key, report)));
    }
    plan.warnings.extend(routes.warnings.into_iter().filter(|_| !plan.releasing));
    plan.verdicts.extend(outcomes.verdicts.into_iter().chain(routes.strays));
    plan.verdicts.sort_by(|a, b| a.key.cmp(&b.key));
    let doubt =
        snapshot.feeds.iter().filter(|it| it.refusal.is_none() && !plan.releasing).find_map(|it| it.doubt.clone());
    plan.problems.extend(doubt.map(|problem| (String::new(), problem)));
    plan.mark_waiting(snapshot);
    plan.name_the_largest();
    plan.fit_backups(&snapshot.merge_target.spec);
    if plan.write == Write::Nothing {
        plan.mark_written();
    }
    plan
}

/// What in a MergeTarget's settings does not compile, each with its key or pattern.
pub fn broken_settings(merge_target: &MergeTarget) -> Vec<(&str, Diagnostic)> {
    let data = merge_target.spec.data.iter();
    data.filter_map(|(item, settings)| {
        let problem = keys::invalid_key(item).or_else(|| Reader::new(settings).err());
        Some((item.as_str(), problem.or_else(|| crate::contract::broken_example(settings))?))
    })
    .collect()
}

pub(crate) fn preconditions(snapshot: &Snapshot) -> Result<(&ObjectRef, Option<Ledger>), Block> {
    if let Some(error) = &snapshot.merge_target.spec.undecodable {
        return Err(Block::Held(Diagnostic::new(Reason::InvalidSettings, error)));
    }
    let target = snapshot.target.as_ref().map_err(|problem| Block::InvalidTarget(problem.clone()))?;
    match &snapshot.live {
        Body::Unread | Body::Waiting => {
            return Err(Block::Held(Diagnostic::new(Reason::Incomplete, format_args!("{target} could not be read"))));
        }
        Body::Refused(problem) => return Err(Block::Held(problem.clone())),
        Body::Read(_) | Body::Missing => {}
    }
    if let Some(owner) = snapshot.other_owner() {
        return Err(Block::Conflict(owner));
    }
    snapshot.cluster_conflict().map(Block::Held).map_or(Ok(()), Err)?;
    Ok((target, stored::find_ledger(snapshot, target).map_err(Block::Held)?))
}

/// Status is only believed once it has seen a write, since another may create the object before we do.
fn was_created(status: Option<&MergeTargetStatus>, ledger: Option<&Ledger>) -> Option<bool> {
    let written = status.filter(|status| status.data.values().any(KeyStatus::is_adopted));
    let reported = written.and_then(|status| [NO, YES].iter().position(|word| *word == status.newly_created));
    reported.map(|word| word == 1).or(ledger.map(|ledger| ledger.created))
}

fn write_block(snapshot: &Snapshot, plan: &Plan) -> Option<Block> {
    let spec = &snapshot.merge_target.spec;
    let frozen = |(live, next): (&Object, &Object)| live.immutable == Some(true) && live.data != next.data;
    match plan.write {
        Write::Nothing => None,
        _ if spec.suspend => Some(Block::Suspended),
        Write::Create if spec.create_target == Some(false) => Some(Block::Absent),
        Write::Update if snapshot.live.object().zip(plan.next.as_ref()).is_some_and(frozen) => Some(Block::Immutable),
        _ => None,
    }
}

impl Plan {
    /// Whether its keys were looked at.
    pub fn is_planned(&self) -> bool {
        !matches!(self.block, Some(Block::InvalidTarget(_) | Block::Conflict(_) | Block::Held(_)))
    }

    /// Turns this into the plan that would follow its write.
    pub fn mark_written(&mut self) {
        (self.write, self.digests[0]) = (Write::Nothing, self.digests[1]);
        self.exists = self.next.is_some();
        self.ledger_copy.clone_from(&self.next_ledger_copy);
        self.keys.retain(|_, key| key.on_write != OnWrite::IsReleased);
        for key in self.keys.values_mut() {
            key.changes = false;
            if key.on_write == OnWrite::IsAdopted {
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

    /// The verdicts on what the MergeSources that it allows select.
    pub fn own_verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().filter(|verdict| !self.refused_merge_sources.contains(&verdict.merge_source))
    }

    /// Everything that is wrong, with what concerns the whole target or a whole key first.
    pub fn problems(&self) -> Vec<Problem> {
        let whole = self.block.as_ref().and_then(Block::problem).map(|problem| status_problem("", None, &problem));
        let keys = self.problems.iter().map(|(key, problem)| status_problem(key, None, problem));
        let fragments = self.own_verdicts().filter_map(|verdict| {
            Some(status_problem(&verdict.key, Some(verdict.object.name.to_string()), verdict.problem.as_ref()?))
        });
        let mut problems: Vec<_> = whole.into_iter().chain(keys).chain(fragments).collect();
        // Outsiders must not crowd the problems that matter out of a status.
        problems.sort_by_key(|problem| problem.reason == Reason::NotAllowed);
        problems
    }

    /// Every warning, with those that concern a whole key first.
    pub fn all_warnings(&self) -> Vec<Problem> {
        let keys = self.warnings.iter().map(|(key, warning)| status_problem(key, None, warning));
        let fragments = self.verdicts.iter().flat_map(|verdict| {
            verdict
                .warnings
                .iter()
                .map(|warning| status_problem(&verdict.key, Some(verdict.object.name.to_string()), warning))
        });
        keys.chain(fragments).collect()
    }
}

fn status_problem(key: &str, source: Option<String>, problem: &Diagnostic) -> Problem {
    Problem { key: key.into(), source, reason: problem.reason, message: problem.to_string() }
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

impl std::fmt::Display for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::InvalidTarget(problem) | Self::Held(problem) => problem.fmt(f),
            Self::Conflict(owner) => write!(f, "the target belongs to MergeTarget {owner}, and can have only one"),
            Self::Absent => f.write_str("the target does not exist, and createTarget is false"),
            Self::Suspended => f.write_str("a change waits, because the MergeTarget is suspended"),
            Self::Immutable => f.write_str("the target is immutable; recreate it without that field"),
        }
    }
}
