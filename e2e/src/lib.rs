//! A real Kubernetes control plane on this machine, and a kit to test against it.
//!
//! ```text
//! Tool ───────► Plane ◄─────── Controller ◄─────── Binaries
//! pinned        etcd and       cmmc-controller,    built from
//! programs      API server     as its account      this workspace
//! ```
//!
//! What starts a process returns a `Result`. What reads or writes objects ([`Plane::apply`], [`Plane::get`] and so
//! on) is meant for tests: it blocks, and panics at the caller's line when the server refuses.
//!
//! No process and no temporary file outlives the process that asked for it, however that one ends.

mod binaries;
mod controller;
mod kit;
mod kubelet;
mod plane;
mod port;
mod process;
mod proxy;
mod rival;
mod runtime;
mod sandbox;
#[cfg(target_os = "linux")]
mod scheduling;
pub mod tools;
mod wait;

pub use binaries::{Binaries, cargo, workspace_root};
pub use controller::{Controller, ControllerBuilder, Response};
pub use kit::{Kind, Output, Scope, Versions};
pub use kubelet::{Image, Kubelet};
pub use plane::{LEAN_GO, Plane, PooledPlane, Write};
pub use port::Port;
pub use process::{Process, isolated};
pub use proxy::{Fate, Proxy, Request};
pub use rival::Rival;
pub use sandbox::Sandbox;
pub use tools::Tool;
pub use wait::{eventually, eventually_eq, poll};
