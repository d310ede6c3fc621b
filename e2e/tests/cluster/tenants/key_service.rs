//! The real `sops keyservice`, with the real `gpg` and a Vault dev server behind it.

use std::{ffi::OsString, fs, path::Path, process::Command};

use cmmc_e2e::{Controller, Kind, Output, PooledPlane, Port, Process, Sandbox, Tool, eventually_eq, tools::Debian};
use serde_json::{Value, json};

use super::{
    ACCOUNT,
    secrets::MARKER,
    sops::{Key, decrypting, sops},
};
use crate::fixture::{Fixture, install_components, own_plane};

struct Keyring {
    sandbox: Sandbox,
    /// All that its programs get, so that none finds the user's own keys.
    variables: Vec<(&'static str, OsString)>,
}

impl Keyring {
    fn new() -> Self {
        let sandbox = Sandbox::new("keys").unwrap();
        let mut variables = Vec::from(["HOME", "GNUPGHOME"].map(|name| (name, sandbox.folder().into())));
        variables.push(("PATH", std::env::var_os("PATH").unwrap()));
        if ["gpg", "gpg-agent"].iter().any(|program| Command::new(program).arg("--version").output().is_err()) {
            let debian = Debian::unpack(&["gpg", "gpg-agent"]).unwrap();
            let agent = format!("agent-program {}\n", debian.program("gpg-agent").display());
            fs::write(sandbox.folder().join("gpg.conf"), agent).unwrap();
            variables.extend(debian.environment().unwrap());
        }
        Self { sandbox, variables }
    }

    fn command(&self, program: &Path, args: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables.clone()).args(args.split(' ')).current_dir(self.sandbox.folder());
        command
    }

    fn run(&self, program: &Path, args: &str) -> anyhow::Result<String> {
        Output::try_of(&mut self.command(program, args))?.success()
    }

    /// Returns the server, and the address of its keys.
    fn start_vault(&mut self, port: &Port, keys: &[&str]) -> (Process, String) {
        self.variables.extend([("VAULT_ADDR", format!("http://{port}").into()), ("VAULT_TOKEN", "root".into())]);
        let program = Tool::Vault.path().unwrap();
        let mut command =
            self.command(&program, &format!("server -dev -dev-root-token-id=root -dev-listen-address={port}"));
        let mut vault = Process::spawn(&self.sandbox, &mut command).unwrap();
        vault.wait_until_ready(|| self.run(&program, "secrets enable transit").map(drop)).unwrap();
        keys.iter().for_each(|key| drop(self.run(&program, &format!("write -f transit/keys/{key}")).unwrap()));
        (vault, format!("http://{port}/v1/transit/keys"))
    }

    /// Returns the fingerprint.
    fn generate_pgp_key(&self) -> String {
        self.run("gpg".as_ref(), "--batch --passphrase= --quick-generate-key team future-default default").unwrap();
        let listed = self.run("gpg".as_ref(), "--with-colons --list-keys").unwrap();
        listed.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().trim_matches(':').into()
    }

    fn start_service(&self) -> Process {
        let socket = self.sandbox.folder().join("socket");
        drop(fs::remove_file(&socket));
        let mut command =
            self.command(&Tool::Sops.path().unwrap(), "keyservice --verbose --network=unix --address=socket");
        let mut service = Process::spawn(&self.sandbox, &mut command).unwrap();
        service.wait_until_ready(|| Ok(fs::metadata(&socket).map(drop)?)).unwrap();
        service
    }

    fn encrypt(&self, rule: &Value, text: &str) -> String {
        let variables: Vec<_> = self.variables.iter().map(|(name, value)| (*name, &**value)).collect();
        sops(rule, &variables, "encrypt", "dotenv", text).success().unwrap()
    }

    fn start_controller(&self, fixture: &Fixture<'_>, keys: &[&str]) -> Controller {
        let keys: Vec<_> = keys.iter().map(|key| format!("{}={key}", fixture.platform)).collect();
        let builder = Controller::builder(fixture.plane).args(["--enable-secrets", "--default-service-account=cmmc"]);
        let builder = builder.env("CMMC_SOPS_KEYSERVICE", self.sandbox.folder().join("socket"));
        builder.env("CMMC_SOPS_KEYS", keys.join(",")).start().unwrap()
    }
}

fn plane() -> PooledPlane {
    let plane = own_plane();
    install_components(&plane, &["impersonation", "secrets"]);
    plane
}

impl Fixture<'_> {
    /// A fragment that does not decrypt loses its entries, unless its key is only not known yet.
    fn merge_encrypted(&self, teams: &[&str], age: &Key) {
        self.grant_target();
        teams.iter().for_each(|team| self.grant(ACCOUNT, &self.scope.namespace(team), &["get"]));
        self.secret(&self.platform, "keys", &json!({}), &json!({"one.agekey": age.file}));
        let data = json!({"k": {"strategy": "Env", "onInvalid": "Drop"}});
        self.apply("MergeTarget", "auth", &json!({"target": "out", "targetKind": "Secret", "data": data}));
        self.apply("MergeSource", "all", &decrypting(&self.labels()));
    }
}

