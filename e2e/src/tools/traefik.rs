//! A real Traefik that reads a folder of routes. It is sent no traffic, and calls nobody.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Tool;
use crate::port::Port;
use crate::process::{Process, isolated};
use crate::sandbox::Sandbox;

#[derive(Deserialize)]
struct Router {
    name: String,
    provider: String,
    status: String,
}

/// The status of each router that Traefik finds in the folder, by name. It must find one.
pub fn traefik_routers(folder: &Path) -> Result<BTreeMap<String, String>> {
    let (sandbox, api, web) = (Sandbox::new("traefik")?, Port::reserve()?, Port::reserve()?);
    let mut command = isolated(&Tool::Traefik.path()?);
    command
        .args(["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--api.insecure"])
        .arg(format!("--entryPoints.traefik.address={api}"))
        .arg(format!("--entryPoints.web.address={web}"))
        .arg(format!("--providers.file.directory={}", folder.display()));
    let mut found = BTreeMap::new();
    Process::spawn(&sandbox, &mut command)?.wait_until_ready(|| {
        let routers: Vec<Router> = serde_json::from_str(&api.get_ok("/api/http/routers")?)?;
        let from_files = routers.into_iter().filter(|router| router.provider == "file");
        found = from_files.map(|router| (router.name, router.status)).collect();
        ensure!(!found.is_empty(), "it has no router from a file");
        Ok(())
    })?;
    Ok(found)
}
