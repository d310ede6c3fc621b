//! What happened in one history: a line for each thing, and a count for each kind of thing.
//!
//! A history has a thread to itself, and so does its journal. That lets the controller's own log lines in too.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fmt::{self, Write as _},
    sync::Once,
};

use tokio::time::Instant;
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

/// How often each thing happened.
pub type Tally = BTreeMap<&'static str, u64>;

#[derive(Default)]
pub struct Journal {
    started: Option<Instant>,
    pub text: String,
    pub tally: Tally,
    /// The controller's log lines that nobody has taken yet.
    logged: Vec<(Level, String)>,
}

thread_local! {
    static JOURNAL: RefCell<Journal> = RefCell::default();
}

/// Starts this thread's journal. It must be called in the runtime whose clock counts.
pub fn open() {
    static SUBSCRIBE: Once = Once::new();
    SUBSCRIBE.call_once(|| {
        let ours = Targets::new().with_target("cmmc_controller", Level::INFO);
        tracing_subscriber::registry().with(ControllerLog.with_filter(ours)).init();
    });
    JOURNAL.set(Journal { started: Some(Instant::now()), ..Journal::default() });
}

pub fn close() -> Journal {
    JOURNAL.take()
}

pub fn note(who: &str, what: impl fmt::Display) {
    JOURNAL.with_borrow_mut(|journal| {
        let Some(time) = journal.started.map(|started| started.elapsed()) else { return };
        let _ = writeln!(journal.text, "{:4}.{:03} {who:9} {what}", time.as_secs(), time.subsec_millis());
    });
}

/// Whether something with this text has been noted.
pub fn has(text: &str) -> bool {
    JOURNAL.with_borrow(|journal| journal.text.contains(text))
}

pub fn occurrences(text: &str) -> usize {
    JOURNAL.with_borrow(|journal| journal.text.matches(text).count())
}

pub fn count(what: &'static str) {
    JOURNAL.with_borrow_mut(|journal| *journal.tally.entry(what).or_default() += 1);
}

/// What the controller has logged since the last time that this was called.
pub fn logged() -> Vec<(Level, String)> {
    JOURNAL.with_borrow_mut(|journal| std::mem::take(&mut journal.logged))
}

struct ControllerLog;

impl<S: Subscriber> Layer<S> for ControllerLog {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (level, mut line) = (*event.metadata().level(), String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        note("log", format_args!("{level} {line}"));
        JOURNAL.with_borrow_mut(|journal| journal.logged.push((level, line)));
    }
}
