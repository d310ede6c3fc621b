//! Has Linux switch less often between the many programs that the tests run at once. Each switch empties the CPU's caches.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use uapi::c::{SCHED_BATCH, pid_t};

/// How long a thread may run before another gets its turn. Linux takes this from version 6.12 on.
const TIME_SLICE: Duration = Duration::from_millis(15);
/// How late a timer may fire, so that several fire together. A Go program at work sets one every 20 microseconds.
const TIMER_SLACK: Duration = Duration::from_millis(5);

/// Applies to this thread and to all that it starts from now on. A server that wakes then no longer interrupts another.
/// The process's first thread gets the policy too, but not the timer slack.
///
/// Only speed depends on it, so a system that refuses it is no error.
pub fn schedule_as_batch() {
    let this_thread = uapi::gettid();
    let _ = fs::write(format!("/proc/{this_thread}/timerslack_ns"), TIMER_SLACK.as_nanos().to_string());
    let _ = set_batch_policy(this_thread);
    // The process's first thread starts the later tests, which inherit its policy.
    let _ = set_batch_policy(uapi::getpid());
}

fn set_batch_policy(thread: pid_t) -> Result<()> {
    let mut attributes = uapi::sched_getattr(thread, 0)?;
    attributes.sched_policy = SCHED_BATCH.cast_unsigned();
    attributes.sched_runtime = TIME_SLICE.as_nanos().try_into()?;
    Ok(uapi::sched_setattr(thread, &attributes, 0)?)
}
