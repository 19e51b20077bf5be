//! The recorder's layout: a few counters, a header, and slots that each hold one call as JSON.
//!
//! It keeps the first calls, which are the start-up, the latest calls, and the latest failures, so that a flood
//! of one kind can't push out the others. Writers never wait. A slot that is torn, by a writer that overtook
//! another or was killed, fails to parse and counts as dropped.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use fabtrace_record::{Call, Notes, Phase, Record};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FIRST: u64 = 56;
const LATEST: u64 = 48;
const FAILURES: u64 = 16;
/// Sizes in words.
const SLOT: usize = 128;
const HEADER: usize = 1021;

const CALL_COUNT: usize = 0;
const FAILURE_COUNT: usize = 1;
const PHASE: usize = 2;
const COUNTERS: usize = 3;

pub const WORDS: usize = COUNTERS + HEADER + (FIRST + LATEST + FAILURES) as usize * SLOT;

#[derive(Clone, Copy)]
pub struct Ring<'a>(pub(crate) &'a [AtomicU64; WORDS]);

impl<'a> Ring<'a> {
    /// The number of a new call.
    pub fn number(self) -> u64 {
        self.0[CALL_COUNT].fetch_add(1, Relaxed)
    }

    /// Writes a call, or writes it again now that it has returned.
    pub fn put(self, number: u64, call: &Call) {
        if number < FIRST {
            put_call(self.slot(number), number, call);
        } else if self.0[CALL_COUNT].load(Relaxed) <= number + LATEST {
            put_call(self.slot(FIRST + number % LATEST), number, call);
        }
    }

    /// Keeps a copy that only other failures can push out.
    pub fn keep_failure(self, number: u64, call: &Call) {
        if number >= FIRST {
            let place = self.0[FAILURE_COUNT].fetch_add(1, Relaxed) % FAILURES;
            put_call(self.slot(FIRST + LATEST + place), number, call);
        }
    }

    pub fn set_phase(self, phase: Phase) {
        self.0[PHASE].store(phase as u64, Relaxed);
    }

    pub(crate) fn phase(self) -> Option<Phase> {
        let phases = [Phase::BeforeInit, Phase::Initializing, Phase::Running, Phase::Finalized];
        phases.into_iter().find(|&phase| phase as u64 == self.0[PHASE].load(Relaxed))
    }

    /// Gives a record its calls, and the count of those that are gone.
    pub fn fill(self, record: &mut Record) {
        let slots = (0..FIRST + LATEST + FAILURES).filter_map(|place| get::<(u64, Call)>(self.slot(place)));
        record.calls = slots.collect::<BTreeMap<_, _>>().into_values().collect();
        record.calls.sort_by_key(|call| call.started_ns);
        let made = self.0[CALL_COUNT].load(Relaxed);
        record.calls_dropped =
            Some(made.saturating_sub(record.calls.len() as u64)).filter(|&count| count > 0);
    }

    pub(crate) fn header(self) -> &'a [AtomicU64] {
        &self.0[COUNTERS..][..HEADER]
    }

    fn slot(self, place: u64) -> &'a [AtomicU64] {
        &self.0[COUNTERS + HEADER + place as usize * SLOT..][..SLOT]
    }
}

/// A call that is too large gives up its longest notes, and says so.
fn put_call(slot: &[AtomicU64], number: u64, call: &Call) {
    if put(slot, &(number, call)) {
        return;
    }
    let mut call = call.clone();
    let size = |value: &serde_json::Value| value.as_str().map_or(0, str::len);
    const CUT: &str = "(cut)";
    while !put(slot, &(number, &call)) {
        let longest =
            call.arguments.values_mut().chain(call.details.values_mut()).max_by_key(|value| size(value));
        match longest.filter(|value| size(value) > CUT.len()) {
            Some(value) => *value = CUT.into(),
            None => {
                put(
                    slot,
                    &(number, Call { caller: None, arguments: Notes::new(), details: Notes::new(), ..call }),
                );
                return;
            }
        }
    }
}

/// The first word is the length. Returns whether the value fitted.
pub(crate) fn put(words: &[AtomicU64], value: &impl Serialize) -> bool {
    let Some(bytes) = serde_json::to_vec(value).ok().filter(|bytes| bytes.len() <= size_of_val(&words[1..]))
    else {
        return false;
    };
    words[0].store(0, Relaxed);
    for (word, chunk) in words[1..].iter().zip(bytes.chunks(8)) {
        let mut padded = [0; 8];
        padded[..chunk.len()].copy_from_slice(chunk);
        word.store(u64::from_ne_bytes(padded), Release);
    }
    words[0].store(bytes.len() as u64, Release);
    true
}

pub(crate) fn get<T: DeserializeOwned>(words: &[AtomicU64]) -> Option<T> {
    let length = usize::try_from(words[0].load(Acquire)).ok()?;
    let bytes: Vec<u8> =
        words[1..].iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).take(length).collect();
    serde_json::from_slice(&bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(work: impl FnOnce(Ring)) -> Record {
        let words = [const { AtomicU64::new(0) }; WORDS];
        let mut record = Record::default();
        work(Ring(&words));
        Ring(&words).fill(&mut record);
        record
    }

    fn numbered(number: u64) -> Call {
        Call { started_ns: number, ..Call::default() }
    }

    #[test]
    fn a_flood_leaves_the_first_calls_the_latest_and_a_failure_between() {
        let record = after(|ring| {
            for _ in 0..1000 {
                let number = ring.number();
                ring.put(number, &numbered(number));
            }
            ring.keep_failure(500, &numbered(500));
            // A call that returns late must not take a newer one's slot.
            ring.put(501, &numbered(501));
        });
        let kept: Vec<_> = record.calls.iter().map(|call| call.started_ns).collect();
        assert_eq!(kept, (0..FIRST).chain([500]).chain(1000 - LATEST..1000).collect::<Vec<_>>());
        assert_eq!(record.calls_dropped, Some(1000 - kept.len() as u64));
    }

    #[test]
    fn a_call_that_is_too_large_loses_only_its_longest_note() {
        let notes =
            |file: &str| [("file".to_owned(), file.into()), ("flags".to_owned(), "RTLD_NOW".into())].into();
        let record = after(|ring| {
            ring.put(ring.number(), &Call { arguments: notes(&"x".repeat(5000)), ..Call::default() })
        });
        assert_eq!(record.calls[0].arguments, notes("(cut)"));
    }
}
