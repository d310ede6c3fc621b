//! Where plans are made, and other work that would stall the thread that renews the Lease.

use std::{cell::Cell, sync::LazyLock, time::Duration};

use tokio::{
    runtime::{Builder, Runtime},
    sync::Mutex,
    task::JoinError,
    time::timeout,
};

/// Work that takes more memory than this is large.
pub const LARGE: usize = 4 << 20;
/// How long small work waits for the keeper before it goes to another thread.
const PATIENCE: Duration = Duration::from_millis(30);

#[derive(Clone, Copy)]
pub enum Planner {
    Threads,
    /// In the task that asks, so that a run can be repeated exactly.
    Inline,
}

/// The one thread that keeps readings from plan to plan. It also does all large work, one piece at a time, because the
/// allocator gives memory that a thread has freed to no other.
static KEEPER: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread()
        .max_blocking_threads(1)
        .thread_stack_size(Planner::STACK)
        .thread_keep_alive(Duration::from_hours(24))
        .on_thread_start(|| IS_KEEPER.set(true))
        .build()
        .expect("a runtime without drivers asks nothing of the system")
});
static KEEPERS_TURN: Mutex<()> = Mutex::const_new(());

thread_local! {
    static IS_KEEPER: Cell<bool> = const { Cell::new(false) };
}

impl Planner {
    /// Documents and rules are read by recursion, within limits.
    pub const STACK: usize = 16 << 20;

    /// Whether the work that asks is on a thread that may keep readings for the next plan.
    pub(crate) fn keeps_readings() -> bool {
        IS_KEEPER.get()
    }

    /// `memory` is about what `work` takes. A panic in it goes on in the caller.
    pub(crate) async fn run<T: Send + 'static>(self, memory: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
        if let Self::Inline = self {
            IS_KEEPER.set(true);
            return work();
        }
        let turn = KEEPERS_TURN.lock();
        let task = match if memory > LARGE { Ok(turn.await) } else { timeout(PATIENCE, turn).await } {
            // The work cannot be stopped, so it keeps its turn until it ends.
            Ok(turn) => KEEPER.spawn_blocking(move || (work(), turn).0),
            Err(_) => tokio::task::spawn_blocking(work),
        };
        match task.await.map_err(JoinError::try_into_panic) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread};

    use super::*;

    #[tokio::test]
    async fn large_work_has_one_thread_and_small_work_goes_past_it() {
        let (release, held) = mpsc::channel();
        let first = Planner::Threads.run(LARGE + 1, move || held.recv().map(|()| thread::current().id()));
        let second = Planner::Threads.run(LARGE + 1, || thread::current().id());
        let small = Planner::Threads.run(LARGE, move || release.send(()).map(|()| thread::current().id()));
        let (first, second, small) = tokio::join!(biased; first, second, small);
        assert_eq!(first.unwrap(), second);
        assert_ne!(small.unwrap(), second);
    }
}
