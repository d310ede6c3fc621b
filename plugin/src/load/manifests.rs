//! The objects that documents describe, each with its place in a file.

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::{API_VERSION, GROUP, MergeSource, MergeTarget, Name, Object, label, name::distance},
    format::document::{self, Shape},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Origin, World, fields};
use crate::{
    error::{Error, Result},
    output::Finding,
};

/// The objects of the kinds that matter, in the order of the files.
#[derive(Default)]
pub struct Manifests {
    pub items: Vec<Manifest>,
    /// By kind and `namespace/name`.
    origins: BTreeMap<(String, String), Origin>,
    pub warnings: Vec<String>,
    /// The unknown fields of ConfigMaps and Secrets.
    pub problems: Vec<Finding>,
}

pub enum Manifest {
    MergeTarget(Arc<MergeTarget>),
    MergeSource(Arc<MergeSource>),
    Object(Box<Object>),
    Namespace(Box<ObjectMeta>),
}

impl Manifests {
    pub fn origin(&self, kind: &str, name: &str) -> Option<&Origin> {
        self.origins.get(&(kind.to_owned(), name.to_owned()))
    }

    /// Gives a finding its file and line. A live object, or a target that feeds another, is in no file.
    pub fn locate(&self, finding: &mut Finding) {
        let origin = self.origin(finding.kind.as_deref().unwrap_or_default(), &finding.source);
        finding.at = origin.map(|origin| origin.position_of(finding));
        if let Some(name) = fields::meant(finding.kind.as_deref().unwrap_or_default(), &finding.message) {
            finding.remedy = format!("did you mean {name}?");
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.items.iter().filter_map(|item| if let Manifest::Object(object) = item { Some(&**object) } else { None })
    }

    /// In the order of the files, so that the first of two gets the target, as with `kubectl apply`.
    pub fn merge_targets(&self) -> impl Iterator<Item = &Arc<MergeTarget>> {
        self.items.iter().filter_map(|item| if let Manifest::MergeTarget(each) = item { Some(each) } else { None })
    }

    pub fn merge_sources(&self) -> impl Iterator<Item = &Arc<MergeSource>> {
        self.items.iter().filter_map(|item| if let Manifest::MergeSource(each) = item { Some(each) } else { None })
    }

    /// A cluster that holds these objects and nothing else.
    pub fn world(&self) -> World {
        let mut world = World::default();
        self.apply(&mut world);
        let merge_targets: Vec<_> = world.catalog.merge_targets.values().cloned().collect();
        for each in &merge_targets {
            // The files do not say in which cluster an object is.
            for id in [each.target().ok(), each.status_target()].into_iter().flatten() {
                world.set_target(each, &id, world.object(&id).cloned());
            }
        }
        world.add_bare_namespaces();
        world
    }

    /// Puts each object in the place of any that has its name.
    pub fn apply(&self, world: &mut World) {
        for item in &self.items {
            match item {
                Manifest::MergeTarget(each) => drop(world.catalog.set_merge_target(&each.name(), Some(each.clone()))),
                Manifest::MergeSource(each) => drop(world.catalog.set_merge_source(&each.name(), Some(each.clone()))),
                Manifest::Object(object) => world.insert((**object).clone()),
                Manifest::Namespace(meta) => {
                    let name = meta.name.clone().unwrap_or_default();
                    let mut labels = meta.labels.clone().unwrap_or_default();
                    labels.insert(label::NAMESPACE.into(), name.clone());
                    world.catalog.namespaces.insert(name.into(), labels.iter().collect());
                }
            }
        }
        world.warnings.extend(self.warnings.iter().cloned());
    }

    /// `implied` is the version and kind that a list such as a `ConfigMapList` gives its items.
    pub(super) fn add(&mut self, origin: &Origin, implied: Option<(&str, &str)>, namespace: &str) -> Result<()> {
        let text = |field| origin.node.child(field).and_then(|(_, node)| Some(node.to_json().as_str()?.to_owned()));
        let (version, kind) = (text("apiVersion"), text("kind"));
        let Some((version, kind)) = version.as_deref().zip(kind.as_deref()).or(implied) else {
            self.warnings.push(format!("{}: skipped, because it lacks apiVersion or kind", origin.cite("")));
            return Ok(());
        };
        if let Some((item_kind, (_, items))) = kind.strip_suffix("List").zip(origin.node.child("items")) {
            let Shape::List(items) = &items.shape else { return Ok(()) };
            let implied = Some((version, item_kind)).filter(|_| !item_kind.is_empty());
            let origin = |node: &document::Node| Origin { file: origin.file.clone(), node: node.clone() };
            return items.iter().try_for_each(|item| self.add(&origin(item), implied, namespace));
        }
        if !is_relevant(version, kind, |field| origin.cite(field))? {
            return Ok(());
        }

        let mut body = origin.node.to_json();
        let (mut meta, unknown) = decode::<ObjectMeta>(origin, "metadata.", &body["metadata"])?;
        let name = identify(origin, &mut meta, namespace)?;
        let fields = body.as_object().into_iter().flat_map(|map| map.keys());
        let mut stray =
            fields.filter(|field| !["apiVersion", "kind", "metadata", "spec", "status"].contains(&&***field));
        let unknown = stray.next().cloned().or(unknown).map(|path| format!("{path}: unknown field"));
        self.items.push(match kind {
            "MergeTarget" => {
                let mut merge_target = MergeTarget::decode(meta, &body);
                merge_target.spec.undecodable = unknown.or(merge_target.spec.undecodable);
                Manifest::MergeTarget(merge_target.into())
            }
            "MergeSource" => {
                let mut merge_source = MergeSource::decode(meta, &body);
                merge_source.spec.undecodable = unknown.or(merge_source.spec.undecodable);
                Manifest::MergeSource(merge_source.into())
            }
            "Namespace" => Manifest::Namespace(meta.into()),
            _ => {
                body["kind"] = kind.into();
                let object = Object { metadata: meta, ..decode(origin, "", &body)?.0 };
                self.problems.extend(fields::unknown(&object.id(), &body, origin));
                Manifest::Object(object.into())
            }
        });
        if let Some(earlier) = self.origins.insert((kind.to_owned(), name.to_string()), origin.clone()) {
            self.warnings.push(format!("{}: this {kind} replaces the one at {}", origin.cite(""), earlier.cite("")));
        }
        Ok(())
    }
}

pub(super) fn is_unrelated(version: &str, kind: &str) -> bool {
    matches!(is_relevant(version, kind, |_| String::new()), Ok(false))
}

/// A typo in the version or kind of an object that matters must not make it pass as unrelated.
fn is_relevant(version: &str, kind: &str, cite: impl Fn(&str) -> String) -> Result<bool> {
    const OURS: [&str; 2] = ["MergeTarget", "MergeSource"];
    const CORE: [&str; 3] = ["ConfigMap", "Secret", "Namespace"];
    let is_near = |core: &str| distance(core, kind) <= 2;
    match (version == API_VERSION, OURS.contains(&kind)) {
        (true, true) => Ok(true),
        (true, false) if kind == "MergeRevision" => Ok(false),
        (true, false) => Err(Error::new(
            format!("{}: {GROUP} has no kind {kind:?}", cite("kind")),
            "write MergeTarget or MergeSource",
        )
        .suggest(kind, OURS)),
        (false, true) => Err(Error::new(
            format!("{}: {version:?} is not the apiVersion of a {kind}", cite("apiVersion")),
            format!("write {API_VERSION}"),
        )),
        (false, false) if !kind.is_ascii() => Err(Error::new(
            format!("{}: Kubernetes has no kind {kind:?}", cite("kind")),
            "write the kind in ASCII letters",
        )),
        (false, false) if version.contains('/') => Ok(false),
        (false, false) => match CORE.into_iter().find(|core| is_near(core)) {
            Some(core) if (version, kind) != ("v1", core) => Err(Error::new(
                format!("{}: Kubernetes has no kind {kind:?} in {version:?}", cite("kind")),
                format!("write apiVersion: v1 and kind: {core}"),
            )),
            core => Ok(core.is_some()),
        },
    }
}

/// Fills in the namespace, and refuses a name that the API server would.
fn identify(origin: &Origin, meta: &mut ObjectMeta, namespace: &str) -> Result<Name> {
    let namespace = meta.namespace.take().filter(|own| !own.is_empty()).unwrap_or_else(|| namespace.to_owned());
    let written = format!("{namespace}/{}", meta.name.as_deref().unwrap_or_default());
    meta.namespace = Some(namespace);
    Name::parse(&written, "").map_err(|_| {
        Error::new(
            format!("{}: {written:?} is not a valid namespace and name", origin.cite("metadata.name")),
            "set metadata.name, with lower-case letters, digits, - and .",
        )
    })
}

/// Also gives the path of the first unknown field.
fn decode<T: DeserializeOwned + Default>(origin: &Origin, prefix: &str, value: &Value) -> Result<(T, Option<String>)> {
    if value.is_null() {
        return Ok((T::default(), None));
    }
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| _ = unknown.get_or_insert(format!("{prefix}{path}"));
    let decoded = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut note));
    let decoded = decoded.map_err(|error| {
        let path = format!("{prefix}{}", error.path());
        // serde quotes the value that it found, which may be a Secret's.
        let cause = error.inner().to_string();
        let cause = cause.rsplit_once(", expected ").map_or(cause.clone(), |(_, wanted)| format!("expected {wanted}"));
        let field = Some(path.trim_matches('.')).filter(|field| !field.is_empty()).map(|field| format!("{field}: "));
        Error::new(
            format!("{}: {}{cause}", origin.cite(&path), field.unwrap_or_default()),
            "values and labels are strings: quote them, or start a block with |",
        )
    })?;
    Ok((decoded, unknown))
}
