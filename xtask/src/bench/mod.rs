//! `cargo xtask bench`: the same workloads on our controller and on a peer, beside the API server's own floor.

mod content;
mod stage;
mod tenants;
mod timing;
mod validator;
mod workloads;

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use content::Content::{Concat, Ini, LongYaml, Pem, Toml, Yaml};

#[derive(clap::Args)]
pub struct Options {
    /// Also measure this controller, which must take the Go controller's flags and resources
    #[arg(long, value_name = "BINARY")]
    peer: Option<PathBuf>,
    /// Measure this build of ours [default: the release build that `dist` makes]
    #[arg(long, value_name = "BINARY")]
    controller: Option<PathBuf>,
    /// Run only the workloads with this in their name; it can be given several times
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: Vec<String>,
    /// Instead, edit, add and delete sources for so many minutes, and print the memory each minute
    #[arg(long, value_name = "MINUTES")]
    churn: Option<u64>,
}

type Workload = fn(&std::path::Path) -> Result<String>;

/// Each with whether it uses only the Go controller's fields.
const WORKLOADS: [(&str, bool, Workload); 25] = [
    ("Yaml: an edit among 10 sources", false, |binary| workloads::edits(binary, 10, Yaml)),
    ("Yaml: an edit among 100 sources", false, |binary| workloads::edits(binary, 100, Yaml)),
    ("Concat: an edit among 100 sources", true, |binary| workloads::edits(binary, 100, Concat)),
    ("Yaml: an edit among 1,000 sources", false, |binary| workloads::edits(binary, 1000, Yaml)),
    ("Yaml: an edit among 4,000 sources", false, |binary| workloads::edits(binary, 4000, Yaml)),
    ("Yaml: an edit among 1,000 that fill the target", false, |binary| workloads::edits(binary, 1000, LongYaml)),
    ("Toml: an edit among 1,000 sources", false, |binary| workloads::edits(binary, 1000, Toml)),
    ("Ini: an edit among 1,000 sources", false, |binary| workloads::edits(binary, 1000, Ini)),
    ("Pem: an edit among 1,000 sources", false, |binary| workloads::edits(binary, 1000, Pem)),
    ("20,000 objects: an edit with 10 MergeSources", false, |binary| workloads::selectors(binary, 10)),
    ("20,000 objects: an edit with 2,000 MergeSources", false, |binary| workloads::selectors(binary, 2000)),
    ("a validator: the runs for edits among 32 sources", false, validator::runs),
    ("a restart with 2,000 targets", false, workloads::restart),
    ("70 s at rest with 100 sources", true, workloads::rest),
    ("10 sources among 5,000 unrelated 20 KB ConfigMaps", false, |binary| workloads::crowd(binary, false)),
    ("the same, each with kubectl's last-applied copy", false, |binary| workloads::crowd(binary, true)),
    ("the plugin with 1,000 sources, against kubectl get", false, workloads::plugin),
    ("a tenant: 15 fragments of aliases", false, |binary| tenants::aliases(binary, 15)),
    ("a tenant: 50 fragments of aliases", false, |binary| tenants::aliases(binary, 50)),
    ("a tenant: 300 objects of 1 MiB, not allowed", false, tenants::not_allowed),
    ("a tenant: 300 objects of 1 MiB, over maxBytes", false, |binary| tenants::large(binary, Some(4096))),
    ("a tenant: 300 objects of 1 MiB, with no limit set", false, |binary| tenants::large(binary, None)),
    ("a tenant: 8 JSON documents of 648 KB", false, tenants::documents),
    ("a tenant: 50 fragments that are slow to check", false, tenants::slow_to_check),
    ("a tenant: 800 edits of a large target", false, tenants::hasty),
];

pub fn run(options: &Options) -> Result<()> {
    for text in &options.only {
        ensure!(WORKLOADS.iter().any(|(name, ..)| name.contains(text)), "no workload has {text:?} in its name");
    }
    let ours = options.controller.clone().map_or_else(crate::dist::release_controller, Ok)?;
    if let Some(minutes) = options.churn {
        return workloads::churn(&ours, Duration::from_mins(minutes));
    }
    println!("| Workload | Controller | Result |\n|---|---|---|");
    let mut failures = 0;
    for (name, is_go, workload) in WORKLOADS.iter().filter(|(name, ..)| options.only.iter().any(|it| name.contains(it)))
    {
        let peer = options.peer.as_ref().filter(|_| *is_go).map(|peer| ("peer", peer));
        for (contender, binary) in [("ours", &ours)].into_iter().chain(peer) {
            let result = workload(binary).inspect_err(|_| failures += 1);
            println!("| {name} | {contender} | {} |", result.unwrap_or_else(|error| format!("failed: {error:#}")));
        }
    }
    ensure!(failures == 0, "{failures} of the runs failed");
    Ok(())
}
