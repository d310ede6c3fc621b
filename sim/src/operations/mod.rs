//! What users do. Each operation changes the cluster, and records in the world what it has changed.

mod adoption;
mod applier;
mod other_writers;
mod resources;
mod sources;
mod two_teams;

use adoption::{adopt, move_in};
use applier::apply_manifest;
use cmmc_shared::api::OnInvalid;
pub use other_writers::rewrite;
use other_writers::{
    delete_key, delete_target, remove_as_another, remove_ledger, rival, spoil_contract, write_as_another,
};
use resources::{
    change_selector, drop_key, recreate_merge_source, recreate_merge_target, renew_token, retarget, suspend,
    wipe_status,
};
pub use resources::{change_target, create_merge_target, delete_merge_target, move_selector, name_target};
use sources::{delete_source, edit, exceed_quota, poison, revoke, spoil, unlabel_namespace, unlabel_source};
use two_teams::{conflict_of_newcomers, conflict_with_an_owner, give_alike, move_entry};

use crate::{
    format::Format,
    route::ALL_TEAMS,
    setting::HOME,
    step::{Step, steps},
};

pub const OPERATIONS: &[Step] = steps![
    edit: 8,
    revoke: 3,
    spoil: 4,
    poison: 16 if |setting| setting.has_validator,
    exceed_quota: 6 if |setting| setting.has_quota && setting.on_invalid != OnInvalid::Hold,
    delete_source: 3,
    unlabel_source: 2,
    unlabel_namespace: 1 if |setting| !setting.is_confined,
    change_selector: 2,
    recreate_merge_source: 1,
    move_entry: 5 if |setting| setting.format != Format::Concat,
    give_alike: 1 if |setting| setting.format != Format::Concat,
    conflict_with_an_owner: 2 if |setting| setting.format.has_slots(),
    conflict_of_newcomers: 1 if |setting| setting.format.has_slots(),
    write_as_another: 4,
    apply_manifest: 6 if |setting| !setting.overwrites && !setting.is_remote && !setting.has_large_base,
    remove_as_another: 2 if |setting| setting.format != Format::Concat,
    delete_target: 1 if |setting| setting.has_backups(),
    delete_key: 1 if |setting| setting.has_backups(),
    drop_key: 3 if |setting| setting.keys().len() > 1,
    remove_ledger: 1 if |setting| !setting.has_large_base,
    spoil_contract: 6 if |setting| setting.has_contracts(),
    wipe_status: 2,
    retarget: 2,
    rival: 1 if |setting| !setting.is_remote,
    renew_token: 4 if |setting| setting.is_remote,
    suspend: 1,
    recreate_merge_target: 1,
    adopt: 4 if |setting| !setting.overwrites,
    move_in: 1,
];

/// The two teams that every history has, with their namespaces.
pub const TEAMS: [(&str, &str); 2] =
    [(ALL_TEAMS[0].name, ALL_TEAMS[0].namespace), (ALL_TEAMS[1].name, ALL_TEAMS[1].namespace)];
/// The sources that an entry moves between. They stay valid and selected, so that the entry is never revoked.
pub const CARRIERS: [(&str, &str); 2] = [("left", HOME), ("right", "west")];
