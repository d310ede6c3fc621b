//! Lets only data through that the MergeTarget's validator has passed.
//!
//! The changes that wait when a [search](search) starts are its *batch*. Later edits wait for the next one, so a stream
//! of edits cannot keep the validator from finishing. The fragments that a search rejects are an input of later plans.

mod changes;
mod run;
mod search;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
pub use run::{Candidate, RunState};
use search::{Decision, Rejected, Search, Stop, Verdicts};

use super::{Cluster, View};
use crate::{
    api::{Kind, MergeTargetStatus, Object, Reason, SALT_KEY, Validator},
    report::WriteFailure,
    select::{RefusedFragment, Snapshot},
};

/// What the reconciles of one MergeTarget remember of its validator's runs.
#[derive(Clone, Default)]
pub struct Validation {
    /// The UID and the generation of the MergeTarget that all of this is about.
    settings: Option<(Option<String>, Option<i64>)>,
    /// The digest of the data that passed last.
    passed: Option<String>,
    rejections: Vec<Rejection>,
    /// The namespaces whose fragments the last search that rejected any has rejected.
    lately_at_fault: BTreeSet<Arc<str>>,
    /// The inputs of the search that is under way.
    batch: Option<Batch>,
    verdicts: Verdicts,
    /// When the oldest of the verdicts was given.
    verdicts_since: Option<Timestamp>,
    /// Why the last run gave no verdict. `Ready` keeps saying so while the run is tried again.
    outage: Option<String>,
    after_search: AfterSearch,
    /// Why the search that has ended in this reconcile has left removals out.
    held_back: Option<String>,
}

#[derive(Clone)]
struct Batch {
    snapshot: Arc<Snapshot>,
    /// The digest of the planned data when it was taken.
    digest: String,
}

/// What a search that has ended in this reconcile leaves to the next.
#[derive(Clone, Copy, Default, PartialEq)]
enum AfterSearch {
    #[default]
    Nothing,
    /// Its plan is of an earlier snapshot, so its report may be out of date.
    Report,
    /// There are changes that came after its batch, or that it did not get to.
    Changes,
}

#[derive(Clone)]
struct Rejection {
    rejected: Rejected,
    at: Timestamp,
    /// The digest of the data that the target had without it.
    beside: String,
    /// The generations of the MergeSources that select its object.
    routes: Vec<Option<i64>>,
}

impl Validation {
    /// Adds the rejections that still hold to the inputs of a plan.
    pub fn add_rejections(&mut self, snapshot: &mut Snapshot) {
        let merge_target = &snapshot.merge_target;
        if merge_target.spec.validator.is_none() {
            *self = Self::default();
            return;
        }
        let settings = Some((merge_target.metadata.uid.clone(), merge_target.metadata.generation));
        if self.settings != settings {
            let passed = merge_target.status.as_ref().and_then(|status| status.validated.clone());
            *self = Self { settings, passed, ..Self::default() };
        }
        self.rejections.retain(|rejection| rejection.holds_in(snapshot));
        snapshot.refused_fragments.extend(self.rejections.iter().map(|rejection| rejection.rejected.fragment.clone()));
    }

    /// Drops the batch if another writer's edit of the target, or a change of what is selected, makes its plans wrong.
    pub fn drop_batch_if_outdated(&mut self, view: &View, is_reselected: bool) {
        self.batch.take_if(|batch| is_reselected || version(&batch.snapshot) != version(&view.snapshot));
    }

    /// Whether the plan in `view` cannot be written in this reconcile, because a search on an earlier one goes on.
    pub fn waits_for_batch(&self, view: &View) -> bool {
        let Some(validator) = &view.snapshot.merge_target.spec.validator else { return false };
        self.batch.is_some() && needs_verdict(view) && self.passed != Some(digest(validator, view))
    }

