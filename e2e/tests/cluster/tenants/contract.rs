//! Contracts that are written as the MergeTarget's service account.

use cmmc_e2e::eventually_eq;

use super::{ACCOUNT, locked_down};

#[test]
fn a_contract_needs_the_accounts_rights_and_merging_does_not_wait_for_it() {
    let fixture = locked_down();
    fixture.grant_target();
    let team = fixture.give("a", "- a\n");
    fixture.allow(&team, true);
    fixture.grant(ACCOUNT, &team, &["get"]);
    fixture.publish();
    fixture.await_value("- a\n");
    fixture.await_ready();
    let message = fixture.await_event(&fixture.platform, "auth", "ContractFailed");
    assert!(message.contains(&team) && message.contains(&format!("{}:{ACCOUNT}", fixture.platform)), "{message}");
    assert_eq!(fixture.contract(&team), None);
    let check = fixture.plane.cmmc(&["check", "--timeout=0s", "-o=json"]).stdout;
    assert!(check.contains(&format!("namespace {team} has no contract of {}/auth", fixture.platform)), "{check}");

    fixture.grant(ACCOUNT, &team, &["get", "update", "delete", "create"]);
    eventually_eq("the contract", || fixture.contract(&team).is_some(), true);
}
