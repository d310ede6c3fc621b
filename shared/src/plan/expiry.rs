//! What has a date after which it is of no use, as a certificate has.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::key::Key;
use crate::{
    api::{Diagnostic, Reason},
    format::{Entry, Format},
};

impl Key<'_> {
    fn expired(&self, format: &Format, entry: &Entry) -> Option<Timestamp> {
        format.expiry(entry).filter(|end| end.as_second() < self.now.as_second())
    }

    /// A source's entries without those that `dropExpired` leaves out, and a warning for each of those.
    pub fn unexpired(&self, format: &Format, entries: Arc<[Entry]>) -> (Arc<[Entry]>, Vec<Diagnostic>) {
        let warn = |entry: &Entry| {
            let detail = format_args!("this certificate expired at {}, and is left out", self.expired(format, entry)?);
            Some(Diagnostic::new(Reason::Expired, detail).at(entry.line))
        };
        let warnings: Vec<_> = entries.iter().filter(|_| self.settings.drop_expired).filter_map(warn).collect();
        if warnings.is_empty() {
            return (entries, warnings);
        }
        (entries.iter().filter(|entry| self.expired(format, entry).is_none()).cloned().collect(), warnings)
    }

    /// When the first of these entries that is still valid expires.
    pub fn next_expiry<'e>(&self, format: &Format, entries: impl Iterator<Item = &'e Entry>) -> Option<Timestamp> {
        entries.filter_map(|entry| format.expiry(entry)).filter(|end| end.as_second() >= self.now.as_second()).min()
    }
}