    /// Says why the plan in `view` may not be written. Once a search ends, its plan replaces that one.
    ///
    /// After `recheck`, a failure is judged again, and so is a rejected fragment if the target has changed since.
    pub async fn judge(
        &mut self,
        cluster: &mut impl Cluster,
        view: &mut View,
        recheck: Duration,
    ) -> Option<WriteFailure> {
        let validator = view.snapshot.merge_target.spec.validator.clone()?;
        let batch = self.batch.take();
        self.after_search = AfterSearch::Nothing;
        self.held_back = None;
        if !needs_verdict(view) {
            return None;
        }
        let now = cluster.now().0;
        let is_due = |since: Option<Timestamp>| since.is_some_and(|since| time_left(since, recheck, now).is_zero());
        let planned = digest(&validator, view);
        let has_passed = self.passed.as_ref() == Some(&planned);
        if is_due(self.verdicts_since) && batch.is_none() {
            self.forget_verdicts();
        }
        let due: Vec<_> = self.rejections.iter().filter(|rejection| is_due(self.doubted_since(rejection))).collect();
        if has_passed && due.is_empty() {
            self.forget_verdicts();
            self.outage = None;
            return None;
        }

        let is_continued = batch.is_some();
        let batch = batch.unwrap_or_else(|| {
            let mut snapshot = view.snapshot.clone();
            snapshot.refused_fragments.retain(|fragment| !due.iter().any(|rejection| rejection.is_of(fragment)));
            Batch { snapshot: Arc::new(snapshot), digest: planned.clone() }
        });
        let snapshot = Snapshot { merge_target: view.snapshot.merge_target.clone(), ..(*batch.snapshot).clone() };
        let failure = match self.search(cluster, &validator, snapshot).await {
            Ok(decision) => {
                // Only a search that has found a fault has made sure that the next one gets further.
                let has_stopped_early = decision.has_untried && !decision.rejected.is_empty();
                if has_stopped_early || batch.digest != planned {
                    self.after_search = AfterSearch::Changes;
                } else if is_continued {
                    self.after_search = AfterSearch::Report;
                }
                return self.conclude(decision, &validator, view, now);
            }
            Err(Stop::Running) => {
                self.batch = Some(batch);
                self.outage.clone().map_or(WriteFailure::Validating, WriteFailure::ValidatorUnavailable)
            }
            Err(Stop::NoVerdict(cause)) => WriteFailure::ValidatorUnavailable(self.outage.insert(cause).clone()),
        };
        // A second try of a rejected fragment holds nothing up.
        (!has_passed).then_some(failure)
    }

    async fn search(
        &mut self,
        cluster: &mut impl Cluster,
        validator: &Validator,
        snapshot: Snapshot,
    ) -> Result<Decision, Stop> {
        let now = cluster.now().0;
        let mut search = Search {
            cluster,
            validator,
            known: self.verdicts.clone(),
            used: Verdicts::new(),
            passed: self.passed.as_deref(),
            lately_at_fault: &self.lately_at_fault,
        };
        let result = search.decide(snapshot).await;
        if result.is_ok() || search.used.keys().any(|digest| !search.known.contains_key(digest)) {
            self.outage = None;
        }
        self.verdicts = search.used;
        self.verdicts_since = if self.verdicts.is_empty() { None } else { self.verdicts_since.or(Some(now)) };
        result
    }

    fn conclude(
        &mut self,
        decision: Decision,
        validator: &Validator,
        view: &mut View,
        now: Timestamp,
    ) -> Option<WriteFailure> {
        *view = decision.view;
        match &decision.failure {
            None => {
                self.passed = Some(digest(validator, view));
                // While a removal waits, each reconcile repeats this search.
                if decision.held_back.is_none() {
                    self.forget_verdicts();
                }
                self.held_back = decision.held_back;
            }
            Some(failure) if failure.live_fails => self.passed = None,
            Some(_) => {}
        }

        // A rejection that was tried again is not in the batch. If it still holds, it is among the new ones.
        let refused = &view.snapshot.refused_fragments;
        self.rejections.retain(|old| {
            refused.iter().any(|fragment| old.is_of(fragment))
                && !decision.rejected.iter().any(|new| old.is_of(&new.fragment))
        });
        if !decision.rejected.is_empty() {
            let namespace = |rejected: &Rejected| rejected.fragment.object.name.namespace.clone();
            self.lately_at_fault = decision.rejected.iter().map(namespace).collect();
        }
        for rejected in decision.rejected {
            let routes = routes(&view.snapshot, &rejected.fragment);
            self.rejections.push(Rejection {
                rejected,
                at: now,
                beside: self.passed.clone().unwrap_or_default(),
                routes,
            });
        }
        decision.failure.map(|failure| WriteFailure::ValidatorFailed(failure.message))
    }

