//! A Secret as the target: its metadata tells nothing of its data, and its base is saved nowhere.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use cmmc_shared::{
    api::{Kind, MergeTargetStatus, Object, ObjectRef, Reason, SALT_KEY, State, annotation},
    tools::blame::blame,
};
use serde_json::json;

use crate::{
    ledger::{VERSION_1, VERSION_2, merged},
    world::{World, id, texts},
};

fn secret_id() -> ObjectRef {
    ObjectRef { kind: Kind::Secret, ..id("home/out") }
}

/// The same world with its target, if it has one, as a Secret.
fn in_a_secret(mut world: World) -> World {
    if let Some(target) = world.objects.remove(&id("home/out")) {
        world.objects.insert(secret_id(), Object { kind: Kind::Secret, ..(*target).clone() }.into());
    }
    world.merge_targets["t"]["spec"]["targetKind"] = "Secret".into();
    world.merge_targets["t"]["spec"]["serviceAccountName"] = "writer".into();
    world.merge_targets["t"]["metadata"]["uid"] = "first".into();
    world.lose_status();
    world
}

/// A Secret with `base` in key `k`, into which team `a` has merged `p: 1`.
fn with_base(base: &str) -> World {
    let mut world = World::new(&json!({"strategy": "Yaml"}));
    world.put("home/out", "k", base);
    world.put("a", "k", "p: 1");
    let mut world = in_a_secret(world);
    world.reconcile("t");
    world
}

fn secret(world: &mut World) -> &mut Object {
    Arc::make_mut(world.objects.get_mut(&secret_id()).unwrap())
}

fn annotations(world: &mut World) -> &mut BTreeMap<String, String> {
    secret(world).metadata.annotations.as_mut().unwrap()
}

fn data(world: &World) -> BTreeMap<String, String> {
    texts(Some(&world.objects[&secret_id()]))
}

#[test]
fn an_earlier_ledger_changes_no_data_and_is_encrypted_with_the_next_change() {
    for earlier in [VERSION_1, VERSION_2] {
        let mut world = in_a_secret(merged());
        annotations(&mut world).insert(annotation::LEDGER.into(), earlier.into());
        let before = secret(&mut world).clone();
        let (_, status) = world.reconcile("t");
        assert_eq!((&*secret(&mut world), status.ledger), (&before, None));

        world.put("a", "lines", "q");
        let (_, status) = world.reconcile("t");
        assert_eq!(data(&world)["lines"], "first\nq\nlast\n");
        assert_eq!(data(&world)[SALT_KEY].len(), 64);
        assert_eq!(status.ledger.as_ref(), annotations(&mut world).get(annotation::LEDGER));

        world.objects.remove(&id("a"));
        world.delete_merge_target("t");
        world.reconcile("t");
        assert_eq!(data(&world), [("concat".into(), "base".into())].into());
    }
}

/// Someone with the metadata builds the Secret that they suspect, and asks cmmc whose its entries are.
#[test]
fn metadata_alone_confirms_no_guess() {
    let mut world = with_base("");
    let is_confirmed = |world: &World| blame(&world.snapshot("t"), None, &[]).unwrap()[0].is_recorded;
    world.seed = [9; 32];
    assert!(is_confirmed(&world));
    secret(&mut world).data.remove(SALT_KEY);
    assert!(!is_confirmed(&world));
}

#[test]
fn two_secrets_with_the_same_data_share_nothing_of_their_ledgers() {
    let [first, second] = [1, 2].map(|seed| {
        let mut world = in_a_secret(merged());
        world.objects.remove(&secret_id());
        world.seed = [seed; 32];
        world.reconcile("t");
        BASE64_STANDARD_NO_PAD.decode(&annotations(&mut world)[annotation::LEDGER][2..]).unwrap()
    });
    assert!(first.len() > 300 && first.windows(4).all(|own| second.windows(4).all(|other| own != other)));
}

