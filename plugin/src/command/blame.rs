//! `blame`: the live value, each line beside whoever gave it.

use std::{collections::BTreeSet, slice};

use cmmc_shared::{
    api::{Kind, Name, Object},
    select::{Body, Snapshot},
    tools::blame::{self, Author},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use super::Exit;
use crate::{
    connect::Cluster,
    error::{Error, Result},
    load::{self, resources},
    output::{self, Page, Text, Tone, View, data, value::Secrets},
};

/// Show which source each line of a target's live value comes from
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Blame {
    /// A MergeTarget, as name or namespace/name
    name: String,
    /// A key of the target; without it, each key that is merged
    key: Option<String>,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    secrets: Secrets,
}

const EXAMPLES: &str = "\
Authors:
  team-a/roles:3   that source, at that line of its fragment
  (base)           another writer, or it was there before cmmc
  (init)           the key's init in the MergeTarget; likewise (footer)
  (edit)           another writer changed it, and the next write undoes that
  (unknown)        a source that is gone, or that you may not read
  A over B         the entry of A overrides one that B gives too

Examples:
  # Who put this role here?
  kubectl cmmc blame platform/aws-auth mapRoles | grep system:masters

  # Every merged key, with all authors, and each entry's revision and age
  kubectl cmmc blame platform/aws-auth -o wide";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BlameReport {
    merge_target: String,
    target_kind: Kind,
    target: String,
    items: Vec<BlameLine>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct BlameLine {
    key: String,
    #[serde(rename = "line")]
    number: usize,
    text: String,
    authors: Vec<LineAuthor>,
    /// Whose entries it overrides.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<LineAuthor>,
    /// The revision that added its entry, if the history has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Time>,
}

/// An [`Author`] as the JSON shows it.
#[derive(Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
enum LineAuthor {
    Base,
    Init,
    Footer,
    Edit,
    Unknown,
    Source { kind: Kind, source: String, source_key: String, line: Option<u32>, current: bool },
}

impl Blame {
    pub async fn run(self, cluster: &Cluster) -> Result<Exit> {
        let merge_target = resources::named_merge_target(cluster, &self.name).await?;
        let name = merge_target.name();
        // Sources that the controller does not watch stay in, since they may have given lines earlier.
        let chosen = slice::from_ref(&merge_target);
        let mut inputs = load::cluster::resources(cluster, chosen, BTreeSet::new()).await?;
        load::cluster::read_objects(cluster, &mut inputs, chosen).await?;
        let snapshot = inputs.snapshot(&merge_target);
        let live = live_target(&name, &snapshot)?;
        if let Some(key) = self.key.as_ref().filter(|key| !live.data.contains_key(*key)) {
            let message = format!("{} {} has no key {key:?}", live.kind, live.id().name);
            let error = Error::new(message, "leave out the key to see all that are merged");
            return Err(error.suggest(key, live.data.keys()));
        }
        let history = if self.view.is_wide() || self.view.syntax().is_some() {
            resources::history(cluster, &merge_target).await.map(|history| history.0).unwrap_or_default()
        } else {
            Vec::new()
        };
        let keys = blame::blame(&snapshot, self.key.as_deref(), &history)
            .map_err(|problem| Error::new(problem.to_string(), problem.reason.remedy()))?;

        let mut report = BlameReport {
            merge_target: name.to_string(),
            target_kind: live.kind,
            target: live.id().name.to_string(),
            items: Vec::new(),
            warnings: inputs.warnings.clone(),
        };
        if keys.iter().any(|key| !key.is_recorded) {
            report.warnings.push("the target has no ledger yet, so lines are matched with today's fragments".into());
        }
        for blame::Blame { key, lines, revisions, overridden, .. } in keys {
            if let Err(problem) = &lines {
                report.warnings.push(format!("key {key} cannot be parsed: {problem}"));
            }
            let mut lines = lines.unwrap_or_default().into_iter();
            for (text, number) in self.secrets.lines(live, &key).into_iter().zip(1..) {
                let authors = lines.next().into_iter().flatten().map(LineAuthor::from).collect();
                let revision = revisions.get(number - 1).copied().flatten();
                let time =
                    history.iter().find(|spec| Some(spec.revision) == revision).and_then(|spec| spec.time.clone());
                let overrides =
                    overridden.get(number - 1).into_iter().flatten().cloned().map(LineAuthor::from).collect();
                report.items.push(BlameLine { key: key.clone(), number, text, authors, overrides, revision, time });
            }
        }
        match self.view.syntax() {
            Some(syntax) => data::print(syntax, &report)?,
            None if report.items.is_empty() => report.warnings.push(format!("{} has no merged line", report.target)),
            None => self.page(&report).print()?,
        }
        output::warn(&report.warnings);
        Ok(Exit::Success)
    }

    fn page(&self, report: &BlameReport) -> Page {
        let mut page = Page::new();
        for lines in report.items.chunk_by(|a, b| a.key == b.key) {
            if !self.view.no_headers {
                page.heading(&format!("{} of {} {}", lines[0].key, report.target_kind, report.target));
            }
            let authors: Vec<_> = lines.iter().map(|line| self.authors(line)).collect();
            let width = authors.iter().map(Text::width).max().unwrap_or(0);
            let digits = lines.len().to_string().len();
            for (line, authors) in lines.iter().zip(authors) {
                let gap = " ".repeat(width - authors.width());
                let margin = Tone::Faint.paint(format_args!("{gap}  {:>digits$} | ", line.number));
                page.line(authors.then(margin).then(&line.text));
            }
        }
        let is_old = |author: &LineAuthor| matches!(author, LineAuthor::Source { current: false, .. });
        if !self.view.no_headers && report.items.iter().flat_map(|line| &line.authors).any(is_old) {
            let note = format!(
                "The source has changed since, and its change is rejected or not written yet: `kubectl cmmc sources {}`",
                report.merge_target
            );
            page.gap();
            page.hanging(Tone::Warn.paint("(old) "), note);
        }
        page
    }

    fn authors(&self, line: &BlameLine) -> Text {
        let Some((first, others)) = line.authors.split_first() else { return Text::default() };
        let mut text = first.text();
        if self.view.is_wide() {
            for other in others {
                text = text.then(", ").then(other.text());
            }
        } else if !others.is_empty() {
            text = text.then(Tone::Faint.paint(format_args!(" +{}", others.len())));
        }
        for overridden in &line.overrides {
            text = text.then(Tone::Faint.paint(" over ")).then(overridden.text());
        }
        let when = line.revision.map(|number| format!(" r{number}, {}", output::age(line.time.as_ref())));
        text.then(Tone::Faint.paint(when.unwrap_or_default()))
    }
}

fn live_target<'a>(name: &Name, snapshot: &'a Snapshot) -> Result<&'a Object> {
    let why = format!("`kubectl cmmc status {name}` says why");
    let target =
        snapshot.target.as_ref().map_err(|problem| Error::new(format!("MergeTarget {name}: {problem}"), &why))?;
    if let Some(owner) = snapshot.other_owner() {
        let message = format!("{} {} belongs to MergeTarget {owner}", target.kind, target.name);
        return Err(Error::new(message, format!("run `kubectl cmmc blame {owner}`")));
    }
    match &snapshot.live {
        Body::Read(live) => Ok(live),
        Body::Missing => Err(Error::new(format!("{} {} does not exist", target.kind, target.name), why)),
        Body::Refused(problem) if snapshot.merge_target.is_remote() => {
            Err(Error::new(problem.to_string(), "pass the context of that cluster with --target-context"))
        }
        Body::Unread | Body::Refused(_) => Err(Error::new(
            format!("you may not read {} {}", target.kind, target.name),
            "ask for that permission, or run `kubectl cmmc explain NAME` for your own object, which needs none",
        )),
    }
}

impl LineAuthor {
    fn text(&self) -> Text {
        match self {
            Self::Base => Tone::Faint.paint("(base)"),
            Self::Init => Tone::Faint.paint("(init)"),
            Self::Footer => Tone::Faint.paint("(footer)"),
            Self::Edit => Tone::Warn.paint("(edit)"),
            Self::Unknown => Tone::Warn.paint("(unknown)"),
            Self::Source { source, current: false, .. } => Tone::Hint.paint(source).then(Tone::Warn.paint(" (old)")),
            Self::Source { source, line, .. } => Tone::Hint
                .paint(source)
                .then(Tone::Faint.paint(line.map(|line| format!(":{line}")).unwrap_or_default())),
        }
    }
}

impl From<Author> for LineAuthor {
    fn from(author: Author) -> Self {
        match author {
            Author::Base => Self::Base,
            Author::Init => Self::Init,
            Author::Footer => Self::Footer,
            Author::Edit => Self::Edit,
            Author::Unknown => Self::Unknown,
            Author::Source { object, key, line, is_current } => Self::Source {
                kind: object.kind,
                source: object.name.to_string(),
                source_key: key,
                line,
                current: is_current,
            },
        }
    }
}
