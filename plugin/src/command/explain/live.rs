//! Explains a live object from a fresh plan. If the user may not read the plan's inputs, the answer comes from the
//! object's annotation and Events.

use std::collections::{BTreeMap, BTreeSet};

use cmmc_shared::{
    api::{KeyStatus, Kind, Name, Object, ObjectRef, State, annotation, name::distance},
    report::{Note, NoteItem},
    select::Head,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    ExplainReport,
    answer::{Answer, ObjectVerdict, may_be_selected},
};
use crate::{
    connect::{Cluster, Query, Resource},
    error::{Error, Result},
    load::{self, resources},
    output::{self, Finding},
};

pub async fn explain(cluster: &Cluster, kind: Kind, typed: &str) -> Result<ExplainReport> {
    let name = Name::parse(typed, &cluster.namespace)
        .map_err(|error| Error::new(error.to_string(), "name a ConfigMap or secret/NAME, or a file with -f"))?;
    let id = ObjectRef { kind, name };
    let Some(object) = resources::object(cluster, &id).await? else {
        let error = Error::new(
            format!("{} {} does not exist", id.kind, id.name),
            "name its namespace with -n, or a file with -f",
        );
        let neighbours = resources::heads_in(cluster, id.kind, &id.name.namespace).await?;
        return Err(error.suggest(&id.name.name, neighbours.into_iter().filter_map(|meta| meta.name)));
    };
    let mut inputs = load::cluster::resources(cluster, &[], [id.name.namespace.to_string()].into()).await?;
    inputs.insert(object.clone());
    let catalog = &inputs.catalog;
    let labels = Head::of(&object.metadata).labels;
    let selecting = catalog.active_sources().filter(|source| catalog.selects(source, &id, &labels) == Some(true));
    let names: BTreeSet<_> = selecting.filter_map(|source| source.merge_target().ok()).collect();
    let mut chosen: Vec<_> = names.iter().filter_map(|name| catalog.merge_targets.get(name).cloned()).collect();
    load::cluster::read_objects(cluster, &mut inputs, &chosen).await?;
    load::unwatched::leave_out(cluster, &mut inputs, &names.iter().cloned().collect::<Vec<_>>()).await?;
    chosen.retain(|merge_target| inputs.is_watched(&merge_target.name()));

    let plans = chosen.iter().map(|merge_target| (merge_target.name(), inputs.plan(merge_target)));
    let plans: BTreeMap<_, _> = plans.filter(|(_, plan)| load::is_complete(plan)).collect();
    let mut answer = Answer::new(&inputs, &plans, &object, None);
    let mut warnings = Vec::new();
    if inputs.is_watched(&id.name) && (plans.len() < chosen.len() || may_be_selected(&inputs, &object)) {
        let note = Note::parse(object.annotation(annotation::STATUS).unwrap_or_default());
        let mut is_outdated = false;
        for place in note.0 {
            match Name::parse(&place.merge_target, "").ok().filter(|name| !plans.contains_key(name)) {
                Some(name) if place.is_about(&object) => add_from_annotation(&mut answer, &object, &name, place),
                Some(_) => is_outdated = true,
                None => {}
            }
        }
        answer.conclude(&inputs, &object, answer.destinations.is_empty());
        if is_outdated && answer.verdict != ObjectVerdict::Rejected {
            answer.verdict = ObjectVerdict::Unknown;
            answer.awaits_the_controller = true;
            answer.message = "It has changed since the controller last judged it.".into();
        } else if answer.verdict == ObjectVerdict::Unknown {
            answer.awaits_the_controller = true;
            let watcher = object.annotation(annotation::WATCHED_BY).or((!names.is_empty()).then_some("a MergeSource"));
            infer(cluster, &object, watcher, &mut answer).await?;
        }
        let is_remote = |name: &Name| inputs.catalog.merge_targets.get(name).is_some_and(|found| found.is_remote());
        let cause = if cluster.of_targets.is_none() && names.iter().any(is_remote) {
            "a target in another cluster is not read without --target-context"
        } else {
            "you may not read all of the objects that decide this"
        };
        warnings.push(format!("{cause}, so this is the controller's last verdict"));
    } else {
        answer.conclude(&inputs, &object, false);
        warnings.clone_from(&inputs.warnings);
    }
    if answer.verdict == ObjectVerdict::Pending {
        for merge_target in &chosen {
            if let Some(ready) = resources::validator_wait(merge_target) {
                answer.notes.push(format!("{}: {}", merge_target.name(), ready.message));
            }
        }
    }
    let statuses = chosen
        .iter()
        .filter(|merge_target| plans.contains_key(&merge_target.name()))
        .filter_map(|merge_target| merge_target.status.as_ref());
    if statuses.flat_map(|status| status.data.values()).any(KeyStatus::is_from_go) {
        warnings.push("the Go controller runs here; this is what its state would be after an upgrade".into());
    }
    Ok(ExplainReport { items: vec![answer], problems: Vec::new(), warnings })
}

