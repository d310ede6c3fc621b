//! What a release ships: the image, the plugin's archives, and the krew manifest with their digests.

mod archive;
mod build;
pub mod image;
mod krew;
mod platform;

use std::{fs, path::PathBuf};

use anyhow::{Context as _, Result, ensure};
use cmmc_e2e::workspace_root;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const IMAGE: &str = "localhost/cmmc";
const CONTROLLER: &str = "cmmc-controller";
const PLUGIN: &str = "kubectl-cmmc";
const MANIFEST: &str = "krew-manifest/cmmc.yaml";

#[derive(clap::Args)]
pub struct Options {
    /// The repository's web address, under which krew finds releases [default: none, so krew needs --archive]
    #[arg(long, value_name = "URL")]
    repository: Option<String>,
    /// The image's name, without a tag
    #[arg(long, value_name = "NAME", default_value = IMAGE)]
    image: String,
    /// Package the programs in DIR/<target triple>/ [default: build them for this machine]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Where to write [default: dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Builds the controller as it is shipped.
pub fn release_controller() -> Result<PathBuf> {
    Ok(build::for_host()?.1.join(CONTROLLER))
}

/// Fills `dist` as [`run`] does by default. Returns the image's file, and the plugin for Linux on x86-64.
pub fn for_host(binaries: Option<PathBuf>) -> Result<[PathBuf; 2]> {
    let folder = match &binaries {
        Some(parent) => parent.join("x86_64-unknown-linux-gnu"),
        None => build::for_host()?.1,
    };
    run(&Options { repository: None, image: IMAGE.into(), binaries, out: None })?;
    Ok([workspace_root().join("dist").join(image_file()), folder.join(PLUGIN)])
}

fn image_file() -> String {
    format!("cmmc-v{VERSION}.oci.tar")
}

pub fn run(options: &Options) -> Result<()> {
    let image = image::Name::parse(&options.image)?;
    let builds = match &options.binaries {
        Some(folder) => build::find(folder)?,
        None => vec![build::for_host()?],
    };
    let read = |path: PathBuf| fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
    let license = read(workspace_root().join("LICENSE"))?;

    let (mut controllers, mut plugins) = (Vec::new(), Vec::new());
    for (platform, folder) in builds {
        plugins.push(krew::Archive::new(platform, &read(folder.join(platform.program(PLUGIN)))?, &license)?);
        if platform.os == "linux" {
            controllers.push((platform, read(folder.join(CONTROLLER))?));
        }
    }
    let manifest = String::from_utf8(read(workspace_root().join(MANIFEST))?)?;
    let manifest = krew::fill(&manifest, options.repository.as_deref(), &plugins)?;

    let mut files: Vec<_> = plugins.into_iter().map(|plugin| (plugin.file, plugin.bytes)).collect();
    if !controllers.is_empty() {
        files.push((image_file(), image::layout(&image, &controllers, &license)?));
    }
    ensure!(!files.is_empty(), "--binaries has no folder for a target triple");
    let sums: Vec<_> = files.iter().map(|(name, bytes)| format!("{}  {name}\n", archive::sha256(bytes))).collect();
    files.push(("SHA256SUMS".into(), sums.concat().into()));
    files.push(("cmmc.yaml".into(), manifest.into()));

    let out = options.out.clone().unwrap_or_else(|| workspace_root().join("dist"));
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    for (path, bytes) in files.into_iter().map(|(name, bytes)| (out.join(name), bytes)) {
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        println!("{}", path.display());
    }
    Ok(())
}
