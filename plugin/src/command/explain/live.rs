//! A live object: from a fresh plan, or from its annotation and Events where the user may not read the plan's inputs.

use std::collections::{BTreeMap, BTreeSet};

use cmmc_shared::{
    api::{KeyStatus, Kind, Name, Object, ObjectRef, State, annotation, name::distance},
    report::{Note, Place},
    select::Head,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    Model,
    answer::{Answer, Verdict},
    files::is_open,
};
use crate::{
    connect::{Cluster, Query, Resource},
    error::{Error, Result},
    load::{self, cluster::metadata},
    output::Finding,
};

pub async fn explain(cluster: &Cluster, kind: Kind, typed: &str) -> Result<Model> {
    let name = Name::parse(typed, &cluster.namespace)
        .map_err(|error| Error::new(error.to_string(), "name a ConfigMap or secret/NAME, or a file with -f"))?;
    let id = ObjectRef { kind, name };
    let Some(found) = cluster.get(Resource::Objects(id.kind), &id.name).await? else {
        let error = Error::new(
            format!("{} {} does not exist", id.kind, id.name),
            "name its namespace with -n, or a file with -f",
        );
        return Err(
            error.suggest(&id.name.name, neighbours(cluster, &id).await?.into_iter().filter_map(|meta| meta.name))
        );
    };
    let object = load::cluster::decode_object(id.kind, found)?;
    let mut world = load::cluster::resources_near(cluster, &[], [id.name.namespace.to_string()].into()).await?;
    world.insert(object.clone());
    let (catalog, labels) = (&world.catalog, Head::of(&object.metadata).labels);
    let selecting = catalog.active_sources().filter(|each| catalog.selects(each, &id, &labels) == Some(true));
    let names: BTreeSet<_> = selecting.filter_map(|each| each.merge_target().ok()).collect();
    let mut chosen: Vec<_> = names.iter().filter_map(|name| catalog.merge_targets.get(name).cloned()).collect();
    load::cluster::read_objects(cluster, &mut world, &chosen).await?;
    world.leave_out_unwatched(cluster, &names.iter().cloned().collect::<Vec<_>>()).await?;
    chosen.retain(|each| world.is_watched(&each.name()));

    let plans = chosen.iter().map(|each| (each.name(), world.plan(each)));
    let plans: BTreeMap<_, _> = plans.filter(|(_, plan)| load::is_complete(plan)).collect();
    let mut answer = Answer::new(&world, &plans, &object, None);
    let mut warnings = Vec::new();
    if world.is_watched(&id.name) && (plans.len() < chosen.len() || is_open(&world, &object)) {
        let note = Note::parse(object.annotation(annotation::STATUS).unwrap_or_default());
        for place in note.0 {
            if let Some(name) = Name::parse(&place.merge_target, "").ok().filter(|name| !plans.contains_key(name)) {
                recall(&mut answer, &object, &name, place);
            }
        }
        answer.conclude(&world, &object, answer.places.is_empty());
        if answer.verdict == Verdict::Unknown {
            infer(cluster, &object, !names.is_empty(), &mut answer).await?;
        }
        let is_abroad = |name: &Name| world.catalog.merge_targets.get(name).is_some_and(|it| it.is_remote());
        let cause = if cluster.abroad.is_none() && names.iter().any(is_abroad) {
            "a target in another cluster is not read without --target-context"
        } else {
            "you may not read all that decides this"
        };
        warnings.push(format!("{cause}, so it is what the controller last recorded"));
    } else {
        answer.conclude(&world, &object, false);
        warnings.clone_from(&world.warnings);
    }
    let statuses =
        chosen.iter().filter(|each| plans.contains_key(&each.name())).filter_map(|each| each.status.as_ref());
    if statuses.flat_map(|status| status.data.values()).any(KeyStatus::is_from_go) {
        warnings.push("the Go controller runs here; this is how it would stand after an upgrade".into());
    }
    Ok(Model { items: vec![answer], problems: Vec::new(), warnings })
}

