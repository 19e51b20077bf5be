//! The objects of one domain, and how completions reach their queues and counters.
#![forbid(unsafe_code)]

mod operations;
mod port;
mod regions;
mod table;

use std::collections::{BTreeSet, VecDeque};
use std::ffi::c_int;

use fabtrace_libfabric::*;
use fabtrace_transport_core::{Address, Completion, Failure};
pub use operations::{Flags, Place, Wanted};
pub use port::{Binding, Port};
use table::Table;

use crate::object::Outcome;

/// Indexes into a counter.
pub const SUCCEEDED: usize = 0;
pub const FAILED: usize = 1;
type Counter = [u64; 2];

#[derive(Default)]
pub struct Queue {
    pub entries: VecDeque<Completion>,
    pub signalled: bool,
}

#[derive(Default)]
pub struct AddressVector {
    addresses: Vec<Option<Address>>,
    /// A table gives out its lowest free number.
    free: BTreeSet<usize>,
}

impl AddressVector {
    pub fn insert(&mut self, address: Address) -> fi_addr_t {
        let number = self.free.pop_first().unwrap_or_else(|| {
            self.addresses.push(None);
            self.addresses.len() - 1
        });
        self.addresses[number] = Some(address);
        number as fi_addr_t
    }

    pub fn get(&self, number: fi_addr_t) -> Option<&Address> {
        self.addresses.get(number as usize)?.as_ref()
    }
}

#[derive(Default)]
pub struct State {
    pub ports: Table<Port>,
    pub queues: Table<Queue>,
    pub counters: Table<Counter>,
    pub vectors: Table<AddressVector>,
    pub regions: regions::Regions,
}

pub fn error_number(failure: Failure) -> c_int {
    match failure {
        Failure::Truncated(_) => FI_ETRUNC,
        Failure::Cancelled => FI_ECANCELED,
        Failure::NoMessage => FI_ENOMSG,
        Failure::PeerGone => FI_ECONNRESET,
        Failure::Unreachable => FI_EHOSTUNREACH,
        Failure::LinkCut => FI_ETIMEDOUT,
        Failure::Denied => FI_EACCES,
        Failure::Garbled => FI_EIO,
        Failure::BadBuffer => FI_EINVAL,
    }
}

impl State {
    /// Says whether anything moved. `take` may keep a completion from being queued, given the queue's index.
    #[inline(always)]
    pub fn progress(&mut self, mut take: impl FnMut(usize, &Completion) -> bool) -> bool {
        let mut moved = false;
        for port in self.ports.iter_mut() {
            moved |= port.endpoint.progress();
            port.report(&mut self.queues, &mut self.counters, &mut take);
        }
        moved
    }

    pub fn is_empty(&self) -> bool {
        self.ports.is_empty()
            && self.queues.is_empty()
            && self.counters.is_empty()
            && self.vectors.is_empty()
            && self.regions.keys.is_empty()
    }

    pub fn remove_address(&mut self, vector: usize, number: fi_addr_t) -> Outcome {
        let AddressVector { addresses, free } = &mut self.vectors[vector];
        addresses.get_mut(number as usize).and_then(Option::take).ok_or(FI_EINVAL)?;
        free.insert(number as usize);
        self.ports.iter_mut().for_each(|port| port.forget_peer(number));
        Ok(())
    }

    fn check_unused(&mut self, binding: Binding) -> Outcome {
        if self.ports.iter_mut().any(|port| port.uses(binding)) { Err(FI_EBUSY) } else { Ok(()) }
    }

    pub fn close_vector(&mut self, index: usize) -> Outcome {
        self.check_unused(Binding::Vector(index))?;
        self.vectors.remove(index)
    }

    pub fn close_queue(&mut self, index: usize) -> Outcome {
        self.check_unused(Binding::Queue(index))?;
        self.queues.remove(index)
    }

    pub fn close_counter(&mut self, index: usize) -> Outcome {
        self.check_unused(Binding::Counter(index))?;
        self.counters.remove(index)
    }
}
