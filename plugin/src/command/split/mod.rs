//! `split`: drafts the manifests with which cmmc takes over a ConfigMap that is kept by hand.

mod drafts;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Write as _,
    path::{Path, PathBuf},
};

use cmmc_shared::{
    api::{Dialect, Kind, Name, Object, ObjectRef, Reason, Strategy, annotation, name},
    tools::split::{self, Pieces, Request},
};
use serde::de::DeserializeOwned;
use serde_json::json;

use self::drafts::Draft;
use super::{Exit, default_namespace};
use crate::{
    connect::{Cluster, Connection, Failure, Resource},
    error::{Error, Result},
    load::{self, Origin, files::Files},
    output::{self, Page, Table, data},
    overview::appliers::{Applier, INSTALL_WEBHOOK, Webhooks},
};

/// Split an existing ConfigMap into a MergeTarget and one fragment for each team
///
/// It drafts a suspended MergeTarget, a MergeSource and one ConfigMap for each namespace, all named after the target,
/// and changes nothing in the cluster. -n is the namespace of the two resources.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Split {
    /// The ConfigMap, as name or namespace/name; with -f, only needed if the files have several
    #[arg(required_unless_present = "paths")]
    target: Option<String>,
    #[command(flatten)]
    files: Files,
    /// A key to split, or a pattern for keys that each go to one team whole; may be repeated [default: all]
    #[arg(long)]
    key: Vec<String>,
    /// CEL that gives the namespace of a member, from `self`, `key` and `dataKey`; '' leaves it with the base
    #[arg(long, value_name = "CEL")]
    by: String,
    /// A JSON pointer to a list or map whose members go to the teams; may be repeated [default: each key's top]
    #[arg(long, value_name = "POINTER")]
    each: Vec<String>,
    /// The fields that tell a list's items apart; each list takes those that its items have
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    identity: Vec<String>,
    /// The keys' strategy [default: by each key's name and text]
    #[arg(long, value_parser = |text: &str| setting::<Strategy>("strategy", text))]
    strategy: Option<Strategy>,
    /// For Ini and Env: which program reads the key
    #[arg(long, value_parser = |text: &str| setting::<Dialect>("dialect", text))]
    dialect: Option<Dialect>,
    /// The folder for the drafts; without it, they are printed
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Overwrite files that are there
    #[arg(long, requires = "out")]
    force: bool,
    /// List the files, and write none
    #[arg(long)]
    dry_run: bool,
    /// Print the drafts as a list of items
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<data::Syntax>,
}

const EXAMPLES: &str = "\
Examples:
  # Give each role to the namespace that its username names
  kubectl cmmc split kube-system/aws-auth -n platform --key mapRoles \\
    --identity rolearn --out teams/ --by \\
    \"self.username.startsWith('tenant:') ? self.username.split(':')[1] : ''\"

  # From a file, by each scrape job's name
  kubectl cmmc split -f prometheus.yaml --each /scrape_configs \\
    --identity job_name --by \"self.job_name.split('/')[0]\"

  # Several places in one key
  kubectl cmmc split otel/collector --each /exporters --each /service/pipelines \\
    --by \"key.contains('/') ? key.split('/')[1] : ''\"

  # Whole keys
  kubectl cmmc split argocd/argocd-cm --key 'accounts.*' --by \"dataKey.split('.')[1]\"";

/// Reads a value of a setting as a manifest spells it.
fn setting<T: DeserializeOwned>(name: &str, text: &str) -> Result<T, String> {
    serde_json::from_value(json!(text)).map_err(|error| error.to_string().replace("variant", name))
}

