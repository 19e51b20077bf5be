//! Checks the ring under every interleaving that the memory model allows.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use fabtrace_transport_core::ring::{Geometry, Header, INLINE, Reader, Words, Writer};
use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;

const LINE: usize = 64;
const CELL: usize = 32;
const RING: Geometry = Geometry { start: 0, cells: 4, bytes: 4 * LINE };

/// Words are atomics. Each 32 bytes of payload are a value that Loom watches for races.
struct Memory {
    words: HashMap<usize, AtomicU64>,
    payloads: Vec<UnsafeCell<u64>>,
    weaken: fn(Ordering) -> Ordering,
}

impl Words for Memory {
    fn load(&self, offset: usize, order: Ordering) -> u64 {
        self.words[&offset].load((self.weaken)(order))
    }

    fn store(&self, offset: usize, value: u64, order: Ordering) {
        self.words[&offset].store(value, (self.weaken)(order));
    }
}

impl Memory {
    fn new(ring: Geometry, weaken: fn(Ordering) -> Ordering) -> Self {
        let offsets = (0..4 + ring.cells).flat_map(|cell| [0, 8, 16].map(|word| cell * CELL + word));
        Self {
            words: offsets.map(|offset| (offset, AtomicU64::new(0))).collect(),
            payloads: (0..ring.end() / CELL).map(|_| UnsafeCell::new(0)).collect(),
            weaken,
        }
    }

    fn parts(&self, offset: usize, len: usize) -> &[UnsafeCell<u64>] {
        &self.payloads[offset / CELL..(offset + len).div_ceil(CELL)]
    }
}

fn patiently<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(result) => return result,
            None => loom::thread::yield_now(),
        }
    }
}

fn pass(lengths: &'static [usize], weaken: fn(Ordering) -> Ordering) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let memory = Arc::new(Memory::new(RING, weaken));
        let header = |number: u64, len: usize| Header { kind: 1, len: len as u32, words: [number, !number] };
        let shared = memory.clone();
        let sender = loom::thread::spawn(move || {
            let mut writer = Writer::new(RING);
            for (number, &len) in (1..).zip(lengths) {
                let slot = patiently(|| writer.reserve(&*shared, len));
                for part in shared.parts(slot.payload, len) {
                    // SAFETY: Loom fails the test if this races.
                    part.with_mut(|at| unsafe { *at = number });
                }
                writer.publish(&*shared, slot, header(number, len));
            }
        });
        let mut reader = Reader::new(RING);
        for (number, &len) in (1..).zip(lengths) {
            let (got, slot) = patiently(|| reader.peek(&*memory).unwrap());
            assert_eq!(got, header(number, len));
            for part in memory.parts(slot.payload, len) {
                // SAFETY: Loom fails the test if this races.
                let payload = part.with(|at| unsafe { *at });
                assert_eq!(payload, number);
            }
            reader.pass(slot);
            reader.release(&*memory);
        }
        sender.join().unwrap();
        assert!(reader.peek(&*memory).unwrap().is_none());
    });
}

#[test]
fn cells_are_reused_safely() {
    pass(&[INLINE, 8, INLINE, 1], |order| order);
}

#[test]
fn payloads_wrap_safely() {
    pass(&[LINE, 2 * LINE, 2 * LINE], |order| order);
}

/// A claim that raced with a read would zero a header's word, or come after the record that takes its line.
#[test]
fn a_claim_spares_a_batch_that_is_being_read() {
    const LARGER: Geometry = Geometry { cells: 8, bytes: 0, ..RING };
    let header = |number| Header { kind: 1, len: 0, words: [number, !number] };
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        let memory = Arc::new(Memory::new(LARGER, |order| order));
        let (shared, mut writer) = (memory.clone(), Writer::new(LARGER));
        let mut write = move |number| {
            let slot = patiently(|| writer.reserve(&*shared, 0));
            writer.publish(&*shared, slot, header(number));
            writer.claim_ahead(&*shared);
        };
        (1..=4).for_each(&mut write);
        let sender = loom::thread::spawn(move || (5..=9).for_each(write));
        let mut reader = Reader::new(LARGER);
        for number in 1..=9 {
            let (got, slot) = patiently(|| reader.peek(&*memory).unwrap());
            assert_eq!(got, header(number));
            reader.pass(slot);
            if number % 4 == 0 {
                reader.release(&*memory);
            }
        }
        sender.join().unwrap();
    });
}

#[test]
#[should_panic = "ausality violation"]
fn the_model_notices_missing_orderings() {
    pass(&[8], |_| Ordering::Relaxed);
}
