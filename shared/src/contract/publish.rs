//! Which contracts there should be, and what each says.

use std::{collections::BTreeMap, sync::Arc};

use super::{Contract, NAMESPACE, Route, name_in};
use crate::{
    api::{
        Dialect, FragmentChecks, KeySettings, Kind, LabelSet, MergeSource, MergeTarget, Name, ObjectRef, Quota,
        Selector, Strategy, Validator, name,
    },
    check,
    format::{Format, document::Node},
    select::{self, Catalog},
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
        if merge_target.metadata.deletion_timestamp.is_some() {
            return Self::Nothing;
        }
        if merge_target.spec.undecodable.is_some() {
            return Self::Unknown;
        }
        let Some(audience) = audience(merge_target) else { return Self::Nothing };
        match catalog.namespaces.get(namespace) {
            None => Self::Unknown,
            Some(labels) if audience.matches(labels) => {
                Self::Contract(contract(catalog, merge_target, namespace, labels).into())
            }
            Some(_) => Self::Nothing,
        }
    }
}

/// Selects the namespaces that get a contract. None if the MergeTarget publishes none.
fn audience(merge_target: &MergeTarget) -> Option<Selector> {
    if merge_target.spec.publish_contract { merge_target.spec.allowed_sources.namespaces() } else { None }
}

/// The names of the contracts that a MergeTarget should have, and of the ConfigMaps that may be old ones.
pub fn places<'a>(catalog: &'a Catalog, merge_target: &MergeTarget) -> impl Iterator<Item = Name> + use<'a> {
    let name = merge_target.name();
    let audience = audience(merge_target);
    catalog.namespaces.iter().filter_map(move |(namespace, labels)| {
        let id = ObjectRef { kind: Kind::ConfigMap, name: name_in(namespace, &name) };
        let is_wanted = audience.as_ref().is_some_and(|audience| audience.matches(labels));
        (is_wanted || catalog.objects.contains_key(&id)).then_some(id.name)
    })
}

fn contract(catalog: &Catalog, merge_target: &MergeTarget, namespace: &str, labels: &LabelSet) -> Contract {
    let name = merge_target.name();
    let spec = &merge_target.spec;
    let is_usable = |source: &&Arc<MergeSource>| {
        source.spec.undecodable.is_none()
            && source.namespace_selector().matches(labels)
            && select::not_allowed(catalog, source).or_else(|| select::forbidden(catalog, source)).is_none()
    };
    let mut routes = Vec::new();
    let mut data = BTreeMap::new();
    for source in catalog.sources_of(&name).into_iter().filter(is_usable) {
        let pattern = source.target_key(&Name::new(namespace, "*"), &source.spec.source.data);
        let items: Vec<_> = if name::is_pattern(&pattern) {
            spec.data.iter().filter(|(item, _)| name::overlap(item, &pattern)).map(|(k, v)| (k.as_str(), v)).collect()
        } else {
            merge_target.settings(&pattern).into_iter().collect()
        };
        if !items.is_empty() {
            routes.push(Route::of(source));
        }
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
        validator: spec.validator.as_ref().map(|validator| Validator {
            image: validator.image.clone(),
            command: validator.command.clone(),
            ..Validator::default()
        }),
        namespace_labels: labels.iter().map(|(key, value)| (key.into(), value.into())).collect(),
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
        fragment.max_bytes = all.max_bytes;
        fragment.json_schema.clone_from(&all.json_schema);
        fragment.rules.clone_from(&all.rules);
    } else if settings.strategy == Strategy::Env {
        fragment.exempt_namespaces = vec![namespace.into()];
    }
    // `init` and `footer` decide where a fragment lands in the value, so the schema cannot judge it alone.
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
        fragment: Box::new(fragment),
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
