//! Stream sockets that never block and never raise SIGPIPE.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType, sockopt,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::pieces::Vector;
use crate::{Process, Source, Target};

const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);

/// Transfers give the count of bytes moved: 0 when they would block. The stream's end is an error.
pub struct Socket(pub(crate) OwnedFd);

impl Socket {
    /// Raises the soft limit on descriptors, often 1024, only once a job has that many peers.
    fn open(make: impl Fn() -> Result<OwnedFd, Errno>) -> io::Result<Self> {
        let opened = make().or_else(|error| {
            if error != Errno::MFILE {
                return Err(error);
            }
            let maximum = getrlimit(Resource::Nofile).maximum;
            setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
            make()
        });
        Ok(Self(opened?))
    }

    fn new(family: AddressFamily) -> io::Result<Self> {
        Self::open(|| net::socket_with(family, SocketType::STREAM, FLAGS, None))
    }

    fn for_tcp(address: SocketAddr) -> io::Result<Self> {
        Self::new(if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 })
    }

    /// Listens on a name that is known within this network namespace, and leaves no file.
    pub fn listen_local(name: &str) -> io::Result<Self> {
        let socket = Self::new(AddressFamily::UNIX)?;
        net::bind(&socket.0, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
        net::listen(&socket.0, i32::MAX)?;
        Ok(socket)
    }

    pub fn connect_local(name: &str) -> io::Result<Self> {
        let socket = Self::new(AddressFamily::UNIX)?;
        net::connect(&socket.0, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
        Ok(socket)
    }

    /// Gives the port too. The unspecified IPv6 address takes both families.
    pub fn listen_tcp(address: SocketAddr) -> io::Result<(Self, u16)> {
        let socket = Self::for_tcp(address)?;
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket.0, false)?;
        }
        net::bind(&socket.0, &address)?;
        net::listen(&socket.0, i32::MAX)?;
        let bound = SocketAddr::try_from(net::getsockname(&socket.0)?)?;
        Ok((socket, bound.port()))
    }

    /// Starts to connect. The first send tells how that went.
    pub fn connect_tcp(address: SocketAddr) -> io::Result<Self> {
        let socket = Self::for_tcp(address)?;
        match net::connect(&socket.0, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
            Err(error) => Err(error.into()),
        }
    }

    pub fn accept(&self) -> io::Result<Self> {
        Self::open(|| net::accept_with(&self.0, FLAGS))
    }

    /// Sends without delay, and has the kernel give up on an idle connection after about `timeout`.
    pub fn tune_tcp(&self, timeout: Duration) -> io::Result<()> {
        let interval = (timeout / 4).clamp(Duration::from_secs(1), Duration::from_secs(i16::MAX as u64));
        sockopt::set_tcp_nodelay(&self.0, true)?;
        sockopt::set_socket_keepalive(&self.0, true)?;
        sockopt::set_tcp_keepidle(&self.0, interval)?;
        sockopt::set_tcp_keepintvl(&self.0, interval)?;
        Ok(sockopt::set_tcp_keepcnt(&self.0, 3)?)
    }

    /// How long the other kernel has been silent, if ours has had to repeat itself to it.
    /// `TCP_USER_TIMEOUT` won't do: it also ends connections to a healthy peer that is busy computing.
    pub fn unanswered_for(&self) -> Option<Duration> {
        // SAFETY: `tcp_info` is all integers.
        let info: libc::tcp_info = unsafe { self.option(libc::IPPROTO_TCP, libc::TCP_INFO) }?;
        (info.tcpi_retransmits >= 2 || info.tcpi_probes >= 2)
            .then(|| Duration::from_millis(info.tcpi_last_ack_recv.into()))
    }

    /// Whether the other kernel has acknowledged every byte that was sent.
    pub fn is_drained(&self) -> bool {
        let mut queued: libc::c_int = 0;
        // SAFETY: this request writes one int.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::TIOCOUTQ, &mut queued) };
        queued == 0
    }

    /// The process at the other end of a local socket, if it is this user's.
    pub fn own_process(&self) -> Option<Process> {
        // SAFETY: `ucred` is all integers.
        let peer: libc::ucred = unsafe { self.option(libc::SOL_SOCKET, libc::SO_PEERCRED) }?;
        (peer.uid == rustix::process::geteuid().as_raw()).then_some(Process(peer.pid))
    }

    /// # Safety
    /// Any bytes must be a valid `T`.
    unsafe fn option<T>(&self, level: i32, name: i32) -> Option<T> {
        let (mut value, mut len) = (MaybeUninit::<T>::zeroed(), size_of::<T>() as libc::socklen_t);
        // SAFETY: the kernel writes at most `len` bytes, and the caller vouches for the result.
        unsafe {
            let status =
                libc::getsockopt(self.0.as_raw_fd(), level, name, value.as_mut_ptr().cast(), &mut len);
            (status == 0).then(|| value.assume_init())
        }
    }

    pub fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        sent(net::send(&self.0, bytes, SendFlags::NOSIGNAL))
    }

    /// Sends `header`, then `range` of `source`.
    pub fn send_from(&self, header: &[u8], source: &Source, range: Range<usize>) -> io::Result<usize> {
        let mut vector: Vector =
            Source::from(header).parts(0..header.len()).chain(source.parts(range)).collect();
        // SAFETY: the message's parts are readable.
        sent(checked(unsafe { libc::sendmsg(self.0.as_raw_fd(), &message(&mut vector), libc::MSG_NOSIGNAL) }))
    }

    pub fn send_with_file(&self, bytes: &[u8], file: &OwnedFd) -> io::Result<usize> {
        let (files, mut room) = ([file.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut room);
        control.push(SendAncillaryMessage::ScmRights(&files));
        sent(net::sendmsg(&self.0, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL))
    }

    pub fn receive(&self, bytes: &mut [u8]) -> io::Result<usize> {
        received(net::recv(&self.0, bytes, RecvFlags::empty()).map(|(count, _)| count))
    }

    pub fn receive_into(&self, target: &mut Target, range: Range<usize>) -> io::Result<usize> {
        let mut vector: Vector = target.parts(range).collect();
        // SAFETY: the message's parts are writable.
        received(checked(unsafe { libc::recvmsg(self.0.as_raw_fd(), &mut message(&mut vector), 0) }))
    }

    /// Sets `file` if one comes with the bytes.
    pub fn receive_with_file(&self, bytes: &mut [u8], file: &mut Option<OwnedFd>) -> io::Result<usize> {
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut room);
        let result =
            net::recvmsg(&self.0, &mut [IoSliceMut::new(bytes)], &mut control, RecvFlags::CMSG_CLOEXEC);
        if let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next() {
            *file = files.next();
        }
        received(result.map(|message| message.bytes))
    }
}

fn message(vector: &mut Vector) -> libc::msghdr {
    // SAFETY: a zeroed `msghdr` is an empty message.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_iov, message.msg_iovlen) = (vector.parts.as_mut_ptr(), vector.count);
    message
}

fn checked(count: isize) -> Result<usize, Errno> {
    usize::try_from(count).map_err(|_| Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
}

fn sent(result: Result<usize, Errno>) -> io::Result<usize> {
    match result {
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        other => Ok(other?),
    }
}

fn received(result: Result<usize, Errno>) -> io::Result<usize> {
    if result == Ok(0) { Err(Errno::CONNRESET.into()) } else { sent(result) }
}
