//! How each peer is reached.
//!
//! Messages to a peer all take one link, which keeps them in order. Two peers that call each other at
//! the same moment may end up with a link each; both are read.

use fabtrace_transport_system::Interest;

use super::Endpoint;
use crate::address::Address;
use crate::connect::{Dial, Dialled, Watched, call_local};
use crate::inbox::LinkId;
use crate::link::Link;
use crate::matching::PeerId;
use crate::operation::{Failure, Refusal, Send};
use crate::wire::Wire;

/// With more links than this on a node, new ones get small rings.
const CROWD: usize = 16;

pub struct Call {
    dial: Dial,
    pub waiting: Vec<Send>,
}

pub enum Route {
    None,
    /// A receive waits for this peer. If it doesn't call soon we do, to learn whether it lives.
    Awaited,
    Dialling(Box<Call>),
    Link(LinkId),
    /// `orderly`: it closed its endpoint, and receives directed at it may yet be cancelled.
    Lost {
        failure: Failure,
        orderly: bool,
    },
}

pub struct Peer {
    pub address: Address,
    pub route: Route,
}

impl Endpoint {
    /// Numbers a peer. No connection is made until it is used.
    pub fn peer(&mut self, address: &Address) -> PeerId {
        *self.peer_ids.entry(address.id()).or_insert_with(|| {
            self.peers.push(Peer { address: *address, route: Route::None });
            PeerId(self.peers.len() as u32 - 1)
        })
    }

    fn route(&mut self, peer: PeerId) -> &mut Route {
        &mut self.peers[peer.0 as usize].route
    }

    #[inline(always)]
    pub(super) fn link_to(&mut self, peer: PeerId) -> Result<LinkId, Refusal> {
        if matches!(self.route(peer), Route::None | Route::Awaited) {
            self.call(peer);
        }
        match *self.route(peer) {
            Route::Link(id) => Ok(id),
            Route::Lost { failure, .. } => Err(Refusal::Failed(failure)),
            _ => Err(Refusal::Busy),
        }
    }

    /// Notes that a receive waits for `peer`, or says why that is in vain.
    #[inline(always)]
    pub(super) fn await_peer(&mut self, peer: PeerId) -> Option<Failure> {
        match self.route(peer) {
            route @ Route::None => *route = Route::Awaited,
            Route::Lost { failure, orderly: false } => return Some(*failure),
            _ => {}
        }
        None
    }

    #[cold]
    pub(super) fn call(&mut self, peer: PeerId) {
        // It may be at the door already.
        self.answer_door();
        if !matches!(self.route(peer), Route::None | Route::Awaited) {
            return;
        }
        let (own, address) = (self.door.address, self.peers[peer.0 as usize].address);
        if self.settings.shared_memory
            && let Some(wire) = call_local(&own, &address, &self.settings, self.rings.len() >= CROWD)
            && let Some(id) = self.add_link(peer, wire)
        {
            return self.set_route(peer, id);
        }
        let candidates = self.network.rank(address.sockets());
        let dial = Dial::new(Watched::Dial(peer.0), &own, &address, candidates, self.settings.link_timeout);
        *self.route(peer) = Route::Dialling(Box::new(Call { dial, waiting: Vec::new() }));
        self.step_dial(peer);
    }

    pub(super) fn step_dial(&mut self, peer: PeerId) {
        let Route::Dialling(call) = &mut self.peers[peer.0 as usize].route else { return };
        let made = match call.dial.step(&self.poller) {
            Dialled::Waiting => return,
            Dialled::Connected(wire) => self.add_link(peer, wire),
            Dialled::Failed => None,
        };
        if made.is_none() {
            // It may have called us, and even have left messages and gone.
            self.answer_door();
        }
        match made.or_else(|| self.any_link(peer)) {
            Some(id) => self.set_route(peer, id),
            None => self.lose(peer, Failure::Unreachable, false),
        }
    }

    pub(super) fn answer_door(&mut self) {
        for (address, wire) in self.door.answer(&self.poller, &self.settings) {
            let peer = self.peer(&address);
            let Some(id) = self.add_link(peer, wire) else { continue };
            // Of two that dial each other, one gives way: TCP is faster when replies carry its acks.
            let gives_way = self.door.address.id() > address.id();
            match self.route(peer) {
                Route::Link(_) => {}
                Route::Dialling(_) if !gives_way => {}
                _ => self.set_route(peer, id),
            }
        }
    }

    fn add_link(&mut self, peer: PeerId, wire: Wire) -> Option<LinkId> {
        let id = self.links.len();
        self.poller.watch(wire.socket(), Watched::Link(id).into(), Interest::Readable).ok()?;
        if let Wire::Shared(_) = wire { &mut self.rings } else { &mut self.streams }.push(id);
        self.links.push(Some(Box::new(Link::new(id, peer, wire))));
        Some(id)
    }

    fn any_link(&self, peer: PeerId) -> Option<LinkId> {
        self.links.iter().position(|link| link.as_ref().is_some_and(|link| link.peer == peer))
    }

    /// Gives the sends that waited for a call.
    fn replace_route(&mut self, peer: PeerId, route: Route) -> Vec<Send> {
        let Route::Dialling(call) = std::mem::replace(self.route(peer), route) else { return Vec::new() };
        call.dial.abandon(&self.poller);
        call.waiting
    }

    fn set_route(&mut self, peer: PeerId, id: LinkId) {
        let waiting = self.replace_route(peer, Route::Link(id));
        if let Some(link) = &mut self.links[id] {
            link.adopt(waiting);
        }
    }

    fn lose(&mut self, peer: PeerId, failure: Failure, orderly: bool) {
        let waiting = self.replace_route(peer, Route::Lost { failure, orderly });
        self.commons.done.extend(waiting.into_iter().map(|send| send.finish(Some(failure))));
        if !orderly {
            self.commons.inbox.abandon(peer, failure, &mut self.commons.done);
        }
        // An MPI would say no more than "internal error". A peer's death is its launcher's to report.
        let trouble = match failure {
            Failure::Unreachable => "can't connect to",
            Failure::LinkCut => "no answer any more from",
            _ => return,
        };
        crate::warn(format_args!("{trouble} {}", self.peers[peer.0 as usize].address));
    }

    /// Ends a link. If it was the route, the peer is lost: messages may be missing, so none may follow.
    #[cold]
    pub(super) fn close_link(&mut self, id: LinkId, failure: Failure) {
        let Some(link) = self.links[id].as_ref() else { return };
        let peer = link.peer;
        let is_route = matches!(*self.route(peer), Route::Link(route) if route == id);
        let mut orderly = self.remove_link(id, failure);
        if is_route {
            // Its last messages may lie on another link, or still wait at the door.
            self.answer_door();
            while let Some(other) = self.any_link(peer) {
                self.drain(other);
                orderly |= self.remove_link(other, failure);
            }
            self.lose(peer, failure, orderly);
        }
    }

    /// Says whether the peer had said goodbye.
    fn remove_link(&mut self, id: LinkId, failure: Failure) -> bool {
        let Some(link) = self.links[id].take() else { return false };
        self.rings.retain(|&other| other != id);
        self.streams.retain(|&other| other != id);
        self.poller.forget(link.wire.socket());
        let orderly = link.said_goodbye();
        link.fail(failure, &mut self.commons.done);
        orderly
    }
}
