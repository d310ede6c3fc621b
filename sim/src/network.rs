//! What lies between a replica and the API server: delays, and the faults that a request or a watch can meet.

use std::{collections::BTreeSet, future::pending, io, sync::Arc, time::Duration};

use cmmc_shared::api::annotation;
use fastrand::Rng;
use futures::{StreamExt as _, stream, stream::BoxStream};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    api::{self, Call, Failure, Kind, Reply, Server, Verb},
    journal,
    setting::{FAR, is_target_name},
};

pub const CONTROLLER: &str = "system:serviceaccount:cmmc:controller";

/// Something that is wrong for a while.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// Some requests get a 409, a 429 or a 500.
    Errors,
    /// Some writes are stored, and their answers lost.
    LostReplies,
    /// Some writes seem to fail, and arrive seconds later.
    LateWrites,
    /// The next write kills its sender, and arrives at once or seconds later.
    FatalWrite,
    /// The next write that merges into a target seems to fail, and arrives so much later. It may kill its sender.
    LateMerge { by: Duration, is_fatal: bool },
    /// Every request for this kind in this namespace gets a 500.
    Failing(Kind, &'static str),
    /// Writes of this kind get a 413.
    TooLarge(Kind),
    /// Watches of this kind, in one namespace or in all, deliver nothing. Reads are fresh.
    Lag(Kind, Option<&'static str>),
    /// Every request takes this long each way.
    Slow(Duration),
    /// No connection can be made.
    Down,
    /// The targets' own cluster refuses connections, or takes them and never answers.
    Away { hangs: bool },
    /// Nothing passes to or from this replica.
    Partition(&'static str),
}

/// Why a change of the target may be missing from the history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// A process that has written a target has ended, and with it the records that it had not stored.
    ProcessEnded,
    /// A write of the target was stored, and its sender never learned that.
    WriteUnanswered,
    /// A request for MergeRevisions was refused, which the controller does not retry.
    RevisionRefused,
    /// `adopt` has changed the ledger.
    Adoption,
    /// A target was released, which no revision records.
    Release,
    /// etcd went back to a backup.
    Restore,
}

impl Loss {
    pub fn tally_name(self) -> &'static str {
        match self {
            Self::ProcessEnded => "met: record lost with a process",
            Self::WriteUnanswered => "met: record lost with an answer",
            Self::RevisionRefused => "met: record refused",
            Self::Adoption => "met: no record of an adoption",
            Self::Release => "met: no record of a release",
            Self::Restore => "met: record lost in a restore",
        }
    }
}

enum Fate {
    Pass,
    Refused,
    Hang,
    Answer(Failure),
    LoseReply,
    Late { by: Duration, is_fatal: bool },
}

#[derive(Clone)]
pub struct Network {
    server: Server,
    targets: Server,
    /// A cluster that has never had a target.
    pub stranger: Server,
    state: Arc<Mutex<State>>,
    /// Notified when connections break, or troubles end early.
    changed: Arc<Notify>,
}

struct State {
    rng: Rng,
    /// The longest that a message is on its way, in milliseconds.
    latency: u64,
    troubles: Vec<(Trouble, Instant)>,
    /// How often every connection has broken.
    breaks: u32,
    /// When the last of the late writes arrives.
    last_arrival: Instant,
    last_write: Option<(Instant, String)>,
    /// The replicas that have written a target since they started.
    writers: BTreeSet<&'static str>,
    /// When the answer to the last write of a target arrives.
    answer_due: Option<Instant>,
    /// The losses that nobody has taken yet.
    losses: Vec<(Timestamp, Loss)>,
}

impl Network {
    pub fn new(server: Server, targets: Server, mut rng: Rng) -> Self {
        let latency = [2, 2, 20, 80][rng.usize(..4)];
        let state = State {
            rng,
            latency,
            troubles: Vec::new(),
            breaks: 0,
            last_arrival: Instant::now(),
            last_write: None,
            writers: BTreeSet::new(),
            answer_due: None,
            losses: Vec::new(),
        };
        Self {
            server,
            targets,
            stranger: Server::new(Kind::ALL),
            state: Arc::new(Mutex::new(state)),
            changed: Arc::default(),
        }
    }

    pub fn suffer(&self, trouble: Trouble, time: Duration) {
        self.state.lock().troubles.push((trouble, Instant::now() + time));
    }

    /// Ends every trouble, and returns when the last late write arrives.
    pub fn heal(&self) -> Instant {
        self.state.lock().troubles.clear();
        self.changed.notify_waiters();
        self.state.lock().last_arrival
    }

    /// What is on its way is lost, in both directions.
    pub fn break_connections(&self) {
        self.state.lock().breaks += 1;
        let answer_due = self.state.lock().answer_due;
        if answer_due.is_some_and(|due| Instant::now() <= due) {
            self.note_loss(Loss::WriteUnanswered);
        }
        self.changed.notify_waiters();
    }

