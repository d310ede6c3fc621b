//! Entries that stay keep their order: through edits and their undoing, other writers' edits, and whatever is lost.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use cmmc_shared::api::annotation;
use fastrand::Rng;

use crate::{
    generate::{pick, seeds},
    words::{FORMS, Form, Words, is_by, read},
    world::{World, id},
};

const TEAMS: [&str; 3] = ["a", "b", "c"];
/// The author of the base.
const OTHER: &str = "f";

struct History {
    rng: Rng,
    form: Form,
    keeps_foreign: bool,
    world: World,
    words: Words,
    fragments: BTreeMap<&'static str, Vec<String>>,
    /// The words of the value, as it last was.
    live: Vec<String>,
    log: Vec<String>,
}

fn only(words: &[String], keep: impl Fn(&String) -> bool) -> Vec<String> {
    words.iter().filter(|word| keep(word)).cloned().collect()
}

impl History {
    /// A base in which the teams' entries stand in any order, and are adopted.
    fn new(mut rng: Rng, form: Form) -> Self {
        let keeps_foreign = form.strategy != "Concat" && rng.u8(..4) > 0;
        let mut settings = form.settings();
        settings["foreignEntries"] = if keeps_foreign { "Keep" } else { "Overwrite" }.into();
        let (mut world, mut words) = (World::new(&settings), Words::default());
        let authors: &[&str] = if rng.bool() { &["a", "b", "c", OTHER] } else { &[OTHER] };
        let mut live: Vec<_> = (0..rng.usize(..8)).map(|_| words.next(pick(&mut rng, authors))).collect();
        if form.strategy == "Concat" {
            // A team has one part.
            let mut seen = Vec::new();
            live.retain(|word| {
                is_by(word, OTHER)
                    || !seen.contains(&word[2..3].to_owned()) && {
                        seen.push(word[2..3].to_owned());
                        true
                    }
            });
        }
        world.put("home/out", "k", &form.write(&live));
        let fragments = BTreeMap::from(TEAMS.map(|team| (team, only(&live, |word| is_by(word, team)))));
        for (team, words) in &fragments {
            world.put(team, "k", &form.write(words));
        }
        world.adopt("t", &TEAMS.map(str::to_owned));
        let log = vec![format!("{settings} on {live:?}")];
        Self { rng, form, keeps_foreign, world, words, fragments, live, log }
    }

    fn run(&mut self) {
        self.settle_as(&self.live.clone());
        for _ in 0..10 {
            self.world.crashes = self.rng.u8(..6) == 0;
            match self.rng.usize(..10) {
                0 | 1 => self.edit_and_undo(),
                2 | 3 if self.keeps_foreign => self.add_as_another(),
                4 | 5 => self.lose_data(),
                6 => self.edit_with_a_loss(),
                _ => self.edit(),
            }
        }
    }

    fn give(&mut self, team: &'static str, words: Vec<String>) {
        self.log.push(format!("{team} gives {words:?}"));
        if words.is_empty() && self.rng.bool() {
            self.world.objects.remove(&id(team));
        } else {
            self.world.put(team, "k", &self.form.write(&words));
        }
        self.fragments.insert(team, words);
    }

    fn edit(&mut self) {
        let team = pick(&mut self.rng, &TEAMS);
        self.edit_of(team, false);
    }

    /// Drops some of a team's words, adds others, and perhaps moves one.
    fn edit_of(&mut self, team: &'static str, may_move: bool) {
        let mut words = self.fragments[team].clone();
        let leaves = self.rng.u8(..4) == 0;
        words.retain(|_| !leaves && self.rng.u8(..3) > 0);
        let mut has_moved = false;
        if may_move && self.form.is_list && words.len() > 1 && self.rng.bool() {
            let word = words.remove(self.rng.usize(..words.len()));
            words.insert(self.rng.usize(..=words.len()), word);
            has_moved = true;
        }
        for _ in 0..if leaves { 0 } else { self.rng.usize(..3) } {
            words.insert(self.rng.usize(..=words.len()), self.words.next(team));
        }
        self.give(team, words);

        let (before, after) = (self.live.clone(), self.settle());
        let stays = |word: &String| before.contains(word) && after.contains(word) && !(has_moved && is_by(word, team));
        assert_eq!(only(&after, stays), only(&before, stays), "an entry that stays has moved");
        assert_eq!(only(&after, |word| is_by(word, OTHER)), only(&before, |word| is_by(word, OTHER)));
    }

    fn edit_and_undo(&mut self) {
        let team = pick(&mut self.rng, &TEAMS);
        let (given, live) = (self.fragments[team].clone(), self.live.clone());
        for _ in 0..self.rng.usize(1..3) {
            self.edit_of(team, true);
        }
        self.give(team, given);
        self.settle_as(&live);
    }

    fn add_as_another(&mut self) {
        let at = if self.rng.bool() { self.live.len() } else { self.rng.usize(..=self.live.len()) };
        self.live.insert(at, self.words.next(OTHER));
        self.log.push(format!("another writes {:?}", self.live));
        self.world.put("home/out", "k", &self.form.write(&self.live));
        self.settle_as(&self.live.clone());
    }

    fn lose_data(&mut self) {
        let loss = pick(&mut self.rng, &["the target", "the key", "the merged entries"]);
        self.log.push(format!("{loss} lost"));
        let base = self.form.write(&only(&self.live, |word| is_by(word, OTHER)));
        match loss {
            "the target" => drop(self.world.objects.remove(&id("home/out"))),
            "the key" => drop(self.world.object("home/out").data.remove("k")),
            _ => self.world.put("home/out", "k", &base),
        }
        self.settle_as(&self.live.clone());
    }

    fn edit_with_a_loss(&mut self) {
        let loss = pick(&mut self.rng, &["the ledger", "the status", "both"]);
        self.log.push(format!("{loss} lost"));
        if loss != "the status" {
            self.world.lose_annotation(annotation::LEDGER);
        }
        if loss != "the ledger" {
            self.world.lose_status();
        }
        if loss == "both" {
            // Only the current fragments can then tell what is merged.
            self.settle_as(&self.live.clone());
        }
        self.edit();
    }

    fn settle_as(&mut self, wanted: &[String]) {
        assert_eq!(self.settle(), wanted);
    }

    fn settle(&mut self) -> Vec<String> {
        assert_eq!(self.world.reconcile("t").0.problems(), []);
        self.live = read(self.world.value().unwrap());
        self.log.push(format!("=> {:?}", self.live));
        for (team, given) in &self.fragments {
            let (mut merged, mut given) = (only(&self.live, |word| is_by(word, team)), given.clone());
            if !self.form.is_list {
                merged.sort();
                given.sort();
            }
            assert_eq!(merged, given, "team {team} does not have what it gives");
        }
        self.live.clone()
    }
}

#[test]
fn entries_that_stay_keep_their_order() {
    let mut failures = Vec::new();
    for form in FORMS {
        failures.extend(seeds(25).find_map(|(seed, rng)| {
            let mut history = History::new(rng, form);
            catch_unwind(AssertUnwindSafe(|| history.run())).err()?;
            Some(format!("{form:?}, seed {seed}:\n{}", history.log.join("\n")))
        }));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
