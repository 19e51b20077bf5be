//! Takes calls, and drops those of strangers.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;

use fabtrace_transport_system::{Interest, Poller, Socket, coarse_millis, random};

use super::{HELLO, Watched, caller};
use crate::address::Address;
use crate::network::Network;
use crate::settings::Settings;
use crate::wire::{SharedWire, StreamWire, Wire};

/// Silent callers can hold no more descriptors than this.
const MAX_CALLERS: usize = 64;
/// Milliseconds that a silent caller keeps its place when others want it, and when none does.
const PATIENCE_WHEN_FULL: u64 = 100;
const PATIENCE: u64 = 10_000;

struct Caller {
    socket: Socket,
    local: bool,
    since: u64,
    hello: [u8; HELLO],
    heard: usize,
    segment: Option<OwnedFd>,
}

pub struct Door {
    pub address: Address,
    local: Socket,
    tcp: Socket,
    callers: VecDeque<Caller>,
}

impl Door {
    pub fn open(network: &Network, poller: &Poller) -> io::Result<Self> {
        let (tcp, port) = Socket::listen_tcp(SocketAddr::new(network.listen_on(), 0))?;
        let address = Address::new(random()?, random()?, port, &network.offered);
        let local = Socket::listen_local(&address.local_name())?;
        for listener in [&local, &tcp] {
            poller.watch(listener, Watched::Door.into(), Interest::Readable)?;
        }
        Ok(Self { address, local, tcp, callers: VecDeque::new() })
    }

    /// Gives the callers that have proved themselves.
    pub fn answer(&mut self, poller: &Poller, settings: &Settings) -> Vec<(Address, Wire)> {
        if self.callers.len() >= MAX_CALLERS {
            self.hear(poller, settings, PATIENCE_WHEN_FULL)
        } else {
            self.accept(poller);
            self.hear(poller, settings, PATIENCE)
        }
    }

    /// Whether `answer` has somebody to time out.
    pub fn has_callers(&self) -> bool {
        !self.callers.is_empty()
    }

    fn accept(&mut self, poller: &Poller) {
        for (listener, local) in [(&self.local, true), (&self.tcp, false)] {
            for _ in self.callers.len()..MAX_CALLERS {
                let Ok(socket) = listener.accept() else { break };
                if (!local || socket.own_process().is_some())
                    && poller.watch(&socket, Watched::Door.into(), Interest::Readable).is_ok()
                {
                    let since = coarse_millis();
                    self.callers.push_back(Caller {
                        socket,
                        local,
                        since,
                        hello: [0; _],
                        heard: 0,
                        segment: None,
                    });
                }
            }
        }
    }

    fn hear(&mut self, poller: &Poller, settings: &Settings, patience: u64) -> Vec<(Address, Wire)> {
        let mut admitted = Vec::new();
        for mut caller in std::mem::take(&mut self.callers) {
            let result =
                caller.socket.receive_with_file(&mut caller.hello[caller.heard..], &mut caller.segment);
            caller.heard += result.as_ref().unwrap_or(&0);
            // A local caller is this user's and won't call again, so it may take its time.
            let in_time = caller.local || coarse_millis() - caller.since < patience;
            if result.is_ok() && caller.heard < HELLO && in_time {
                self.callers.push_back(caller);
            } else {
                poller.forget(&caller.socket);
                admitted.extend(self.admit(caller, settings));
            }
        }
        admitted
    }

    fn admit(&self, call: Caller, settings: &Settings) -> Option<(Address, Wire)> {
        let peer = caller(&call.hello, &self.address).filter(|_| call.heard == HELLO)?;
        let wire = if call.local {
            let process = call.socket.own_process().filter(|_| settings.single_copy);
            Wire::Shared(SharedWire::join(call.socket, process, &call.segment?)?)
        } else {
            call.socket.tune_tcp(settings.link_timeout).ok()?;
            call.socket.send(&self.address.id().to_le_bytes()).ok().filter(|&sent| sent == 8)?;
            Wire::Stream(StreamWire::new(call.socket))
        };
        Some((peer, wire))
    }
}
