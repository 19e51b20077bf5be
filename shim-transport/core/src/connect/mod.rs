//! Makes wires. The caller opens with a hello, which proves that it has the callee's address.
//!
//! On a node, the hello brings a segment, and messages may follow at once. Over TCP the callee answers
//! with its id, since one of its addresses may lead to some other host.

mod dial;
mod door;

pub use dial::{Dial, Dialled};
pub use door::Door;
use fabtrace_transport_system::Socket;

use crate::address::Address;
use crate::settings::Settings;
use crate::wire::{SharedWire, Wire};

const GREETING: &[u8; 8] = b"fabtrac1";
const HELLO: usize = GREETING.len() + 16 + Address::SIZE;

/// What a socket in the poller is.
#[derive(Clone, Copy)]
pub enum Watched {
    /// A listener, or a caller that hasn't finished its hello.
    Door,
    /// A call to this peer.
    Dial(u32),
    Link(usize),
}

impl From<Watched> for u64 {
    fn from(watched: Watched) -> Self {
        match watched {
            Watched::Door => 0,
            Watched::Dial(peer) => u64::from(peer) << 2 | 1,
            Watched::Link(link) => (link as u64) << 2 | 2,
        }
    }
}

impl From<u64> for Watched {
    fn from(token: u64) -> Self {
        match token & 3 {
            0 => Self::Door,
            1 => Self::Dial((token >> 2) as u32),
            _ => Self::Link((token >> 2) as usize),
        }
    }
}

fn hello(from: &Address, to: &Address) -> Vec<u8> {
    [&GREETING[..], &to.secret(), from.bytes()].concat()
}

/// The caller's address, if the hello is meant for `own`. The time taken tells nothing of the secret.
fn caller(hello: &[u8; HELLO], own: &Address) -> Option<Address> {
    let (proof, address) = hello.split_last_chunk()?;
    let expected = GREETING.iter().copied().chain(own.secret());
    let difference = proof
        .iter()
        .zip(expected)
        .fold(0, |sum, (got, expected)| std::hint::black_box(sum | (got ^ expected)));
    Address::parse(*address).filter(|_| difference == 0)
}

/// Gives nothing if the peer is elsewhere or another user's, or if /dev/shm has no room.
pub fn call_local(own: &Address, peer: &Address, settings: &Settings, crowded: bool) -> Option<Wire> {
    let socket = Socket::connect_local(&peer.local_name()).ok()?;
    let process = socket.own_process()?;
    let (wire, segment) =
        SharedWire::create(socket, settings.single_copy.then_some(process), crowded).ok()?;
    let wire = Wire::Shared(wire);
    (wire.socket().send_with_file(&hello(own, peer), &segment).ok()? == HELLO).then_some(wire)
}
