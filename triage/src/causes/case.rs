//! The evidence of one job, prepared for reasoning.

use crate::evidence::{Evidence, Process, Quote, Setup, processes};

pub struct Case<'a> {
    pub evidence: &'a Evidence,
    pub processes: Vec<Process<'a>>,
    pub setup: Setup,
}

impl<'a> Case<'a> {
    pub fn new(evidence: &'a Evidence) -> Self {
        /// The ranks of a job run on one stack, so a few of them tell it.
        const ASKED: usize = 16;
        let processes = processes(&evidence.witnesses);
        let mut setup = Setup::default();
        processes.iter().take(ASKED).for_each(|process| setup.learn(&process.record));
        Self { evidence, processes, setup }
    }

    /// The lines of the best informed witness that has any.
    pub fn quotes(&self, process: &Process) -> &'a [Quote] {
        let quotes = process.witnesses.iter().map(|&index| self.evidence.witnesses[index].quotes.as_slice());
        quotes.into_iter().find(|quotes| !quotes.is_empty()).unwrap_or_default()
    }
}
