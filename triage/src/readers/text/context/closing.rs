//! Lines in which a program that no rule knows sums up its run.

use std::collections::HashMap;

use crate::readers::text::line::Line;
use crate::readers::text::words::has_any;

const LIMIT: usize = 1024;
/// Each rank may print the line, and so may a short table.
const NEAR: u64 = 16;

#[rustfmt::skip]
const TOTALS: &[&str] = &[
    "total time", "total execution time", "total run time", "total runtime", "total elapsed", "total cpu time:",
    "total wall", "elapsed time", "execution time", "time elapsed", "wall time", "wall clock time", "training time",
    "end time",
];
#[rustfmt::skip]
const ENDS: &[&str] = &[
    "finished at", "ended at", "completed at", "completed in ", "finished in ", "completed successfully",
    "finished successfully", "considered passed", "test passed", "tests passed", "all done", "normal termination",
    "end of program", "end of run", "end of simulation", "run complete", "ending timing run",
];

#[derive(Default)]
pub struct Closings {
    /// The line on which each was first seen, by its words.
    first: HashMap<String, u64>,
}

impl Closings {
    /// A line that comes again and again closes a step, and not the run.
    pub fn closes_run(&mut self, line: &Line) -> bool {
        let lower = line.lower.as_str();
        let is_total = lower.contains(|c: char| c.is_ascii_digit()) && has_any(lower, TOTALS);
        if !is_total && !has_any(lower, ENDS)
            || has_any(lower, &["step", "limit", "not ", "abnormal", "unsuccessful", "premature"])
            || self.first.len() == LIMIT
        {
            return false;
        }
        let words = lower.replace(|c: char| !c.is_alphabetic(), "");
        line.number <= *self.first.entry(words).or_insert(line.number) + NEAR
    }
}
