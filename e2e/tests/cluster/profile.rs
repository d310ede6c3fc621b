//! `--pprof`.

use std::{
    io::{Read as _, Write as _},
    net::TcpStream,
    thread,
};

use cmmc_e2e::{Controller, Port, eventually};
use serde_json::json;

use crate::fixture::{Fixture, own_plane};

fn get(port: &Port, path: &str) -> std::io::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(port.to_string())?, Vec::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
    stream.read_to_end(&mut answer)?;
    Ok(String::from_utf8_lossy(&answer).into())
}

#[test]
fn a_profile_is_served_only_when_asked_for_and_names_our_functions() {
    let (plane, port) = (own_plane(), Port::reserve().unwrap());
    let start = |flag: &str| {
        Controller::builder(&plane).args([flag, &format!("--pprof-port={}", port.number())]).start().unwrap()
    };
    let without = start("--pprof=false");
    assert!(get(&port, "/debug/pprof/profile").is_err());
    drop(without);

    let (_controller, fixture) = (start("--pprof"), Fixture::on(&plane));
    for (path, status) in
        [("/", " 404 "), ("/debug/pprof/profile?seconds=0", " 400 "), ("/debug/pprof/profile?seconds=301", " 400 ")]
    {
        assert!(get(&port, path).unwrap().contains(status), "{path}");
    }
    fixture.merge(&json!({"strategy": "Lines"}));
    eventually("a sample of the planner", || {
        thread::scope(|scope| {
            let recording = scope.spawn(|| get(&port, "/debug/pprof/profile?seconds=1"));
            for round in (0..).take_while(|_| !recording.is_finished()) {
                fixture.give("a", &(round..round + 2000).map(|line| line.to_string() + "\n").collect::<String>());
            }
            anyhow::ensure!(recording.join().unwrap()?.contains("cmmc_shared::plan::"));
            Ok(())
        })
    });
}
