//! What callers ask for, and what they get back.

use std::io;
use std::sync::Arc;

use fabtrace_transport_system::{Source, Target};

/// The caller's name for an operation, handed back in its completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub context: usize,
    /// The caller counts a success, but wants no entry for it.
    pub quiet: bool,
}

/// What a message carries besides its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub tag: Option<u64>,
    pub data: Option<u64>,
}

/// What must have happened before a send completes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirm {
    /// The buffer may be used again.
    Released,
    /// The peer's endpoint has the message.
    Arrived,
    /// A receive has taken it.
    Matched,
}

pub struct Send {
    pub token: Token,
    pub label: Label,
    pub confirm: Confirm,
    pub source: Source<'static>,
}

/// A write can carry data, which then makes a completion at the peer.
pub enum Action {
    Read(Target),
    Write(Source<'static>, Option<u64>),
    WriteCopy(Vec<u8>, Option<u64>),
    /// The request is an [`Update`](crate::Update)'s, on at most [`INJECT_LIMIT`](crate::INJECT_LIMIT) bytes of
    /// numbers. There is room for results if it fetches.
    Update {
        request: Vec<u8>,
        results: Option<Target>,
        data: Option<u64>,
    },
}

/// A read, write or update of a peer's window. It completes once the peer has done it.
pub struct Access {
    pub token: Token,
    pub key: u64,
    pub address: u64,
    pub action: Action,
}

pub struct Receive {
    pub(crate) token: Token,
    pub(crate) tagged: bool,
    pub(crate) target: Target,
    /// Held by every part of a buffer for many messages, so that the last to complete can tell.
    /// The number is the least room worth keeping.
    pub(crate) shared: Option<Arc<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Sent,
    Received,
    Read,
    Written,
    /// A peer's write that carried data.
    WrittenByPeer,
    Fetched,
    Updated,
    /// A peer's update that carried data.
    UpdatedByPeer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// By this many bytes.
    Truncated(usize),
    Cancelled,
    /// A peek found nothing.
    NoMessage,
    /// The peer died, or closed its endpoint too early.
    PeerGone,
    /// No address of the peer could be connected to.
    Unreachable,
    /// The peer's host stopped answering.
    LinkCut,
    /// The peer has no such window, or it doesn't allow that.
    Denied,
    /// The peer broke the protocol.
    Garbled,
    /// The kernel couldn't reach a buffer.
    BadBuffer,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            TimedOut | HostUnreachable | NetworkUnreachable | NetworkDown => Self::LinkCut,
            ConnectionReset | ConnectionAborted | BrokenPipe | NotConnected => Self::PeerGone,
            _ => Self::BadBuffer,
        }
    }
}

/// Why an operation wasn't accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Make progress, then ask again.
    Busy,
    Failed(Failure),
}

#[derive(Clone, Copy, Debug)]
pub struct Completion {
    pub token: Token,
    pub direction: Direction,
    pub label: Label,
    pub len: usize,
    /// Where a received message begins.
    pub address: usize,
    /// This is the last use of a buffer for many messages.
    pub releases_buffer: bool,
    pub failure: Option<Failure>,
}

impl Completion {
    #[inline(always)]
    pub(crate) fn new(token: Token, direction: Direction, label: Label, failure: Option<Failure>) -> Self {
        Self { token, direction, label, len: 0, address: 0, releases_buffer: false, failure }
    }

    #[inline(always)]
    pub(crate) fn sent(token: Token, label: Label, failure: Option<Failure>) -> Self {
        Self::new(token, Direction::Sent, Label { data: None, ..label }, failure)
    }
}

impl Send {
    #[inline(always)]
    pub(crate) fn finish(self, failure: Option<Failure>) -> Completion {
        Completion::sent(self.token, self.label, failure)
    }
}

impl Action {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Read(target) => target.size(),
            Self::Write(source, _) => source.size(),
            Self::WriteCopy(bytes, _) | Self::Update { request: bytes, .. } => bytes.len(),
        }
    }

    pub(crate) fn data(&self) -> Option<u64> {
        match self {
            Self::Read(_) => None,
            Self::Write(_, data) | Self::WriteCopy(_, data) | Self::Update { data, .. } => *data,
        }
    }
}

impl Access {
    pub(crate) fn finish(self, failure: Option<Failure>) -> Completion {
        let direction = match self.action {
            Action::Read(_) => Direction::Read,
            Action::Write(..) | Action::WriteCopy(..) => Direction::Written,
            Action::Update { results: Some(_), .. } => Direction::Fetched,
            Action::Update { results: None, .. } => Direction::Updated,
        };
        Completion::new(self.token, direction, Label { tag: None, data: None }, failure)
    }
}

impl Receive {
    #[inline(always)]
    pub fn new(token: Token, tagged: bool, target: Target) -> Self {
        Self { token, tagged, target, shared: None }
    }

    /// Takes one message after another, until less than `least_room` is left.
    pub fn for_many(self, least_room: usize) -> Self {
        Self { shared: Some(Arc::new(least_room.max(1))), ..self }
    }

    /// Splits off room for a message, if this receive takes more after it.
    #[inline(always)]
    pub(crate) fn carve(&mut self, len: usize) -> Option<Self> {
        let shared = self.shared.as_ref()?;
        (self.target.size().saturating_sub(len) >= **shared).then(|| Self {
            target: self.target.split_front(len),
            shared: Some(shared.clone()),
            ..*self
        })
    }

    /// Completes with a message of `len` bytes, of which those that fit are in place.
    #[inline(always)]
    pub(crate) fn finish(self, label: Label, len: usize) -> Completion {
        let kept = len.min(self.target.size());
        Completion {
            len: kept,
            address: self.target.address(),
            releases_buffer: self.shared.and_then(Arc::into_inner).is_some(),
            ..Completion::new(
                self.token,
                Direction::Received,
                label,
                (kept < len).then(|| Failure::Truncated(len - kept)),
            )
        }
    }

    pub(crate) fn fail(self, failure: Failure) -> Completion {
        let label = Label { tag: self.tagged.then_some(0), data: None };
        Completion { failure: Some(failure), ..self.finish(label, 0) }
    }
}
