//! Lets the ranks of a job on one node tell which of them came first.
//!
//! The first binds a socket to an abstract name. That needs no file, is safe in a signal handler, and is undone
//! when the rank ends. No data passes through it.
//!
//! The calls are made by number, since the loader would look up each imported function in every process.

use std::ffi::c_long;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use fabtrace_record::launch::digest;
use libc::syscall;

use crate::crash::identity;
use crate::environment;

/// The first rank may have bound the name, and not be listening yet.
const RETRIES: u32 = 20;

#[derive(Clone, Copy, Debug)]
pub enum Name<'a> {
    Meeting,
    CmaDenied,
    /// For the one that prints this.
    Line(#[expect(dead_code, reason = "it is part of the name")] &'a str),
}

pub enum Claim {
    First(OwnedFd),
    /// The first rank's process id, or zero if that is in another namespace.
    After(u32),
}

impl Claim {
    /// Holds it until the process ends. Returns whether this rank was the first.
    pub fn keep(self) -> bool {
        let is_first = matches!(self, Self::First(_));
        std::mem::forget(self);
        is_first
    }

    /// The process id of another rank that has made the same claim.
    pub fn other_rank(self) -> Option<u32> {
        let pid = match self {
            Self::After(pid) => pid,
            Self::First(socket) => {
                // SAFETY: no address is asked for.
                let peer = unsafe {
                    syscall(libc::SYS_accept4, socket.as_raw_fd(), 0_u64, 0_u64, libc::SOCK_CLOEXEC)
                };
                peer_of(&owned(peer)?)?
            }
        };
        (pid != 0).then_some(pid)
    }
}

/// `None` if it can't be told, or the process is alone. It is not for a signal handler.
pub fn claim(name: Name) -> Option<Claim> {
    claim_for(&job()?, name)
}

pub fn is_claimed(name: Name) -> bool {
    job().and_then(|job| Place::of(&job, name).holder()).is_some()
}

fn job() -> Option<String> {
    let process = identity::of_this_process(&environment::of_the_job());
    process.job.filter(|_| process.rank.is_some() && process.size != Some(1))
}

pub fn claim_for(job: &str, name: Name) -> Option<Claim> {
    let place = Place::of(job, name);
    (0..RETRIES).find_map(|_| {
        let socket = socket()?;
        // SAFETY: the address is as long as the call is told.
        let is_first = unsafe {
            syscall(libc::SYS_bind, socket.as_raw_fd(), &raw const place.0, Place::LENGTH) == 0
                && syscall(libc::SYS_listen, socket.as_raw_fd(), libc::SOMAXCONN) == 0
        };
        let claim = if is_first { Some(Claim::First(socket)) } else { place.holder().map(Claim::After) };
        claim.or_else(|| {
            std::thread::sleep(Duration::from_millis(1));
            None
        })
    })
}

struct Place(libc::sockaddr_un);

impl Place {
    const LENGTH: libc::socklen_t = size_of::<libc::sockaddr_un>() as _;

    fn of(job: &str, name: Name) -> Self {
        let mut address = libc::sockaddr_un { sun_family: libc::AF_UNIX as _, sun_path: [0; 108] };
        let text = format!("\0fabtrace-rescue-{}", digest(&format!("{job} {name:?}")));
        address.sun_path.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte as _);
        Self(address)
    }

    fn holder(&self) -> Option<u32> {
        // SAFETY: the address is as long as the call is told.
        let connects = |socket: &OwnedFd| unsafe {
            syscall(libc::SYS_connect, socket.as_raw_fd(), &raw const self.0, Self::LENGTH) == 0
        };
        peer_of(&socket().filter(connects)?)
    }
}

fn socket() -> Option<OwnedFd> {
    // SAFETY: the call takes numbers.
    owned(unsafe {
        syscall(
            libc::SYS_socket,
            libc::AF_UNIX,
            libc::SOCK_STREAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC,
            0,
        )
    })
}

fn owned(new_descriptor: c_long) -> Option<OwnedFd> {
    // SAFETY: nothing else has it yet.
    (new_descriptor >= 0).then(|| unsafe { OwnedFd::from_raw_fd(new_descriptor as _) })
}

/// Anyone can take a name, so only this user's processes count.
fn peer_of(socket: &OwnedFd) -> Option<u32> {
    let (mut peer, mut length) =
        (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the call fills in that many bytes at most.
    let is_ours = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &raw mut length,
        ) == 0
            && peer.uid == libc::geteuid()
    };
    is_ours.then_some(peer.pid.cast_unsigned())
}