impl Split {
    pub async fn run(self, connection: &Connection) -> Result<Exit> {
        let cluster = if self.files.is_empty() { Some(connection.open()?) } else { None };
        let home = default_namespace(connection, cluster.as_ref());
        let (target, origin) = self.read(cluster.as_ref(), home).await?;
        let name = target.id().name;
        self.check_keys(&target)?;
        if let Some(owner) = target.annotation(annotation::MANAGED_BY) {
            let message =
                format!("{name} belongs to MergeTarget {owner}, and drafts would replace what its teams have");
            return Err(Error::new(message, "add the key to that MergeTarget and the fragments, and then run adopt"));
        }

        let request = Request {
            keys: self.key.clone(),
            each: self.each.clone(),
            identity: self.identity.clone(),
            by: self.by.clone(),
            strategy: self.strategy,
            dialect: self.dialect,
        };
        let pieces = split::split(&target.data, &request).map_err(|problem| {
            let hint = match problem.reason {
                Reason::Rule => "correct --by, which may give '' for this entry; has(self.FIELD) tests for a field, and --key leaves other keys out",
                Reason::InvalidSettings => "add --help to see the flags and some examples",
                _ => "correct the value, or choose another --strategy",
            };
            Error::new(format!("ConfigMap {name}: {problem}"), hint)
        })?;
        if pieces.fragments.is_empty() {
            return Err(Error::new("--by gives '' for every entry", "make it give the namespace of a team"));
        }
        let mut drafts = drafts::draft(&target, home, &name.name, &pieces);
        if let Some(cluster) = &cluster
            && let Some(taken) = name_in_use(cluster, &drafts, &name).await?
        {
            drafts = drafts::draft(&target, home, &format!("{}-{}", name.namespace, name.name), &pieces);
            if let Some(also) = name_in_use(cluster, &drafts, &name).await? {
                let message = format!("{taken} and {also} exist, and a draft with either name would replace one");
                return Err(Error::new(message, "draft from a file with -f, and rename the drafts"));
            }
        }
        let comments = origin.map(|origin| comments_above_whole_keys(&origin, &pieces)).unwrap_or_default();
        let texts = drafts.iter().map(|draft| draft.text(&comments)).collect::<Result<Vec<_>>>()?;
        drafts::prove(&drafts, &texts, &target)?;

        let mut warnings = self.other_manifests(&drafts);
        if let Some(cluster) = &cluster {
            warnings.extend(clashes(cluster, &drafts).await?);
            warnings.extend(unguarded_keys(cluster, &target, &pieces).await?);
        }
        if let Some(folder) = &self.out {
            self.save(folder, &drafts, &texts)?;
        }
        let manifests: Vec<_> = drafts.iter().map(|draft| &draft.manifest).collect();
        let steps = self.page(&drafts, &drafts[0].name, pieces.left);
        if self.output.is_none() && self.out.is_some() {
            steps.print()?;
        } else {
            match self.output {
                Some(syntax) => data::print(syntax, &data::List::of(manifests))?,
                None => data::print_texts(&texts)?,
            }
            steps.eprint();
        }
        output::warn(&warnings);
        Ok(Exit::Success)
    }

    /// The ConfigMap, with its manifest if it is from a file.
    async fn read(&self, cluster: Option<&Cluster>, home: &str) -> Result<(Object, Option<Origin>)> {
        let hint = "`kubectl get configmaps -A` lists them";
        let name = self.target.as_ref().map(|typed| Name::parse(typed, home)).transpose();
        let name = name.map_err(|error| Error::new(error.to_string(), hint))?;
        if let (Some(cluster), Some(name)) = (cluster, &name) {
            let found =
                load::resources::object(cluster, &ObjectRef { kind: Kind::ConfigMap, name: name.clone() }).await?;
            let found = found.ok_or_else(|| Error::new(format!("ConfigMap {name} does not exist"), hint))?;
            return Ok((found, None));
        }
        // The namespace that was typed is also that of a manifest which names none.
        let manifests = self.files.read(name.as_ref().map_or(home, |name| &name.namespace))?;
        let is_meant = |object: &&Object| {
            let own = object.id().name;
            // A name without a namespace matches in any namespace.
            let is_named = name.as_ref().is_none_or(|name| own == *name) || self.target.as_deref() == Some(&own.name);
            object.kind == Kind::ConfigMap && is_named
        };
        match manifests.objects.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [only] => Ok((only.clone(), manifests.origin("ConfigMap", &only.id().name.to_string()).cloned())),
            [] => Err(Error::new("these files have no such ConfigMap", "pass the manifest of the ConfigMap with -f")),
            _ => Err(Error::new("these files have several ConfigMaps", "name one, as namespace/name")),
        }
    }

    fn check_keys(&self, target: &Object) -> Result<()> {
        let keys: Vec<_> =
            target.data.iter().filter(|(_, value)| value.text().is_some()).map(|(key, _)| &**key).collect();
        let Some(missing) = self.key.iter().find(|asked| !keys.iter().any(|key| name::matches(asked, key))) else {
            return Ok(());
        };
        let message = format!("ConfigMap {} has no key {missing:?} in its data", target.id().name);
        Err(Error::new(message, format!("choose with --key: {}", keys.join(", "))).suggest(missing, &keys))
    }

    /// Warns of each other manifest in the folder, which would be applied with the drafts.
    fn other_manifests(&self, drafts: &[Draft]) -> Vec<String> {
        let Some(Ok(entries)) = self.out.as_ref().map(fs::read_dir) else { return Vec::new() };
        let mut warnings = Vec::new();
        for path in entries.flatten().map(|entry| entry.path()) {
            if load::files::has_manifest_extension(&path) && !drafts.iter().any(|draft| path.ends_with(&draft.file)) {
                warnings.push(format!(
                    "{} is not a draft, but `kubectl apply` of the folder would apply it too",
                    path.display()
                ));
            }
        }
        warnings.sort();
        warnings
    }

    /// Writes all of the files or, if one is in the way, none.
    fn save(&self, folder: &Path, drafts: &[Draft], texts: &[String]) -> Result<()> {
        let failed =
            |path: &Path, error| Error::new(format!("cannot write {}: {error}", path.display()), "check --out");
        let paths: Vec<_> = drafts.iter().map(|draft| folder.join(&draft.file)).collect();
        if let Some(path) = paths.iter().find(|path| !self.force && path.symlink_metadata().is_ok()) {
            return Err(Error::new(format!("{} exists", path.display()), "choose another --out, or add --force"));
        }
        if self.dry_run {
            return Ok(());
        }
        fs::create_dir_all(folder).map_err(|error| failed(folder, error))?;
        for (path, text) in paths.iter().zip(texts) {
            let file = if self.force { fs::File::create(path) } else { fs::File::create_new(path) };
            file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| failed(path, error))?;
        }
        Ok(())
    }

    fn page(&self, drafts: &[Draft], merge_target: &Name, left: usize) -> Page {
        let mut page = Page::unwrapped();
        let folder = self.out.clone().unwrap_or_default();
        Table::of(drafts)
            .column_if(self.out.is_some(), "FILE", |draft| folder.join(&draft.file).display().to_string())
            .column("KIND", |draft| draft.resource.kind())
            .column("NAME", |draft| draft.name.to_string())
            .column("ENTRIES", |draft| draft.entries)
            .write(&mut page);
        page.gap();
        let next = if self.dry_run { "Nothing is written. After a real run" } else { "Read the drafts, then" };
        page.line(format!("Entries that stay with the base: {left}. {next}:"));
        page.line(format!("  kubectl apply -f {}", self.out.as_deref().unwrap_or(Path::new("FILE")).display()));
        page.line(format!("  kubectl cmmc diff {merge_target}"));
        page.line(format!("  kubectl cmmc adopt {merge_target} --all"));
        page.line(format!("  kubectl cmmc resume {merge_target}"));
        page
    }
}

