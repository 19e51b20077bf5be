//! What a link does with each frame that comes.

use std::ops::Range;

use fabtrace_transport_system::{Span, Target};

use super::credit::{WINDOW, cost};
use super::{Commons, Link, MAX_PENDING, State};
use crate::frame::{Extent, Frame};
use crate::inbox::{Body, LinkId, Message};
use crate::matching::PeerId;
use crate::operation::{Completion, Failure, Label, Receive};
use crate::ring::Header;
use crate::wire::Listener;

/// A receive that has matched an announcement.
pub struct Transfer {
    pub receive: Receive,
    label: Label,
    /// The message's length, which may be more than fits.
    len: usize,
    /// The bytes that are still to come.
    pub missing: usize,
}

impl Transfer {
    pub fn finish(self) -> Completion {
        self.receive.finish(self.label, self.len)
    }

    pub fn fail(self, failure: Failure) -> Completion {
        self.receive.fail(failure)
    }
}

impl State {
    fn accept(&mut self, extent: Extent, label: Label, receive: Receive) {
        let (len, missing) = (extent.range.end, extent.range.end.min(receive.target.size()));
        self.matched.push_back((extent, Transfer { receive, label, len, missing }));
        self.has_work = true;
    }

    /// Keeps a transfer until nothing is missing, and then lets its sender go.
    pub(super) fn track(&mut self, id: u64, transfer: Transfer) {
        if transfer.missing == 0 {
            self.reply(Frame::Done { id }, Vec::new(), Some(transfer));
        } else {
            self.transfers.insert(id, transfer);
        }
    }

    fn count_arrived(&mut self, id: u64, count: usize) -> Result<(), Failure> {
        let transfer = self.transfers.get_mut(&id).ok_or(Failure::Garbled)?;
        transfer.missing = transfer.missing.checked_sub(count).ok_or(Failure::Garbled)?;
        if transfer.missing == 0 {
            let transfer = self.transfers.remove(&id);
            self.reply(Frame::Done { id }, Vec::new(), transfer);
        }
        Ok(())
    }

    #[inline(always)]
    fn pay(&mut self) {
        if let Some(bytes) = self.ledger.payment() {
            self.reply(Frame::Credit { bytes: bytes as u64 }, Vec::new(), None);
            if self.ledger.withholds() {
                self.hold_back();
            }
        }
    }

    #[cold]
    fn hold_back(&mut self) {
        self.reply(Frame::Credit { bytes: 0 }, Vec::new(), None);
    }

    /// Reads an extent of one of our own announced sends.
    fn own_extent(&self, payload: Span) -> Result<Extent, Failure> {
        let extent = Extent::parse(payload)?;
        let source = self.announced_bytes(extent.id).ok_or(Failure::Garbled)?;
        if extent.range.end <= source.size() { Ok(extent) } else { Err(Failure::Garbled) }
    }
}

impl Link {
    /// Gives an unexpected message to `receive`, or drops it. `link` is its link, if that still stands.
    pub fn deliver(
        link: Option<&mut Self>,
        message: Message,
        receive: Option<Receive>,
        commons: &mut Commons,
    ) {
        let state = link.map(|link| &mut link.state);
        match (message.body, receive, state) {
            (Body::Here { bytes, withheld }, receive, state) => {
                commons.inbox.room += cost(bytes.len()) as isize;
                if withheld && let Some(state) = state {
                    state.ledger.release(cost(bytes.len()));
                    state.pay();
                }
                if let Some(mut receive) = receive {
                    receive.target.write(0, bytes[..].into());
                    commons.done.push(receive.finish(message.label, bytes.len()));
                }
            }
            (Body::Announced(extent), Some(receive), Some(state)) => {
                state.unmatched -= 1;
                state.accept(extent, message.label, receive)
            }
            (Body::Announced(extent), None, Some(state)) => {
                state.unmatched -= 1;
                state.reply(Frame::Done { id: extent.id }, Vec::new(), None)
            }
            (Body::Announced(_), receive, None) => {
                commons.done.extend(receive.map(|it| it.fail(Failure::PeerGone)))
            }
        }
    }
}

pub struct Arrivals<'a> {
    pub(super) link: LinkId,
    pub(super) peer: PeerId,
    pub(super) state: &'a mut State,
    pub(super) commons: &'a mut Commons,
}

