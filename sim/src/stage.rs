//! One cluster, with the means to act on it as its users do. Time passes only here, and is followed by the checks.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tracing::Level;

use crate::{
    api::{Call, Change, Key, Kind, Reply, Server, Store, Verb},
    check::{backlog::Backlog, progress, secrets, versions, view::View},
    format::{Entries, MOVER, POISON, SECRET},
    journal,
    kubelet::{Kubelet, files},
    network::{CONTROLLER, Network},
    replica::Replica,
    route::{Route, Team},
    setting::{self, Setting, encode},
    world::{Fragment, FragmentOrder, Source, World},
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
    pub kubelet: Kubelet,
    pub replicas: Vec<Replica>,
    pub world: World,
    pub backlog: Backlog,
    pub backup: Option<Backup>,
    /// How many words were made. A restore does not turn it back.
    words: u32,
}

/// What a restore of etcd brings back.
#[derive(Clone)]
pub struct Backup {
    pub server: Store,
    pub targets: Store,
    pub world: World,
}

impl Stage {
    pub fn new(setting: Setting, mut rng: Rng) -> Self {
        let server = Server::new(Kind::ALL);
        let targets = if setting.is_remote { Server::new(Kind::ALL) } else { server.clone() };
        let network = Network::new(server.clone(), targets.clone(), rng.fork());
        let kubelet = Kubelet::new(server.clone(), setting, rng.clone());
        Self {
            rng,
            setting,
            server,
            targets,
            network,
            kubelet,
            replicas: Vec::new(),
            world: World::default(),
            backlog: Backlog::default(),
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

    pub fn pick_team(&mut self) -> Team {
        self.pick(&self.setting.teams())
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
        let server = self.server_of(key);
        if server.get(key).is_none() {
            return Ok(());
        }
        send(server, &Self::call(Verb::Delete, key, Value::Null))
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
        self.server.allow_all();
        self.targets.allow_all();
    }

    pub fn create_merge_source(&self, route: Route) -> Result<()> {
        self.apply(&setting::merge_source_of(route), self.setting.merge_source(route, self.world.label_of(route)))
    }

    /// Takes the backup that the next restore of etcd goes back to.
    pub fn back_up(&mut self) {
        let world = self.world.clone();
        self.backup = Some(Backup { server: self.server.backup(), targets: self.targets.backup(), world });
    }

    /// The object that the MergeTarget names.
    pub fn target_key(&self) -> Key {
        self.setting.target(&self.world.target)
    }

    /// Makes a source of the main MergeSource known, with an object of its own and nothing in the target.
    pub fn enlist(&mut self, name: &str, namespace: &'static str) {
        self.enlist_as(name, Source { namespace, object: Some(name.into()), ..Source::default() });
    }

    pub fn enlist_team(&mut self, Team { name, namespace, object, route }: Team) {
        self.enlist_as(name, Source { namespace, object: Some(object.into()), route, ..Source::default() });
    }

    /// Makes the author of an entry known that several sources give.
    pub fn enlist_shared_entry(&mut self, author: &str, route: Route) {
        self.enlist_as(author, Source { namespace: setting::HOME, route, ..Source::default() });
    }

    fn enlist_as(&mut self, name: &str, source: Source) {
        self.world.sources.insert(name.into(), Source { shares: vec![Entries::new()], ..source });
    }

    pub fn source(&mut self, name: &str) -> &mut Source {
        self.world.sources.get_mut(name).expect("a source is enlisted before it is used")
    }

    /// The object that has this source's fragment.
    pub fn source_key(&self, name: &str) -> Key {
        let source = &self.world.sources[name];
        Key::new(self.setting.source_kind, source.namespace, source.object.as_ref().expect("the source has an object"))
    }

    /// Writes a source's fragment, with the label that selects it, or deletes its object.
    pub fn give(&mut self, name: &str, fragment: Fragment) -> Result<()> {
        match &fragment {
            Fragment::Absent => self.delete_source(name),
            Fragment::Valid(own) => {
                let mut entries = Vec::from_iter(own.clone());
                if self.world.carrier == Some(name) {
                    entries.extend(self.world.sources[MOVER].due(self.setting.on_invalid).unwrap_or_default());
                }
                self.give_as(name, fragment, &entries)
            }
            Fragment::Invalid => {
                journal::note("user", format_args!("{name} gives an invalid text"));
                let entry = self.entry("invalid", self.setting.source_kind);
                let text = self.setting.format.invalid(&entry);
                self.write_fragment(name, fragment, &text)
            }
        }
    }

    /// Writes a well-formed fragment with these entries. `fragment` is what it must count as.
    pub fn give_as(&mut self, name: &str, fragment: Fragment, entries: &[String]) -> Result<()> {
        let shown: Vec<_> = entries.iter().map(|entry| entry.trim_end_matches('x')).collect();
        let remark = if fragment == Fragment::Invalid { ", which must be rejected" } else { "" };
        journal::note("user", format_args!("{name} gives {shown:?}{remark}"));
        let order = self.world.sources[name].route.order();
        self.world.orders.push(FragmentOrder { order, entries: entries.to_vec() });
        self.write_fragment(name, fragment, &self.setting.format.write(entries))
    }

    /// Writes a fragment with which only the validator finds fault.
    pub fn poison(&mut self, name: &str) -> Result<()> {
        let entry = self.entry(POISON, self.setting.source_kind);
        self.give_as(name, Fragment::Invalid, &[entry])?;
        self.source(name).is_poisoned = true;
        Ok(())
    }

    fn write_fragment(&mut self, name: &str, fragment: Fragment, text: &str) -> Result<()> {
        let Setting { on_invalid, source_kind, .. } = self.setting;
        self.source(name).give(fragment, on_invalid);
        let route = self.world.sources[name].route;
        let labels = json!({self.world.label_of(route): "yes"});
        let data = json!({route.source_key(): encode(source_kind, text)});
        self.apply(&self.source_key(name), json!({"metadata": {"labels": labels}, "data": data}))
    }

    /// The other fragments of the same object go with it.
    fn delete_source(&mut self, name: &str) -> Result<()> {
        let object = self.source_key(name);
        journal::note("user", format_args!("{name} deletes the object {}", object.name));
        for source in self.world.sources.values_mut() {
            if source.object.as_ref() == Some(&object.name) {
                source.give(Fragment::Absent, self.setting.on_invalid);
            }
        }
        self.delete(&object)
    }

    /// Gives a new entry beside some of the old ones, and returns it.
    pub fn edit(&mut self, name: &str) -> Result<String> {
        let entry = self.entry(name, self.setting.source_kind);
        self.add(name, &entry)?;
        Ok(entry)
    }

    pub fn add(&mut self, name: &str, entry: &str) -> Result<()> {
        let mut entries = Entries::from([entry.into()]);
        for old in self.world.sources[name].due(self.setting.on_invalid).unwrap_or_default() {
            if entries.len() < 3 && self.rng.bool() {
                entries.insert(old);
            }
        }
        self.give(name, Fragment::Valid(entries))
    }

    /// An entry that moves into a source which cannot be read looks revoked, and a revocation does not wait.
    pub fn let_a_move_go_unseen(&mut self) {
        let Setting { on_invalid, .. } = self.setting;
        if let Some(mover) = self.world.sources.get_mut(MOVER).filter(|mover| mover.was_refused) {
            mover.deselect();
            mover.select(on_invalid);
        }
    }

    pub fn mend(&mut self) -> Result<()> {
        let invalid: Vec<_> = self.world.invalid_sources().map(|(name, _)| name.clone()).collect();
        for name in invalid {
            self.edit(&name)?;
        }
        Ok(())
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
        self.check_changes()?;
        for (level, line) in journal::logged() {
            ensure!(level != Level::ERROR, "the controller logs an error: {line}");
            secrets::check_text(&line)?;
        }
        for replica in &mut self.replicas {
            replica.check().await.context("the controller has ended")?;
        }
        Ok(())
    }

    /// Goes through the changes of all clusters, and the losses between them, in the order in which they happened.
    fn check_changes(&mut self) -> Result<()> {
        let mut changes = self.server.news();
        let misplaced = changes.iter().filter(|change| self.setting.is_remote && self.setting.is_target(&change.key));
        for change in misplaced.chain(&self.network.stranger.news()) {
            ensure!(change.user != CONTROLLER, "a write has gone to the wrong cluster");
        }
        changes.extend(self.targets.news());
        changes.sort_by_key(|change| change.time);
        let mut losses = self.network.take_losses().into_iter().peekable();
        for change in changes {
            while let Some((time, loss)) = losses.next_if(|(time, _)| *time < change.time) {
                self.backlog.add_loss(time, loss);
            }
            let Change { version, key: Key { kind, namespace, name }, .. } = &change;
            self.check(&change).with_context(|| format!("in version {version} of {} {namespace}/{name}", kind.name))?;
        }
        for (time, loss) in losses {
            self.backlog.add_loss(time, loss);
        }
        Ok(())
    }

    fn check(&mut self, change: &Change) -> Result<()> {
        if self.setting.has_accounts {
            secrets::check(change)?;
        }
        if self.setting.is_target(&change.key) {
            return self.check_target(change);
        }
        if change.user != CONTROLLER {
            return Ok(());
        }
        if change.key.kind == Kind::MERGE_REVISION
            && let Some(revision) = &change.after
            && self.view().owns(revision)
        {
            self.backlog.check_revision(&change.key.name, revision)?;
        }
        versions::check_other(&self.world, change)
    }

    fn check_target(&mut self, change: &Change) -> Result<()> {
        let entries = self.setting.entries(change.after.as_deref())?;
        let shown: Vec<_> = entries.iter().map(|entry| entry.trim_end_matches('<')).collect();
        let state = match &change.after {
            Some(target) if versions::is_managed(target) => "managed",
            Some(_) => "free",
            None => "gone",
        };
        journal::note("checked", format_args!("version {} of {}, {state}: {shown:?}", change.version, change.key.name));
        self.backlog.add(change, &entries);
        if change.user != CONTROLLER {
            return Ok(());
        }
        journal::count("versions");
        if let Some(target) = change.after.as_deref().filter(|target| versions::is_managed(target))
            && self.setting.has_validator
            && change.before.as_deref().map(files) != Some(files(target))
        {
            ensure!(self.kubelet.has_passed(target), "the validator has not passed this data");
            journal::count("met: write of data that has passed");
        }
        versions::check_target(&self.setting, &mut self.world, change)
    }

    /// Waits until `holds`, for at most `limit`.
    pub async fn until(&mut self, limit: Duration, holds: impl Fn(&View<'_>) -> Result<()>) -> Result<()> {
        let end = Instant::now() + limit;
        let mut step = Duration::from_millis(100);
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
        self.settle_and(|_| Ok(())).await
    }

    /// The same, with one more thing that must hold by then.
    pub async fn settle_and(&mut self, also: impl Fn(&View<'_>) -> Result<()>) -> Result<()> {
        journal::note("fault", "all end");
        self.allow_all();
        self.kubelet.heal();
        let last_arrival = self.network.heal();
        self.suspend(false)?;
        self.wait(last_arrival.saturating_duration_since(Instant::now())).await?;
        self.until(PATIENCE, |view| progress::check(view).and_then(|()| also(view))).await?;
        self.world.forget_rejections();
        Ok(())
    }

    /// The same, until a call that hung, a watch that died and a leader that was cut off have all been replaced.
    pub async fn settle_for_good(&mut self) -> Result<()> {
        self.settle().await?;
        self.wait(Duration::from_secs(35)).await?;
        self.settle().await
    }
}

/// Makes a request that must succeed, with no network in between.
pub fn send(server: &Server, call: &Call) -> Result<()> {
    match server.serve(call) {
        Reply::Failed(failure) => bail!("a user cannot {call}: {failure}"),
        _ => Ok(()),
    }
}
