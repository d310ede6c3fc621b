//! What a failed request's answer means, and whether to send the request again. The clients of both programs go by this.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use kube::core::{Status, response::StatusDetails};

/// How often one call sends its request to a server that keeps asking for a pause.
const MAX_TRIES: u32 = 10;
/// A longer pause is cut to this, so that one wrong header cannot stop a target for days.
const MAX_PAUSE_SECONDS: u32 = 300;

/// The reason in the API server's own 404.
pub const NOT_FOUND: &str = "NotFound";

/// What to say of [`Forbidden::Terminating`].
pub const TERMINATING: &str = "the namespace is terminating, so nothing new can be created in it";

/// The failure that an HTTP status, the header `Retry-After` and a body stand for. A proxy's body can be anything.
pub fn failure(code: u16, retry_after: Option<&str>, body: &[u8]) -> Box<Status> {
    let parsed = serde_json::from_slice::<Status>(body).ok().filter(|status| status.code == code);
    let mut status =
        parsed.unwrap_or_else(|| Status::failure(String::from_utf8_lossy(body).trim(), "").with_code(code));
    // The API server passes etcd's refusal of a large object on as an error of its own.
    if code == 500 && ["request is too large", "larger than max"].iter().any(|words| status.message.contains(words)) {
        status.code = 413;
    }
    // As in client-go, a date is not read.
    if let Some(seconds) = retry_after.and_then(|text| text.trim().parse::<u64>().ok()) {
        set_pause(&mut status, seconds.max(1));
    }
    status.boxed()
}

fn set_pause(status: &mut Status, seconds: u64) {
    let details = status.details.get_or_insert_with(|| StatusDetails {
        name: String::new(),
        group: String::new(),
        kind: String::new(),
        uid: String::new(),
        causes: Vec::new(),
        retry_after_seconds: 0,
    });
    details.retry_after_seconds = seconds.try_into().unwrap_or(u32::MAX);
}

/// How long the server asks us to wait before we send the request again. Only a 429 or a 5xx can ask that.
pub fn pause(status: &Status) -> Option<Duration> {
    let seconds = status.details.as_ref()?.retry_after_seconds.min(MAX_PAUSE_SECONDS);
    (seconds > 0 && matches!(status.code, 429 | 500..)).then(|| Duration::from_secs(seconds.into()))
}

/// Whether an answer's reason says that the object is gone. A 404 from something in between, such as a proxy, has none.
pub fn is_not_found(reason: &str) -> bool {
    reason == NOT_FOUND
}

/// Why the API server answered 403.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forbidden {
    /// The namespace is being deleted.
    Terminating,
    /// The authorizer refused. This is the only case in which a role helps.
    MissingRight,
    /// A quota or an admission policy refused.
    Policy,
}

impl Forbidden {
    /// None for any other answer than 403.
    pub fn of(status: &Status) -> Option<Self> {
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        if status.code != 403 {
            None
        } else if causes.any(|cause| cause.reason == "NamespaceTerminating") {
            Some(Self::Terminating)
        } else if status.message.split_once("forbidden: ").is_some_and(|(_, cause)| cause.starts_with("User \"")) {
            Some(Self::MissingRight)
        } else {
            Some(Self::Policy)
        }
    }
}

/// One request, which is sent again while the server asks for a pause that there is time for.
pub struct Call {
    request: String,
    failures: u32,
}

impl Call {
    pub fn new(method: &str, path: &str) -> Self {
        Self { request: format!("{method} {path}"), failures: 0 }
    }
}

/// The pauses that have not ended, by request. They outlast a call, so that the next call keeps them too.
#[derive(Default)]
pub struct Pauses(HashMap<String, (Instant, Status)>);

impl Pauses {
    /// Remembers the pause that a failed try's answer asks for. Returns whether to try again after it.
    pub fn should_retry(&mut self, call: &mut Call, status: &Status, now: Instant) -> bool {
        let Some(pause) = pause(status) else { return false };
        self.0.retain(|_, (end, _)| *end > now);
        self.0.insert(call.request.clone(), (now + pause, status.clone()));
        call.failures += 1;
        call.failures < MAX_TRIES
    }

    /// How long to wait before the next try. If that takes all the time that is `left`, the error is the answer that
    /// asked for the pause, with the seconds that remain.
    pub fn wait(&self, call: &Call, now: Instant, left: Duration) -> Result<Duration, Box<Status>> {
        let Some((end, status)) = self.0.get(&call.request) else { return Ok(Duration::ZERO) };
        let wait = end.saturating_duration_since(now);
        if wait.is_zero() || wait < left {
            return Ok(wait);
        }
        let mut status = status.clone();
        set_pause(&mut status, wait.as_secs() + u64::from(wait.subsec_nanos() > 0));
        Err(status.boxed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn only_whole_seconds_on_a_429_or_a_5xx_ask_for_a_pause() {
        let asked = |code, header| pause(&failure(code, header, b"<html>")).map(|pause| pause.as_secs());
        assert_eq!(
            [429, 500, 503, 403, 409].map(|code| asked(code, Some("2"))),
            [Some(2), Some(2), Some(2), None, None]
        );
        let headers = [Some("0"), Some("99999999999"), Some("-1"), Some("soon"), None];
        assert_eq!(headers.map(|header| asked(429, header)), [Some(1), Some(300), None, None, None]);
    }

    #[test]
    fn only_the_api_servers_own_404_says_that_an_object_is_gone() {
        let is_gone = |code, body: &str| is_not_found(&failure(code, None, body.as_bytes()).reason);
        let own = r#"{"kind": "Status", "code": 404, "reason": "NotFound"}"#;
        assert!(is_gone(404, own));
        assert!(!is_gone(502, own));
        for body in ["", "404 page not found", "<html>", r#"{"code": 404, "message": "no route"}"#] {
            assert!(!is_gone(404, body), "{body}");
        }
    }

    #[test]
    fn a_pause_binds_one_request_until_it_ends() {
        let mut pauses = Pauses::default();
        let start = Instant::now();
        assert!(pauses.should_retry(&mut Call::new("GET", "a"), &failure(429, Some("5"), b"{}"), start));
        let wait = |path, passed: u32, left: u32| {
            pauses
                .wait(&Call::new("GET", path), start + SECOND * passed, SECOND * left)
                .map_err(|status| pause(&status))
        };
        assert_eq!(wait("a", 1, 30), Ok(SECOND * 4));
        assert_eq!(wait("a", 1, 4), Err(Some(SECOND * 4)));
        assert_eq!([wait("a", 5, 1), wait("b", 1, 1)], [Ok(Duration::ZERO); 2]);
    }
}
