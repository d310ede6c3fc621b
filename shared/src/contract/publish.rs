//! Which contracts there should be, and what each says.

use std::{collections::BTreeMap, sync::Arc};

use super::{Contract, NAMESPACE, Route, name_in};
use crate::{
    api::{
        Dialect, FragmentChecks, KeySettings, Kind, LabelSet, MergeSource, MergeTarget, Name, ObjectRef, Quota,
        Strategy, name,
    },
    check,
    format::{Format, document::Node},
    select::Catalog,
};

/// What a namespace should have from a MergeTarget.
#[derive(Debug, PartialEq)]
pub enum Wanted {
    Contract(Box<Contract>),
    Nothing,
    /// The MergeTarget, or the namespace's labels, cannot be read.
    Unknown,
}

impl Wanted {
    pub fn of(catalog: &Catalog, merge_target: &MergeTarget, namespace: &str) -> Self {
        let spec = &merge_target.spec;
        if merge_target.metadata.deletion_timestamp.is_some() {
            return Self::Nothing;
        }
        if spec.undecodable.is_some() {
            return Self::Unknown;
        }
        match (spec.allowed_sources.namespaces().filter(|_| spec.publish_contract), catalog.namespaces.get(namespace)) {
            (Some(_), None) => Self::Unknown,
            (Some(allowed), Some(labels)) if allowed.matches(labels) => {
                Self::Contract(contract(catalog, merge_target, namespace, labels).into())
            }
            _ => Self::Nothing,
        }
    }
}

/// The names of the contracts that a MergeTarget should have, and of the ConfigMaps that may be old ones.
pub fn places<'a>(catalog: &'a Catalog, merge_target: &MergeTarget) -> impl Iterator<Item = Name> + use<'a> {
    let (name, spec) = (merge_target.name(), &merge_target.spec);
    let allowed = spec.allowed_sources.namespaces().filter(|_| spec.publish_contract);
    catalog.namespaces.iter().filter_map(move |(namespace, labels)| {
        let id = ObjectRef { kind: Kind::ConfigMap, name: name_in(namespace, &name) };
        (allowed.as_ref().is_some_and(|it| it.matches(labels)) || catalog.objects.contains_key(&id)).then_some(id.name)
    })
}

fn contract(catalog: &Catalog, merge_target: &MergeTarget, namespace: &str, labels: &LabelSet) -> Contract {
    let (name, spec) = (merge_target.name(), &merge_target.spec);
    let is_usable = |source: &&Arc<MergeSource>| {
        source.spec.undecodable.is_none()
            && source.namespace_selector().matches(labels)
            && catalog.refusal(source).or_else(|| catalog.prohibition(source)).is_none()
    };
    let (mut routes, mut data) = (Vec::new(), BTreeMap::new());
    for source in catalog.sources_of(&name).into_iter().filter(is_usable) {
        let pattern = source.target_key(&Name::new(namespace, "*"), &source.spec.source.data);
        let items: Vec<_> = if name::is_pattern(&pattern) {
            spec.data.iter().filter(|(item, _)| name::overlap(item, &pattern)).map(|(k, v)| (k.as_str(), v)).collect()
        } else {
            merge_target.settings(&pattern).into_iter().collect()
        };
        routes.extend((!items.is_empty()).then(|| route(source)));
        data.extend(items.into_iter().map(|(item, settings)| (item.to_owned(), published(settings, namespace))));
    }
    let quota = &spec.per_namespace;
    Contract {
        merge_target: name.to_string(),
        target: spec.target.clone(),
        target_kind: spec.target_kind,
        routes,
        data,
        quota: quota.limits(namespace).then(|| Quota { exempt_namespaces: Vec::new(), ..quota.clone() }),
        namespace_labels: labels.iter().map(|(key, value)| (key.into(), value.into())).collect(),
    }
}

fn route(source: &MergeSource) -> Route {
    let spec = &source.spec;
    Route {
        merge_source: source.name().to_string(),
        kind: spec.source.kind,
        labels: spec.selector.clone(),
        label_expressions: spec.selector_expressions.clone(),
        key: spec.source.data.clone(),
        target_key: spec.target.data.clone(),
        encrypted: spec.decryption.is_some(),
    }
}

/// Each field is named here, so that a new one is not published until somebody decides that it may be.
fn published(settings: &KeySettings, namespace: &str) -> KeySettings {
    let all = &settings.fragment;
    let mut fragment = FragmentChecks {
        action: all.action,
        description: all.description.clone(),
        example: all.example.replace(NAMESPACE, namespace),
        ..FragmentChecks::default()
    };
    if !check::exempts(all, namespace) {
        (fragment.max_bytes, fragment.json_schema, fragment.rules) =
            (all.max_bytes, all.json_schema.clone(), all.rules.clone());
    } else if settings.strategy == Strategy::Env {
        fragment.exempt_namespaces = vec![namespace.into()];
    }
    // Text before a part decides where in the whole value it lands, so the schema says nothing of the part alone.
    let is_framed = settings.strategy == Strategy::Concat && !(settings.init.is_empty() && settings.footer.is_empty());
    KeySettings {
        strategy: settings.strategy,
        dialect: settings.dialect,
        init: names_of_init(settings),
        paths: settings.paths.clone(),
        on_invalid: settings.on_invalid,
        json_schema: if is_framed { String::new() } else { settings.json_schema.clone() },
        rules: settings.rules.clone(),
        drop_expired: settings.drop_expired,
        fragment,
        ..KeySettings::default()
    }
}

/// The names that a fragment's `$NAME` may read, without their values.
fn names_of_init(settings: &KeySettings) -> String {
    if settings.strategy != Strategy::Env || settings.dialect == Some(Dialect::Literal) {
        return String::new();
    }
    let format = Format::of(settings);
    let entries = format.read(&settings.init.as_str().into()).unwrap_or_default().entries;
    let root = format.subject(&Vec::from_iter(&entries));
    root.iter().flat_map(Node::members).flat_map(|member| [&*member.key.text, "=\n"]).collect()
}
