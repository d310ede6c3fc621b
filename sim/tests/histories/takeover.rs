//! Keys that have content which the controller has not written.

use anyhow::ensure;
use cmmc_shared::api::OnInvalid;
use cmmc_sim::{
    api::Kind,
    format::{Format, OWNER},
    operations::{delete_merge_target, name_target, rewrite},
    plugin::adopt_all,
    route::Route,
    setting::{self, KEY, Setting},
    world::Fragment,
};
use serde_json::json;

use crate::script::{PLAIN, play, seconds};

#[test]
fn a_key_that_has_been_held_from_the_start_comes_back_with_its_base() {
    play(Setting { on_invalid: OnInvalid::Hold, ..PLAIN }, async |stage| {
        let base = stage.entry(OWNER, Kind::CONFIG_MAP);
        rewrite(stage, std::slice::from_ref(&base))?;
        stage.give("alice", Fragment::Invalid)?;
        stage.settle_for_good().await?;
        stage.world.named_target().lost_bases.insert(KEY, [base.clone()].into());
        stage.apply(&stage.target_key(), json!({"data": {KEY: null}}))?;
        stage.wait(seconds(60)).await?;
        stage.view().has(&base)
    });
}

#[test]
fn a_secret_under_concat_that_a_suspended_merge_target_has_seen_is_adopted_in_its_order() {
    let setting =
        Setting { format: Format::Concat, overwrites: true, target_kind: Kind::SECRET, has_accounts: true, ..PLAIN };
    play(setting, async |stage| {
        stage.settle().await?;
        let mut entries = stage.view().entries()?;
        entries.reverse();
        delete_merge_target(stage).await?;
        name_target(stage)?;
        rewrite(stage, &entries)?;
        let mut manifest = setting.merge_target(&stage.world.target);
        manifest["spec"]["suspend"] = json!(true);
        stage.world.is_suspended = true;
        stage.apply(&setting::merge_target(), manifest)?;
        stage.wait(seconds(5)).await?;
        ensure!(adopt_all(stage)?, "adopt hands nothing over");
        stage.world.named_target().adopted = entries;
        stage.settle().await
    });
}

#[test]
fn an_empty_list_in_the_key_of_a_pattern_does_not_shut_its_team_out() {
    play(Setting { format: Format::Json, routes: &[Route::Main, Route::Pattern], ..PLAIN }, async |stage| {
        stage.settle().await?;
        stage.apply(&stage.target_key(), json!({"data": {"east.policy.csv": r#"{"roles": []}"#}}))?;
        stage.give("frank", Fragment::Absent)?;
        stage.wait(seconds(5)).await?;
        stage.edit("frank")?;
        stage.settle().await
    });
}
