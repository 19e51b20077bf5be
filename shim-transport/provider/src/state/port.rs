//! An endpoint together with what is bound to it.

use fabtrace_libfabric::*;
use fabtrace_transport_core::{Completion, Direction, Endpoint, PeerId, Token};

use super::{AddressVector, Counter, FAILED, Queue, SUCCEEDED, Table};
use crate::object::Outcome;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Vector(usize),
    Queue(usize),
    Counter(usize),
}

/// The flag that binds a counter to each `Direction`. A peer's writes aren't counted.
const COUNTED: [u64; 7] = [FI_SEND, FI_RECV, FI_READ, FI_WRITE, 0, FI_READ, FI_WRITE];

#[derive(Default)]
pub(super) struct Counters([Option<usize>; COUNTED.len()]);

impl Counters {
    #[inline(always)]
    pub fn count(&self, direction: Direction, which: usize, counters: &mut Table<Counter>) {
        if let Some(&Some(index)) = self.0.get(direction as usize) {
            counters[index][which] = counters[index][which].wrapping_add(1);
        }
    }
}

/// What applies to all that we start, or to receives.
#[derive(Default)]
pub(super) struct Side {
    pub flags: u64,
    queue: Option<usize>,
    selective: bool,
}

impl Side {
    #[inline(always)]
    pub fn token(&self, context: Opaque, flags: u64) -> Token {
        Token { context: context as usize, quiet: self.selective && flags & FI_COMPLETION == 0 }
    }
}

pub struct Port {
    pub endpoint: Endpoint,
    /// `FI_OPT_MIN_MULTI_RECV`.
    pub least_room: usize,
    /// Without `FI_DIRECTED_RECV`, a receive's source is ignored.
    pub(super) directed: bool,
    pub(super) sending: Side,
    pub(super) receiving: Side,
    pub(super) enabled: bool,
    pub(super) counters: Counters,
    vector: Option<usize>,
    /// By number in the vector, for those that have been used.
    peers: Vec<Option<PeerId>>,
}

impl Port {
    pub fn new(endpoint: Endpoint, directed: bool, default_flags: [u64; 2]) -> Self {
        let [sending, receiving] = default_flags.map(|flags| Side { flags, ..Side::default() });
        Self {
            endpoint,
            least_room: 64,
            directed,
            sending,
            receiving,
            enabled: false,
            counters: Counters::default(),
            vector: None,
            peers: Vec::new(),
        }
    }

    fn sides(&mut self, flags: u64) -> impl Iterator<Item = &mut Side> {
        let sides = [(FI_SEND, &mut self.sending), (FI_RECV, &mut self.receiving)];
        sides.into_iter().filter_map(move |(flag, side)| (flags & flag != 0).then_some(side))
    }

    pub fn bind(&mut self, binding: Binding, flags: u64) -> Outcome {
        if self.enabled {
            return Err(FI_EOPBADSTATE);
        }
        let fill = |slot: &mut Option<usize>, index| {
            if *slot.get_or_insert(index) == index { Ok(()) } else { Err(FI_EINVAL) }
        };
        match binding {
            Binding::Vector(index) => fill(&mut self.vector, index),
            Binding::Counter(index) => {
                let mut chosen =
                    self.counters.0.iter_mut().zip(COUNTED).filter(|(_, flag)| flags & flag != 0);
                chosen.try_for_each(|(slot, _)| fill(slot, index))
            }
            Binding::Queue(index) => self.sides(flags).try_for_each(|side| {
                fill(&mut side.queue, index).map(|()| side.selective = flags & FI_SELECTIVE_COMPLETION != 0)
            }),
        }
    }

    pub(super) fn uses(&self, binding: Binding) -> bool {
        [&self.sending, &self.receiving].iter().any(|side| match binding {
            Binding::Vector(index) => self.vector == Some(index),
            Binding::Queue(index) => side.queue == Some(index),
            Binding::Counter(index) => self.counters.0.contains(&Some(index)),
        })
    }

    pub fn enable(&mut self) -> Outcome {
        self.vector.ok_or(FI_ENOAV)?;
        let mut reports_to =
            [self.sending.queue, self.receiving.queue].into_iter().chain(self.counters.0).flatten();
        reports_to.next().ok_or(FI_ENOCQ)?;
        self.enabled = true;
        Ok(())
    }

    /// Those of the one side that `flags` names.
    pub fn default_flags(&mut self, flags: u64) -> Outcome<&mut u64> {
        let mut sides = self.sides(flags);
        match (sides.next(), sides.next()) {
            (Some(side), None) => Ok(&mut side.flags),
            _ => Err(FI_EINVAL),
        }
    }

    #[inline(always)]
    pub(super) fn peer(&mut self, number: fi_addr_t, vectors: &Table<AddressVector>) -> Outcome<PeerId> {
        self.known_peer(number).map_or_else(|| self.meet_peer(number, vectors), Ok)
    }

    #[inline(always)]
    pub(super) fn known_peer(&self, number: fi_addr_t) -> Option<PeerId> {
        *self.peers.get(number as usize)?
    }

    /// Only an enabled port has peers, which spares each send that check.
    #[cold]
    fn meet_peer(&mut self, number: fi_addr_t, vectors: &Table<AddressVector>) -> Outcome<PeerId> {
        let vector = self.vector.filter(|_| self.enabled).ok_or(FI_EOPBADSTATE)?;
        let peer = self.endpoint.peer(vectors[vector].get(number).ok_or(FI_EINVAL)?);
        self.peers.resize(self.peers.len().max(number as usize + 1), None);
        self.peers[number as usize] = Some(peer);
        Ok(peer)
    }

    pub(super) fn forget_peer(&mut self, number: fi_addr_t) {
        self.peers.get_mut(number as usize).map(Option::take);
    }

    /// Passes the endpoint's completions on. One that is next in its queue is offered to `take` first.
    #[inline(always)]
    pub(super) fn report(
        &mut self,
        queues: &mut Table<Queue>,
        counters: &mut Table<Counter>,
        take: &mut impl FnMut(usize, &Completion) -> bool,
    ) {
        let completions = self.endpoint.completions();
        for done in &*completions {
            let incoming = matches!(
                done.direction,
                Direction::Received | Direction::WrittenByPeer | Direction::UpdatedByPeer
            );
            let side = if incoming { &self.receiving } else { &self.sending };
            self.counters.count(
                done.direction,
                if done.failure.is_some() { FAILED } else { SUCCEEDED },
                counters,
            );
            if let Some(queue) =
                side.queue.filter(|_| !done.token.quiet || done.failure.is_some() || done.releases_buffer)
            {
                let entries = &mut queues[queue].entries;
                if !(entries.is_empty() && take(queue, done)) {
                    entries.push_back(*done);
                }
            }
        }
        completions.clear();
    }
}
