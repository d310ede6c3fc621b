//! What the revisions have, and what `undo` makes of them.

use anyhow::{Context as _, ensure};
use cmmc_shared::{
    api::Name,
    history::{UndoError, UndoScope},
};
use cmmc_sim::{
    format::{Format, author},
    history::{come_to_rest, run_script},
    operations::rewrite,
    route::Route,
    setting::Setting,
};

use crate::script::{PLAIN, play, seconds};

/// The object `east/alice` has the fragments of alice and of dave.
#[test]
fn undo_refuses_if_the_last_change_of_an_object_is_lost_and_the_one_before_was_in_another_key() {
    play(Setting { routes: &[Route::Main, Route::SecondKey], ..PLAIN }, async |stage| {
        stage.settle_for_good().await?;
        stage.edit("dave")?;
        stage.settle_for_good().await?;
        stage.edit("alice")?;
        stage.wait(seconds(1) / 2).await?;
        stage.replicas[0].kill();
        stage.settle_for_good().await?;

        let target = stage.view().target()?.context("there is no target")?;
        let answer = stage.view().history()?.undo(&UndoScope::LastChangeOf(Name::new("east", "alice")), &target, &[]);
        ensure!(answer == Err(UndoError::Unrecorded), "undo answers {answer:?}");
        Ok(())
    });
}

/// The other writer's JSON is one line with the whole base, which no revision has room for.
#[test]
fn an_undone_edit_that_is_too_large_for_a_revision_leaves_the_entries_of_the_sources_in_it() {
    let outcome = run_script(0, Setting { format: Format::Json, has_large_base: true, ..PLAIN }, async |stage| {
        stage.settle_for_good().await?;
        let mut entries = stage.view().entries()?;
        entries.retain(|entry| author(entry) != "bob");
        rewrite(stage, &entries)?;
        stage.edit("alice")?;
        stage.settle().await?;
        come_to_rest(stage).await
    });
    assert_eq!(outcome.failure, None);
}
