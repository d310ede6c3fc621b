//! `unpin`: remove pins, so that the sources' own fragments are merged again.

use super::{Common, Edit, Outcome};
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load,
};

/// Remove pins, so that the sources' own fragments are merged again
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Unpin {
    #[command(flatten)]
    common: Common,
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

const EXAMPLES: &str = "\
Examples:
  # Has the team fixed it? See what would come in, then let it
  kubectl cmmc unpin platform/aws-auth --source team-a/roles --dry-run
  kubectl cmmc unpin platform/aws-auth --source team-a/roles";

impl Unpin {
    pub async fn run(self, cluster: &Cluster) -> Result<Outcome> {
        let subject = self.common.load(cluster).await?;
        let source = self.source.as_ref().map(|typed| cluster.source_name(typed)).transpose()?;
        let mut pins = subject.merge_target.spec.pins.clone();
        pins.retain(|pin| (self.all || pin.source() == source) && self.key.as_ref().is_none_or(|key| *key == pin.key));
        if let Some(key) =
            self.key.as_ref().filter(|key| pins.is_empty() && subject.merge_target.settings(key).is_none())
        {
            let error = Error::new(format!("the key {key:?} is not merged here"), "leave out --key to unpin in all");
            return Err(error.suggest(key, subject.merge_target.spec.data.keys()));
        }
        let others = || subject.merge_target.spec.pins.iter().map(|pin| &pin.source);
        // A second run is no error, but a mistyped name must not pass for one.
        if let Some(typed) = self.source.as_ref().filter(|_| pins.is_empty() && others().next().is_some()) {
            let hint = format!("`kubectl cmmc status {}` lists the pins", subject.merge_target.name());
            load::source(cluster, &subject.world.snapshot(&subject.merge_target), typed)
                .map_err(|_| Error::new(format!("{typed} is not pinned"), hint).suggest(typed, others()))?;
        }
        self.common.apply(cluster, &subject, Edit::Remove(pins)).await
    }
}
