//! `version`: of the plugin, and of what is installed in the cluster.

use cmmc_shared::api::CRD_REVISION;
use serde::Serialize;

use super::Exit;
use crate::{
    connect::Connection,
    error::Result,
    load::installation::{self, Crd, Deployment},
    output::{self, Page, data},
};

/// Print the versions of the plugin, the CRDs and the controller
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # The plugin's version alone, with no cluster
  kubectl cmmc version --client")]
pub struct Version {
    /// Do not ask the cluster
    #[arg(long)]
    client: bool,
    /// Print data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<data::Syntax>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Versions {
    plugin: &'static str,
    /// The revision of the CRDs that the plugin was built with.
    crd_revision: u32,
    crds: Option<Vec<Crd>>,
    controllers: Option<Vec<Controller>>,
}

#[derive(Serialize)]
struct Controller {
    deployment: String,
    image: String,
}

impl Version {
    /// As kubectl does, prints its own version even if the cluster fails.
    pub async fn run(self, connection: &Connection) -> Result<Exit> {
        let plugin = env!("CARGO_PKG_VERSION");
        let mut versions = Versions { plugin, crd_revision: CRD_REVISION, crds: None, controllers: None };
        let warnings = if self.client { Ok(Vec::new()) } else { versions.read_installed(connection).await };
        output::print(self.output, &versions, || versions.page())?;
        output::warn(&warnings?);
        Ok(Exit::Success)
    }
}

impl Versions {
    /// Returns a warning for each thing that the user may not read.
    async fn read_installed(&mut self, connection: &Connection) -> Result<Vec<String>> {
        let cluster = connection.open()?;
        let (crds, found) = futures::try_join!(installation::crds(&cluster), installation::deployments(&cluster))?;
        let mut warnings = Vec::new();
        if crds.is_none() {
            warnings.push("you may not read the CRDs".into());
        }
        if found.is_partial() {
            warnings.push("you may not list Deployments in all namespaces".into());
        }
        self.crds = crds;
        if !found.is_partial() || !found.items.is_empty() {
            let describe = |Deployment { name, image, .. }| Controller { deployment: name.to_string(), image };
            self.controllers = Some(found.items.into_iter().map(describe).collect());
        }
        Ok(warnings)
    }

    fn page(&self) -> Page {
        let mut page = Page::new();
        let mut row = |label: &str, text: String| page.hanging(format!("{label:12}"), text);
        row("Plugin:", format!("v{}, for CRDs of revision {}", self.plugin, self.crd_revision));
        if let Some(oldest) = self.crds.iter().flatten().map(|crd| crd.revision).min() {
            let text = match oldest {
                None => "not installed".into(),
                Some(0) => "the Go controller's".into(),
                Some(revision) => format!("revision {revision}"),
            };
            row("CRDs:", text);
        }
        if self.controllers.as_ref().is_some_and(Vec::is_empty) {
            row("Controller:", "no Deployment was found".into());
        }
        for Controller { deployment, image } in self.controllers.iter().flatten() {
            row("Controller:", format!("image {image}, in Deployment {deployment}"));
        }
        page
    }
}
