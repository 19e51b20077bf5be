//! The protocols on one wire.
//!
//! A short message is sent at once, given credit. Any other is announced, and stays with its sender
//! until it is matched. The receiver then copies it out of the sender's memory, or asks for chunks, and
//! says when it is done. Links always read what they are sent, so two of them never wait on each other.

mod access;
mod closing;
mod credit;
mod incoming;
mod outgoing;
mod rehearsal;
mod single_copy;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use fabtrace_transport_system::Source;
use incoming::{Arrivals, Transfer};
pub use outgoing::INJECT_LIMIT;
pub use rehearsal::Rehearsal;

use crate::frame::{Extent, Frame};
use crate::inbox::{Inbox, LinkId};
use crate::matching::PeerId;
use crate::operation::{Completion, Failure, Send};
use crate::windows::Windows;
use crate::wire::{Scratch, Wire};

/// Bounds the announcements and answers that a peer must keep.
const MAX_PENDING: usize = 1 << 18;

/// What an endpoint's links have in common.
#[derive(Default)]
pub struct Commons {
    pub inbox: Inbox,
    pub windows: Windows,
    pub done: Vec<Completion>,
}

enum Queued {
    Send(Send),
    /// The next of `accesses`.
    Access,
}

/// An answer to the peer. These overtake messages, and need no credit.
struct Reply {
    frame: Frame,
    payload: Vec<u8>,
    /// Completes only once the frame is out, since the caller may then stop making progress.
    finishes: Option<Transfer>,
}

#[derive(Default)]
struct State {
    credit: usize,
    /// The peer withholds credit until it receives something.
    held_back: bool,
    ledger: credit::Ledger,
    replies: VecDeque<Reply>,
    /// What the wire had no room for yet.
    backlog: VecDeque<Queued>,
    accesses: access::Accesses,
    /// A send whose last bytes the wire still holds.
    unflushed: Option<Send>,
    unacked: VecDeque<Send>,
    announced: BTreeMap<u64, Send>,
    /// The bytes of announced injects. One that has a completion is in `announced` too.
    copies: BTreeMap<u64, Vec<u8>>,
    announcements: u64,
    announcements_heard: u64,
    /// The peer's announcements that wait in the inbox.
    unmatched: usize,
    /// Ranges of announced sends that go as chunks.
    streams: VecDeque<(u64, Range<usize>)>,
    /// The peer's latest offer to share a copy, with its ticket.
    offer: Option<(u64, Extent)>,
    /// Matched announcements, before and after their copying starts.
    matched: VecDeque<(Extent, Transfer)>,
    transfers: BTreeMap<u64, Transfer>,
    /// Something above may be able to move.
    has_work: bool,
    said_goodbye: bool,
}

impl State {
    #[inline(always)]
    fn pending_sends(&self) -> usize {
        self.backlog.len() + self.announced.len() + self.copies.len()
    }

    fn announced_bytes(&self, id: u64) -> Option<Source<'_>> {
        match self.copies.get(&id) {
            Some(copy) => Some(copy[..].into()),
            None => self.announced.get(&id).map(|send| send.source.slice(0..send.source.size())),
        }
    }

    fn reply(&mut self, frame: Frame, payload: Vec<u8>, finishes: Option<Transfer>) {
        self.replies.push_back(Reply { frame, payload, finishes });
        self.has_work = true;
    }

    fn fail(self, failure: Failure, done: &mut Vec<Completion>) {
        let State { replies, backlog, unflushed, unacked, announced, matched, transfers, accesses, .. } =
            self;
        done.extend(accesses.fail(failure));
        let backlog = backlog
            .into_iter()
            .filter_map(|queued| if let Queued::Send(send) = queued { Some(send) } else { None });
        // These have all their bytes, and only waited to say so.
        done.extend(replies.into_iter().filter_map(|reply| reply.finishes).map(Transfer::finish));
        let sends = unflushed.into_iter().chain(unacked).chain(announced.into_values()).chain(backlog);
        done.extend(sends.map(|send| send.finish(Some(failure))));
        let transfers = transfers.into_values().chain(matched.into_iter().map(|(_, transfer)| transfer));
        done.extend(transfers.map(|transfer| transfer.fail(failure)));
    }
}

pub struct Link {
    pub wire: Wire,
    pub peer: PeerId,
    id: LinkId,
    state: State,
}

impl Link {
    pub fn new(id: LinkId, peer: PeerId, wire: Wire) -> Self {
        Self { wire, peer, id, state: State { credit: credit::WINDOW, ..State::default() } }
    }

    #[inline(always)]
    pub fn has_work(&self) -> bool {
        self.state.has_work
    }

    /// Handles what has come, and says whether anything had.
    #[inline(always)]
    pub fn read(&mut self, scratch: &mut Scratch, commons: &mut Commons) -> Result<bool, Failure> {
        self.wire
            .read(scratch, &mut Arrivals { link: self.id, peer: self.peer, state: &mut self.state, commons })
    }

    /// Moves whatever waits to go out, and says whether any did.
    pub fn advance(&mut self, done: &mut Vec<Completion>) -> bool {
        let mut moved = self.take_offer();
        moved |= self.start_transfers(done);
        moved |= self.write_replies(done);
        moved |= self.write_backlog(done);
        moved |= self.write_streams();
        let flushed = self.wire.flush();
        let state = &mut self.state;
        if flushed && let Some(send) = state.unflushed.take() {
            done.push(send.finish(None));
        }
        state.has_work =
            !(flushed && state.replies.is_empty() && state.backlog.is_empty() && state.streams.is_empty());
        moved
    }

    fn write_replies(&mut self, done: &mut Vec<Completion>) -> bool {
        let before = self.state.replies.len();
        while let Some(reply) =
            self.state.replies.pop_front_if(|reply| self.wire.write(reply.frame, &reply.payload[..].into()))
        {
            done.extend(reply.finishes.map(Transfer::finish));
        }
        self.state.replies.len() < before
    }

    /// Ends every operation under way.
    pub fn fail(self, failure: Failure, done: &mut Vec<Completion>) {
        self.state.fail(failure, done);
    }

    fn write_extent(&mut self, frame: Frame, extent: &Extent) -> bool {
        self.wire.write(frame, &Source::from(&extent.to_bytes()[..]))
    }
}
