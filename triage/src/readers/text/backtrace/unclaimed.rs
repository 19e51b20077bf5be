//! Open MPI writes a process's tag, a frame's number and the frame apart, and other processes get in between.
//!
//! So a frame's owner shows only afterwards: a process that prints its tag again has printed its frame.

use fabtrace_record::Frame;

use super::trace::Trace;
use crate::evidence::Quote;

const LIMIT: usize = 256;

/// Frames in the order printed, each with its number in that order.
#[derive(Default)]
pub struct Unclaimed {
    frames: Vec<(u64, Frame, Quote)>,
    count: u64,
}

impl Unclaimed {
    /// From now on the process owes a frame.
    pub fn promise(&self, trace: &mut Trace) {
        trace.owes_since = Some(self.count);
    }

    pub fn add(&mut self, frame: Frame, quote: Quote) {
        if self.frames.len() == LIMIT {
            self.frames.remove(0);
        }
        self.frames.push((self.count, frame, quote));
        self.count += 1;
    }

    /// Of the frames since its promise: the latest that lies where its others do, or else the latest.
    pub fn claim(&mut self, trace: &mut Trace) -> Option<(Frame, Quote)> {
        let since = trace.owes_since.take()?;
        // Address space randomisation gives each process's libraries a region of their own.
        let region = |frame: &Frame| frame.address.map(|address| address.0 >> 32);
        let is_near = |frame: &Frame| trace.frames.iter().any(|(own, _)| region(own) == region(frame));
        let candidates = self.frames.iter().enumerate().filter(|(_, (number, ..))| *number >= since);
        let (at, _) = candidates.max_by_key(|(_, (_, frame, _))| is_near(frame))?;
        let (_, frame, quote) = self.frames.remove(at);
        Some((frame, quote))
    }
}