    /// The last write that the server took, whether or not it changed anything. The Lease does not count.
    pub fn last_write(&self) -> Option<(Instant, String)> {
        self.state.lock().last_write.clone()
    }

    pub fn note_loss(&self, loss: Loss) {
        self.state.lock().losses.push((self.server.now(), loss));
    }

    pub fn note_end_of(&self, replica: &str) {
        let has_written = self.state.lock().writers.remove(replica);
        if has_written {
            self.note_loss(Loss::ProcessEnded);
        }
    }

    /// Every loss since the last time that this was called, oldest first.
    pub fn take_losses(&self) -> Vec<(Timestamp, Loss)> {
        std::mem::take(&mut self.state.lock().losses)
    }

    /// `host` is None for the controller's own cluster. `kill` is notified when a write is fatal.
    pub fn client(&self, host: Option<&str>, replica: &'static str, kill: Arc<Notify>) -> kube::Client {
        let server = host.map_or(&self.server, |host| if host == FAR { &self.targets } else { &self.stranger }).clone();
        let network = self.clone();
        let is_remote = host.is_some();
        api::client(CONTROLLER, Kind::ALL, move |call| {
            let breaks = network.state.lock().breaks;
            let server = server.clone();
            Connection { network: network.clone(), server, is_remote, replica, breaks }.carry(call, kill.clone())
        })
    }
}

impl State {
    fn troubles(&self) -> impl Iterator<Item = (Trouble, Instant)> + use<> {
        let now = Instant::now();
        self.troubles.clone().into_iter().filter(move |(_, until)| now < *until)
    }

    fn delay(&mut self) -> Duration {
        let slow = self
            .troubles()
            .find_map(|(trouble, _)| if let Trouble::Slow(delay) = trouble { Some(delay) } else { None });
        slow.unwrap_or_else(|| Duration::from_millis(self.rng.u64(1..=self.latency)))
    }

    fn fate(&mut self, replica: &str, is_remote: bool, call: &Call) -> Fate {
        let is_write = call.is_write();
        for (trouble, _) in self.troubles() {
            let strikes = self.rng.u8(..3) == 0;
            let by = Duration::from_millis(self.rng.u64(..4000));
            let (name, fate) = match trouble {
                Trouble::Down => ("met: no connection", Fate::Refused),
                Trouble::Partition(cut_off) if cut_off == replica => ("met: partition", Fate::Hang),
                Trouble::Away { hangs } if is_remote => {
                    ("met: a cluster that is away", if hangs { Fate::Hang } else { Fate::Refused })
                }
                Trouble::Errors if strikes => match self.rng.u8(..3) {
                    0 if is_write => ("met: 409", Fate::Answer(Failure::modified(call.kind, call.object_name()))),
                    1 => ("met: 429", Fate::Answer(Failure::new(429, "TooManyRequests", "Too many requests"))),
                    _ => ("met: 500", Fate::Answer(Failure::new(500, "", "etcdserver: leader changed"))),
                },
                Trouble::LostReplies if is_write && strikes => ("met: lost reply", Fate::LoseReply),
                Trouble::LateWrites if is_write && strikes => ("met: late write", Fate::Late { by, is_fatal: false }),
                Trouble::FatalWrite if is_write && strikes => {
                    self.troubles.retain(|(other, _)| *other != trouble);
                    let by = if self.rng.bool() { by } else { Duration::ZERO };
                    ("met: crash at a write", Fate::Late { by, is_fatal: true })
                }
                Trouble::LateMerge { by, is_fatal }
                    if call.body["metadata"]["annotations"][annotation::MANAGED_BY].is_string() =>
                {
                    self.troubles.retain(|(other, _)| *other != trouble);
                    ("met: late write", Fate::Late { by, is_fatal })
                }
                Trouble::Failing(kind, namespace) if kind == call.kind && namespace == call.namespace => {
                    ("met: 500", Fate::Answer(Failure::new(500, "", "etcdserver: leader changed")))
                }
                Trouble::TooLarge(kind) if is_write && kind == call.kind && call.verb != Verb::Delete => {
                    ("met: 413", Fate::Answer(Failure::too_large()))
                }
                _ => continue,
            };
            journal::count(name);
            return fate;
        }
        Fate::Pass
    }
}

fn has_written_target(call: &Call, reply: &Reply) -> bool {
    let is_for_target = [Kind::CONFIG_MAP, Kind::SECRET].contains(&call.kind) && is_target_name(call.object_name());
    is_for_target && call.is_write() && !call.is_dry_run() && !matches!(reply, Reply::Failed(_))
}

/// The way of one request and its answer.
#[derive(Clone)]
struct Connection {
    network: Network,
    server: Server,
    is_remote: bool,
    replica: &'static str,
    breaks: u32,
}

