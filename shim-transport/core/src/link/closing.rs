//! What a link still has to do when its endpoint closes.

use super::{Link, State};
use crate::frame::Frame;
use crate::wire::Wire;

impl Link {
    /// Whether the link must be served before `say_goodbye`: the peer has injects to fetch or to be sent, or may be
    /// writing into a receive's buffer.
    pub fn is_needed(&mut self) -> bool {
        !self.state.copies.is_empty()
            || self.state.accesses.holds_injects()
            || (!self.state.transfers.is_empty()
                && self.shared_wire().is_some_and(|wire| wire.attached().is_some()))
    }

    /// Drops the operations under way, whose buffers a closed endpoint must leave alone.
    pub fn say_goodbye(&mut self) {
        self.state = State { replies: std::mem::take(&mut self.state.replies), ..State::default() };
        self.state.replies.retain(|reply| !matches!(reply.frame, Frame::Request | Frame::Credit { .. }));
        match &self.wire {
            Wire::Shared(wire) => wire.say_goodbye(),
            Wire::Stream(_) => self.state.reply(Frame::Goodbye, Vec::new(), None),
        }
    }

    pub fn said_goodbye(&self) -> bool {
        match &self.wire {
            Wire::Shared(wire) => wire.peer_said_goodbye(),
            Wire::Stream(_) => self.state.said_goodbye,
        }
    }

    /// After `say_goodbye`: whether the peer will get all that was sent, even if the wire closes now.
    pub fn linger(&mut self) -> bool {
        self.advance(&mut Vec::new());
        match &self.wire {
            Wire::Shared(wire) => !self.has_work() || wire.peer_said_goodbye() || !wire.peer_is_alive(),
            Wire::Stream(stream) => {
                // Closing with unread bytes would reset the connection.
                let (socket, mut unread) = (self.wire.socket(), [0; 4096]);
                // No frame can follow a chunk whose send was dropped.
                let all_out = !self.has_work() || stream.is_within_chunk();
                stream.is_broken() || socket.receive(&mut unread).is_err() || (all_out && socket.is_drained())
            }
        }
    }
}
