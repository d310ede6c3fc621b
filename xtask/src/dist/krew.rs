//! The plugin's archives, and the manifest by which krew finds and checks them.

use anyhow::{Context as _, Result};
use serde_json::json;
use serde_yaml::{Value, to_value};

use super::{
    PLUGIN, VERSION,
    archive::{DATA, PROGRAM, gzip, sha256, tar},
    platform::Platform,
};

const HEADER: &str = "# `cargo xtask dist` writes version, homepage and platforms.\n";

pub struct Archive {
    platform: Platform,
    pub file: String,
    pub bytes: Vec<u8>,
}

impl Archive {
    pub fn new(platform: Platform, plugin: &[u8], license: &[u8]) -> Result<Self> {
        let bytes = gzip(&tar([("LICENSE", DATA, license), (&platform.program(PLUGIN), PROGRAM, plugin)])?)?;
        Ok(Self { platform, file: format!("{PLUGIN}-v{VERSION}-{}-{}.tar.gz", platform.os, platform.arch), bytes })
    }
}

/// With no repository, each `uri` is a bare file name, and krew needs `--archive`.
pub fn fill(manifest: &str, repository: Option<&str>, archives: &[Archive]) -> Result<String> {
    let repository = repository.map(|url| url.trim_end_matches('/'));
    let downloads = repository.map(|url| format!("{url}/releases/download/v{VERSION}/")).unwrap_or_default();
    let entry = |Archive { platform, file, bytes }: &Archive| {
        json!({
            "selector": {"matchLabels": {"os": platform.os, "arch": platform.arch}},
            "uri": format!("{downloads}{file}"),
            "sha256": sha256(bytes),
            "bin": platform.program(PLUGIN),
        })
    };
    let mut manifest: Value = serde_yaml::from_str(manifest)?;
    let spec = manifest.get_mut("spec").and_then(Value::as_mapping_mut).context("the krew manifest has no spec")?;
    spec.insert("version".into(), format!("v{VERSION}").into());
    spec.shift_remove("homepage");
    spec.extend(repository.map(|url| ("homepage".into(), url.into())));
    spec.insert("platforms".into(), to_value(archives.iter().map(entry).collect::<Vec<_>>())?);
    Ok(format!("{HEADER}{}", serde_yaml::to_string(&manifest)?))
}

#[cfg(test)]
mod tests {
    use super::{super::archive::unpack, *};

    #[test]
    fn the_manifest_names_the_archive_its_digest_and_a_program_in_it() {
        let archives = [Archive::new(Platform::of("x86_64-pc-windows-msvc").unwrap(), b"program", b"terms").unwrap()];
        let committed = std::fs::read_to_string(cmmc_e2e::workspace_root().join(super::super::MANIFEST)).unwrap();
        let filled = fill(&committed, Some("https://git.example/cmmc/"), &archives).unwrap();

        let entry = &serde_yaml::from_str::<Value>(&filled).unwrap()["spec"]["platforms"][0];
        let uri = format!(
            "https://git.example/cmmc/releases/download/v{VERSION}/kubectl-cmmc-v{VERSION}-windows-amd64.tar.gz"
        );
        assert_eq!(entry["uri"], uri);
        assert_eq!(entry["sha256"], sha256(&archives[0].bytes));
        assert_eq!(entry["bin"], "kubectl-cmmc.exe");
        let files = unpack(flate2::read::GzDecoder::new(&*archives[0].bytes));
        assert_eq!(files.keys().collect::<Vec<_>>(), ["LICENSE", "kubectl-cmmc.exe"]);

        let refilled = fill(&filled, None, &archives).unwrap();
        assert!(!refilled.contains("git.example"), "{refilled}");
    }
}
