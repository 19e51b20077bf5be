//! Reads, writes and atomic updates of a peer's windows.
//!
//! An access goes as pieces, then a `Settle` that the peer answers with the outcome. Pieces queue with
//! messages, and the peer does each as it comes, so everything on a link happens in the order of asking.

use fabtrace_transport_system::{Source, Span, Target};

use super::{Commons, Link, MAX_PENDING, Queued, State};
use crate::frame::Frame;
use crate::operation::{Access, Action, Completion, Direction, Failure, Label, Token};
use crate::update::Request;

/// Bounds the answers that a peer must keep until the wire takes them.
const READS_IN_FLIGHT: usize = 1 << 20;

#[derive(Default)]
pub struct Accesses {
    /// Until they are settled. The first `asked` are wholly on the wire.
    pending: std::collections::VecDeque<Access>,
    asked: usize,
    /// How far the next has been asked, and the first has been answered.
    bytes_asked: usize,
    bytes_answered: usize,
    bytes_in_flight: usize,
    /// Of the peer's current access: whether a piece was refused, whether it is an update, and the bytes written.
    denied: bool,
    updated: bool,
    written: usize,
}

impl Accesses {
    /// As they are once these are wholly on the wire.
    pub(super) fn asked(accesses: Vec<Access>) -> Self {
        let answer = |access: &Access| match &access.action {
            Action::Read(target) | Action::Update { results: Some(target), .. } => target.size(),
            _ => 0,
        };
        let (asked, bytes_in_flight) = (accesses.len(), accesses.iter().map(answer).sum());
        Self { pending: accesses.into(), asked, bytes_in_flight, ..Self::default() }
    }

    /// Whether any that is not yet on the wire has its own copy of the bytes. Its caller may take it for done.
    pub(super) fn holds_injects(&self) -> bool {
        let is_inject = |access: &Access| {
            matches!(access.action, Action::WriteCopy(..) | Action::Update { results: None, .. })
        };
        self.pending.range(self.asked..).any(is_inject)
    }

    pub fn fail(self, failure: Failure) -> impl Iterator<Item = Completion> {
        self.pending.into_iter().map(move |access| access.finish(Some(failure)))
    }
}

impl Link {
    /// False if too many operations are under way.
    pub fn access(&mut self, access: Access, done: &mut Vec<Completion>) -> bool {
        if self.state.accesses.pending.len() >= MAX_PENDING {
            return false;
        }
        self.state.accesses.pending.push_back(access);
        self.state.backlog.push_back(Queued::Access);
        self.advance(done);
        true
    }

    /// Goes on asking for the next access, and says whether all of it is out.
    pub(super) fn write_access(&mut self) -> bool {
        let state = &mut self.state.accesses;
        let Access { key, address, action, .. } = &state.pending[state.asked];
        while state.bytes_asked < action.size() {
            let start = state.bytes_asked;
            let len = self.wire.eager_limit().min(action.size() - start);
            let (key, address) = (*key, address.wrapping_add(start as u64));
            let mut ask = |frame, payload: &Source, answer: usize| {
                let taken = (answer == 0 || state.bytes_in_flight < READS_IN_FLIGHT)
                    && self.wire.write(frame, payload);
                state.bytes_in_flight += if taken { answer } else { 0 };
                taken
            };
            let mut put =
                |source: &Source| ask(Frame::Put { key, address }, &source.slice(start..start + len), 0);
            let taken = match action {
                Action::Write(source, _) => put(source),
                Action::WriteCopy(bytes, _) => put(&bytes[..].into()),
                Action::Read(_) => {
                    ask(Frame::Get { key, address }, &(len as u32).to_le_bytes()[..].into(), len)
                }
                // Every wire takes it in one piece.
                Action::Update { request, results, .. } => ask(
                    Frame::Update { key, address },
                    &request[..].into(),
                    results.as_ref().map_or(0, Target::size),
                ),
            };
            if !taken {
                return false;
            }
            state.bytes_asked += len;
        }
        let settled = self.wire.write(Frame::Settle { data: action.data() }, &Source::from(&[][..]));
        if settled {
            (state.asked, state.bytes_asked) = (state.asked + 1, 0);
        }
        settled
    }
}

impl State {
    pub(super) fn put(&mut self, key: u64, address: u64, bytes: Span, commons: &Commons) {
        self.accesses.denied |= commons.windows.write(key, address, bytes).is_none();
        self.accesses.written += bytes.size();
    }

    pub(super) fn get(
        &mut self,
        key: u64,
        address: u64,
        payload: Span,
        commons: &Commons,
    ) -> Result<(), Failure> {
        let len = u32::from_le_bytes(payload.to_vec().try_into().map_err(|_| Failure::Garbled)?);
        if len as usize > READS_IN_FLIGHT {
            return Err(Failure::Garbled);
        }
        let bytes = commons.windows.read(key, address, len as usize);
        self.accesses.denied |= bytes.is_none();
        self.reply(Frame::Got { len: len.into() }, bytes.unwrap_or_default(), None);
        Ok(())
    }

    pub(super) fn update(
        &mut self,
        key: u64,
        address: u64,
        payload: Span,
        commons: &Commons,
    ) -> Result<(), Failure> {
        let payload = payload.to_vec();
        let request = Request::parse(&payload)?;
        let (old, len) = (commons.windows.update(key, address, &request), request.operands.len());
        (self.accesses.denied, self.accesses.updated, self.accesses.written) = (old.is_none(), true, len);
        if request.update.fetches {
            self.reply(Frame::Got { len: len as u64 }, old.unwrap_or_default(), None);
        }
        Ok(())
    }

    pub(super) fn settle(&mut self, data: Option<u64>, commons: &mut Commons) {
        let (denied, len) =
            (std::mem::take(&mut self.accesses.denied), std::mem::take(&mut self.accesses.written));
        let updated = std::mem::take(&mut self.accesses.updated);
        let direction = if updated { Direction::UpdatedByPeer } else { Direction::WrittenByPeer };
        if data.is_some() && !denied {
            let (token, label) = (Token { context: 0, quiet: false }, Label { tag: None, data });
            commons.done.push(Completion { len, ..Completion::new(token, direction, label, None) });
        }
        self.reply(Frame::Settled { denied }, Vec::new(), None);
    }

    pub(super) fn got(&mut self, len: usize, bytes: Span) -> Result<(), Failure> {
        let state = &mut self.accesses;
        let Some(Access {
            action: Action::Read(target) | Action::Update { results: Some(target), .. }, ..
        }) = state.pending.front_mut()
        else {
            return Err(Failure::Garbled);
        };
        state.bytes_in_flight = state.bytes_in_flight.checked_sub(len).ok_or(Failure::Garbled)?;
        target.write(state.bytes_answered, bytes);
        state.bytes_answered += len;
        Ok(())
    }

    pub(super) fn settled(&mut self, denied: bool, commons: &mut Commons) -> Result<(), Failure> {
        let state = &mut self.accesses;
        (state.asked, state.bytes_answered) = (state.asked.checked_sub(1).ok_or(Failure::Garbled)?, 0);
        commons
            .done
            .extend(state.pending.pop_front().map(|access| access.finish(denied.then_some(Failure::Denied))));
        Ok(())
    }
}
