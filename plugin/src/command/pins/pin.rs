//! `pin` freezes, silences or replaces one source, and `unpin` takes that back.

use std::{collections::BTreeMap, path::PathBuf};

use cmmc_shared::{
    api::{self, Name, name},
    plan::Verdict,
};

use super::{Exit, PinAction, PinArgs, PinEditor};
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load,
};

/// Freeze, silence or replace one source, while the others are still merged
///
/// Without --empty or --from-file, the source keeps the entries that it has in the target now. Until you run `unpin`,
/// cmmc ignores every change to the source, including deleting it.
#[derive(clap::Args)]
#[command(after_help = PIN_EXAMPLES)]
pub struct Pin {
    #[command(flatten)]
    args: PinArgs,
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

const PIN_EXAMPLES: &str = "\
Examples:
  # Take a team's entries out, and tell them why
  kubectl cmmc pin platform/aws-auth --source team-a/roles --empty \\
    --reason 'leaked key, see the incident channel'

  # Merge a corrected fragment until the team has fixed its own
  kubectl cmmc pin platform/aws-auth --source team-a/roles --from-file roles.yaml";

/// Remove pins, so that the sources' own fragments are merged again
#[derive(clap::Args)]
#[command(after_help = UNPIN_EXAMPLES)]
pub struct Unpin {
    #[command(flatten)]
    args: PinArgs,
    /// The source whose pins go
    #[arg(long, value_name = "NS/NAME", required_unless_present = "all", conflicts_with = "all")]
    source: Option<String>,
    /// Remove every pin
    #[arg(long)]
    all: bool,
    /// Only those in this key of the target
    #[arg(long)]
    key: Option<String>,
}

const UNPIN_EXAMPLES: &str = "\
Examples:
  # Has the team fixed it? See what would come in, then let it
  kubectl cmmc unpin platform/aws-auth --source team-a/roles --dry-run
  kubectl cmmc unpin platform/aws-auth --source team-a/roles";

impl Pin {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let text = match &self.from_file {
            Some(path) => Some(load::files::text(path)?),
            None => self.empty.then(String::new),
        };
        let mut editor = PinEditor::load(cluster, &self.args).await?;
        let name = cluster.source_name(&self.source)?;
        let source = name.to_string();
        let spec = &editor.merge_target.spec;
        let mut pins = Vec::new();
        for (key, merge_source) in self.keys(&editor, &name)? {
            // Freezing a source that is pinned already keeps that pin's text, which survives the loss of the target.
            let old = spec.pins.iter().find(|pin| pin.source == source && pin.key == key);
            let text = text.clone().or_else(|| old?.text.clone());
            let reason = self.reason.clone();
            pins.push(api::Pin { source: source.clone(), key, text, reason, merge_source, undoes: None });
        }
        if pins.iter().any(|pin| !spec.data.contains_key(&pin.key)) {
            let warning = format!("a pin covers one key, and {source} can still add a new key under the pattern");
            editor.inputs.warnings.push(warning);
        }
        if editor.selected_source(&self.source).is_err() {
            editor.inputs.warnings.push(format!("no MergeSource selects an object {source}"));
        }
        editor.apply(PinAction::Set, pins).await
    }

    /// The keys to pin the source in, each with the MergeSource that leads there, if one does.
    fn keys(&self, editor: &PinEditor<'_>, source: &Name) -> Result<BTreeMap<String, Option<String>>> {
        let merge_target = &editor.merge_target;
        let plan = editor.inputs.plan(merge_target);
        let mut keys = BTreeMap::new();
        for Verdict { object, key, merge_source, .. } in plan.own_verdicts() {
            if object.name == *source && merge_target.settings(key).is_some() && !name::is_pattern(key) {
                keys.insert(key.clone(), (!merge_source.name.is_empty()).then(|| merge_source.to_string()));
            }
        }
        // Only a text can stand in for a source that is gone. Otherwise its name is most likely mistyped.
        if keys.is_empty() && self.from_file.is_none() && load::is_complete(&plan) {
            editor.selected_source(&self.source)?;
        }
        let exact_keys = merge_target.spec.data.keys().filter(|key| !name::is_pattern(key));
        if let Some(key) = &self.key {
            if merge_target.settings(key).is_none() || !name::is_valid_key(key) {
                let hint = format!("`kubectl cmmc status {}` lists the keys", merge_target.name());
                return Err(Error::unmerged_key(key, hint).suggest(key, exact_keys));
            }
            return Ok([(key.clone(), keys.remove(key).flatten())].into());
        }
        if keys.is_empty() && merge_target.spec.data.len() == 1 {
            keys.extend(exact_keys.map(|key| (key.clone(), None)));
        }
        if keys.is_empty() || (keys.len() > 1 && self.from_file.is_some()) {
            return Err(Error::new(format!("it is not clear which key of {source} is meant"), "choose with --key"));
        }
        Ok(keys)
    }
}

impl Unpin {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let editor = PinEditor::load(cluster, &self.args).await?;
        let merge_target = &editor.merge_target;
        let source = self.source.as_ref().map(|typed| cluster.source_name(typed)).transpose()?;
        let mut pins = merge_target.spec.pins.clone();
        pins.retain(|pin| (self.all || pin.source() == source) && self.key.as_ref().is_none_or(|key| *key == pin.key));
        // Finding no pin is no error, so that the command can be run twice. A mistyped key or source is one.
        if pins.is_empty() {
            if let Some(key) = self.key.as_ref().filter(|key| merge_target.settings(key).is_none()) {
                let error = Error::unmerged_key(key, "leave out --key to unpin in all");
                return Err(error.suggest(key, merge_target.spec.data.keys()));
            }
            if let Some(typed) = &self.source
                && !merge_target.spec.pins.is_empty()
                && editor.selected_source(typed).is_err()
            {
                let hint = format!("`kubectl cmmc status {}` lists the pins", merge_target.name());
                let pinned = merge_target.spec.pins.iter().map(|pin| &pin.source);
                return Err(Error::new(format!("{typed} is not pinned"), hint).suggest(typed, pinned));
            }
        }
        editor.apply(PinAction::Remove, pins).await
    }
}
