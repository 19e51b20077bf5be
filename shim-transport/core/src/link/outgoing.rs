//! The sender's side of a link.

use fabtrace_transport_system::Source;

use super::credit::{INJECT_RESERVE, cost};
use super::{Link, MAX_PENDING, Queued};
use crate::frame::{Extent, Frame};
use crate::operation::{Completion, Confirm, Label, Send};
use crate::wire::Wire;

/// The longest message that can be sent with no completion to wait for.
pub const INJECT_LIMIT: usize = 2048;
/// Bounds the time that a long message takes from other links.
const BYTES_PER_ADVANCE: usize = 4 << 20;

impl Link {
    /// Sends at once, or not at all. `waiter` completes as its `confirm` asks, and its buffer is unused.
    #[inline(always)]
    pub fn inject(
        &mut self,
        label: Label,
        source: &Source,
        waiter: Option<Send>,
        done: &mut Vec<Completion>,
    ) -> bool {
        let wants_ack = waiter.as_ref().is_some_and(|send| send.confirm != Confirm::Released);
        if !self.state.backlog.is_empty() {
            return false;
        } else if self.state.credit < cost(source.size()) {
            return self.state.held_back && self.announce_copy(label, source, waiter);
        }
        let sent = self.write_eager(label, wants_ack, source, done);
        if sent && let Some(send) = waiter {
            self.await_confirmation(send, done);
        }
        sent
    }

    /// A short cut for the usual case: the message goes straight into a ring, and that completes it.
    #[inline(always)]
    pub fn send_now(&mut self, label: Label, source: &Source, is_stream: bool) -> bool {
        let (state, len) = (&mut self.state, source.size());
        let Wire::Shared(wire) = &mut self.wire else { return false };
        let sent = len <= INJECT_LIMIT
            && state.backlog.is_empty()
            && state.credit >= cost(len) + INJECT_RESERVE
            && wire.write(Frame::Eager { label, wants_ack: false }, source, 0..len);
        if is_stream {
            wire.claim_ahead();
        }
        state.credit -= if sent { cost(len) } else { 0 };
        sent
    }

    /// False if too many sends are under way.
    #[inline(always)]
    pub fn send(&mut self, send: Send, done: &mut Vec<Completion>) -> bool {
        if self.state.pending_sends() >= MAX_PENDING {
            return false;
        }
        let waiting = if self.state.backlog.is_empty() { self.start(send, done) } else { Some(send) };
        if let Some(send) = waiting {
            self.state.backlog.push_back(Queued::Send(send));
            self.state.has_work = true;
        }
        true
    }

    /// Takes over the sends that waited for this link to be made.
    pub fn adopt(&mut self, sends: Vec<Send>) {
        self.state.backlog.extend(sends.into_iter().map(Queued::Send));
        self.state.has_work = true;
    }

    /// Gives the send back if the wire has no room.
    #[inline(always)]
    fn start(&mut self, send: Send, done: &mut Vec<Completion>) -> Option<Send> {
        let len = send.source.size();
        let eager = self.wire.suits_eager(len)
            && self.state.credit >= cost(len) + INJECT_RESERVE
            && send.confirm != Confirm::Matched;
        if !eager {
            return self.announce(send);
        }
        if !self.write_eager(send.label, send.confirm != Confirm::Released, &send.source, done) {
            return Some(send);
        }
        self.await_confirmation(send, done);
        None
    }

    #[inline(always)]
    fn write_eager(
        &mut self,
        label: Label,
        wants_ack: bool,
        source: &Source,
        done: &mut Vec<Completion>,
    ) -> bool {
        if !self.wire.write(Frame::Eager { label, wants_ack }, source) {
            return false;
        }
        self.state.credit -= cost(source.size());
        if let Wire::Stream(_) = self.wire {
            // The wire takes a frame only when the one before it is out.
            done.extend(self.state.unflushed.take().map(|send| send.finish(None)));
            self.state.has_work |= !self.wire.flush();
        }
        true
    }

    #[inline(always)]
    fn await_confirmation(&mut self, send: Send, done: &mut Vec<Completion>) {
        if send.confirm != Confirm::Released {
            self.state.unacked.push_back(send);
        } else if self.wire.flush() {
            done.push(send.finish(None));
        } else {
            self.state.unflushed = Some(send);
        }
    }

    #[inline(never)]
    fn announce(&mut self, send: Send) -> Option<Send> {
        let Some(id) = self.write_announcement(send.label, &send.source) else { return Some(send) };
        self.state.announced.insert(id, send);
        None
    }

    /// An inject can't wait for withheld credit: the receive that frees it may depend on a later message.
    #[cold]
    fn announce_copy(&mut self, label: Label, source: &Source, waiter: Option<Send>) -> bool {
        if self.state.pending_sends() >= MAX_PENDING {
            return false;
        }
        let copy = source.to_vec();
        let Some(id) = self.write_announcement(label, &copy[..].into()) else { return false };
        self.state.copies.insert(id, copy);
        self.state.announced.extend(waiter.map(|send| (id, send)));
        true
    }

    fn write_announcement(&mut self, label: Label, source: &Source) -> Option<u64> {
        let regions = if let Wire::Shared(_) = self.wire { source.regions().collect() } else { Vec::new() };
        let extent = Extent { id: self.state.announcements, range: 0..source.size(), regions };
        if !self.write_extent(Frame::Announce { label }, &extent) {
            return None;
        }
        self.state.announcements += 1;
        self.state.has_work |= !self.wire.flush();
        Some(extent.id)
    }

    pub(super) fn write_backlog(&mut self, done: &mut Vec<Completion>) -> bool {
        let before = self.state.backlog.len();
        while let Some(queued) = self.state.backlog.pop_front() {
            let left = match queued {
                Queued::Send(send) => self.start(send, done).map(Queued::Send),
                Queued::Access => (!self.write_access()).then_some(Queued::Access),
            };
            if let Some(queued) = left {
                self.state.backlog.push_front(queued);
                break;
            }
        }
        self.state.backlog.len() < before
    }

    pub(super) fn write_streams(&mut self) -> bool {
        let mut total = 0;
        while let Some((id, range)) = self.state.streams.front().cloned()
            && total < BYTES_PER_ADVANCE
        {
            let source = self.state.announced_bytes(id).filter(|_| !range.is_empty());
            if let Some(taken) = source.map(|source| self.wire.write_chunk(id, &source, range.clone())) {
                self.state.streams[0].1.start += taken;
                total += taken;
                if taken == 0 {
                    break;
                } else if taken < range.len() {
                    continue;
                }
            }
            self.state.streams.pop_front();
        }
        total > 0
    }
}
