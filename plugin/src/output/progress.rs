//! For commands that keep running: a line on stderr that is rewritten in place, on a terminal only.

use std::{
    future,
    io::{self, Write},
    time::Duration,
};

use tokio::time::Instant;

use super::Tone;

/// Shows `text` and the time since `start` until `work` is done or dropped.
pub async fn during<T>(text: &str, start: Instant, work: impl Future<Output = T>) -> T {
    let _clear = ClearOnDrop;
    let mut work = std::pin::pin!(work);
    loop {
        if let Ok(done) = tokio::time::timeout(Duration::from_millis(250), &mut work).await {
            return done;
        }
        let time = humantime::format_duration(Duration::from_secs(start.elapsed().as_secs()));
        draw(&format!("[{time}] {text}"));
    }
}

/// Makes room for other output. The line comes back by itself.
pub fn clear() {
    draw("");
}

struct ClearOnDrop;

impl Drop for ClearOnDrop {
    fn drop(&mut self) {
        clear();
    }
}

fn draw(text: &str) {
    let Some((width, _)) = terminal_size::terminal_size_of(io::stderr()) else { return };
    // A line that wraps cannot be rewritten.
    let room = usize::from(width.0).saturating_sub(1);
    let line = format!("\r{}\r", Tone::Faint.paint(format_args!("{text:room$.room$}")));
    let _ = anstream::stderr().write_all(line.as_bytes());
}

/// Ends when nobody reads stdout any more, as after `| head -1`.
pub async fn stdout_closed() {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;

        use tokio::{io::Interest, net::unix::pipe::Sender};
        // Nothing is written through this, so it may stay blocking. A file cannot be registered, and never closes.
        if let Ok(stdout) = io::stdout().as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd_unchecked) {
            while let Ok(state) = stdout.ready(Interest::WRITABLE).await {
                if state.is_write_closed() {
                    return;
                }
                // Wait for the next change of state.
                let _ = stdout.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
            }
        }
    }
    future::pending::<()>().await;
}
