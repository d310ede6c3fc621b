//! Decodes parsed documents into the objects that cmmc reads, and remembers where in a file each one is.

use std::{collections::BTreeMap, sync::Arc};

use cmmc_shared::{
    api::{API_VERSION, GROUP, MergeSource, MergeTarget, Name, Object, label, name::distance},
    format::document::{Node, Shape},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Inputs, Origin, origin};
use crate::{
    error::{Error, Result},
    output::{Finding, non_empty},
};

/// The objects of the kinds that cmmc reads, in the order of the files.
#[derive(Default)]
pub struct Manifests {
    /// The order matters: of two that name one target, the first gets it, as with `kubectl apply`.
    pub merge_targets: Vec<Arc<MergeTarget>>,
    pub merge_sources: Vec<Arc<MergeSource>>,
    /// The ConfigMaps and Secrets.
    pub objects: Vec<Object>,
    pub namespaces: Vec<ObjectMeta>,
    /// By kind and `namespace/name`.
    origins: BTreeMap<(String, String), Origin>,
    pub warnings: Vec<String>,
    /// The unknown fields of ConfigMaps and Secrets.
    pub problems: Vec<Finding>,
}

impl Manifests {
    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    /// None for a live object, or for a target that feeds another, since those are in no file.
    pub fn origin(&self, kind: &str, name: &str) -> Option<&Origin> {
        self.origins.get(&(kind.to_owned(), name.to_owned()))
    }

    /// Gives each finding its file and line, and for a misspelt field the likely name.
    pub fn locate(&self, findings: &mut [Finding]) {
        for finding in findings {
            let origin = finding.kind.as_ref().and_then(|kind| self.origin(kind, &finding.source));
            finding.at = origin.map(|origin| origin.position_of(finding));
            if let Some(name) = origin::intended_field(finding) {
                finding.remedy = format!("did you mean {name}?");
            }
        }
    }

    pub fn merge_target_names(&self) -> Vec<Name> {
        self.merge_targets.iter().map(|merge_target| merge_target.name()).collect()
    }

    /// A cluster that holds these objects and nothing else.
    pub fn inputs(&self) -> Inputs {
        let mut inputs = Inputs::default();
        inputs.catalog.merge_targets.extend(self.merge_targets.iter().map(|target| (target.name(), target.clone())));
        inputs.catalog.merge_sources.extend(self.merge_sources.iter().map(|source| (source.name(), source.clone())));
        self.apply_objects(&mut inputs);
        for merge_target in inputs.catalog.merge_targets.clone().values() {
            // The files do not say in which cluster an object is, so one of the target's name is the target.
            for id in merge_target.target().into_iter().chain(merge_target.status_target()) {
                inputs.set_target(merge_target, &id, inputs.object(&id).cloned());
            }
        }
        inputs.add_implied_namespaces();
        inputs
    }

    /// Puts each ConfigMap, Secret and Namespace in the place of any that has its name.
    pub(super) fn apply_objects(&self, inputs: &mut Inputs) {
        for object in &self.objects {
            inputs.insert(object.clone());
        }
        for meta in &self.namespaces {
            let name = meta.name.clone().unwrap_or_default();
            let mut labels = meta.labels.clone().unwrap_or_default();
            labels.insert(label::NAMESPACE.into(), name.clone());
            inputs.catalog.namespaces.insert(name.into(), labels.iter().collect());
        }
        inputs.warnings.extend(self.warnings.iter().cloned());
    }

