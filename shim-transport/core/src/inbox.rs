//! The receives and the unexpected messages of one endpoint, from all of its links.

use std::collections::BTreeMap;

use crate::frame::Extent;
use crate::matching::{Envelope, Pattern, PeerId, Posted, Unexpected};
use crate::operation::{Completion, Direction, Failure, Label, Receive, Token};

/// An endpoint's number for one of its links. It is never used again.
pub type LinkId = usize;

pub enum Body {
    /// `withheld`: its sender gets no credit for it until it is received.
    Here {
        bytes: Vec<u8>,
        withheld: bool,
    },
    Announced(Extent),
}

pub struct Message {
    pub link: LinkId,
    pub label: Label,
    pub body: Body,
}

impl Message {
    pub fn size(&self) -> usize {
        match &self.body {
            Body::Here { bytes, .. } => bytes.len(),
            Body::Announced(extent) => extent.range.end,
        }
    }

    /// Tells of the message without delivering it.
    pub fn describe(&self, token: Token) -> Completion {
        Completion { len: self.size(), ..Completion::new(token, Direction::Received, self.label, None) }
    }
}

/// What a peek does to the message that it finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peek {
    Leave,
    /// Sets it aside under the peek's context.
    Claim,
    Discard,
}

/// Untagged messages come first in each pair of queues, tagged ones second.
#[derive(Default)]
pub struct Inbox {
    pub posted: [Posted<Receive>; 2],
    pub unexpected: [Unexpected<Message>; 2],
    pub claimed: BTreeMap<usize, Message>,
    /// Bytes that unexpected messages may still take up. Below zero, senders are held back.
    pub room: isize,
}

#[inline(always)]
fn envelope(source: PeerId, label: Label) -> (usize, Envelope) {
    (usize::from(label.tag.is_some()), Envelope { source, tag: label.tag.unwrap_or(0) })
}

impl Inbox {
    /// The receive for a message of `len` bytes that has just come.
    #[inline(always)]
    pub fn receive_for(&mut self, source: PeerId, label: Label, len: usize) -> Option<Receive> {
        let (queue, envelope) = envelope(source, label);
        self.posted[queue].take(envelope, |receive| receive.carve(len))
    }

    /// A short cut for the usual case: the oldest receive of all fits, and takes just one message.
    #[inline(always)]
    pub fn next_receive_for(&mut self, source: PeerId, label: Label) -> Option<Receive> {
        let (queue, envelope) = envelope(source, label);
        self.posted[queue].take_first(envelope, |receive| receive.shared.is_none())
    }

    pub fn keep(&mut self, source: PeerId, message: Message) {
        let (queue, envelope) = envelope(source, message.label);
        self.unexpected[queue].push(envelope, message);
    }

    #[inline(always)]
    pub fn message_for(&mut self, tagged: bool, pattern: Pattern) -> Option<Message> {
        let queue = &mut self.unexpected[usize::from(tagged)];
        if queue.is_empty() { None } else { queue.take(pattern) }
    }

    pub fn cancel(&mut self, context: usize) -> Option<Completion> {
        let wanted = |_, receive: &Receive| receive.token.context == context;
        Some(self.posted.iter_mut().find_map(|queue| queue.withdraw(wanted))?.fail(Failure::Cancelled))
    }

    /// Fails the receives that only `peer` could have satisfied.
    pub fn abandon(&mut self, peer: PeerId, failure: Failure, done: &mut Vec<Completion>) {
        for queue in &mut self.posted {
            while let Some(receive) = queue.withdraw(|source, _| source == Some(peer)) {
                done.push(receive.fail(failure));
            }
        }
    }
}
