//! `--validate`: a local command that stands in for a MergeTarget's validator.
//!
//! Only the command line can name that command. One from a manifest or from the cluster is never run.

#[cfg(unix)]
use std::os::unix::{
    fs::PermissionsExt as _,
    process::{CommandExt as _, ExitStatusExt as _},
};
#[cfg(windows)]
use std::os::windows::process::CommandExt as _;
use std::{
    fs,
    io::{self, Read as _},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use cmmc_shared::{
    api::{Validator, name},
    reconcile::{Candidate, RunState},
};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

/// How much of the end of the output is kept.
const KEPT_OUTPUT: usize = 8 << 10;
/// How long to wait for the rest of the output once the command has ended.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);

/// During a run, a signal only sets a flag. The run then stops its command and removes its folder, which may have a
/// Secret's content. At any other time, a signal ends the plugin at once.
static SIGNALS: LazyLock<io::Result<Signals>> = LazyLock::new(|| {
    let signals = Signals { is_idle: Arc::new(AtomicBool::new(true)), has_come: Arc::default() };
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, signals.is_idle.clone())?;
        flag::register(signal, signals.has_come.clone())?;
    }
    Ok(signals)
});

struct Signals {
    is_idle: Arc<AtomicBool>,
    has_come: Arc<AtomicBool>,
}

#[derive(clap::Args, Clone, Default)]
pub struct Checker {
    /// Judge the merged data with this shell command, as spec.validator does. It runs in a temporary folder that has a
    /// file for each key, and passes by exiting with 0
    #[arg(long = "validate", value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    command: Option<String>,
}

impl Checker {
    pub fn is_given(&self) -> bool {
        self.command.is_some()
    }

    /// The validator that takes the place of a MergeTarget's own, whose timeout it keeps. None without the flag.
    pub fn stand_in(&self, own: Option<&Validator>) -> Option<Validator> {
        Some(Validator {
            command: vec![self.command.clone()?],
            timeout: own.and_then(|own| own.timeout.clone()),
            share_output: true,
            ..Validator::default()
        })
    }

    pub fn run(&self, candidate: &Candidate) -> RunState {
        let Some(command) = &self.command else { return RunState::NoVerdict("--validate is not given".into()) };
        let signals = match &*SIGNALS {
            Ok(signals) => signals,
            Err(error) => return RunState::NoVerdict(error.to_string()),
        };
        signals.is_idle.store(false, Ordering::SeqCst);
        let result = run(command, candidate, &signals.has_come);
        signals.is_idle.store(true, Ordering::SeqCst);
        result.unwrap_or_else(|error| RunState::NoVerdict(error.to_string()))
    }
}

fn run(
    script: &str,
    Candidate { validator, files, .. }: &Candidate,
    is_interrupted: &AtomicBool,
) -> io::Result<RunState> {
    let folder = private_folder()?;
    for (key, value) in files {
        // A target from a file has not been checked by an API server, and its key could lead out of the folder.
        if !name::is_valid_key(key) {
            return Ok(RunState::NoVerdict(format!("the target has the key {key:?}, which Kubernetes would refuse")));
        }
        fs::write(folder.path().join(key), value.bytes())?;
    }
    let (reader, writer) = io::pipe()?;
    let mut child = shell(script)
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let (sender, output) = mpsc::channel();
    thread::spawn(move || sender.send(end_of(reader)));

    let status = wait(&mut child, validator.timeout(), is_interrupted);
    stop(&mut child);
    let Some(status) = status? else {
        let limit = humantime::format_duration(validator.timeout());
        return Ok(RunState::NoVerdict(format!("at its timeout of {limit}, its command was still running")));
    };
    let printed = output.recv_timeout(OUTPUT_GRACE).unwrap_or_default();
    Ok(RunState::of_exit(exit_code(status), &String::from_utf8_lossy(&printed), validator))
}

/// None if it is still running after `limit`.
fn wait(child: &mut Child, limit: Duration, is_interrupted: &AtomicBool) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < limit {
        if is_interrupted.load(Ordering::SeqCst) {
            return Err(io::Error::new(io::ErrorKind::Interrupted, "it was interrupted"));
        }
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(None)
}

fn end_of(mut pipe: io::PipeReader) -> Vec<u8> {
    let mut kept = Vec::new();
    while (&mut pipe).take(KEPT_OUTPUT as u64).read_to_end(&mut kept).is_ok_and(|read| read > 0) {
        kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT));
    }
    kept
}

fn private_folder() -> io::Result<tempfile::TempDir> {
    let mut folder = tempfile::Builder::new();
    #[cfg(unix)]
    folder.permissions(fs::Permissions::from_mode(0o700));
    folder.prefix("cmmc-").tempdir()
}

/// On Unix it gets a process group of its own, so that all that it starts can be stopped.
fn shell(script: &str) -> Command {
    let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "/bin/sh" });
    #[cfg(unix)]
    shell.args(["-c", script]).process_group(0);
    #[cfg(windows)]
    shell.arg("/C").raw_arg(script);
    shell
}

fn stop(child: &mut Child) {
    // These fail only if nothing is left to stop.
    #[cfg(unix)]
    let _ = Command::new("/bin/sh").args(["-c", &format!("kill -s KILL -- -{}", child.id())]).output();
    let _ = child.kill();
    let _ = child.wait();
}

/// For a signal, the code that a shell or a container would give.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = status.signal() {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
