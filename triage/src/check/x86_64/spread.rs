//! Follows a file's knowledge of the CPU from one function to the next.

use rayon::prelude::*;

use super::answers::Answers;
use super::code::Code;
use super::flow::Flow;
use super::sweep::Region;
use super::taint::Taint;

/// How many calls or variables an answer is followed through. Beyond that, all of a file depends on it.
const ROUNDS: usize = 4;
/// Sizes in bytes, past which a function is taken to do more than pass an answer on: one that executes
/// CPUID, one that returns what another found, and one that sets variables by it.
const LARGEST_DETECTOR: u64 = 4000;
const LARGEST_ACCESSOR: u64 = 400;
const LARGEST_SETTER: u64 = 1500;

impl Answers {
    pub fn follow(&mut self, code: &Code) {
        for _ in 0..ROUNDS {
            if !self.can_ask || !self.spread(code) {
                break;
            }
        }
    }

    /// Learns from the functions that get an answer where they put it. Returns whether any of that was new.
    fn spread(&mut self, code: &Code) -> bool {
        let is_small = |region: &Region, limit| region.size() <= limit || !region.is_function;
        let is_source = |region: &&Region| {
            let calls_for_it = |&address: &u64| self.tells(code.resolve(address));
            region.has_cpuid
                || region.calls.iter().any(calls_for_it)
                || is_small(region, LARGEST_SETTER) && self.informs(code, region)
        };
        let sources = code.regions.par_iter().filter(is_source);
        let lessons: Vec<_> = sources
            .flat_map_iter(|region| code.entries_of(region).into_iter().map(move |entry| (region, entry)))
            .filter_map(|(region, entry)| {
                Some((region, entry, Taint::trace(code, &Flow::new(code, entry)?, self)))
            })
            .collect();
        let known = self.count();
        for (region, entry, taint) in lessons {
            self.variables.extend(taint.stores);
            if is_small(region, if region.has_cpuid { LARGEST_DETECTOR } else { LARGEST_ACCESSOR }) {
                let fills = taint.fills && region.has_cpuid;
                self.fillers.extend(fills.then_some(entry));
                self.functions.extend((taint.returns_answer || fills).then_some(entry));
            }
        }
        self.count() > known
    }

    fn count(&self) -> usize {
        self.variables.len() + self.functions.len()
    }
}
