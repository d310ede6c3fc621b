//! Before a source leaves, the controller waits for its watches to catch up. That must not hold other teams up.

use cmmc_sim::{route::Route, setting::Setting, trials::deletions_starve_no_edit};

use crate::script::{CONFINED, play};

#[test]
fn deletions_starve_no_edit_among_several_merge_sources_and_namespaces() {
    play(Setting { routes: &Route::ALL, ..CONFINED }, deletions_starve_no_edit);
}
