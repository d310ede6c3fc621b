//! How entries fared with the checks lately.
//!
//! Each plan asks that of the entries that a rejected fragment keeps. They were checked when they were accepted, and
//! slow rules would otherwise run on them again for every edit of any other team.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use super::{FailedChecks, SourceFacts};
use crate::format::{Digest, Entry, Hasher};

const MAX_BYTES: usize = 4 << 20;

static RESULTS: LazyLock<Mutex<Results>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Results {
    /// The oldest is first.
    by_question: IndexMap<Digest, FailedChecks>,
    bytes: usize,
}

/// All that a result depends on.
#[derive(Clone, Copy)]
pub struct Question(Digest);

impl Question {
    /// `checks` is a digest of the checks and of the format.
    pub fn new(checks: Digest, entries: &[Entry], source: &SourceFacts<'_>) -> Self {
        let mut hasher = Hasher::new("checked");
        hasher.add(checks).add(format!("{source:?}"));
        for entry in entries {
            hasher.add(entry.digest);
        }
        Self(hasher.finish())
    }

    pub fn recall(self) -> Option<FailedChecks> {
        results().by_question.get(&self.0).cloned()
    }

    pub fn remember(self, result: &FailedChecks) {
        let mut results = results();
        if results.by_question.insert(self.0, result.clone()).is_none() {
            results.bytes += result.size();
        }
        while results.bytes > MAX_BYTES && !results.by_question.is_empty() {
            let half = results.by_question.len().div_ceil(2);
            results.by_question.drain(..half);
            results.bytes = results.by_question.values().map(FailedChecks::size).sum();
        }
    }
}

fn results() -> MutexGuard<'static, Results> {
    RESULTS.lock().unwrap_or_else(PoisonError::into_inner)
}
