//! Reliable, ordered messages over shared memory and TCP, behind one [`Endpoint`].
//!
//! From the bottom up: a `wire` carries `frame`s, over a [`ring`] or a socket. A `link` runs the eager
//! and rendezvous protocols, and flow control, on one wire. The `inbox` pairs messages from all links with
//! receives, through [`matching`]. `connect` makes wires, and the endpoint keeps a route to each peer.
//! Nothing blocks and no thread is started: work happens in [`Endpoint::progress`].
//!
//! The Rust API is internal, and may change in any release.
#![forbid(unsafe_code)]

mod address;
mod connect;
mod endpoint;
mod frame;
mod inbox;
mod link;
pub mod matching;
mod network;
mod operation;
mod pacer;
pub mod ring;
mod settings;
mod update;
mod windows;
mod wire;

pub use address::Address;
pub use endpoint::Endpoint;
pub use inbox::Peek;
pub use link::{INJECT_LIMIT, Rehearsal};
pub use matching::{Pattern, PeerId};
pub use operation::{
    Access, Action, Completion, Confirm, Direction, Failure, Label, Receive, Refusal, Send, Token,
};
pub use pacer::Pacer;
pub use settings::Settings;
pub use update::{Number, Operator, Update};
pub use windows::{Window, Windows};

/// Writes one line to stderr, in one piece, since ranks share it.
pub fn warn(message: std::fmt::Arguments) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("fabtrace: transport: {message}\n").as_bytes());
}
