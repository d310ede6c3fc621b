//! Names that belong to one test, so that many can share a plane.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use serde_json::json;

use crate::controller::Controller;
use crate::plane::Plane;
use crate::wait::OrPanic;

/// A prefix that no other scope has. Selectors reach across namespaces, so put it in their labels too.
///
/// If it is dropped during a panic, it prints the lines of the shared controller's log that mention the prefix.
pub struct Scope<'a> {
    plane: &'a Plane,
    prefix: String,
    cleans_up: bool,
}

impl<'a> Scope<'a> {
    pub fn new(plane: &'a Plane) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        Self { plane, prefix: format!("t{:04}-", NEXT.fetch_add(1, Ordering::Relaxed)), cleans_up: false }
    }

    /// On a plane that other tests use too. Its namespaces go when it is dropped, so that they slow no later test.
    pub fn sharing(plane: &'a Plane) -> Self {
        let mut scope = Self::new(plane);
        scope.cleans_up = true;
        scope
    }

    pub fn plane(&self) -> &'a Plane {
        self.plane
    }

    /// Such as `t0007-`. All have one width, so a table's columns do not depend on which test ran first.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The prefix, then `name`.
    pub fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Creates the namespace of this name within the scope, and returns its full name.
    #[track_caller]
    pub fn namespace(&self, name: &str) -> String {
        let name = self.name(name);
        self.plane.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).to_string());
        name
    }

    /// The text with `scope-`, which is as wide, in place of the prefix: fit for a snapshot.
    pub fn redact(&self, text: &str) -> String {
        text.replace(&self.prefix, "scope-")
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            if let Some(tail) = Controller::shared_tail(&self.prefix) {
                eprintln!("{tail}");
            }
        } else if self.cleans_up {
            self.plane.remove_namespaces(&self.prefix).or_panic("cannot clean up");
        }
    }
}
