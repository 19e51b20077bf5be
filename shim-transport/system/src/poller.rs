use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

use crate::Socket;

#[derive(Clone, Copy)]
pub enum Interest {
    Readable,
    Writable,
}

/// Tells which sockets need attention, by the token that each was given.
pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    /// Watches a socket, or changes how it is watched.
    pub fn watch(&self, socket: &Socket, token: u64, interest: Interest) -> io::Result<()> {
        let flags = match interest {
            Interest::Readable => EventFlags::IN,
            Interest::Writable => EventFlags::OUT,
        };
        let token = EventData::new_u64(token);
        Ok(epoll::add(&self.0, &socket.0, token, flags)
            .or_else(|_| epoll::modify(&self.0, &socket.0, token, flags))?)
    }

    /// Closing is not enough to end the watch while a forked child holds the socket too.
    pub fn forget(&self, socket: &Socket) {
        let _ = epoll::delete(&self.0, &socket.0);
    }

    /// Adds the tokens of ready sockets to `tokens`, without waiting.
    pub fn ready(&self, tokens: &mut Vec<u64>) {
        let mut room = [MaybeUninit::uninit(); 64];
        if let Ok((events, _)) = epoll::wait(&self.0, &mut room, Some(&Timespec::default())) {
            tokens.extend(events.iter().map(|event| event.data.u64()));
        }
    }
}
