//! Asks `sops keyservice` for the data keys that age cannot unwrap, once for each.
//!
//! A file's author names the key, and even Vault's address. So only what the operator has listed is ever sent.

mod wire;

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use cmmc_shared::{
    api::{Diagnostic, Reason, printable, shorten},
    sops::{Needs, Unwrapped, Wrapped},
};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tracing::warn;

use crate::{client::Backoff, options::Options};

/// How often a reconcile comes back for a fragment whose key is not known yet.
pub const RECHECK: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(5);
/// How long the keys of one namespace's fragments may delay a merge. The rest wait for the next.
const TIME_PER_NAMESPACE: Duration = Duration::from_millis(500);
/// About how much memory the answers may take.
const MAX_COST: usize = 4 << 20;
const ANSWER_COST: usize = 512;

pub struct KeyService {
    socket: PathBuf,
    /// `--sops-keys`: pairs of a namespace and a key that its MergeSources may use.
    grants: Vec<(String, String)>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    answers: BTreeMap<Wrapped, Answer>,
    cost: usize,
    /// The listed keys whose request timed out, and until when they are not sent again.
    hanging: HashMap<String, Instant>,
    /// Why the service did not answer, and until when it is not asked again.
    outage: Option<(Diagnostic, Instant)>,
}

enum Reply {
    Key(Arc<[u8]>),
    Failed,
    Unreachable(Diagnostic),
}

/// A reply as it is cached.
enum Answer {
    Key(Arc<[u8]>),
    Failed { since: Instant, until: Instant },
}

fn not_known(detail: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Reason::Incomplete, detail)
}

impl KeyService {
    pub fn new(options: &Options) -> Option<Self> {
        Some(Self {
            socket: options.sops_keyservice.clone()?,
            grants: options.sops_keys.clone()?,
            memory: Mutex::default(),
        })
    }

    /// Unwraps one key of each group, until a file has as many as it needs. `namespace` is the MergeSource's, and
    /// `spent` is the time that the source's namespace has used in this reconcile.
    pub async fn unwrap(&self, namespace: &str, files: Vec<Needs>, spent: &mut Duration) -> Unwrapped {
        let mut unwrapped = Unwrapped::default();
        for Needs { groups, mut count } in files {
            let mut outage = None;
            let mut may_open = false;
            for group in groups {
                if count == 0 {
                    break;
                }
                for wrapped in group {
                    let answer = self.answer(namespace, &wrapped, spent, &mut outage).await;
                    may_open |= answer.as_ref().is_err_and(|problem| problem.reason == Reason::Incomplete);
                    if unwrapped.answers.entry(wrapped).or_insert(answer).is_ok() {
                        count -= 1;
                        break;
                    }
                }
            }
            if count > 0 {
                unwrapped.is_pending |= may_open;
                unwrapped.outage = unwrapped.outage.or(outage);
            }
        }
        unwrapped
    }

    /// One data key, from the cache or else from the service. If that is unreachable, `outage` is set to why.
    async fn answer(
        &self,
        namespace: &str,
        wrapped: &Wrapped,
        spent: &mut Duration,
        outage: &mut Option<Diagnostic>,
    ) -> Result<Arc<[u8]>, Diagnostic> {
        let name = wrapped.key.to_string();
        let is_same = |listed: &str| listed == name || listed.to_uppercase() == name;
        if !self.grants.iter().any(|(own, listed)| own == namespace && is_same(listed)) {
            let name = printable(&shorten(&name, 200));
            let detail = format_args!("the controller's --sops-keys does not list {name} for namespace {namespace}");
            return Err(Diagnostic::new(Reason::Decryption, detail));
        }
        let known = self.memory.lock().cached_reply(wrapped, &name);
        let reply = match known {
            Some(reply) => reply,
            None if *spent >= TIME_PER_NAMESPACE => return Err(not_known("it waits for its turn at the key service")),
            None => {
                let started = Instant::now();
                let reply = self.ask(wrapped, &name).await;
                *spent += started.elapsed();
                reply
            }
        };
        match reply {
            Reply::Key(key) => Ok(key),
            // The service's error is only logged, since it may name the operator's accounts.
            Reply::Failed => Err(not_known(format_args!(
                "the key service has not unwrapped it with {name}; the controller's log says why"
            ))),
            Reply::Unreachable(problem) => Err(outage.insert(problem).clone()),
        }
    }

    async fn ask(&self, wrapped: &Wrapped, name: &str) -> Reply {
        let started = Instant::now();
        let reply = timeout(DEADLINE, wire::decrypt(&self.socket, wrapped.clone())).await;
        let mut memory = self.memory.lock();
        let reply = reply.unwrap_or_else(|_| {
            memory.hanging.insert(name.into(), Instant::now() + Backoff::KEY_SERVICE.longest);
            Ok(Err(format!("no answer in {DEADLINE:?}")))
        });
        match reply {
            Ok(Ok(key)) => {
                let key: Arc<[u8]> = key.into();
                memory.keep(wrapped, Answer::Key(key.clone()));
                Reply::Key(key)
            }
            Ok(Err(error)) => {
                warn!(key = name, error = shorten(&error, 600), "the key service has not unwrapped a key");
                let since = match memory.answers.get(wrapped) {
                    Some(Answer::Failed { since, .. }) => *since,
                    _ => started,
                };
                memory.keep(wrapped, Answer::Failed { since, until: Backoff::KEY_SERVICE.next_try(since) });
                Reply::Failed
            }
            Err(error) => {
                let problem = not_known(format_args!("the key service cannot be reached: {}", error.root_cause()));
                memory.outage = Some((problem.clone(), Instant::now() + RECHECK / 2));
                Reply::Unreachable(problem)
            }
        }
    }
}

impl Memory {
    /// None if the service has to be asked.
    fn cached_reply(&self, wrapped: &Wrapped, name: &str) -> Option<Reply> {
        let lasts = |until: &Instant| Instant::now() < *until;
        match self.answers.get(wrapped) {
            Some(Answer::Key(key)) => Some(Reply::Key(key.clone())),
            Some(Answer::Failed { until, .. }) if lasts(until) => Some(Reply::Failed),
            _ if self.hanging.get(name).is_some_and(lasts) => Some(Reply::Failed),
            _ => self
                .outage
                .as_ref()
                .filter(|(_, until)| lasts(until))
                .map(|(problem, _)| Reply::Unreachable(problem.clone())),
        }
    }

    fn keep(&mut self, wrapped: &Wrapped, answer: Answer) {
        let cost = |wrapped: &Wrapped| ANSWER_COST + wrapped.size();
        // Anyone can cause failures, so those are dropped before any key is.
        if self.cost > MAX_COST {
            self.answers.retain(|_, answer| matches!(answer, Answer::Key(_)));
            self.cost = self.answers.keys().map(cost).sum();
            if self.cost > MAX_COST * 3 / 4 {
                self.answers.clear();
                self.cost = 0;
            }
        }
        if self.answers.insert(wrapped.clone(), answer).is_none() {
            self.cost += cost(wrapped);
        }
    }
}
