//! Where plans are made, and other work that would stall the thread that renews the Lease.

use std::{sync::LazyLock, time::Duration};

use tokio::{
    runtime::{Builder, Runtime},
    sync::Mutex,
    task::JoinError,
    time::timeout,
};

/// Work that takes more memory than this is large.
pub const LARGE: usize = 4 << 20;
/// How long small work waits for the main planning thread before it goes to another.
const PATIENCE: Duration = Duration::from_millis(30);

#[derive(Clone, Copy)]
pub enum Planner {
    Threads,
    /// In the task that asks, so that a run can be repeated exactly.
    Inline,
}

/// One thread does all large work, one piece at a time, because the allocator gives memory that a thread has freed to no
/// other. For the same reason, small work prefers it too.
static MAIN: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread()
        .max_blocking_threads(1)
        .thread_stack_size(Planner::STACK)
        .thread_keep_alive(Duration::from_hours(24))
        .build()
        .expect("a runtime without drivers asks nothing of the system")
});
static TURN: Mutex<()> = Mutex::const_new(());

impl Planner {
    /// Documents and rules are read by recursion, within limits.
    pub const STACK: usize = 16 << 20;

    /// `memory` is about what `work` takes. A panic in it goes on in the caller.
    pub(crate) async fn run<T: Send + 'static>(self, memory: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
        if let Self::Inline = self {
            return work();
        }
        let turn = if memory > LARGE { Ok(TURN.lock().await) } else { timeout(PATIENCE, TURN.lock()).await };
        let task = match turn {
            // The work cannot be stopped, so it keeps its turn until it ends.
            Ok(turn) => MAIN.spawn_blocking(move || {
                let _turn = turn;
                work()
            }),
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