/// The comments that the manifest has above each key that a team gets whole. They are in no ConfigMap's data.
fn comments_above_whole_keys(origin: &Origin, pieces: &Pieces) -> BTreeMap<String, Vec<String>> {
    let keys = pieces.fragments.values().flat_map(|share| share.data.keys());
    keys.filter(|key| pieces.is_whole(key)).map(|key| (key.clone(), origin.comments_above_key(key))).collect()
}

/// An object that has a draft's name, and is no earlier draft for this target.
async fn name_in_use(cluster: &Cluster, drafts: &[Draft], target: &Name) -> Result<Option<String>> {
    for Draft { resource, name, .. } in drafts {
        match cluster.get(*resource, name).await {
            Ok(Some(found)) if found["metadata"]["labels"][drafts::LABEL] != split::label_of(target) => {
                return Ok(Some(format!("{} {name}", resource.kind())));
            }
            Ok(_) | Err(Failure::Forbidden(_)) => {}
            Err(failure) => return Err(failure.into()),
        }
    }
    Ok(None)
}

/// A warning for each key that a tool such as Helm writes too, unless the webhook is known to keep the teams' part.
async fn unguarded_keys(cluster: &Cluster, target: &Object, pieces: &Pieces) -> Result<Vec<String>> {
    let keys: BTreeSet<_> = pieces.fragments.values().flat_map(|share| share.data.keys()).collect();
    let applied: Vec<_> = keys.into_iter().filter_map(|key| Some((key, Applier::of_key(target, key)?))).collect();
    if applied.is_empty() {
        return Ok(Vec::new());
    }
    let has_webhook = Webhooks::load(cluster).await?.cover(target.kind, &target.id().name) == Some(true);
    let mut warnings = Vec::new();
    for (key, applier) in applied {
        if pieces.is_whole(key) {
            let remedy = "take it out of the manifest once it is adopted";
            warnings.push(format!("{}, which will belong to one team; {remedy}", applier.describe(key)));
        } else if !has_webhook {
            let cause = "without cmmc's webhook, its runs would fail or drop the teams' entries";
            warnings.push(format!("{}, and {cause}; {INSTALL_WEBHOOK}", applier.describe(key)));
        }
    }
    Ok(warnings)
}

/// What applying the drafts would replace, or fail on, as far as the user may see.
async fn clashes(cluster: &Cluster, drafts: &[Draft]) -> Result<Vec<String>> {
    let exists = async |resource, name: &Name| match cluster.get(resource, name).await {
        Err(Failure::Forbidden(_)) => Ok(None),
        answer => answer.map(|found| Some(found.is_some())),
    };
    let mut warnings = Vec::new();
    for Draft { resource, name, .. } in drafts {
        if exists(*resource, name).await? == Some(true) {
            warnings.push(format!("{} {name} exists, and applying its draft would change it", resource.kind()));
        } else if exists(Resource::Namespaces, &Name::new("", &name.namespace)).await? == Some(false) {
            warnings.push(format!("namespace {} does not exist", name.namespace));
        }
    }
    warnings.dedup();
    Ok(warnings)
}
