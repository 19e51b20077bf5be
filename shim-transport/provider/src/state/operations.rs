//! Turns libfabric's flags into the core's operations.

use std::ffi::c_int;

use fabtrace_libfabric::*;
use fabtrace_transport_core::{
    Access, Action, Confirm, Direction, INJECT_LIMIT, Label, Pattern, Peek, Receive, Refusal, Send, Token,
};
use fabtrace_transport_system::{Source, Target};

use super::port::Side;
use super::{SUCCEEDED, State, error_number};
use crate::object::Outcome;

const CONFIRMED: u64 = FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;

/// An operation's context, with its own flags or else the endpoint's.
#[derive(Clone, Copy)]
pub enum Flags {
    Default(Opaque),
    Given(Opaque, u64),
}

impl Flags {
    #[inline(always)]
    fn resolve(self, side: &Side) -> (Token, u64) {
        let (context, flags) = match self {
            Self::Default(context) => (context, side.flags),
            Self::Given(context, flags) => (context, flags),
        };
        (side.token(context, flags), flags)
    }
}

/// What a receive accepts: a source, and for a tagged one the tag and the bits to ignore.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub from: fi_addr_t,
    pub tag: Option<(u64, u64)>,
}

/// Where in a peer's memory.
pub struct Place {
    pub peer: fi_addr_t,
    pub address: u64,
    pub key: u64,
}

fn refused(refusal: Refusal) -> c_int {
    match refusal {
        Refusal::Busy => FI_EAGAIN,
        Refusal::Failed(failure) => error_number(failure),
    }
}

/// Short cuts for the usual cases, in which no operand leaves the registers. Each gives false, having
/// done nothing, when the full call below is needed.
impl State {
    /// Without flags, this is an inject.
    #[inline(always)]
    pub fn send_now(
        &mut self,
        port: usize,
        source: &Source,
        to: fi_addr_t,
        label: Label,
        flags: Option<Flags>,
    ) -> bool {
        let port = &mut self.ports[port];
        let Some(peer) = port.known_peer(to) else { return false };
        let (token, flags) = flags.map(|flags| flags.resolve(&port.sending)).unzip();
        let sent = flags.unwrap_or(0) & CONFIRMED == 0 && port.endpoint.send_now(peer, label, source, token);
        if sent && token.is_none() {
            port.counters.count(Direction::Sent, SUCCEEDED, &mut self.counters);
        }
        sent
    }

    #[inline(always)]
    pub fn receive_later(
        &mut self,
        port: usize,
        target: impl FnOnce() -> Target,
        wanted: Wanted,
        flags: Flags,
    ) -> bool {
        let port = &mut self.ports[port];
        let ((token, flags), tagged) = (flags.resolve(&port.receiving), wanted.tag.is_some());
        let source = port.known_peer(wanted.from).filter(|_| port.directed);
        let (tag, ignore) = wanted.tag.unwrap_or_default();
        (source.is_some() || wanted.from == FI_ADDR_UNSPEC && port.enabled)
            && flags & !FI_COMPLETION == 0
            && port.endpoint.receive_later(
                Pattern { source, tag, ignore },
                #[inline(always)]
                || Receive::new(token, tagged, target()),
                tagged,
            )
    }
}

impl State {
    pub fn inject(&mut self, port: usize, source: &Source, to: fi_addr_t, label: Label) -> Outcome {
        let port = &mut self.ports[port];
        let peer = port.peer(to, &self.vectors)?;
        if source.size() > INJECT_LIMIT {
            return Err(FI_EMSGSIZE);
        }
        port.endpoint.inject(peer, label, source, None).map_err(refused)?;
        port.counters.count(Direction::Sent, SUCCEEDED, &mut self.counters);
        Ok(())
    }