#[test]
fn listed_keys_of_pgp_and_vault_are_unwrapped_once_and_an_outage_removes_nothing() {
    let (plane, mut keyring, port, age) = (plane(), Keyring::new(), Port::reserve().unwrap(), Key::generate());
    let (fixture, pgp) = (Fixture::on(&plane), keyring.generate_pgp_key());
    let (mut vault, address) = keyring.start_vault(&port, &["ours", "theirs"]);
    let [ours, theirs] = ["ours", "theirs"].map(|name| format!("{address}/{name}"));
    let mut service = keyring.start_service();
    let mut controller = keyring.start_controller(&fixture, &[&ours, &pgp.to_lowercase()]);
    fixture.merge_encrypted(&["a", "b", "c", "d"], &age);

    let both = json!({"shamir_threshold": 2, "key_groups": [{"age": [age.recipient]}, {"hc_vault": [ours]}]});
    let in_vault = json!({"hc_vault_transit_uri": ours});
    let late = [2, 3].map(|count| keyring.encrypt(&in_vault, &format!("A={count}\n")));
    fixture.give("a", &keyring.encrypt(&in_vault, &format!("A={MARKER}\n")));
    fixture.give("b", &keyring.encrypt(&json!({"pgp": pgp}), "B=1\n"));
    fixture.give("c", &keyring.encrypt(&both, "C=1\n"));
    fixture.give("d", &keyring.encrypt(&json!({"hc_vault_transit_uri": theirs}), "D=1\n"));
    let merged = format!("A={MARKER}\nB=1\nC=1\n");
    let await_lines = |text: &str| {
        let sorted = || {
            fixture.secret_value("k").map(|it| it.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>())
        };
        eventually_eq("the merged Secret", sorted, Some(text.lines().map(str::to_owned).collect()));
    };
    await_lines(&merged);
    let problem = fixture.await_problem("Decryption");
    assert!(problem["message"].as_str().unwrap().contains(&format!("does not list {theirs}")), "{problem}");
    fixture.give("d", "");

    // What is unwrapped needs no service, even when its fragment is read again.
    service.kill();
    fixture.amend(&json!({"data": {"k": {"fragment": {"maxBytes": 1000}}}}));
    fixture.await_ready();
    assert_eq!(fixture.status()["problems"], Value::Null);

    controller.restart().unwrap();
    fixture.give("d", &keyring.encrypt(&json!({"age": age.recipient}), "D=1\n"));
    await_lines(&format!("{merged}D=1\n"));
    let ready = fixture.await_condition(Kind::MergeTarget, "auth", "Ready", "Unknown", "partialUpdate");
    assert!(ready["message"].as_str().unwrap().contains("the key service cannot be reached"), "{ready}");
    fixture.give("a", &late[0]);
    let _service = keyring.start_service();
    await_lines("A=2\nB=1\nC=1\nD=1\n");
    fixture.await_ready();

    vault.kill();
    let team = fixture.give("a", &late[1]);
    assert_eq!(fixture.await_problem("Incomplete")["source"], format!("{team}/part"));
    await_lines("A=2\nB=1\nC=1\nD=1\n");
    assert!(!format!("{}{}", controller.logs(), fixture.status()).contains(MARKER));
}

/// sops refuses each of these keys before it looks for credentials: two for their names, and Azure's for its ciphertext.
/// So it shows how it has read them, and calls no cloud. A key that sops would try must never be listed here.
#[test]
fn the_key_service_reads_each_clouds_key_as_the_file_has_it_and_gets_none_that_is_not_listed() {
    let (plane, keyring, age) = (plane(), Keyring::new(), Key::generate());
    let (fixture, service) = (Fixture::on(&plane), keyring.start_service());
    let (arn, resource) = ("arn:malformed", "projects/malformed");
    let controller = keyring.start_controller(&fixture, &[arn, resource, "https://127.0.0.1:1/keys/named/seven"]);
    let keys = json!({
        "kms": [
            {"arn": arn, "role": "unlisted", "enc": "!"}, {"arn": "arn:unlisted", "enc": "!"},
            {"arn": arn, "context": {"team": "a"}, "aws_profile": "unlisted", "enc": "AAAA"},
        ],
        "gcp_kms": [{"resource_id": resource, "enc": "!"}, {"resource_id": "projects/unlisted", "enc": "!"}],
        "azure_kv": [{"vault_url": "https://127.0.0.1:1", "name": "named", "version": "seven", "enc": "!"}],
        "lastmodified": "2020-01-01T00:00:00Z", "mac": "", "version": "3.9.0",
    });
    fixture.merge_encrypted(&["a"], &age);
    fixture.give("a", &json!({"sops": keys}).to_string());
    fixture.await_problem("Incomplete");
    for error in ["no valid ARN found in 'arn:malformed'", "no valid resource ID", "base64 decode Azure"] {
        eventually_eq(error, || controller.logs().contains(error), true);
    }
    let log = service.log();
    assert!([arn, resource, "named", "seven"].iter().all(|name| log.contains(name)), "{log}");
    assert!(!log.contains("unlisted") && !controller.logs().contains("unlisted"), "{log}");
}
