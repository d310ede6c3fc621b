//! Who wrote what, from the API server's audit log.

use std::fs;

use anyhow::Result;
use serde_json::Value;

use super::Plane;
use crate::wait::OrPanic;

pub const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    users: ['system:apiserver']
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
";

/// One request to write, whether or not it succeeded or changed anything. A part that it lacks is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub user: String,
    pub verb: String,
    /// The plural, such as `configmaps`.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    /// The HTTP status of the answer.
    pub code: u64,
}

impl Plane {
    /// The writes so far of each user whose name contains `user`, as the server logged them.
    ///
    /// The server logs a request as it finishes, so a watcher can see a change a moment before it is listed here.
    #[track_caller]
    pub fn writes(&self, user: &str) -> Vec<Write> {
        let mut writes = self.read_audit_log().or_panic("cannot read the audit log");
        writes.retain(|write| write.user.contains(user));
        writes
    }

    /// From now on, [`Plane::writes`] leaves out all that is logged so far.
    pub(super) fn forget_writes(&mut self) -> Result<()> {
        let log = fs::read(self.api_server.audit_log())?;
        self.audit_offset = log.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        Ok(())
    }

    fn read_audit_log(&self) -> Result<Vec<Write>> {
        let log = fs::read(self.api_server.audit_log())?;
        // The server may be in the middle of the last line.
        let lines =
            log[self.audit_offset..].split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        lines.map(|line| Ok(Write::from_event(&serde_json::from_slice(line)?))).collect()
    }
}

impl Write {
    fn from_event(event: &Value) -> Self {
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        Self {
            user: text("/user/username"),
            verb: text("/verb"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        }
    }
}