/// The kind and the name in `NAME`, `KIND/NAME` or `KIND NAME`.
pub fn split<'a>(first: &'a str, second: Option<&'a str>) -> Result<(Kind, &'a str)> {
    let (kind, name) = second.map(|name| (first, name)).or(first.split_once('/')).unwrap_or_default();
    let elsewhere = |hint: String| Err(Error::new("`explain` is for a ConfigMap or a Secret", hint));
    match kind.to_lowercase().as_str() {
        "configmap" | "configmaps" | "cm" => Ok((Kind::ConfigMap, name)),
        "secret" | "secrets" => Ok((Kind::Secret, name)),
        "mergetarget" | "mergetargets" => elsewhere(format!("for a MergeTarget, run `kubectl cmmc status {name}`")),
        "mergesource" | "mergesources" => {
            elsewhere("`kubectl cmmc status NAME` shows a MergeTarget with its MergeSources; -A lists the names".into())
        }
        _ if second.is_some() => elsewhere("name one object, as NAME, configmap NAME or secret NAME".into()),
        _ => Ok((Kind::ConfigMap, first)),
    }
}

/// Adds a place from the controller's note.
fn recall(answer: &mut Answer, object: &Object, merge_target: &Name, place: Place) {
    let verdict = place.verdict(object.id());
    answer.add(merge_target, &verdict, object, None);
    answer.is_recalled = true;
    if verdict.state == State::NoKey && answer.near_misses.is_empty() {
        let (key, id) = (&verdict.source_key, object.id());
        let is_near = |own: &&String| distance(own, key) <= 2;
        if let Some(own) = object.data.keys().find(is_near) {
            let message = format!("{merge_target} takes the key {key}, and this has {own}");
            answer.near_misses.push(Finding::of_object(&id, "Key", message, &format!("rename {own} to {key}")));
        }
    }
}

/// The verdict on an object with no note, from what else its own namespace shows.
async fn infer(cluster: &Cluster, object: &Object, is_selected: bool, answer: &mut Answer) -> Result<()> {
    let id = object.id();
    let fields = format!("involvedObject.uid={},type=Warning", object.metadata.uid.as_deref().unwrap_or_default());
    let query = Query { namespace: Some(&id.name.namespace), fields: Some(&fields), ..Query::default() };
    let events = cluster.list_if_allowed(Resource::Events, query).await?.unwrap_or_default();
    let latest = events.iter().max_by_key(|event| event["lastTimestamp"].as_str().or(event["eventTime"].as_str()));
    let warning = latest.and_then(|event| event["message"].as_str().map(str::to_owned));
    answer
        .notes
        .extend(warning.map(|message| format!("its latest warning Event, which may be out of date: {message}")));

    if let Some(watcher) = object.annotation(annotation::WATCHED_BY).or(is_selected.then_some("a MergeSource")) {
        answer.verdict = Verdict::Selected;
        answer.message = format!("It is selected by {watcher}, and no controller has noted its state.");
        return Ok(());
    }
    answer.verdict = Verdict::Unselected;
    answer.message = "It has no status annotation, so no MergeSource selects it, or none has yet.".into();
    let is_merged = |meta: &&ObjectMeta| Head::of(meta).own_annotations().watched_by.is_some();
    let neighbours = neighbours(cluster, &id).await?;
    let example =
        neighbours.iter().filter(is_merged).find_map(|meta| Some((meta.name.as_ref()?, meta.labels.as_ref()?)));
    let list = |labels: &BTreeMap<String, String>| {
        labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    };
    if answer.near_misses.is_empty() {
        let own = object.metadata.labels.as_ref().map_or("no labels".into(), list);
        let other = example.map(|(name, labels)| format!("; {name}, which is selected, has {}", list(labels)));
        let message = format!("it has {own}{}", other.unwrap_or_default());
        let remedy = "ask the MergeSource's owner which labels it wants on the object and its namespace";
        answer.near_misses.push(Finding::of_object(&id, "Label", message, remedy));
    }
    Ok(())
}

/// The objects of the same kind and namespace.
async fn neighbours(cluster: &Cluster, id: &ObjectRef) -> Result<Vec<ObjectMeta>> {
    let query = Query { namespace: Some(&id.name.namespace), metadata_only: true, ..Query::default() };
    Ok(cluster.list_if_allowed(Resource::Objects(id.kind), query).await?.iter().flatten().map(metadata).collect())
}
