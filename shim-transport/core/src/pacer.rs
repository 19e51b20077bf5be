//! Decides what follows a poll in vain: another at once, a return to the caller, or a yield of the CPU.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Instant;

/// Reading the clock costs as much as a poll.
const POLLS_PER_LOOK: u32 = 16;
/// Nanoseconds to spin when the CPU is ours alone, and when others wait for it.
const SPIN_ALONE: u64 = 50_000;
const SPIN_CROWDED: u64 = 2_000;
/// How long the first poll after a receive is posted goes on. An answer is often that near, and a
/// return costs more: MPICH makes a system call after every poll in vain.
const LINGER: u64 = 1_000;
/// A yield that takes longer than this let somebody else run.
const EMPTY_YIELD: u64 = 3_000;

/// Threads may share one. They then lose counts, which only shifts a yield.
pub struct Pacer {
    epoch: Instant,
    idle_polls: AtomicU32,
    idle_since: AtomicU64,
    crowded: AtomicBool,
    expecting: AtomicBool,
}

impl Default for Pacer {
    fn default() -> Self {
        Self {
            epoch: Instant::now(),
            idle_polls: 0.into(),
            idle_since: 0.into(),
            crowded: false.into(),
            expecting: false.into(),
        }
    }
}

impl Pacer {
    #[inline(always)]
    pub fn sent(&self) {
        self.idle_polls.store(0, Relaxed);
    }

    #[inline(always)]
    pub fn posted_receive(&self) {
        self.idle_polls.store(0, Relaxed);
        self.expecting.store(!self.crowded.load(Relaxed), Relaxed);
    }

    #[inline(always)]
    pub fn busy(&self) {
        self.idle_polls.store(0, Relaxed);
        self.expecting.store(false, Relaxed);
    }

    /// Says whether to poll again at once.
    #[inline(always)]
    pub fn idle(&self) -> bool {
        let polls = self.idle_polls.load(Relaxed).wrapping_add(1);
        self.idle_polls.store(polls, Relaxed);
        if polls.is_multiple_of(POLLS_PER_LOOK) {
            self.look(polls == POLLS_PER_LOOK);
        }
        self.expecting.load(Relaxed)
    }

    #[cold]
    fn look(&self, first: bool) {
        let clock = || self.epoch.elapsed().as_nanos() as u64;
        let now = clock();
        let spin = if self.crowded.load(Relaxed) { SPIN_CROWDED } else { SPIN_ALONE };
        if first {
            return self.idle_since.store(now, Relaxed);
        }
        let waited = now.saturating_sub(self.idle_since.load(Relaxed));
        if waited > LINGER {
            self.expecting.store(false, Relaxed);
        }
        if waited > spin {
            std::thread::yield_now();
            self.crowded.store(clock() - now > EMPTY_YIELD, Relaxed);
        }
    }
}