impl Connection {
    async fn carry(self, call: Call, kill: Arc<Notify>) -> io::Result<Reply> {
        self.travel(self.delay()).await?;
        let fate = self.network.state.lock().fate(self.replica, self.is_remote, &call);
        let note = |what: &str| journal::note(self.replica, format_args!("{call}: {what}"));
        let reply = match fate {
            Fate::Pass => self.deliver(&call, ""),
            Fate::Answer(failure) => {
                note(&format!("{} on the way", failure.code));
                Reply::Failed(failure)
            }
            Fate::Refused => {
                note("no connection");
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            Fate::Hang => {
                note("no answer");
                return pending().await;
            }
            Fate::LoseReply => {
                self.note_unanswered(&call, &self.deliver(&call, ", and the reply is lost"));
                return Err(io::ErrorKind::ConnectionReset.into());
            }
            Fate::Late { by, is_fatal } => {
                note(&format!("delayed by {by:?}"));
                self.deliver_late(call, Instant::now() + by);
                if is_fatal {
                    kill.notify_waiters();
                    return pending().await;
                }
                return Err(io::ErrorKind::ConnectionReset.into());
            }
        };
        let delay = self.delay();
        if has_written_target(&call, &reply) {
            self.network.state.lock().answer_due = Some(Instant::now() + delay);
        }
        self.travel(delay).await?;
        Ok(if let Reply::Stream(events) = reply { Reply::Stream(self.relay(call, events)) } else { reply })
    }

    fn delay(&self) -> Duration {
        self.network.state.lock().delay()
    }

    async fn travel(&self, delay: Duration) -> io::Result<()> {
        sleep(delay).await;
        self.check()
    }

    fn check(&self) -> io::Result<()> {
        if self.network.state.lock().breaks == self.breaks {
            Ok(())
        } else {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }

    fn deliver(&self, call: &Call, remark: &str) -> Reply {
        let reply = self.server.serve(call);
        if has_written_target(call, &reply) {
            self.network.state.lock().writers.insert(self.replica);
        }
        if let Reply::Failed(failure) = &reply {
            if call.kind == Kind::MERGE_REVISION && failure.code == 403 {
                self.network.note_loss(Loss::RevisionRefused);
            }
            journal::note(self.replica, format_args!("{call}: {} {}{remark}", failure.code, failure.reason));
            match failure.code {
                403 | 422 if failure.message.contains("AdmissionPolicy") => journal::count("met: policy"),
                403 if failure.message.contains(CONTROLLER) => journal::count("met: 403 for the controller"),
                403 => journal::count("met: 403 for an account"),
                _ => {}
            }
        } else if call.kind != Kind::LEASE {
            journal::note(self.replica, format_args!("{call}{remark}"));
            if call.is_write() && !call.is_dry_run() {
                self.network.state.lock().last_write = Some((Instant::now(), call.to_string()));
            }
        }
        reply
    }

    fn note_unanswered(&self, call: &Call, reply: &Reply) {
        if has_written_target(call, reply) {
            self.network.note_loss(Loss::WriteUnanswered);
        }
    }

    /// The write arrives also if its sender is dead by then.
    fn deliver_late(&self, call: Call, at: Instant) {
        let mut state = self.network.state.lock();
        state.last_arrival = state.last_arrival.max(at);
        let this = self.clone();
        tokio::spawn(async move {
            sleep_until(at).await;
            if this.check().is_ok() {
                this.note_unanswered(&call, &this.deliver(&call, ", late"));
            }
        });
    }

    fn relay(
        self,
        call: Call,
        events: BoxStream<'static, io::Result<String>>,
    ) -> BoxStream<'static, io::Result<String>> {
        let next = |(this, call, mut events): (Self, Call, BoxStream<'static, _>)| async move {
            let arrival = async {
                let event: Option<io::Result<String>> = events.next().await;
                this.hold_back(&call).await;
                event
            };
            let event = tokio::select! {
                biased;
                error = this.broken() => Err(error),
                event = arrival => event?,
            };
            if event.as_ref().is_ok_and(|line| line.starts_with(r#"{"type":"ERROR""#)) {
                journal::count("met: 410");
                journal::note(this.replica, format_args!("{call}: 410"));
            }
            Some((event, (this, call, events)))
        };
        stream::unfold((self, call, events), next).boxed()
    }

    async fn broken(&self) -> io::Error {
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            self.network.changed.notified().await;
        }
    }

    /// Waits for as long as an event of this watch is on its way.
    async fn hold_back(&self, call: &Call) {
        // Events follow one another closely, so that a burst does not make a watch fall far behind.
        sleep(self.delay() / 4).await;
        let holds = |(trouble, _): &(Trouble, Instant)| match *trouble {
            Trouble::Lag(kind, namespace) => kind == call.kind && namespace.is_none_or(|only| only == call.namespace),
            Trouble::Partition(cut_off) => cut_off == self.replica,
            Trouble::Away { .. } => self.is_remote,
            _ => false,
        };
        loop {
            let Some((_, until)) = self.network.state.lock().troubles().find(holds) else { return };
            journal::count("met: lagging watch");
            let _ = tokio::time::timeout_at(until, self.network.changed.notified()).await;
        }
    }
}
