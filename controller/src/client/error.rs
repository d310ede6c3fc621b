//! Why a request failed.

use std::time::Duration;

use cmmc_shared::{
    api::{
        Kind, printable,
        response::{self, Forbidden},
        shorten,
    },
    reconcile::Failure,
};
use kube::core::Status;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Status { code: u16, reason: String, message: String, is_missing_right: bool },
    /// The server asks for a pause that the call had no time for.
    #[error("{message}")]
    Busy { code: u16, message: String, pause: Duration },
    /// The 403 of a namespace that is being deleted. No right would help.
    #[error("{}", response::TERMINATING)]
    Terminating,
    /// No usable answer came. A write may have gone through all the same.
    #[error("{0}")]
    Unanswered(String),
    /// A watch that was open has lost its connection.
    #[error("{0}")]
    Cut(String),
    /// The cache is not complete, or is behind the API server.
    #[error("waiting for the watch of {0}")]
    Incomplete(&'static str),
    /// A watch has failed for some time.
    #[error("{0}")]
    Unwatched(String),
}

impl Error {
    /// An error of our own that is handled like the API server's answer with this code.
    pub fn status(code: u16, reason: &str, message: String) -> Self {
        Self::Status { code, reason: reason.into(), message, is_missing_right: false }
    }

    /// serde's own message would quote the value, which may be a Secret's.
    pub fn undecodable(error: &serde_json::Error) -> Self {
        Self::Unanswered(format!("the API server's answer does not decode, at column {}", error.column()))
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } | Self::Busy { code, .. } => Some(*code),
            Self::Terminating => Some(403),
            Self::Unanswered(_) | Self::Cut(_) | Self::Incomplete(_) | Self::Unwatched(_) => None,
        }
    }

    /// How long the server has asked us to wait.
    pub fn pause(&self) -> Duration {
        if let Self::Busy { pause, .. } = self { *pause } else { Duration::ZERO }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status { reason, .. } if response::is_not_found(reason))
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Status { code: 403, .. })
    }

    /// Whether it is forbidden because a right is missing, and not by a quota or a policy.
    pub fn is_missing_right(&self) -> bool {
        matches!(self, Self::Status { is_missing_right: true, .. })
    }

    /// Whether the request was made from an old view, and may work after reading again.
    pub fn is_stale(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether it only says that we must read again, so that there is nothing to report.
    pub fn needs_fresh_view(&self) -> bool {
        self.is_stale() || matches!(self, Self::Incomplete(_))
    }

    /// For a write of a Secret, drops the message, in which validation or an admission check may quote the content.
    pub fn redacted_for(self, kind: Kind) -> Self {
        const WITHHELD: &str = "details are withheld, because the content is secret";
        match self {
            _ if kind != Kind::Secret => self,
            Self::Status { code, reason, message, .. } if !matches!(code, 404 | 409) && !is_from_rbac(&message) => {
                Self::status(code, &reason, format!("the API server answered {code} {reason}; {WITHHELD}"))
            }
            Self::Busy { code, pause, .. } => {
                Self::Busy { code, message: format!("the API server answered {code}; {WITHHELD}"), pause }
            }
            other => other,
        }
    }

    /// Says in the message that the request went to another cluster.
    pub fn in_remote_cluster(mut self) -> Self {
        if let Self::Status { message, .. } | Self::Busy { message, .. } | Self::Unanswered(message) = &mut self {
            *message += " (in the target's cluster)";
        }
        self
    }

    /// For a write that did not find what it was to replace.
    pub fn into_stale(self) -> Self {
        Self::status(409, "Conflict", self.to_string())
    }

    /// What it means for a reconcile.
    pub fn failure(&self) -> Failure {
        let message = self.to_string();
        if self.needs_fresh_view() {
            Failure::Stale(message)
        } else if self.is_refusal() || matches!(self, Self::Unwatched(_)) {
            Failure::Lasting {
                message,
                is_about_content: matches!(self, Self::Status { .. }) && !self.is_missing_right(),
            }
        } else {
            Failure::Passing(message)
        }
    }

    /// Whether the same request will fail until a person acts.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code(), Some(400 | 403 | 413 | 422))
    }
}

/// Whether the message is the authorizer's alone, which quotes nothing of the object.
fn is_from_rbac(message: &str) -> bool {
    message
        .split_once(" is forbidden: ")
        .is_some_and(|(object, cause)| !object.contains(':') && cause.starts_with("User \""))
}

impl From<Box<Status>> for Error {
    fn from(status: Box<Status>) -> Self {
        let code = status.code;
        let message = printable(&shorten(status.message.trim(), 600));
        if let Some(pause) = response::pause(&status) {
            return Self::Busy { code, message, pause };
        }
        match Forbidden::of(&status) {
            Some(Forbidden::Terminating) => Self::Terminating,
            cause => Self::Status {
                code,
                message,
                reason: status.reason,
                is_missing_right: cause == Some(Forbidden::MissingRight),
            },
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => status.into(),
            kube::Error::SerdeError(error) => Self::undecodable(&error),
            error => {
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                let cause = causes.last().map(ToString::to_string).unwrap_or_default();
                Self::Unanswered(format!("cannot reach the API server: {}", printable(&cause)))
            }
        }
    }
}
