//! The plugin's archives, and the manifest by which krew finds and checks them.

use anyhow::{Context as _, Result, ensure};
use serde_yaml::Value;

use super::{
    PLUGIN, VERSION,
    archive::{DATA, PROGRAM, gzip, sha256, tar},
    platform::Platform,
};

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
pub fn fill(template: &str, repository: Option<&str>, archives: &[Archive]) -> Result<String> {
    let repository = repository.map(|url| url.trim_end_matches('/'));
    ensure!(
        repository.is_none_or(|url| url.starts_with("https://")),
        "--repository takes an address that starts with https://"
    );
    let mut manifest: Value = serde_yaml::from_str(template)?;
    let spec = manifest.get_mut("spec").and_then(Value::as_mapping_mut).context("the krew manifest has no spec")?;
    let mut entry = spec["platforms"][0].clone();
    if repository.is_none() {
        spec.shift_remove("homepage");
        entry["uri"] = "${ARCHIVE}".into();
    }
    let entries = archives.iter().map(|Archive { platform, file, bytes }| {
        let (digest, program) = (sha256(bytes), platform.program(PLUGIN));
        let values = [
            ("OS", platform.os),
            ("ARCH", platform.arch),
            ("ARCHIVE", file),
            ("SHA256", &digest),
            ("PROGRAM", &program),
        ];
        filled(entry.clone(), &values)
    });
    spec["platforms"] = entries.collect();
    Ok(serde_yaml::to_string(&filled(
        manifest,
        &[("VERSION", VERSION), ("REPOSITORY", repository.unwrap_or_default())],
    ))?)
}

fn filled(template: Value, values: &[(&str, &str)]) -> Value {
    match template {
        Value::String(text) => {
            values.iter().fold(text, |text, (name, value)| text.replace(&format!("${{{name}}}"), value)).into()
        }
        Value::Sequence(items) => items.into_iter().map(|item| filled(item, values)).collect(),
        Value::Mapping(map) => Value::Mapping(map.into_iter().map(|(key, item)| (key, filled(item, values))).collect()),
        other => other,
    }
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

        let local = fill(&committed, None, &archives).unwrap();
        assert!(local.contains(&format!("uri: {}", archives[0].file)), "{local}");
        assert!(!filled.contains('$') && !local.contains('$'), "{filled}{local}");
        assert!(fill(&committed, Some("git@git.example:cmmc.git"), &archives).is_err());
    }
}
