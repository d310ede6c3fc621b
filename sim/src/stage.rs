//! One cluster, with the means to act on it as its users do. Time passes only here, and is followed by the checks.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tracing::Level;

use crate::{
    api::{Call, Change, Key, Kind, Reply, Server, Store, Verb},
    check::{progress::View, secrets, versions},
    format::{Entries, MOVER, SECRET},
    journal,
    network::{CONTROLLER, Network},
    replica::Replica,
    setting::{self, KEY, Setting, encode},
    world::{Fragment, Source, World},
};

/// How long anything may take once nothing is in its way. It covers a backoff, a recheck of rights, a dead watch and
/// an election, and is well short of a resync.
pub const PATIENCE: Duration = Duration::from_secs(150);

pub struct Stage {
    pub rng: Rng,
    pub setting: Setting,
    pub server: Server,
    /// The one that has the targets, which may be the same.
    pub targets: Server,
    pub network: Network,
    pub replicas: Vec<Replica>,
    pub world: World,
    /// What a restore of etcd brings back, in both servers.
    pub backup: Option<([Store; 2], World)>,
    /// How many words were made. A restore does not turn it back.
    words: u32,
}

impl Stage {
    pub fn new(setting: Setting, mut rng: Rng) -> Self {
        let server = Server::new(Kind::ALL);
        let targets = if setting.is_remote { Server::new(Kind::ALL) } else { server.clone() };
        let network = Network::new(server.clone(), targets.clone(), rng.fork());
        Self {
            rng,
            setting,
            server,
            targets,
            network,
            replicas: Vec::new(),
            world: World::default(),
            backup: None,
            words: 0,
        }
    }

    pub fn view(&self) -> View<'_> {
        View { server: &self.server, targets: &self.targets, setting: &self.setting, world: &self.world }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A word that this history has not had.
    pub fn word(&mut self, stem: &str) -> String {
        self.words += 1;
        format!("{stem}.{}", self.words)
    }

    /// A new entry, for an object of this kind.
    pub fn entry(&mut self, author: &str, kind: Kind) -> String {
        let word = self.word(author);
        if kind == Kind::SECRET { format!("{word}.{SECRET}") } else { word }
    }

    /// Creates the object, or merges `fields` into it.
    pub fn apply(&self, key: &Key, mut fields: Value) -> Result<()> {
        fields["metadata"]["name"] = json!(key.name);
        let server = self.server_of(key);
        send(server, &Self::call(if server.get(key).is_some() { Verb::Patch } else { Verb::Create }, key, fields))
    }

    pub fn delete(&self, key: &Key) -> Result<()> {
        self.server_of(key)
            .get(key)
            .map_or(Ok(()), |_| send(self.server_of(key), &Self::call(Verb::Delete, key, Value::Null)))
    }

    pub fn wipe_status(&self, key: &Key) -> Result<()> {
        send(&self.server, &Call { is_for_status: true, ..Self::call(Verb::Patch, key, json!({"status": null})) })
    }

    pub fn call(verb: Verb, key: &Key, body: Value) -> Call {
        Call::new("user", verb, key.kind, &key.namespace, &key.name, body)
    }

    fn server_of(&self, key: &Key) -> &Server {
        if self.setting.is_target(key) { &self.targets } else { &self.server }
    }

