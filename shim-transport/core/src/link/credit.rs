//! Flow control for eager messages.
//!
//! A sender may have [`WINDOW`] bytes that the receiver hasn't credited. The receiver credits a message
//! on arrival, unless it is unexpected and the inbox is full; then only once it is received. So an inbox
//! holds at most its limit and one window for each link.
//!
//! A credit of zero says that some is withheld. Until the next credit, waiting for one may be in vain.

pub const WINDOW: usize = 1 << 20;
/// Only injects may use this much, since their rendezvous costs a copy.
pub const INJECT_RESERVE: usize = 64 << 10;

/// About the memory that an unexpected message of `len` bytes takes.
#[inline(always)]
pub fn cost(len: usize) -> usize {
    len + 256
}

/// The receiver's side of the account.
#[derive(Default)]
pub struct Ledger {
    earned: usize,
    withheld: usize,
}

impl Ledger {
    #[inline(always)]
    pub fn earn(&mut self, cost: usize) {
        self.earned += cost;
    }

    /// False if the sender has overdrawn.
    pub fn withhold(&mut self, cost: usize) -> bool {
        self.withheld += cost;
        self.withheld <= WINDOW
    }

    pub fn withholds(&self) -> bool {
        self.withheld > 0
    }

    pub fn release(&mut self, cost: usize) {
        self.withheld -= cost;
        self.earned += cost;
    }

    /// Credit goes back in batches, which shrink with what is left of the window.
    #[inline(always)]
    pub fn payment(&mut self) -> Option<usize> {
        (self.earned > WINDOW.saturating_sub(self.withheld) / 4).then(|| std::mem::take(&mut self.earned))
    }
}