    fn forget_verdicts(&mut self) {
        self.verdicts.clear();
        self.verdicts_since = None;
    }

    /// When the fragment was rejected, if the target has changed since, so that it might pass now.
    fn doubted_since(&self, rejection: &Rejection) -> Option<Timestamp> {
        self.passed.as_ref().is_some_and(|passed| *passed != rejection.beside).then_some(rejection.at)
    }

    /// Why some changes still wait, although the plan that was judged last has passed.
    pub fn left_over(&self) -> Option<WriteFailure> {
        match &self.held_back {
            Some(message) => Some(WriteFailure::ValidatorFailed(message.clone())),
            None => (self.after_search == AfterSearch::Changes).then_some(WriteFailure::Validating),
        }
    }

    pub fn drop_batch(&mut self) {
        self.batch = None;
    }

    /// How soon to reconcile again, besides when a run ends.
    pub fn next_wait(&self, recheck: Duration, now: Timestamp) -> Option<Duration> {
        if self.after_search != AfterSearch::Nothing {
            return Some(Duration::ZERO);
        }
        let times = self.rejections.iter().filter_map(|rejection| self.doubted_since(rejection));
        let waits = times.chain(self.verdicts_since).map(|since| time_left(since, recheck, now));
        // What is due already waits for something else, such as a run or the end of a suspension.
        waits.filter(|wait| !wait.is_zero()).min()
    }

    /// Adds what has passed, and the output that only the MergeTarget's owner may see.
    pub fn complete(&self, status: &mut MergeTargetStatus, view: &View) {
        let lacks_salt = |target: &Object| target.kind == Kind::Secret && !target.data.contains_key(SALT_KEY);
        status.validated = if view.plan.next.as_ref().is_some_and(lacks_salt) { None } else { self.passed.clone() };
        for problem in status.problems.iter_mut().filter(|problem| problem.reason == Reason::Validator) {
            let is_of_problem = |rejected: &&Rejected| {
                let fragment = &rejected.fragment;
                problem.source == Some(fragment.object.name.to_string())
                    && view.plan.verdicts.iter().any(|verdict| {
                        verdict.object == fragment.object
                            && verdict.source_key == fragment.key
                            && verdict.key == problem.key
                    })
            };
            let rejected = self.rejections.iter().map(|rejection| &rejection.rejected).find(is_of_problem);
            if let Some(output) = rejected.and_then(|rejected| rejected.owners_output.clone()) {
                problem.message = output;
            }
        }
    }
}

impl Rejection {
    fn is_of(&self, fragment: &RefusedFragment) -> bool {
        let own = &self.rejected.fragment;
        fragment.problem.reason == Reason::Validator && own.object == fragment.object && own.key == fragment.key
    }

    /// False once its fragment or its way into the target has changed. An object that cannot be read now has not.
    fn holds_in(&self, snapshot: &Snapshot) -> bool {
        let fragment = &self.rejected.fragment;
        let sources = snapshot.feeds.iter().filter_map(|feed| feed.source(&fragment.object));
        let mut values = sources.filter_map(|source| source.data()?.get(&fragment.key));
        routes(snapshot, fragment) == self.routes && values.all(|value| *value == fragment.value)
    }
}

fn routes(snapshot: &Snapshot, fragment: &RefusedFragment) -> Vec<Option<i64>> {
    let feeds =
        snapshot.feeds.iter().filter(|feed| feed.not_allowed.is_none() && feed.source(&fragment.object).is_some());
    feeds.map(|feed| feed.merge_source.metadata.generation).collect()
}

fn needs_verdict(view: &View) -> bool {
    !view.plan.releasing && view.plan.block.is_none() && view.plan.next.is_some()
}

fn digest(validator: &Validator, view: &View) -> String {
    Candidate::new(validator, view.plan.next.as_ref()).digest
}

fn version(snapshot: &Snapshot) -> Option<&str> {
    snapshot.live.object()?.metadata.resource_version.as_deref()
}

fn time_left(since: Timestamp, period: Duration, now: Timestamp) -> Duration {
    period.saturating_sub(now.duration_since(since).try_into().unwrap_or_default())
}
