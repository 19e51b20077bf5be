//! Polls rings, sockets and timers, each as often as it is worth.

use fabtrace_transport_system::coarse_millis;

use super::Endpoint;
use super::peers::Route;
use crate::connect::Watched;
use crate::inbox::LinkId;
use crate::matching::PeerId;
use crate::operation::Failure;
use crate::wire::Wire;

/// A look at the sockets costs as much as ten at a ring. So they get one in this many polls:
/// when only new callers and deaths can come from them, and when TCP is in use but quiet.
const SOCKETS_IDLE: u32 = 1024;
const SOCKETS_QUIET: u32 = 16;
/// TCP counts as busy for this many polls after its last traffic.
const BUSY_POLLS: u32 = 4096;
/// Milliseconds between checks of the timers.
const CHORES: u64 = 500;

#[derive(Default)]
pub struct Schedule {
    polls: u32,
    moved: bool,
    busy_polls: u32,
    /// The clock at the last look at the sockets, so that a caller who polls seldom gets one each time.
    sockets_at: u64,
    chores_at: u64,
    ready: Vec<u64>,
}

impl Endpoint {
    /// Does what can be done without waiting, and says whether there was anything.
    #[inline(always)]
    pub fn progress(&mut self) -> bool {
        let mut moved = false;
        let mut index = 0;
        self.burst.1 = 0;
        while let Some(&id) = self.rings.get(index) {
            let quiet = self.links[id].as_ref().is_none_or(|link| !link.has_work() && link.wire.is_quiet());
            moved |= !quiet && self.serve(id);
            index += 1;
        }
        let schedule = &mut self.schedule;
        schedule.polls = schedule.polls.wrapping_add(1);
        let period = match () {
            () if self.streams.is_empty() => SOCKETS_IDLE,
            () if schedule.busy_polls == 0 && !self.rings.is_empty() => SOCKETS_QUIET,
            () => 1,
        };
        // Just after a message, the clock is in the way of the answer.
        let hurried = std::mem::replace(&mut schedule.moved, moved) | moved
            && !schedule.polls.is_multiple_of(SOCKETS_QUIET);
        if schedule.polls & (period - 1) == 0 || (!hurried && coarse_millis() != schedule.sockets_at) {
            moved |= self.poll_sockets();
        }
        moved
    }

    #[inline(never)]
    fn serve(&mut self, id: LinkId) -> bool {
        let Some(link) = &mut self.links[id] else { return false };
        match link.read(&mut self.scratch, &mut self.commons) {
            Ok(read) => (link.has_work() && link.advance(&mut self.commons.done)) | read,
            Err(failure) => {
                self.close_link(id, failure);
                true
            }
        }
    }

    /// Reads all that is left of a link that is about to close.
    pub(super) fn drain(&mut self, id: LinkId) {
        if let Some(link) = &mut self.links[id] {
            while link.read(&mut self.scratch, &mut self.commons) == Ok(true) {}
        }
    }

    #[inline(never)]
    fn poll_sockets(&mut self) -> bool {
        let mut moved = false;
        let mut ready = std::mem::take(&mut self.schedule.ready);
        self.poller.ready(&mut ready);
        for token in ready.drain(..) {
            match token.into() {
                Watched::Door => self.answer_door(),
                Watched::Dial(peer) => self.step_dial(PeerId(peer)),
                Watched::Link(id) => moved |= self.serve_socket(id),
            }
        }
        self.schedule.ready = ready;
        for index in 0..self.streams.len() {
            let id = self.streams[index];
            if let Some(link) = self.links[id].as_mut().filter(|link| link.has_work()) {
                moved |= link.advance(&mut self.commons.done);
            }
        }
        let schedule = &mut self.schedule;
        schedule.busy_polls = if moved { BUSY_POLLS } else { schedule.busy_polls.saturating_sub(1) };
        schedule.sockets_at = coarse_millis();
        if schedule.sockets_at - schedule.chores_at >= CHORES {
            schedule.chores_at = schedule.sockets_at;
            self.do_chores();
        }
        moved
    }

    fn serve_socket(&mut self, id: LinkId) -> bool {
        match self.links[id].as_ref().map(|link| &link.wire) {
            Some(Wire::Shared(wire)) if !wire.peer_is_alive() => {
                self.drain(id);
                self.close_link(id, Failure::PeerGone);
                true
            }
            _ => self.serve(id),
        }
    }

    #[cold]
    fn do_chores(&mut self) {
        if self.door.has_callers() {
            self.answer_door();
        }
        for peer in (0..self.peers.len() as u32).map(PeerId) {
            match self.peers[peer.0 as usize].route {
                Route::Awaited => self.call(peer),
                Route::Dialling(_) => self.step_dial(peer),
                _ => {}
            }
        }
        for id in self.streams.clone() {
            let Some(wire @ Wire::Stream(stream)) = self.links[id].as_ref().map(|link| &link.wire) else {
                continue;
            };
            if stream.is_broken() {
                while self.serve(id) {}
            } else if wire
                .socket()
                .unanswered_for()
                .is_some_and(|silence| silence > self.settings.link_timeout)
            {
                self.close_link(id, Failure::LinkCut);
            }
        }
    }
}
