//! Programs that need Debian's libraries. They are unpacked into the user's cache, which takes no root.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context as _, Result};

/// With no root, apt can still work out and download what this machine lacks.
const UNPACK: &str = r#"
work=$1 && shift && mkdir -p "$work/lists/partial" "$work/archives/partial"
apt() { apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1 \
  -o "APT::Sandbox::User=$(id -un)" "$@"; }
apt update
apt install --yes --download-only --no-install-recommends "$@"
cd "$work/archives" && apt download "$@"
for package in *.deb; do dpkg-deb --extract "$package" "$work/root"; done
"#;

/// A folder with the files of some packages.
pub struct Debian(pub PathBuf);

impl Debian {
    pub fn unpack(packages: &[&str]) -> Result<Self> {
        let cache = super::cache()?;
        fs::create_dir_all(&cache)?;
        let (root, lock) = (cache.join(packages.join("+")), File::create(cache.join(".debian-lock"))?);
        lock.lock()?;
        if !root.is_dir() {
            eprintln!("Fetching {} with apt", packages.join(", "));
            let work = tempfile::tempdir_in(&cache)?;
            let mut shell = Command::new("sh");
            let output = crate::Output::try_of(shell.args(["-ec", UNPACK, "sh"]).arg(work.path()).args(packages))?;
            output.success().with_context(|| format!("cannot fetch {packages:?}, which takes Debian or Ubuntu"))?;
            fs::rename(work.path().join("root"), &root)?;
        }
        Ok(Self(root))
    }

    /// The variables with which its programs are found first, and find their libraries.
    pub fn environment(&self) -> Result<[(&'static str, OsString); 2]> {
        let within = |folders: &[&str]| folders.iter().map(|folder| self.0.join(folder)).collect::<Vec<_>>();
        let inherited = env::var_os("PATH").unwrap_or_default();
        let programs = within(&["usr/bin", "usr/sbin", "bin"]).into_iter().chain(env::split_paths(&inherited));
        let libraries = within(&["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"]);
        Ok([("PATH", env::join_paths(programs)?), ("LD_LIBRARY_PATH", env::join_paths(libraries)?)])
    }

    /// Its own program of this name, or else the machine's.
    pub fn program(&self, name: &str) -> PathBuf {
        let mut paths = ["usr/bin", "usr/sbin", "bin"].into_iter().map(|folder| self.0.join(folder).join(name));
        paths.find(|path| path.is_file()).unwrap_or_else(|| Path::new(name).into())
    }
}
