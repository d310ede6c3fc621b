//! A cache of the results of the fragment checks.
//!
//! Each plan checks the entries that a rejected fragment keeps. They were checked when they were accepted, and without
//! this cache slow rules would run on them again for every edit by any other team.

use std::sync::{LazyLock, Mutex, PoisonError};

use indexmap::IndexMap;

use super::FailedChecks;
use crate::format::Digest;

const MAX_BYTES: usize = 4 << 20;

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Cache {
    /// The key is a digest of all that the result depends on. The oldest result is first.
    results: IndexMap<Digest, FailedChecks>,
    bytes: usize,
}

pub fn get(inputs: Digest) -> Option<FailedChecks> {
    CACHE.lock().unwrap_or_else(PoisonError::into_inner).results.get(&inputs).cloned()
}

pub fn insert(inputs: Digest, result: &FailedChecks) {
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if cache.results.insert(inputs, result.clone()).is_none() {
        cache.bytes += result.size();
    }
    while cache.bytes > MAX_BYTES && !cache.results.is_empty() {
        let half = cache.results.len().div_ceil(2);
        cache.results.drain(..half);
        cache.bytes = cache.results.values().map(FailedChecks::size).sum();
    }
}
