//! One endpoint: the operations that callers ask for.

mod closing;
mod peers;
mod progress;

use std::collections::BTreeMap;
use std::io;

use fabtrace_transport_system::{Poller, Source, interfaces};
use peers::{Peer, Route};
use progress::Schedule;

use crate::address::Address;
use crate::connect::Door;
use crate::inbox::{LinkId, Message, Peek};
use crate::link::{Commons, Link};
use crate::matching::{Pattern, PeerId};
use crate::network::Network;
use crate::operation::{
    Access, Completion, Confirm, Direction, Failure, Label, Receive, Refusal, Send, Token,
};
use crate::settings::Settings;
use crate::windows::Windows;
use crate::wire::Scratch;

/// Sends that may wait for one connection to be made.
const MAX_WAITING: usize = 4096;
/// A burst of this many sends is a stream.
const STREAM: u64 = 4;

pub struct Endpoint {
    settings: Settings,
    network: Network,
    poller: Poller,
    door: Door,
    peers: Vec<Peer>,
    peer_ids: BTreeMap<u64, PeerId>,
    links: Vec<Option<Box<Link>>>,
    /// The standing links over shared memory, and over TCP.
    rings: Vec<LinkId>,
    streams: Vec<LinkId>,
    commons: Commons,
    scratch: Scratch,
    schedule: Schedule,
    /// The link of the last short send, and how many went there in a row with no poll between them.
    burst: (LinkId, u64),
}

