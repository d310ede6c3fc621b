//! Rules and schemas that were compiled lately, by their text. Compiling one takes longer than most plans.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

const MAX_KEPT: usize = 128;
/// Of their texts together.
const MAX_BYTES: usize = 256 << 10;

/// The one that was used last is last.
pub struct Compiled<T>(Mutex<VecDeque<(String, Arc<T>)>>);

impl<T> Compiled<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub fn get<E>(&self, text: &str, compile: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all().iter().rfind(|(own, _)| own == text).map(|(_, it)| it.clone());
        let compiled = known.map_or_else(|| compile().map(Arc::new), Ok)?;
        let mut all = all();
        let own = all.iter().rposition(|(own, _)| own == text).and_then(|at| all.remove(at));
        all.push_back(own.unwrap_or_else(|| (text.to_owned(), compiled.clone())));
        while all.len() > MAX_KEPT || all.iter().map(|(text, _)| text.len()).sum::<usize>() > MAX_BYTES {
            all.pop_front();
        }
        Ok(compiled)
    }
}
