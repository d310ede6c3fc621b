//! `pin`: freeze, silence or replace one source.

use std::{collections::BTreeMap, path::PathBuf};

use cmmc_shared::api::{self, Name, name};

use super::{Common, Edit, Outcome, Subject};
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load,
};

/// Freeze, silence or replace one source, while the others are still merged
///
/// Without --empty or --from-file, the source keeps the entries that it has in the target now. A pin stands whatever
/// the source says, and even if it is deleted, until `unpin`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Pin {
    #[command(flatten)]
    common: Common,
    /// The source
    #[arg(long, value_name = "NS/NAME")]
    source: String,
    /// The key of the target; without it, each that the source feeds
    #[arg(long)]
    key: Option<String>,
    /// Take all of its entries out
    #[arg(long)]
    empty: bool,
    /// Merge this fragment in its place; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "empty")]
    from_file: Option<PathBuf>,
    /// What to tell the source's team
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
}

const EXAMPLES: &str = "\
Examples:
  # Take a team's entries out, and tell them why
  kubectl cmmc pin platform/aws-auth --source team-a/roles --empty \\
    --reason 'leaked key, see the incident channel'

  # Merge a corrected fragment until the team has fixed its own
  kubectl cmmc pin platform/aws-auth --source team-a/roles --from-file roles.yaml";

impl Pin {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let text = self.from_file.as_deref().map(load::files::text).transpose()?.or(self.empty.then(String::new));
        let (mut subject, source) = (self.common.load(cluster).await?, cluster.source_name(&self.source)?);
        let (spec, name) = (&subject.merge_target.spec, source.to_string());
        let pin = |(key, merge_source): (String, _)| {
            // To freeze what a pin gives is to keep that pin's text, which outlives the target.
            let old = spec.pins.iter().find(|pin| pin.source == name && pin.key == key);
            let text = text.clone().or_else(|| old?.text.clone());
            api::Pin { source: name.clone(), key, text, reason: self.reason.clone(), merge_source, undoes: None }
        };
        let pins: Vec<_> = self.keys(cluster, &subject, &source)?.into_iter().map(pin).collect();
        if pins.iter().any(|pin| !spec.data.contains_key(&pin.key)) {
            let warning = format!("a pin covers one key, and {name} can still add a new key under the pattern");
            subject.world.warnings.push(warning);
        }
        if load::source(cluster, &subject.world.snapshot(&subject.merge_target), &self.source).is_err() {
            subject.world.warnings.push(format!("no MergeSource selects an object {name}"));
        }
        self.common.apply(cluster, &subject, Edit::Set(pins)).await
    }

    /// Each with the MergeSource that leads there, if one does.
    fn keys(&self, cluster: &Cluster, subject: &Subject, source: &Name) -> Result<BTreeMap<String, Option<String>>> {
        let Subject { merge_target, world } = subject;
        let plan = subject.plan(&merge_target.spec.pins);
        let own =
            plan.own_verdicts().filter(|it| it.object.name == *source && merge_target.settings(&it.key).is_some());
        let by = |name: &Name| (!name.name.is_empty()).then(|| name.to_string());
        let mut keys: BTreeMap<_, _> = own.map(|it| (it.key.clone(), by(&it.merge_source))).collect();
        keys.retain(|key, _| !name::is_pattern(key));
        // Only a text can stand in for a source that is gone. Otherwise its name is most likely mistyped.
        if keys.is_empty() && self.from_file.is_none() && load::is_complete(&plan) {
            load::source(cluster, &world.snapshot(merge_target), &self.source)?;
        }
        let exact = || merge_target.spec.data.keys().filter(|key| !name::is_pattern(key));
        if let Some(key) = &self.key {
            if merge_target.settings(key).is_none() || !name::is_valid_key(key) {
                let hint = format!("`kubectl cmmc status {}` lists the keys", merge_target.name());
                return Err(Error::new(format!("the key {key:?} is not merged here"), hint).suggest(key, exact()));
            }
            return Ok([(key.clone(), keys.remove(key).flatten())].into());
        }
        if keys.is_empty() && merge_target.spec.data.len() == 1 {
            keys.extend(exact().map(|key| (key.clone(), None)));
        }
        if keys.is_empty() || (keys.len() > 1 && self.from_file.is_some()) {
            return Err(Error::new(format!("it is not clear which key of {source} is meant"), "choose with --key"));
        }
        Ok(keys)
    }
}