impl Endpoint {
    pub fn open(settings: Settings, windows: Windows) -> io::Result<Self> {
        // Without a list of interfaces, as in some sandboxes, one node still works.
        let network = Network::choose(interfaces().unwrap_or_default(), &settings.interfaces)
            .map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message))?;
        let poller = Poller::new()?;
        let mut commons = Commons { windows, ..Commons::default() };
        commons.inbox.room = settings.unexpected_limit as isize;
        Ok(Self {
            door: Door::open(&network, &poller)?,
            settings,
            network,
            poller,
            commons,
            peers: Vec::new(),
            peer_ids: BTreeMap::new(),
            links: Vec::new(),
            rings: Vec::new(),
            streams: Vec::new(),
            scratch: Scratch::default(),
            schedule: Schedule::default(),
            burst: (0, 0),
        })
    }

    pub fn address(&self) -> &Address {
        &self.door.address
    }

    /// Operations that have ended, in order. Any call may add some; the caller takes them out.
    #[inline(always)]
    pub fn completions(&mut self) -> &mut Vec<Completion> {
        &mut self.commons.done
    }

    /// Sends up to [`INJECT_LIMIT`](crate::INJECT_LIMIT) bytes, and is done with `source` on return.
    /// With a `waiter`, a completion follows.
    pub fn inject(
        &mut self,
        to: PeerId,
        label: Label,
        source: &Source,
        waiter: Option<(Token, Confirm)>,
    ) -> Result<(), Refusal> {
        let id = self.link_to(to)?;
        let waiter =
            waiter.map(|(token, confirm)| Send { token, label, confirm, source: Source::from(&[][..]) });
        let link = self.links[id].as_mut().ok_or(Refusal::Busy)?;
        link.inject(label, source, waiter, &mut self.commons.done).then_some(()).ok_or(Refusal::Busy)
    }

    /// Sends a short message if that takes no more than a copy. If not, nothing has happened.
    /// With a token, a completion follows.
    #[inline(always)]
    pub fn send_now(&mut self, to: PeerId, label: Label, source: &Source, token: Option<Token>) -> bool {
        let Route::Link(id) = self.peers[to.0 as usize].route else { return false };
        self.burst = (id, if self.burst.0 == id { self.burst.1 + 1 } else { 1 });
        let sent =
            self.links[id].as_mut().is_some_and(|link| link.send_now(label, source, self.burst.1 >= STREAM));
        if sent && let Some(token) = token {
            self.commons.done.push(Completion::sent(token, label, None));
        }
        sent
    }

    /// A peer that can't be reached is reported in the completion. False means: make progress, and ask again.
    pub fn send(&mut self, to: PeerId, send: Send) -> bool {
        match self.link_to(to) {
            Ok(id) => self.links[id].as_mut().is_some_and(|link| link.send(send, &mut self.commons.done)),
            Err(Refusal::Failed(failure)) => {
                self.commons.done.push(send.finish(Some(failure)));
                true
            }
            Err(Refusal::Busy) => match &mut self.peers[to.0 as usize].route {
                Route::Dialling(call) if call.waiting.len() < MAX_WAITING => {
                    call.waiting.push(send);
                    true
                }
                _ => false,
            },
        }
    }

    /// As [`Self::send`].
    pub fn access(&mut self, to: PeerId, access: Access) -> bool {
        match self.link_to(to) {
            Ok(id) => self.links[id].as_mut().is_some_and(|link| link.access(access, &mut self.commons.done)),
            Err(Refusal::Failed(failure)) => {
                self.commons.done.push(access.finish(Some(failure)));
                true
            }
            Err(Refusal::Busy) => false,
        }
    }

    /// Posts a receive if there is nothing to look for or look into. If not, nothing has happened.
    #[inline(always)]
    pub fn receive_later(
        &mut self,
        pattern: Pattern,
        receive: impl FnOnce() -> Receive,
        tagged: bool,
    ) -> bool {
        let (inbox, queue) = (&mut self.commons.inbox, usize::from(tagged));
        let usual = inbox.unexpected[queue].is_empty()
            && pattern
                .source
                .is_none_or(|source| matches!(self.peers[source.0 as usize].route, Route::Link(_)));
        usual && inbox.posted[queue].push_listed(pattern, receive)
    }

    pub fn receive(&mut self, pattern: Pattern, mut receive: Receive) {
        while let Some(message) = self.commons.inbox.message_for(receive.tagged, pattern) {
            match receive.carve(message.size()) {
                Some(part) => self.deliver(message, Some(part)),
                None => return self.deliver(message, Some(receive)),
            }
        }
        match pattern.source.and_then(|source| self.await_peer(source)) {
            Some(failure) => self.commons.done.push(receive.fail(failure)),
            None => self.commons.inbox.posted[usize::from(receive.tagged)].push(pattern, receive),
        }
    }

    /// Looks for a tagged message that has come already.
    pub fn peek(&mut self, pattern: Pattern, token: Token, peek: Peek) {
        self.progress();
        let inbox = &mut self.commons.inbox;
        let Some(found) = inbox.unexpected[1].peek(pattern).map(|message| message.describe(token)) else {
            let failure =
                pattern.source.and_then(|source| self.await_peer(source)).unwrap_or(Failure::NoMessage);
            let label = Label { tag: Some(pattern.tag), data: None };
            return self.commons.done.push(Completion::new(token, Direction::Received, label, Some(failure)));
        };
        self.commons.done.push(found);
        let Some(message) = (peek != Peek::Leave).then(|| inbox.message_for(true, pattern)).flatten() else {
            return;
        };
        let dropped =
            if peek == Peek::Claim { inbox.claimed.insert(token.context, message) } else { Some(message) };
        if let Some(message) = dropped {
            self.deliver(message, None);
        }
    }

    /// Receives the message that a peek claimed under the same context. False if there is none.
    pub fn receive_claimed(&mut self, receive: Receive) -> bool {
        let Some(message) = self.commons.inbox.claimed.remove(&receive.token.context) else { return false };
        self.deliver(message, Some(receive));
        true
    }

    pub fn discard_claimed(&mut self, token: Token) -> bool {
        let Some(message) = self.commons.inbox.claimed.remove(&token.context) else { return false };
        self.commons.done.push(message.describe(token));
        self.deliver(message, None);
        true
    }

    /// Cancels a receive that hasn't matched. Any other operation runs its course.
    pub fn cancel(&mut self, context: usize) {
        self.commons.done.extend(self.commons.inbox.cancel(context));
    }

    fn deliver(&mut self, message: Message, receive: Option<Receive>) {
        let id = message.link;
        Link::deliver(self.links[id].as_deref_mut(), message, receive, &mut self.commons);
        if let Some(link) = self.links[id].as_mut().filter(|link| link.has_work()) {
            link.advance(&mut self.commons.done);
        }
    }
}
