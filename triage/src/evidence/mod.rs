//! What is known about one job, whichever input it came from. It knows no formats and no causes.

mod clue;
mod message;
mod numbering;
mod process;
mod setup;
mod twins;

use std::collections::HashMap;

use fabtrace_record::{Cpu, Record, Signal, Thread};

pub use self::clue::{Clue, Fact, Remark};
pub use self::message::{Message, signal_of_status};
pub use self::numbering::Numbering;
pub use self::process::{Process, processes};
pub use self::setup::{Device, Gpu, Launcher, Mpi, Scheduler, Setup, System};
pub use self::twins::{Twin, settings};
pub use crate::finding::Quote;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// In the order read.
    pub witnesses: Vec<Witness>,
    /// For each text, in its order.
    pub messages: Vec<Message>,
    /// For each text, in its order.
    pub clues: Vec<Clue>,
    /// For each text, how its quotes are numbered.
    pub numberings: HashMap<String, Numbering>,
    /// The CPUs whose flags the texts list.
    pub cpus: Vec<(Cpu, Quote)>,
    /// For each text, the numbers of its lines of ordinary output, ascending.
    pub output: HashMap<String, Vec<u64>>,
    /// What the readers could not use, in words for the user.
    pub warnings: Vec<String>,
    pub kinds: twins::Kinds,
    /// About how much memory the records take.
    pub record_bytes: usize,
    /// The modules that a core was compared with, by path: whether this machine has the very file.
    pub compared: HashMap<String, bool>,
}

impl Evidence {
    /// For what many inputs may have in common, such as a missing binary.
    pub fn warn_once(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// Only a core shows them, and it may be another witness of the same process.
    pub fn other_threads(&self, witness: &Witness) -> &[Thread] {
        let identity = |witness: &Witness| (witness.record.process.pid, witness.record.process.rank);
        let is_its_core =
            |other: &&Witness| other.origin == Origin::Core && identity(other) == identity(witness);
        self.witnesses.iter().find(is_its_core).map_or(&[], |core| &core.record.other_threads)
    }

    /// The number that a quoted line has in its file.
    pub fn line_in_file(&self, quote: &Quote) -> Option<u64> {
        let line = quote.line?;
        Some(self.numberings.get(&quote.source).map_or(line, |numbering| numbering.in_file(line)))
    }
}

/// What one input says about one process. A core or a pasted backtrace fills in the fields that it can.
#[derive(Clone, Debug)]
pub struct Witness {
    pub record: Record,
    pub origin: Origin,
    /// The lines that show it.
    pub quotes: Vec<Quote>,
    /// In a large job, the further processes whose records say the same.
    pub twins: Vec<Twin>,
}

impl Witness {
    pub fn new(record: Record, origin: Origin, quotes: Vec<Quote>) -> Self {
        Self { record, origin, quotes, twins: Vec::new() }
    }

    /// Every process that it speaks for.
    pub fn processes(&self) -> impl Iterator<Item = &fabtrace_record::Process> {
        std::iter::once(&self.record.process).chain(self.twins.iter().map(|twin| &twin.process))
    }

    pub fn signal(&self) -> Option<Signal> {
        self.record.fault.as_ref().map(|fault| fault.signal)
    }

    /// Whether its fault was decoded from the machine's state, rather than guessed at from a backtrace.
    pub fn is_decoded(&self) -> bool {
        self.origin <= Origin::Summary
    }
}

/// The better informed first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Record,
    Core,
    /// The `fabtrace:` lines in a log.
    Summary,
    /// Another tool's report in a log.
    Log,
}
