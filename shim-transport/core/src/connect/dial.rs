//! Calls a peer over TCP, at one of its addresses after another.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use fabtrace_transport_system::{Interest, Poller, Socket, coarse_millis};

use super::{HELLO, Watched, hello};
use crate::address::Address;
use crate::wire::{StreamWire, Wire};

/// Milliseconds that an address gets to take the connection, before the next has its turn.
const TURN: u64 = 2_000;
/// A callee hangs up on a caller that is slow to say hello, as one is that computes meanwhile.
const MAX_HANG_UPS: u32 = 16;

pub enum Dialled {
    Waiting,
    Connected(Wire),
    Failed,
}

struct Attempt {
    to: SocketAddr,
    socket: Socket,
    since: u64,
    said: usize,
    answer: [u8; 8],
    heard: usize,
}

pub struct Dial {
    token: u64,
    hello: Vec<u8>,
    peer_id: u64,
    timeout: Duration,
    candidates: VecDeque<SocketAddr>,
    attempt: Option<Attempt>,
    /// Counted rather than timed, so that time spent away from `step` doesn't count.
    turns_left: u64,
    hang_ups: u32,
}

impl Dial {
    pub fn new(
        watched: Watched,
        own: &Address,
        peer: &Address,
        candidates: Vec<SocketAddr>,
        timeout: Duration,
    ) -> Self {
        Self {
            token: watched.into(),
            hello: hello(own, peer),
            peer_id: peer.id(),
            timeout,
            turns_left: (timeout.as_millis() as u64).div_ceil(TURN).max(candidates.len() as u64),
            candidates: candidates.into(),
            attempt: None,
            hang_ups: 0,
        }
    }

    pub fn step(&mut self, poller: &Poller) -> Dialled {
        loop {
            let mut attempt = match self.attempt.take() {
                Some(attempt) => attempt,
                None => {
                    let Some(to) = self.candidates.pop_front().filter(|_| self.turns_left > 0) else {
                        return Dialled::Failed;
                    };
                    let Ok(attempt) = self.begin(to, poller) else { continue };
                    attempt
                }
            };
            let result = self.converse(&mut attempt, poller);
            // Once connected there is no deadline: the peer answers when it next makes progress.
            let overdue = match attempt.said {
                0 => coarse_millis() - attempt.since >= TURN,
                _ => attempt.socket.unanswered_for().is_some_and(|silence| silence > self.timeout),
            };
            if result.is_ok() && attempt.heard < attempt.answer.len() && !overdue {
                self.attempt = Some(attempt);
                return Dialled::Waiting;
            }
            poller.forget(&attempt.socket);
            match result.map_err(|error| error.kind()) {
                Ok(()) if u64::from_le_bytes(attempt.answer) == self.peer_id => {
                    return Dialled::Connected(Wire::Stream(StreamWire::new(attempt.socket)));
                }
                Ok(()) if attempt.said == 0 => {
                    self.turns_left -= 1;
                    self.candidates.push_back(attempt.to);
                }
                Err(io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe)
                    if self.hang_ups < MAX_HANG_UPS =>
                {
                    self.hang_ups += 1;
                    self.candidates.push_back(attempt.to);
                }
                _ => {}
            }
        }
    }

    pub fn abandon(self, poller: &Poller) {
        if let Some(attempt) = self.attempt {
            poller.forget(&attempt.socket);
        }
    }

    fn begin(&self, to: SocketAddr, poller: &Poller) -> io::Result<Attempt> {
        let socket = Socket::connect_tcp(to)?;
        socket.tune_tcp(self.timeout)?;
        poller.watch(&socket, self.token, Interest::Writable)?;
        Ok(Attempt { to, socket, since: coarse_millis(), said: 0, answer: [0; 8], heard: 0 })
    }

    fn converse(&self, attempt: &mut Attempt, poller: &Poller) -> io::Result<()> {
        if attempt.said < HELLO {
            attempt.said += attempt.socket.send(&self.hello[attempt.said..])?;
            if attempt.said < HELLO {
                return Ok(());
            }
            poller.watch(&attempt.socket, self.token, Interest::Readable)?;
        }
        attempt.heard += attempt.socket.receive(&mut attempt.answer[attempt.heard..])?;
        Ok(())
    }
}
