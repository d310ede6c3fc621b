//! `check`: whether the installation is sound, with a cause and a remedy for whatever is not.

mod controller;
mod features;
mod report;
mod resources;
mod rights;

use std::time::Duration;

use self::report::{CheckReport, CheckResult, Level};
use super::Exit;
use crate::{
    connect::{self, Cluster},
    error::{Error, Result},
    load::installation,
    output::{self, data},
};

/// Check the installation: CRDs, controller, permissions, and anything stuck or unsafe
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// How long to give the controller for changes and deletions under way
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = connect::duration)]
    timeout: Duration,
    /// Print data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<data::Syntax>,
}

const EXAMPLES: &str = "\
Checks:
  CRDs         they are installed, and not older than this plugin
  Controller   its Deployment has a pod, or it runs elsewhere
  Leader       the Lease is renewed, or there is one replica
  Rights       its ServiceAccount may do all that it needs to
  Finalizers   no deletion is stuck
  Changes      a controller has seen the latest change to everything
  Bases        no key's base repeats one of its fragments
  Access       no target takes fragments from any namespace
  Merges       no merge has a warning
  Room         no target, namespace or fragment is at 80% of a limit
  Contracts    every allowed namespace has its contract, and the examples parse
  History      changes are recorded, and no source is pinned
  Validators   each gives verdicts, and passes its target
  Appliers     the webhook guards each key that Helm or the like writes too

It looks at all namespaces and changes nothing.

Examples:
  # After an install or an upgrade
  kubectl cmmc check

  # What is not in order, for a script
  kubectl cmmc check -o json | jq '.items[] | select(.result != \"Passed\")'

Exit codes: 0 if no check failed, 1 if one did, 2 if none could be completed.";

impl Check {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let overview = resources::overview(cluster, self.timeout).await?;
        let (crds, deployments, leaders) = futures::try_join!(
            installation::crds(cluster),
            installation::deployments(cluster),
            installation::leaders(cluster)
        )?;
        let mut items = vec![
            CheckResult::new("CRDs", controller::crds(crds.as_deref(), overview.as_ref())),
            CheckResult::new("Controller", controller::running(&deployments, &leaders)),
            CheckResult::new("Leader", controller::leader(&deployments, &leaders)),
            CheckResult::new("Rights", rights::check(cluster, &deployments.items).await?),
        ];
        items.extend(resources::check(overview.as_ref()));
        if let Some(overview) = &overview {
            items.extend(features::contracts(cluster, overview).await?);
            items.extend(features::history(cluster, overview).await?);
            items.extend(features::validators(overview));
            items.extend(features::appliers(cluster, overview).await?);
        }
        let report = CheckReport::new(items, overview.map(|overview| overview.inputs.warnings).unwrap_or_default());
        output::print(self.output, &report, || report.page())?;
        output::warn(&report.warnings);
        if report.knows_nothing() {
            return Err(Error::new(
                "no check could be completed with your permissions",
                "ask an administrator to run it; `kubectl cmmc status` and `explain` need fewer permissions",
            ));
        }
        Ok(Exit::problems_if(report.result == Level::Failed))
    }
}
