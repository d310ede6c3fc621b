//! Whatever the order of a list, adopting it changes no byte, and later edits move nothing that they do not touch.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use crate::world::World;

const TEAMS: [&str; 3] = ["a", "b", "c"];

#[test]
fn adopted_entries_keep_their_places() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (strategy, lead) = [("Lines", ""), ("Yaml", "- ")][rng.usize(..2)];
        let text = |words: &[String]| words.iter().flat_map(|word| [lead, word, "\n"]).collect::<String>();
        let mut count = 0;
        let mut word = |author: &str| {
            count += 1;
            format!("{author}{count}")
        };
        let mut live: Vec<_> = (0..rng.usize(2..12)).map(|_| word(["a", "b", "c", "f"][rng.usize(..4)])).collect();
        live.push(word("f"));
        let mut world = World::new(&json!({"strategy": strategy}));
        world.put("home/out", "k", &text(&live));
        let of =
            |team: &str, words: &[String]| words.iter().filter(|it| it.starts_with(team)).cloned().collect::<Vec<_>>();
        let mut fragments = BTreeMap::from(TEAMS.map(|team| (team, of(team, &live))));
        fragments.iter().for_each(|(team, words)| world.put(team, "k", &text(words)));
        for team in TEAMS {
            world.adopt("t", &[team.into()]);
            if rng.bool() {
                world.reconcile("t");
            }
        }
        world.reconcile("t");
        assert_eq!(world.value(), Some(&*text(&live)), "seed {seed}");

        for _ in 0..6 {
            let team = TEAMS[rng.usize(..3)];
            let own = fragments.get_mut(team).unwrap();
            own.retain(|_| rng.u8(..4) > 0);
            own.insert(rng.usize(..=own.len()), word(team));
            world.put(team, "k", &text(own));
            world.reconcile("t");
            let next: Vec<_> = world.value().unwrap().lines().map(|line| line[lead.len()..].to_owned()).collect();
            assert_eq!(of(team, &next), *own, "seed {seed}");
            live.retain(|it| !it.starts_with(team) || own.contains(it));
            assert!(next.iter().filter(|it| live.contains(it)).eq(&live), "seed {seed}: {live:?} to {next:?}");
            live = next;
        }
    }
}
