//! A team never has more in the target than its quota, however it spells, splits and breaks its fragments.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cmmc_shared::api::Reason;
use fastrand::Rng;
use serde_json::json;

use crate::{
    generate::{pick, seeds},
    words::{FORMS, Form, Words, is_by, read},
    world::{World, id},
};

const MAX_BYTES: usize = 300;
const MAX_ENTRIES: usize = 6;
const FRAGMENTS: [&str; 4] = ["a/one", "a/two", "a/three", "b/one"];

/// Returns how many fragments the quota has rejected.
fn history(rng: &mut Rng, form: Form, log: &mut Vec<String>) -> usize {
    let (mut world, mut words) = (World::new(&form.settings()), Words::default());
    world.merge_targets["t"]["spec"]["perNamespace"] = json!({"maxBytes": MAX_BYTES, "maxEntries": MAX_ENTRIES});
    if rng.bool() {
        world.put("home/out", "k", &form.write(&[words.next("f")]));
    }
    let (mut given, mut rejected) = (FRAGMENTS.map(|_| Vec::<String>::new()), 0);
    for _ in 0..14 {
        let index = rng.usize(..FRAGMENTS.len());
        let (name, own) = (FRAGMENTS[index], &mut given[index]);
        // Often the same entries, in another spelling.
        if rng.bool() {
            own.retain(|_| rng.u8(..4) > 0);
            own.extend((0..rng.usize(..3)).map(|_| words.next(&name[..1])));
        }
        let spelled = own.iter().map(|word| (word.as_str(), pick(rng, &[0, 0, 0, 100, 230, 2000])));
        let text = form.write_with_spaces(spelled);
        let text = if rng.u8(..8) == 0 { format!("{text}[\n-----BEGIN \u{1}") } else { text };
        world.put(name, "k", &text);
        log.push(format!("{name} gives {text:?}"));
        match rng.u8(..10) {
            0 => drop(world.objects.remove(&id("home/out"))),
            1 => world.put("home/out", "k", ""),
            2 => world.lose_status(),
            _ => {}
        }

        let (plan, _) = world.reconcile("t");
        rejected += plan.problems().iter().filter(|problem| problem.reason == Reason::Quota).count();
        let value = world.value().unwrap_or_default();
        log.push(format!("=> {value:?}"));
        for team in ["a", "b"] {
            let lines = value.split_inclusive('\n').filter(|line| read(line).iter().any(|word| is_by(word, team)));
            assert!(lines.clone().count() <= MAX_ENTRIES, "{team} has too many entries");
            assert!(lines.map(str::len).sum::<usize>() <= MAX_BYTES, "{team} has too many bytes");
        }
        assert!(value.len() <= 2 * MAX_BYTES + form.write(&[words.next("f")]).len(), "the teams have too many bytes");
    }
    rejected
}

#[test]
fn no_team_has_more_than_its_quota() {
    for form in FORMS {
        let mut rejected = 0;
        for (seed, mut rng) in seeds(20) {
            let mut log = Vec::new();
            let result = catch_unwind(AssertUnwindSafe(|| history(&mut rng, form, &mut log)));
            rejected += result.unwrap_or_else(|_| panic!("{form:?}, seed {seed}:\n{}", log.join("\n")));
        }
        assert!(rejected > 0, "{form:?} never meets its quota");
    }
}