impl Arrivals<'_> {
    #[inline(always)]
    fn expected(&mut self, label: Label, payload: Span, mut receive: Receive) {
        receive.target.write(0, payload);
        self.commons.done.push(receive.finish(label, payload.size()));
        self.state.ledger.earn(cost(payload.size()));
        self.state.pay();
    }

    fn unexpected(&mut self, label: Label, payload: Span) -> Result<(), Failure> {
        let (inbox, cost) = (&mut self.commons.inbox, cost(payload.size()));
        let withheld = inbox.room < cost as isize;
        if withheld && !self.state.ledger.withholds() {
            self.state.hold_back();
        }
        if !withheld {
            self.state.ledger.earn(cost);
        } else if !self.state.ledger.withhold(cost) {
            return Err(Failure::Garbled);
        }
        self.state.pay();
        inbox.room -= cost as isize;
        inbox.keep(
            self.peer,
            Message { link: self.link, label, body: Body::Here { bytes: payload.to_vec(), withheld } },
        );
        Ok(())
    }

    /// Kept apart from `frame`, so that the path of short messages stays short.
    #[inline(never)]
    fn other(&mut self, header: Header, payload: Span) -> Result<(), Failure> {
        let (state, commons) = (&mut *self.state, &mut *self.commons);
        match Frame::parse(header)? {
            Frame::Eager { label, wants_ack } => {
                if wants_ack {
                    state.reply(Frame::Ack, Vec::new(), None);
                }
                match commons.inbox.receive_for(self.peer, label, payload.size()) {
                    Some(receive) => self.expected(label, payload, receive),
                    None => self.unexpected(label, payload)?,
                }
            }
            Frame::Announce { label } => {
                let extent = Extent::parse(payload)?;
                // A second transfer of one id would push out the first, which would then never complete.
                if extent.id != state.announcements_heard {
                    return Err(Failure::Garbled);
                }
                state.announcements_heard += 1;
                match commons.inbox.receive_for(self.peer, label, extent.range.end) {
                    Some(receive) => state.accept(extent, label, receive),
                    None if state.unmatched == MAX_PENDING => return Err(Failure::Garbled),
                    None => {
                        state.unmatched += 1;
                        let body = Body::Announced(extent);
                        commons.inbox.keep(self.peer, Message { link: self.link, label, body });
                    }
                }
            }
            Frame::Request => {
                let extent = state.own_extent(payload)?;
                state.streams.push_back((extent.id, extent.range));
                state.has_work = true;
            }
            Frame::Share { ticket } => {
                (state.offer, state.has_work) = (Some((ticket, state.own_extent(payload)?)), true)
            }
            Frame::Written { id, len } => state.count_arrived(id, len as usize)?,
            Frame::Chunk { id, offset } => {
                let range = offset as usize..(offset as usize).saturating_add(payload.size());
                self.fill(id, range, |target| {
                    target.write(offset as usize, payload);
                    Ok(payload.size())
                })?;
            }
            Frame::Done { id } => {
                if state.streams.iter().any(|(streamed, _)| *streamed == id) {
                    return Err(Failure::Garbled);
                }
                match (state.announced.remove(&id), state.copies.remove(&id)) {
                    (None, None) => return Err(Failure::Garbled),
                    (send, _) => commons.done.extend(send.map(|send| send.finish(None))),
                }
            }
            Frame::Ack => commons.done.push(state.unacked.pop_front().ok_or(Failure::Garbled)?.finish(None)),
            Frame::Credit { bytes } => {
                state.credit = state.credit.saturating_add(bytes as usize).min(WINDOW);
                state.held_back = bytes == 0;
            }
            Frame::Put { key, address } => state.put(key, address, payload, commons),
            Frame::Get { key, address } => state.get(key, address, payload, commons)?,
            Frame::Update { key, address } => state.update(key, address, payload, commons)?,
            Frame::Got { len } => state.got(len as usize, payload)?,
            Frame::Settle { data } => state.settle(data, commons),
            Frame::Settled { denied } => state.settled(denied, commons)?,
            Frame::Goodbye => state.said_goodbye = true,
        }
        Ok(())
    }
}

impl Listener for Arrivals<'_> {
    #[inline(always)]
    fn frame(&mut self, header: Header, payload: Span) -> Result<(), Failure> {
        if let Some(label) = Frame::plain_eager(header)
            && let Some(receive) = self.commons.inbox.next_receive_for(self.peer, label)
        {
            self.expected(label, payload, receive);
            return Ok(());
        }
        self.other(header, payload)
    }

    fn fill(
        &mut self,
        id: u64,
        range: Range<usize>,
        fill: impl FnOnce(&mut Target) -> Result<usize, Failure>,
    ) -> Result<usize, Failure> {
        let target = &mut self.state.transfers.get_mut(&id).ok_or(Failure::Garbled)?.receive.target;
        if range.end > target.size() {
            return Err(Failure::Garbled);
        }
        let count = fill(target)?;
        self.state.count_arrived(id, count)?;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_may_not_announce_more_than_a_sender_can() {
        let (state, commons) = (&mut State::default(), &mut Commons::default());
        let mut arrivals = Arrivals { link: 0, peer: PeerId(0), state, commons };
        let mut announce = |id: usize| {
            let extent = Extent { id: id as u64, range: 0..1, regions: Vec::new() }.to_bytes();
            let header = Frame::Announce { label: Label { tag: None, data: None } }.header(extent.len());
            arrivals.frame(header, extent[..].into())
        };
        assert!((0..MAX_PENDING).all(|id| announce(id).is_ok()));
        assert_eq!(announce(MAX_PENDING), Err(Failure::Garbled));
    }
}
