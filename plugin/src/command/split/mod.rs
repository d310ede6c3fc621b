//! `split`: drafts the manifests with which cmmc takes over a ConfigMap that is kept by hand.

mod drafts;

use std::{
    fs,
    io::Write as _,
    path::{Path, PathBuf},
};

use cmmc_shared::{
    api::{Dialect, KeySettings, Kind, Name, Object, PathSettings, Reason, Strategy, annotation},
    tools::split,
};
use serde_json::json;

use self::drafts::Draft;
use super::{Exit, default_namespace};
use crate::{
    connect::{Cluster, Connection, Failure, Resource},
    error::{Error, Result},
    load::{self, files::Files},
    output::{self, Page, Table, data},
    overview::appliers::{Applier, INSTALL_WEBHOOK, Webhooks},
};

/// Draft the manifests that share out a ConfigMap among the teams whose entries it has
///
/// It drafts a suspended MergeTarget, a MergeSource and one fragment for each namespace, all named after the target,
/// and changes nothing in the cluster. -n is the namespace of the two resources.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Split {
    /// The ConfigMap, as name or namespace/name; with -f, only needed if the files have several
    #[arg(required_unless_present = "paths")]
    target: Option<String>,
    #[command(flatten)]
    files: Files,
    /// The key to split, if there are several
    #[arg(long)]
    key: Option<String>,
    /// CEL that gives the namespace of a member, which is `self`; '' leaves it with the base
    #[arg(long, value_name = "CEL")]
    by: String,
    /// A JSON pointer to the list or map whose members are shared out [default: the whole value]
    #[arg(long, value_name = "POINTER", default_value = "", hide_default_value = true)]
    each: String,
    /// The fields that tell that list's items apart
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    identity: Vec<String>,
    /// The key's strategy
    #[arg(long, default_value = "Yaml", value_parser = strategy)]
    strategy: Strategy,
    /// For Ini and Env: which program reads the key
    #[arg(long, value_parser = dialect)]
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
    --identity job_name --by \"self.job_name.split('/')[0]\"";

fn strategy(text: &str) -> Result<Strategy, String> {
    serde_json::from_value(json!(text)).map_err(|error| error.to_string().replace("variant", "strategy"))
}

fn dialect(text: &str) -> Result<Dialect, String> {
    serde_json::from_value(json!(text)).map_err(|error| error.to_string().replace("variant", "dialect"))
}

impl Split {
    pub async fn run(self, connection: &Connection) -> Result<Exit> {
        let cluster = if self.files.is_empty() { Some(connection.open()?) } else { None };
        let home = default_namespace(connection, cluster.as_ref());
        let target = self.read(cluster.as_ref(), home).await?;
        let name = target.id().name;
        let key = self.key(&target)?;
        if let Some(owner) = target.annotation(annotation::MANAGED_BY) {
            let message =
                format!("{name} belongs to MergeTarget {owner}, and drafts would replace what its teams have");
            return Err(Error::new(message, "add the key to that MergeTarget and the fragments, and then run adopt"));
        }

        let path = PathSettings { path: self.each.clone(), identity: self.identity.clone(), ..PathSettings::default() };
        let paths = if self.identity.is_empty() { Vec::new() } else { vec![path] };
        let settings = KeySettings { strategy: self.strategy, dialect: self.dialect, paths, ..KeySettings::default() };
        let pieces = split::split(&settings, &target.data[key], &self.each, &self.by).map_err(|problem| {
            let hint = match problem.reason {
                Reason::Rule => "correct --by, which may give '' for this entry; has(self.FIELD) tests for a field",
                Reason::InvalidSettings => "add --help to see the flags and some examples",
                _ => "correct the value, or choose another --strategy",
            };
            Error::new(format!("ConfigMap {name}, key {key}: {problem}"), hint)
        })?;
        if pieces.fragments.is_empty() {
            return Err(Error::new("--by gives '' for every entry", "make it give the namespace of a team"));
        }
        let drafts = drafts::draft(&name, home, key, &settings, &pieces);
        drafts::prove(&drafts, &target)?;

        let mut warnings = self.other_manifests(&drafts);
        if let Some(cluster) = &cluster {
            warnings.extend(clashes(cluster, &drafts).await?);
            warnings.extend(unguarded_key(cluster, &target, key).await?);
        }
        if let Some(folder) = &self.out {
            self.save(folder, &drafts)?;
        }
        let manifests: Vec<_> = drafts.iter().map(|draft| &draft.manifest).collect();
        let steps = self.page(&drafts, &format!("{home}/{}", name.name), pieces.left);
        if self.output.is_none() && self.out.is_some() {
            steps.print()?;
        } else {
            match self.output {
                Some(syntax) => data::print(syntax, &data::List::of(manifests))?,
                None => data::print_documents(&manifests)?,
            }
            steps.eprint();
        }
        output::warn(&warnings);
        Ok(Exit::Success)
    }

