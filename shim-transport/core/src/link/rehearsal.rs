//! A link without a wire, so that a fuzzer can play its peer from memory.

use std::ops::Range;

use fabtrace_transport_system::{Span, Target};

use super::access::Accesses;
use super::incoming::Arrivals;
use super::{Commons, State};
use crate::matching::{Pattern, PeerId};
use crate::operation::{Access, Completion, Confirm, Failure, Receive, Send};
use crate::ring::Header;
use crate::windows::Windows;
use crate::wire::{self, Listener};

const PEER: PeerId = PeerId(0);
/// Small, so that short inputs use it up.
const UNEXPECTED_BYTES: isize = 1024;

/// The operations that are under way when the peer starts to speak.
pub struct Rehearsal {
    pub receives: Vec<(Pattern, Receive)>,
    /// Those that wait to be matched count as announced, with their places here as ids.
    pub sends: Vec<Send>,
    pub accesses: Vec<Access>,
    pub windows: Windows,
}

impl Rehearsal {
    /// Takes the bytes of a TCP connection, which then closes. Gives why it ended, and all completions.
    pub fn hear(self, bytes: &[u8]) -> (Failure, Vec<Completion>) {
        let mut state = State { accesses: Accesses::asked(self.accesses), ..State::default() };
        for (id, send) in (0..).zip(self.sends) {
            match send.confirm {
                Confirm::Matched => state.announced.extend([(id, send)]),
                _ => state.unacked.push_back(send),
            }
        }
        let mut commons = Commons { windows: self.windows, ..Commons::default() };
        commons.inbox.room = UNEXPECTED_BYTES;
        for (pattern, receive) in self.receives {
            commons.inbox.posted[usize::from(receive.tagged)].push(pattern, receive);
        }
        let mut listener = Prompt(Arrivals { link: 0, peer: PEER, state: &mut state, commons: &mut commons });
        let failure = wire::parse(bytes, &mut (0, 0..0), &mut listener).err().unwrap_or(Failure::PeerGone);
        state.fail(failure, &mut commons.done);
        commons.inbox.abandon(PEER, failure, &mut commons.done);
        (failure, commons.done)
    }
}

/// Starts each transfer as soon as it is matched.
struct Prompt<'a>(Arrivals<'a>);

impl Listener for Prompt<'_> {
    fn frame(&mut self, header: Header, payload: Span) -> Result<(), Failure> {
        self.0.frame(header, payload)?;
        while let Some((extent, transfer)) = self.0.state.matched.pop_front() {
            self.0.state.track(extent.id, transfer);
        }
        Ok(())
    }

    fn fill(
        &mut self,
        id: u64,
        range: Range<usize>,
        fill: impl FnOnce(&mut Target) -> Result<usize, Failure>,
    ) -> Result<usize, Failure> {
        self.0.fill(id, range, fill)
    }
}
