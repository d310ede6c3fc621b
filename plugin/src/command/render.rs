//! `render`: the targets that some manifests give, with no cluster.

use std::collections::BTreeMap;

use cmmc_shared::{
    api::{Name, Object},
    plan::{Block, Plan},
};

use super::Exit;
use crate::{
    error::{Error, Result},
    load::{self, Checker, Inputs, files::Files, manifests::Manifests},
    output::{
        self, Finding, Page,
        data::{self, Syntax},
        finding,
        value::{self, Secrets},
    },
};

/// Merge local manifests and print the targets, with no cluster
///
/// A target among the files is taken as the live state, so the output can be the next run's input. Problems go to
/// stderr and make the exit code 1. A preview does not take the controller's flags or permissions into account.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("paths", |paths| paths.required(true)))]
pub struct Render {
    #[command(flatten)]
    files: Files,
    /// Print only the value of this key, as it is
    #[arg(long, conflicts_with = "output")]
    key: Option<String>,
    /// YAML documents, or a JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Syntax,
    #[command(flatten)]
    checker: Checker,
    #[command(flatten)]
    secrets: Secrets,
}

const EXAMPLES: &str = "\
Examples:
  # The targets that a folder of manifests gives
  kubectl cmmc render -f manifests/ -R

  # One value, from the output of another tool
  kubectl kustomize prod | kubectl cmmc render -f - --key mapRoles

  # Let the program judge the result, and find the fragments that it refuses
  kubectl cmmc render -f manifests/ --validate 'promtool check config *.yml'

  # Start from the live target
  kubectl get cm -n kube-system aws-auth -o yaml |
    kubectl cmmc render -f manifests/ -f -";

impl Render {
    pub fn run(self, namespace: &str) -> Result<Exit> {
        let manifests = self.files.read(namespace)?;
        let mut inputs = manifests.inputs();
        inputs.catalog.policy.shows_secrets = self.secrets.show_secrets;
        if inputs.catalog.merge_targets.is_empty() && inputs.catalog.merge_sources.is_empty() {
            output::warn(&inputs.warnings);
            return Err(Error::new(
                "there is no MergeTarget in these files",
                "pass it and its MergeSources with -f too; add -R to read subfolders too",
            ));
        }
        let plans = load::reconcile_all(&mut inputs, &manifests.merge_target_names(), &self.checker)?;

        // Two MergeTargets may name one object, which is printed once. In other clusters, each has its own.
        let target = |(name, plan): (&Name, &Plan)| {
            let merge_target = inputs.catalog.merge_targets.get(name)?;
            let id = plan.target.clone()?;
            let object = inputs.target(merge_target, &id)?;
            Some(((id, merge_target.is_remote().then(|| name.clone())), object))
        };
        let targets: BTreeMap<_, _> = plans.iter().filter_map(target).collect();
        let printed = self.print(&targets.into_values().collect::<Vec<_>>());
        let outcome = report_problems(&manifests, &inputs, &plans);
        printed.map(|()| outcome)
    }

    fn print(&self, targets: &[&Object]) -> Result<()> {
        if let Some(key) = &self.key {
            return self.print_key(targets, key);
        }
        let items: Vec<_> = targets.iter().map(|target| self.secrets.object(target)).collect();
        match self.output {
            Syntax::Json => data::print(Syntax::Json, &data::List::of(items)),
            Syntax::Yaml => data::print_documents(&items),
        }
    }

    fn print_key(&self, targets: &[&Object], key: &str) -> Result<()> {
        let found = targets.iter().filter_map(|target| Some((target.id().name, self.secrets.value(target, key)?)));
        match found.collect::<Vec<_>>().as_slice() {
            [(_, value)] => value::print_raw(value),
            [] => Err(Error::new(format!("no target has the key {key:?}"), "leave out --key to see what they have")
                .suggest(key, targets.iter().flat_map(|target| target.data.keys()))),
            [(first, _), (second, _), ..] => Err(Error::new(
                format!("both {first} and {second} have the key {key:?}"),
                "pass the files of one MergeTarget, or pick the value from -o json",
            )),
        }
    }
}

/// Says on stderr what is wrong, and what else kept a target from changing.
fn report_problems(manifests: &Manifests, inputs: &Inputs, plans: &BTreeMap<Name, Plan>) -> Exit {
    let mut warnings = inputs.warnings.clone();
    let sources = inputs.catalog.active_sources();
    let mut findings: Vec<_> = sources.filter_map(|source| Finding::of_merge_source(&inputs.catalog, source)).collect();
    for (name, plan) in plans {
        findings.extend(inputs.findings(name, plan));
        warnings.extend(inputs.caveat(name));
        warnings.extend(finding::warning_lines(name, &plan.all_warnings()));
        if let Some(block @ (Block::Absent | Block::Suspended)) = &plan.block {
            warnings.push(format!("MergeTarget {name} writes nothing: {block}"));
        }
        for verdict in &plan.verdicts {
            let remark = verdict.remark.iter();
            warnings.extend(remark.map(|remark| format!("{}, key {}: {remark}", verdict.object.name, verdict.key)));
        }
    }
    output::warn(&warnings);

    let mut page = Page::new();
    manifests.locate(&mut findings);
    findings.extend(manifests.problems.iter().cloned());
    finding::write_all(&mut page, &findings);
    page.eprint();
    Exit::problems_if(!findings.is_empty())
}