    /// Writes the kubeconfig's Secret, with a new token.
    pub fn lead_to(&mut self, host: &str) -> Result<()> {
        journal::note("user", format_args!("the kubeconfig leads to {host}"));
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": format!("https://{host}")}}],
            "users": [{"name": "u", "user": {"token": self.entry("token", Kind::SECRET)}}],
        });
        let data = json!({"value": encode(Kind::SECRET, &kubeconfig.to_string())});
        self.apply(&Key::new(Kind::SECRET, setting::HOME, setting::KUBECONFIG), json!({"data": data}))
    }

    /// Ends every denial and every policy.
    pub fn allow_all(&self) {
        [&self.server, &self.targets].into_iter().for_each(Server::allow_all);
    }

    /// Makes a source known, with nothing in the target.
    pub fn enlist(&mut self, name: &str, namespace: &'static str) {
        self.world.sources.insert(name.into(), Source { namespace, shares: vec![Entries::new()], ..Source::default() });
    }

    pub fn source(&mut self, name: &str) -> &mut Source {
        self.world.sources.get_mut(name).expect("a source is enlisted before it is used")
    }

    pub fn source_key(&self, name: &str) -> Key {
        Key::new(self.setting.source_kind, self.world.sources[name].namespace, name)
    }

    /// Writes a source's fragment, with the label that selects it, or deletes the source.
    pub fn give(&mut self, name: &str, fragment: Fragment) -> Result<()> {
        let Setting { format, on_invalid, source_kind, .. } = self.setting;
        journal::note("user", format_args!("{name} gives {fragment:?}"));
        let mover = self.world.sources.get(MOVER).filter(|_| self.world.carrier == Some(name));
        let mover = mover.and_then(|mover| mover.due(on_invalid)).unwrap_or_default();
        let text = match &fragment {
            Fragment::Absent => None,
            Fragment::Valid(entries) => Some(format.write(entries.iter().chain(&mover))),
            Fragment::Invalid => Some(format.invalid(&self.entry("invalid", source_kind))),
        };
        self.source(name).give(fragment, on_invalid);
        let key = self.source_key(name);
        let Some(text) = text else { return self.delete(&key) };
        let labels = json!({&self.world.label: "yes"});
        self.apply(&key, json!({"metadata": {"labels": labels}, "data": {KEY: encode(source_kind, &text)}}))
    }

    /// Gives a new entry beside some of the old ones, and returns it.
    pub fn edit(&mut self, name: &str) -> Result<String> {
        let entry = self.entry(name, self.setting.source_kind);
        self.add(name, &entry).map(|()| entry)
    }

    pub fn add(&mut self, name: &str, entry: &str) -> Result<()> {
        let old = self.world.sources[name].due(self.setting.on_invalid).unwrap_or_default();
        let kept: Vec<_> = old.into_iter().filter(|_| self.rng.bool()).take(2).collect();
        self.give(name, Fragment::Valid(kept.into_iter().chain([entry.into()]).collect()))
    }

    /// An entry that moves into a source which cannot be read looks revoked, and a revocation does not wait.
    pub fn let_a_move_go_unseen(&mut self) {
        let Setting { on_invalid, .. } = self.setting;
        if let Some(mover) = self.world.sources.get_mut(MOVER).filter(|it| it.was_rejected) {
            mover.deselect();
            mover.select(on_invalid);
        }
    }

    pub fn mend(&mut self) -> Result<()> {
        let invalid: Vec<_> = self.world.invalid_sources().map(|(name, _)| name.clone()).collect();
        invalid.iter().try_for_each(|name| self.edit(name).map(drop))
    }

    pub fn suspend(&mut self, suspend: bool) -> Result<()> {
        if std::mem::replace(&mut self.world.is_suspended, suspend) == suspend {
            return Ok(());
        }
        journal::note("user", format_args!("sets suspend to {suspend}"));
        self.apply(&setting::merge_target(), json!({"spec": {"suspend": suspend}}))
    }

    /// Lets a moment pass: none at all, part of a reconcile, or enough for several.
    pub async fn pause(&mut self) -> Result<()> {
        let longest = self.pick(&[0, 10, 10, 100, 100, 500, 3000]);
        let millis = self.rng.u64(..=longest);
        self.wait(Duration::from_millis(millis)).await
    }

    /// Lets time pass, and checks all that was stored and logged meanwhile.
    pub async fn wait(&mut self, time: Duration) -> Result<()> {
        if !time.is_zero() {
            sleep(time).await;
        }
        let (home, strange) = (self.server.news(), self.network.stranger.news());
        let misplaced = home.iter().filter(|it| self.setting.is_remote && self.setting.is_target(&it.key));
        ensure!(misplaced.chain(&strange).all(|it| it.user != CONTROLLER), "a write has gone to the wrong cluster");
        for change in home.into_iter().chain(self.targets.news()) {
            let Change { version, key: Key { kind, namespace, name }, .. } = &change;
            self.check(&change).with_context(|| format!("in version {version} of {} {namespace}/{name}", kind.name))?;
        }
        for (level, line) in journal::logged() {
            ensure!(level != Level::ERROR, "the controller logs an error: {line}");
            secrets::check_text(&line)?;
        }
        for replica in &mut self.replicas {
            replica.check().await.context("the controller has ended")?;
        }
        Ok(())
    }

    fn check(&mut self, change: &Change) -> Result<()> {
        if self.setting.has_accounts {
            secrets::check(change)?;
        }
        let name = &change.key.name;
        if !self.setting.is_target(&change.key) {
            return if change.user == CONTROLLER { versions::check_other(&self.world, change) } else { Ok(()) };
        }
        let entries = self.setting.entries(change.after.as_deref())?;
        let shown: Vec<_> = entries.iter().map(|entry| entry.trim_end_matches('<')).collect();
        let state =
            change.after.as_deref().map_or("gone", |it| if versions::is_managed(it) { "managed" } else { "free" });
        journal::note("checked", format_args!("version {} of {name}, {state}: {shown:?}", change.version));
        if change.user != CONTROLLER {
            return Ok(());
        }
        journal::count("versions");
        versions::check_target(&self.setting, &mut self.world, change)
    }

    /// Waits until `holds`, for at most `limit`.
    pub async fn until(&mut self, limit: Duration, holds: impl Fn(&View<'_>) -> Result<()>) -> Result<()> {
        let (end, mut step) = (Instant::now() + limit, Duration::from_millis(100));
        loop {
            match holds(&self.view()) {
                Err(_) if Instant::now() < end => self.wait(step.min(end - Instant::now())).await?,
                result => return result.with_context(|| format!("after waiting for {limit:?}")),
            }
            step = (step * 2).min(Duration::from_secs(5));
        }
    }

    /// Ends every fault, and waits until all is as planned.
    pub async fn settle(&mut self) -> Result<()> {
        journal::note("fault", "all end");
        self.allow_all();
        let last_arrival = self.network.heal();
        self.suspend(false)?;
        self.wait(last_arrival.saturating_duration_since(Instant::now())).await?;
        #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is for one lifetime only")]
        self.until(PATIENCE, |view| view.is_settled()).await
    }

    /// The same, until a call that hung, a watch that died and a leader that was cut off have all been replaced.
    pub async fn settle_for_good(&mut self) -> Result<()> {
        self.settle().await?;
        self.wait(Duration::from_secs(35)).await?;
        self.settle().await
    }
}

pub(crate) fn send(server: &Server, call: &Call) -> Result<()> {
    match server.serve(call) {
        Reply::Failed(failure) => bail!("a user cannot {call}: {failure}"),
        _ => Ok(()),
    }
}