    pub fn send(
        &mut self,
        port: usize,
        source: Source<'static>,
        to: fi_addr_t,
        label: Label,
        flags: Flags,
    ) -> Outcome {
        let port = &mut self.ports[port];
        let (peer, (token, flags)) = (port.peer(to, &self.vectors)?, flags.resolve(&port.sending));
        let confirm = match flags {
            _ if flags & FI_MATCH_COMPLETE != 0 => Confirm::Matched,
            _ if flags & CONFIRMED != 0 => Confirm::Arrived,
            _ => Confirm::Released,
        };
        if flags & FI_INJECT == 0 {
            port.endpoint.send(peer, Send { token, label, confirm, source }).then_some(()).ok_or(FI_EAGAIN)
        } else if source.size() > INJECT_LIMIT {
            Err(FI_EMSGSIZE)
        } else if confirm == Confirm::Matched {
            Err(FI_EBADFLAGS)
        } else {
            port.endpoint.inject(peer, label, &source, Some((token, confirm))).map_err(refused)
        }
    }

    pub fn receive(&mut self, port: usize, target: Target, wanted: Wanted, flags: Flags) -> Outcome {
        let port = &mut self.ports[port];
        if !port.enabled {
            return Err(FI_EOPBADSTATE);
        }
        let (token, flags) = flags.resolve(&port.receiving);
        let receive = Receive::new(token, wanted.tag.is_some(), target);
        let special = if wanted.tag.is_some() {
            flags & (FI_PEEK | FI_CLAIM | FI_DISCARD)
        } else {
            flags & FI_MULTI_RECV
        };
        if special & (FI_PEEK | FI_CLAIM) == FI_CLAIM {
            let endpoint = &mut port.endpoint;
            let found = if special == FI_CLAIM {
                endpoint.receive_claimed(receive)
            } else {
                endpoint.discard_claimed(token)
            };
            return found.then_some(()).ok_or(FI_EINVAL);
        }
        let directed = port.directed && wanted.from != FI_ADDR_UNSPEC;
        let source = if directed { Some(port.peer(wanted.from, &self.vectors)?) } else { None };
        let (tag, ignore) = wanted.tag.unwrap_or_default();
        let pattern = Pattern { source, tag, ignore };
        // A peek is asked for the sake of its answer.
        let mut peek = |peek| port.endpoint.peek(pattern, Token { quiet: false, ..token }, peek);
        match special {
            0 => port.endpoint.receive(pattern, receive),
            FI_MULTI_RECV => port.endpoint.receive(pattern, receive.for_many(port.least_room)),
            FI_PEEK => peek(Peek::Leave),
            _ if special == FI_PEEK | FI_CLAIM => peek(Peek::Claim),
            _ if special == FI_PEEK | FI_DISCARD => peek(Peek::Discard),
            _ => return Err(FI_EBADFLAGS),
        }
        Ok(())
    }

    pub fn read(&mut self, port: usize, target: Target, place: Place, flags: Flags) -> Outcome {
        let (token, _) = flags.resolve(&self.ports[port].sending);
        self.access(port, place, token, Action::Read(target))
    }

    pub fn write(
        &mut self,
        port: usize,
        source: Source<'static>,
        place: Place,
        data: Option<u64>,
        flags: Option<Flags>,
    ) -> Outcome {
        let (token, flags) = self.or_inject(port, flags);
        let action = if flags & FI_INJECT == 0 {
            Action::Write(source, data)
        } else if source.size() <= INJECT_LIMIT {
            Action::WriteCopy(source.to_vec(), data)
        } else {
            return Err(FI_EMSGSIZE);
        };
        self.access(port, place, token, action)
    }

    pub fn update(&mut self, port: usize, action: Action, place: Place, flags: Option<Flags>) -> Outcome {
        let (token, _) = self.or_inject(port, flags);
        self.access(port, place, token, action)
    }

    fn or_inject(&self, port: usize, flags: Option<Flags>) -> (Token, u64) {
        let inject = (Token { context: 0, quiet: true }, FI_INJECT);
        flags.map_or(inject, |flags| flags.resolve(&self.ports[port].sending))
    }

    fn access(
        &mut self,
        port: usize,
        Place { peer, address, key }: Place,
        token: Token,
        action: Action,
    ) -> Outcome {
        let port = &mut self.ports[port];
        let peer = port.peer(peer, &self.vectors)?;
        port.endpoint.access(peer, Access { token, key, address, action }).then_some(()).ok_or(FI_EAGAIN)
    }

    pub fn cancel(&mut self, port: usize, context: usize) {
        self.ports[port].endpoint.cancel(context);
    }
}