/// The kind and the name in `NAME`, `KIND/NAME` or `KIND NAME`.
pub fn parse_object<'a>(first: &'a str, second: Option<&'a str>) -> Result<(Kind, &'a str)> {
    let (kind, name) = second.map(|name| (first, name)).or(first.split_once('/')).unwrap_or_default();
    let refuse = |hint: String| Err(Error::new("`explain` is for a ConfigMap or a Secret", hint));
    match kind.to_lowercase().as_str() {
        "configmap" | "configmaps" | "cm" => Ok((Kind::ConfigMap, name)),
        "secret" | "secrets" => Ok((Kind::Secret, name)),
        "mergetarget" | "mergetargets" => refuse(format!("for a MergeTarget, run `kubectl cmmc status {name}`")),
        "mergesource" | "mergesources" => {
            refuse("`kubectl cmmc status NAME` shows a MergeTarget with its MergeSources; -A lists the names".into())
        }
        _ if second.is_some() => refuse("name one object, as NAME, configmap NAME or secret NAME".into()),
        _ => Ok((Kind::ConfigMap, first)),
    }
}

/// Adds what the controller's annotation says about one fragment.
fn add_from_annotation(answer: &mut Answer, object: &Object, merge_target: &Name, place: NoteItem) {
    let verdict = place.verdict(object.id());
    answer.add(merge_target, &verdict, object, None);
    if verdict.state == State::NoKey && answer.near_misses.is_empty() {
        let key = &verdict.source_key;
        if let Some(own) = object.data.keys().find(|own| distance(own, key) <= 2) {
            let message = format!("{merge_target} takes the key {key}, and this has {own}");
            answer.near_misses.push(Finding::of_object(
                &object.id(),
                "Key",
                message,
                &format!("rename {own} to {key}"),
            ));
        }
    }
}

/// Judges an object that has no status annotation, by what else its own namespace shows. `watcher` is what selects it,
/// if anything is known to.
async fn infer(cluster: &Cluster, object: &Object, watcher: Option<&str>, answer: &mut Answer) -> Result<()> {
    let id = object.id();
    let fields = format!("involvedObject.uid={},type=Warning", object.metadata.uid.as_deref().unwrap_or_default());
    let query = Query { namespace: Some(&id.name.namespace), fields: Some(&fields), ..Query::default() };
    let events = cluster.list_if_allowed(Resource::Events, query).await?.unwrap_or_default();
    let latest = events.iter().max_by_key(|event| event["lastTimestamp"].as_str().or(event["eventTime"].as_str()));
    if let Some(message) = latest.and_then(|event| event["message"].as_str()) {
        answer.notes.push(format!("its latest warning Event, which may be out of date: {message}"));
    }

    if let Some(watcher) = watcher {
        answer.verdict = ObjectVerdict::Selected;
        answer.message = format!("It is selected by {watcher}, and no controller has noted its state.");
        return Ok(());
    }
    answer.verdict = ObjectVerdict::Unselected;
    answer.message = "It has no status annotation, so no MergeSource selects it, or none has yet.".into();
    let is_selected = |meta: &&ObjectMeta| Head::of(meta).own_annotations().watched_by.is_some();
    let neighbours = resources::heads_in(cluster, id.kind, &id.name.namespace).await?;
    let example =
        neighbours.iter().filter(is_selected).find_map(|meta| Some((meta.name.as_ref()?, meta.labels.as_ref()?)));
    if answer.near_misses.is_empty() {
        let own = object.metadata.labels.as_ref().map_or("no labels".into(), output::labels);
        let other =
            example.map(|(name, labels)| format!("; {name}, which is selected, has {}", output::labels(labels)));
        let message = format!("it has {own}{}", other.unwrap_or_default());
        let remedy = "ask the MergeSource's owner which labels it wants on the object and its namespace";
        answer.near_misses.push(Finding::of_object(&id, "Label", message, remedy));
    }
    Ok(())
}