#[test]
fn a_secret_that_loses_its_ledger_or_its_salt_keeps_its_owners() {
    let mut world = with_base("f: 1\n");
    world.seed = [9; 32];
    annotations(&mut world).remove(annotation::LEDGER);
    world.put("a", "k", "q: 1");
    world.reconcile("t");
    assert_eq!(data(&world)["k"], "f: 1\nq: 1\n");

    secret(&mut world).data.remove(SALT_KEY);
    world.reconcile("t");
    world.put("a", "k", "r: 1");
    world.reconcile("t");
    assert_eq!(data(&world)["k"], "f: 1\nr: 1\n");
    assert!(data(&world).contains_key(SALT_KEY));
}

#[test]
fn no_fragment_reaches_the_salt() {
    let mut world = with_base("");
    let salt = data(&world)[SALT_KEY].clone();
    world.merge_targets["t"]["spec"]["data"]["*"] = json!({"strategy": "Lines"});
    world.merge_sources["s"]["spec"]["target"]["data"] = SALT_KEY.into();
    let (plan, _) = world.reconcile("t");
    assert_eq!(plan.problems()[0].reason, Reason::UnknownKey);
    assert_eq!(data(&world)[SALT_KEY], salt);
}

#[test]
fn the_owner_is_told_of_a_lost_base_until_it_is_back() {
    let warnings = |status: MergeTargetStatus| status.warnings.iter().map(|it| it.reason).collect::<Vec<_>>();
    let mut world = with_base("f: 1\n");
    secret(&mut world).data.remove("k");
    let (plan, status) = world.reconcile("t");
    assert_eq!(data(&world)["k"], "p: 1\n");
    assert_eq!(
        (plan.keys["k"].loss.as_ref().unwrap().reason, warnings(status)),
        (Reason::BaseLost, vec![Reason::BaseLost])
    );
    secret(&mut world).data.insert("k".into(), "f: 1\np: 1\n".into());
    assert_eq!(warnings(world.reconcile("t").1), []);

    world.objects.remove(&secret_id());
    world.seed = [9; 32];
    assert_eq!(warnings(world.reconcile("t").1), [Reason::BaseLost]);
    world.merge_targets["t"]["metadata"]["generation"] = 2.into();
    assert_eq!(warnings(world.reconcile("t").1), []);
    world.objects.remove(&secret_id());
    assert_eq!(warnings(world.reconcile("t").1), []);
}

#[test]
fn a_contested_entry_stays_its_owners_when_the_secret_is_deleted() {
    let mut world = in_a_secret(World::new(&json!({"strategy": "Yaml"})));
    for (team, text) in [("b", "x: 1"), ("a", "x: 2")] {
        world.put(team, "k", text);
        world.reconcile("t");
    }
    world.objects.remove(&secret_id());
    world.seed = [9; 32];
    world.reconcile("t");
    assert_eq!(data(&world)["k"], "x: 1\n");
}

#[test]
fn a_held_key_keeps_the_owner_of_a_missing_entry() {
    let settings = json!({"strategy": "Yaml"});
    let mut world = World::new(&settings);
    world.put("b", "k", "p: 1\nq: 1");
    world.reconcile("t");
    let mut world = in_a_secret(world);
    secret(&mut world).data.insert("k".into(), "q: 1\n".into());
    world.configure(&json!({"strategy": "Yaml", "jsonSchema": "["}));
    world.reconcile("t");
    assert_eq!(data(&world)["k"], "q: 1\n");

    world.put("a", "k", "p: 2");
    world.put("b", "k", "p: 1");
    world.configure(&settings);
    let (plan, _) = world.reconcile("t");
    assert_eq!(plan.verdicts.iter().map(|it| it.state).collect::<Vec<_>>(), [State::Rejected, State::Merged]);
    assert_eq!(data(&world)["k"], "p: 1\n");
}

#[test]
fn an_entry_is_put_right_and_a_shadowed_one_remembered() {
    let mut world = with_base("f: 1\n");
    world.put("a", "k", "f: 1\np: 1");
    world.reconcile("t");
    secret(&mut world).data.insert("k".into(), "f: 1\np: 2\n".into());
    world.put("a", "k", "p: 1");
    let (plan, _) = world.reconcile("t");
    assert_eq!(data(&world)["k"], "f: 1\np: 1\n");
    assert_eq!(plan.verdicts[0].warnings[0].reason, Reason::Foreign);
}
