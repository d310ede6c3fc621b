//! The platforms of a release, in Rust's names and in Go's, which OCI and krew use.

use anyhow::{Context as _, Result};

#[derive(Clone, Copy, Debug)]
pub struct Platform {
    pub os: &'static str,
    pub arch: &'static str,
}

const PLATFORMS: [(&str, Platform); 5] = [
    ("x86_64-unknown-linux-gnu", Platform { os: "linux", arch: "amd64" }),
    ("aarch64-unknown-linux-gnu", Platform { os: "linux", arch: "arm64" }),
    ("x86_64-apple-darwin", Platform { os: "darwin", arch: "amd64" }),
    ("aarch64-apple-darwin", Platform { os: "darwin", arch: "arm64" }),
    ("x86_64-pc-windows-msvc", Platform { os: "windows", arch: "amd64" }),
];

impl Platform {
    pub fn of(triple: &str) -> Result<Self> {
        let known = PLATFORMS.into_iter().find(|(name, _)| *name == triple);
        known
            .map(|(_, platform)| platform)
            .with_context(|| format!("{triple:?} is none of {}", PLATFORMS.map(|(name, _)| name).join(", ")))
    }

    /// A program's file name.
    pub fn program(self, name: &str) -> String {
        if self.os == "windows" { format!("{name}.exe") } else { name.to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_workflow_builds_every_platform_and_no_other() {
        let workflow = std::fs::read(cmmc_e2e::workspace_root().join(".github/workflows/release.yaml")).unwrap();
        let workflow: serde_json::Value = serde_yaml::from_slice(&workflow).unwrap();
        let rows = workflow["jobs"]["build"]["strategy"]["matrix"]["include"].as_array().unwrap();
        let targets: Vec<_> = rows.iter().map(|row| row["target"].as_str().unwrap()).collect();
        assert_eq!(targets, PLATFORMS.map(|(name, _)| name));
    }
}
