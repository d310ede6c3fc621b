//! A cache of compiled rules and schemas, by their text. Compiling one takes longer than most plans.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

const MAX_KEPT: usize = 128;
/// The limit on the size of all texts together.
const MAX_BYTES: usize = 256 << 10;

/// The least recently used item is first.
pub struct CompileCache<T>(Mutex<VecDeque<(String, Arc<T>)>>);

impl<T> CompileCache<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub fn get<E>(&self, text: &str, compile: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = lock().iter().rfind(|(known, _)| known == text).map(|(_, compiled)| compiled.clone());
        // The lock is not held while compiling, so another thread may add the same text meanwhile.
        let compiled = cached.map_or_else(|| compile().map(Arc::new), Ok)?;
        let mut all = lock();
        let existing = all.iter().rposition(|(known, _)| known == text).and_then(|at| all.remove(at));
        all.push_back(existing.unwrap_or_else(|| (text.to_owned(), compiled.clone())));
        while all.len() > MAX_KEPT || all.iter().map(|(text, _)| text.len()).sum::<usize>() > MAX_BYTES {
            all.pop_front();
        }
        Ok(compiled)
    }
}