    /// `implied` is the version and kind that a list such as a `ConfigMapList` gives its items.
    pub(super) fn add(&mut self, origin: &Origin, implied: Option<(&str, &str)>, namespace: &str) -> Result<()> {
        let text = |field| origin.node.child(field).and_then(|(_, node)| Some(node.to_json().as_str()?.to_owned()));
        let own_version = text("apiVersion");
        let own_kind = text("kind");
        let (version, kind) = match (&own_version, &own_kind) {
            (Some(version), Some(kind)) => (version.as_str(), kind.as_str()),
            _ if let Some(implied) = implied => implied,
            _ => {
                self.warnings.push(format!("{}: skipped, because it lacks apiVersion or kind", origin.start()));
                return Ok(());
            }
        };
        if let Some(item_kind) = kind.strip_suffix("List")
            && let Some((_, items)) = origin.node.child("items")
        {
            let Shape::List(items) = &items.shape else { return Ok(()) };
            let implied = (!item_kind.is_empty()).then_some((version, item_kind));
            let origin = |node: &Node| Origin { node: node.clone(), ..origin.clone() };
            return items.iter().try_for_each(|item| self.add(&origin(item), implied, namespace));
        }
        let locate =
            |(field, Error { message, hint, .. })| Error::new(format!("{}: {message}", origin.position(field)), hint);
        if !is_relevant(version, kind).map_err(locate)? {
            return Ok(());
        }

        let mut body = origin.node.to_json();
        let (mut meta, unknown_in_metadata) = decode::<ObjectMeta>(origin, "metadata.", &body["metadata"])?;
        let name = identify(origin, &mut meta, namespace)?;
        let mut fields = body.as_object().into_iter().flat_map(|map| map.keys());
        let unknown =
            fields.find(|field| !matches!(field.as_str(), "apiVersion" | "kind" | "metadata" | "spec" | "status"));
        let unknown = unknown.cloned().or(unknown_in_metadata).map(|path| format!("{path}: unknown field"));
        match kind {
            "MergeTarget" => {
                let mut merge_target = MergeTarget::decode(meta, &body);
                merge_target.spec.undecodable = unknown.or(merge_target.spec.undecodable);
                self.merge_targets.push(merge_target.into());
            }
            "MergeSource" => {
                let mut merge_source = MergeSource::decode(meta, &body);
                merge_source.spec.undecodable = unknown.or(merge_source.spec.undecodable);
                self.merge_sources.push(merge_source.into());
            }
            "Namespace" => self.namespaces.push(meta),
            _ => {
                body["kind"] = kind.into();
                let object = Object { metadata: meta, ..decode(origin, "", &body)?.0 };
                self.problems.extend(origin.unknown_fields(&object.id(), &body));
                self.objects.push(object);
            }
        }
        if let Some(earlier) = self.origins.insert((kind.to_owned(), name.to_string()), origin.clone()) {
            self.warnings.push(format!("{}: this {kind} replaces the one at {}", origin.start(), earlier.start()));
        }
        Ok(())
    }
}

/// Whether cmmc reads this kind. A likely typo is an error, with the field that has it, so that an object which
/// matters cannot pass as unrelated.
pub(super) fn is_relevant(version: &str, kind: &str) -> Result<bool, (&'static str, Error)> {
    const OURS: [&str; 2] = ["MergeTarget", "MergeSource"];
    if OURS.contains(&kind) && version != API_VERSION {
        let message = format!("{version:?} is not the apiVersion of a {kind}");
        return Err(("apiVersion", Error::new(message, format!("write {API_VERSION}"))));
    }
    let error = if version == API_VERSION {
        if OURS.contains(&kind) || kind == "MergeRevision" {
            return Ok(OURS.contains(&kind));
        }
        Error::new(format!("{GROUP} has no kind {kind:?}"), "write MergeTarget or MergeSource").suggest(kind, OURS)
    } else if !kind.is_ascii() {
        Error::new(format!("Kubernetes has no kind {kind:?}"), "write the kind in ASCII letters")
    } else if !version.contains('/')
        && let Some(near) = ["ConfigMap", "Secret", "Namespace"].into_iter().find(|core| distance(core, kind) <= 2)
    {
        if version == "v1" && kind == near {
            return Ok(true);
        }
        let message = format!("Kubernetes has no kind {kind:?} in {version:?}");
        Error::new(message, format!("write apiVersion: v1 and kind: {near}"))
    } else {
        return Ok(false);
    };
    Err(("kind", error))
}

/// Fills in the namespace, and refuses a name that the API server would.
fn identify(origin: &Origin, meta: &mut ObjectMeta, namespace: &str) -> Result<Name> {
    let namespace = meta.namespace.take().filter(|own| !own.is_empty()).unwrap_or_else(|| namespace.to_owned());
    let written = format!("{namespace}/{}", meta.name.as_deref().unwrap_or_default());
    meta.namespace = Some(namespace);
    Name::parse(&written, "").map_err(|_| {
        Error::new(
            format!("{}: {written:?} is not a valid namespace and name", origin.position("metadata.name")),
            "set metadata.name, with lower-case letters, digits, - and .",
        )
    })
}

/// Also returns the path of the first unknown field.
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
        let field = non_empty(path.trim_matches('.')).map(|field| format!("{field}: "));
        Error::new(
            format!("{}: {}{cause}", origin.position(&path), field.unwrap_or_default()),
            "values and labels are strings: quote them, or start a block with |",
        )
    })?;
    Ok((decoded, unknown))
}
