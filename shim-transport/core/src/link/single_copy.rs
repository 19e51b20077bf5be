//! Moves a matched message by cross-memory attach, or else asks for it in chunks.
//!
//! The receiver copies the first half and offers the second to the sender, so that two CPUs work.
//! A sender that is busy elsewhere delays nothing: the receiver takes its ticket back and does both.

use std::ops::Range;

use super::Link;
use super::incoming::Transfer;
use crate::frame::{Extent, Frame};
use crate::operation::Completion;
use crate::wire::{SharedWire, Wire};

/// Below this, the second system call costs more than the second CPU gives.
const WORTH_SHARING: usize = 32 << 10;

impl Link {
    pub(super) fn shared_wire(&mut self) -> Option<&mut SharedWire> {
        if let Wire::Shared(wire) = &mut self.wire { Some(wire) } else { None }
    }

    pub(super) fn start_transfers(&mut self, done: &mut Vec<Completion>) -> bool {
        let any = !self.state.matched.is_empty();
        while let Some((extent, mut transfer)) = self.state.matched.pop_front() {
            let len = transfer.missing;
            let shared = self.offer_share(extent.id, &transfer);
            let half = shared.map_or(len, |(_, half)| half);
            self.fetch(&extent, &mut transfer, 0..half);
            if let (Some((ticket, _)), Some(wire)) = (shared, self.shared_wire())
                && wire.take_own_ticket(ticket)
            {
                self.fetch(&extent, &mut transfer, half..len);
            }
            self.state.track(extent.id, transfer);
            self.write_replies(done);
        }
        any
    }

    /// Gives the ticket, and where the sender's share begins.
    fn offer_share(&mut self, id: u64, transfer: &Transfer) -> Option<(u64, usize)> {
        let (len, half) = (transfer.missing, (transfer.missing / 2).next_multiple_of(4096));
        let wire = self.shared_wire().filter(|_| len >= WORTH_SHARING)?;
        wire.attached()?;
        let ticket = wire.issue_ticket();
        let share =
            Extent { id, range: half..len, regions: transfer.receive.target.regions(half..len).collect() };
        self.write_extent(Frame::Share { ticket }, &share).then_some((ticket, half))
    }

    fn fetch(&mut self, announced: &Extent, transfer: &mut Transfer, range: Range<usize>) {
        // The bytes count only if the sender outlived the copy: its process id may have passed on.
        let copied = range.is_empty()
            || self.shared_wire().is_some_and(|wire| {
                let read = wire
                    .attached()
                    .map(|peer| peer.read(&announced.regions, &mut transfer.receive.target, range.clone()));
                matches!(read, Some(Ok(()))) && wire.peer_is_alive()
            });
        if copied {
            transfer.missing -= range.len();
        } else {
            self.state.reply(
                Frame::Request,
                Extent { id: announced.id, range, regions: Vec::new() }.to_bytes(),
                None,
            );
        }
    }

    /// The sender's part. Having taken the ticket it owes the share, as chunks if need be.
    pub(super) fn take_offer(&mut self) -> bool {
        let Some((ticket, Extent { id, range, regions })) = self.state.offer.take() else { return false };
        let (Wire::Shared(wire), Some(send)) = (&mut self.wire, self.state.announced.get(&id)) else {
            return false;
        };
        let Some(peer) = wire.attached().filter(|_| wire.peer_is_alive() && wire.take_peers_ticket(ticket))
        else {
            return false;
        };
        match peer.write(&regions, &send.source, range.clone()) {
            Ok(()) => self.state.reply(Frame::Written { id, len: range.len() as u64 }, Vec::new(), None),
            Err(_) => self.state.streams.push_back((id, range)),
        }
        true
    }
}