    async fn read(&self, cluster: Option<&Cluster>, home: &str) -> Result<Object> {
        let hint = "`kubectl get configmaps -A` lists them";
        let name = self.target.as_ref().map(|typed| Name::parse(typed, home)).transpose();
        let name = name.map_err(|error| Error::new(error.to_string(), hint))?;
        if let (Some(cluster), Some(name)) = (cluster, &name) {
            let found = cluster.get(Resource::Objects(Kind::ConfigMap), name).await?;
            let found = found.ok_or_else(|| Error::new(format!("ConfigMap {name} does not exist"), hint))?;
            return load::resources::decode_object(Kind::ConfigMap, found);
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
            [only] => Ok(only.clone()),
            [] => Err(Error::new("these files have no such ConfigMap", "pass the manifest of the ConfigMap with -f")),
            _ => Err(Error::new("these files have several ConfigMaps", "name one, as namespace/name")),
        }
    }

    fn key<'a>(&self, target: &'a Object) -> Result<&'a str> {
        let name = target.id().name;
        let keys: Vec<_> = target.data.keys().map(String::as_str).collect();
        let hint = format!("choose with --key: {}", keys.join(", "));
        match (&self.key, &keys[..]) {
            (None, [only]) => Ok(only),
            (None, _) => Err(Error::new(format!("ConfigMap {name} has {}", output::count(keys.len(), "key")), hint)),
            (Some(key), _) => (keys.iter().copied().find(|own| own == key))
                .ok_or_else(|| Error::new(format!("ConfigMap {name} has no key {key:?}"), hint).suggest(key, &keys)),
        }
    }

    /// Warns of each other manifest in the folder, which would be applied with the drafts.
    fn other_manifests(&self, drafts: &[Draft]) -> Vec<String> {
        let Some(Ok(entries)) = self.out.as_ref().map(fs::read_dir) else { return Vec::new() };
        let mut warnings = Vec::new();
        for path in entries.flatten().map(|entry| entry.path()) {
            if load::files::has_manifest_extension(&path) && !drafts.iter().any(|draft| path.ends_with(&draft.file)) {
                warnings.push(format!("{} is no draft, and would be applied with them", path.display()));
            }
        }
        warnings.sort();
        warnings
    }

    /// Writes all of the files or, if one is in the way, none.
    fn save(&self, folder: &Path, drafts: &[Draft]) -> Result<()> {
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
        for (path, draft) in paths.iter().zip(drafts) {
            let text = data::yaml(&draft.manifest)?;
            let file = if self.force { fs::File::create(path) } else { fs::File::create_new(path) };
            file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| failed(path, error))?;
        }
        Ok(())
    }

    fn page(&self, drafts: &[Draft], merge_target: &str, left: usize) -> Page {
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

/// A warning if a tool such as Helm writes the key, and the webhook is not known to be there.
async fn unguarded_key(cluster: &Cluster, target: &Object, key: &str) -> Result<Option<String>> {
    let Some(applier) = Applier::of_key(target, key) else { return Ok(None) };
    if Webhooks::load(cluster).await?.cover(target.kind, &target.id().name) == Some(true) {
        return Ok(None);
    }
    let cause = "without cmmc's webhook, its runs would fail or drop the teams' entries";
    Ok(Some(format!("{}, and {cause}; {INSTALL_WEBHOOK}", applier.describe(key))))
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
