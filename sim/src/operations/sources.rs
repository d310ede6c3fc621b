//! What one team does to its own fragment.

use anyhow::Result;
use serde_json::json;

use super::TEAMS;
use crate::{
    api::{Key, Kind},
    journal::note,
    setting::{QUOTA, encode},
    stage::Stage,
    world::Fragment,
};

pub async fn edit(stage: &mut Stage) -> Result<()> {
    let name = stage.pick_team().name;
    stage.edit(name)?;
    stage.pause().await
}

pub async fn revoke(stage: &mut Stage) -> Result<()> {
    let name = stage.pick_team().name;
    let entries = stage.world.sources[name].due(stage.setting.on_invalid).unwrap_or_default();
    stage.give(name, Fragment::Valid(entries.into_iter().skip(1).collect()))?;
    stage.pause().await
}

pub async fn spoil(stage: &mut Stage) -> Result<()> {
    let name = stage.pick_team().name;
    stage.give(name, Fragment::Invalid)?;
    stage.pause().await
}

/// The fragment is valid, and must be treated as one that is not.
pub async fn exceed_quota(stage: &mut Stage) -> Result<()> {
    let name = stage.pick_team().name;
    let entry = stage.entry("greedy", stage.setting.source_kind) + &"x".repeat(QUOTA);
    stage.give_as(name, Fragment::Invalid, &[entry])?;
    stage.pause().await
}

pub async fn poison(stage: &mut Stage) -> Result<()> {
    let name = stage.pick_team().name;
    stage.poison(name)?;
    stage.pause().await
}

pub async fn delete_source(stage: &mut Stage) -> Result<()> {
    let name = stage.pick_team().name;
    stage.give(name, Fragment::Absent)?;
    stage.pause().await
}

/// In the same write, the source gets content that must never be merged. Other MergeSources still select the object.
pub async fn unlabel_source(stage: &mut Stage) -> Result<()> {
    let team = stage.pick_team();
    let setting = stage.setting;
    note("user", format_args!("{} loses its label", team.name));
    let text = setting.format.write([&stage.entry("unselected", setting.source_kind)]);
    stage.source(team.name).give(Fragment::Absent, setting.on_invalid);
    let object = stage.source_key(team.name);
    let mut fields = json!({"data": {team.route.source_key(): encode(setting.source_kind, &text)}});
    if stage.server.get(&object).is_some() {
        fields["metadata"] = json!({"labels": {stage.world.label_of(team.route): null}});
    }
    stage.apply(&object, fields)?;
    stage.pause().await
}

pub async fn unlabel_namespace(stage: &mut Stage) -> Result<()> {
    let (_, namespace) = TEAMS[0];
    let key = Key::new(Kind::NAMESPACE, "", namespace);
    note("user", format_args!("namespace {namespace} loses its label"));
    stage.apply(&key, json!({"metadata": {"labels": null}}))?;
    for source in stage.world.sources.values_mut().filter(|source| source.namespace == namespace) {
        source.deselect();
    }
    stage.pause().await?;
    note("user", format_args!("namespace {namespace} has its label again"));
    stage.apply(&key, json!({"metadata": {"labels": {"tenant": "yes"}}}))?;
    for source in stage.world.sources.values_mut().filter(|source| source.namespace == namespace) {
        source.select(stage.setting.on_invalid);
    }
    stage.pause().await
}
