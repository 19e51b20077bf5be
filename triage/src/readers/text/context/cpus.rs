//! The flags that `lscpu` and `/proc/cpuinfo` list, and what a faulting instruction misses among them.

use fabtrace_record::Cpu;
use fabtrace_record::x86_64::isa_gap;

use crate::evidence::{Evidence, Origin, Quote};
use crate::readers::text::line::Line;

/// So many different lists are kept.
const LIMIT: usize = 16;

#[derive(Default)]
pub struct Cpus {
    listed: Vec<(Cpu, Quote)>,
    /// The line on which a wrapped list would go on.
    continues_at: u64,
}

impl Cpus {
    /// Returns whether the line is a list of flags, or a part of one.
    pub fn read(&mut self, source: &str, line: &Line) -> bool {
        let is_flags = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"_ ".contains(&byte))
        };
        let label = line.lower.strip_prefix("flags").and_then(|rest| rest.trim_start().strip_prefix(':'));
        let opening = label.filter(|flags| flags.contains("fpu "));
        let continued = Some(line.body()).filter(|text| line.number == self.continues_at && is_flags(text));
        let Some(flags) = opening.or(continued) else { return false };
        if opening.is_some() {
            // `/proc/cpuinfo` repeats the list for each core.
            self.listed.dedup_by(|(one, _), (other, _)| one.flags == other.flags);
            self.listed.truncate(LIMIT - 1);
            self.listed
                .push((Cpu::default(), Quote { text: "the CPU's flags".to_owned(), ..line.quote(source) }));
        }
        if let Some((cpu, _)) = self.listed.last_mut() {
            cpu.flags.extend(flags.split_whitespace().map(str::to_owned));
        }
        self.continues_at = line.number + 1;
        true
    }

    /// Finds the CPU that lacks what a fault needed. It may be listed in another text of the job, and beside one
    /// on which the job works. The witnesses before `first_new` are of earlier texts.
    pub fn compare(self, evidence: &mut Evidence, first_new: usize) {
        // A list that was cut short lacks flags that the CPU has. Every x86-64 has this one, which comes late.
        let whole = self.listed.into_iter().filter(|(cpu, _)| cpu.flags.iter().any(|flag| flag == "lahf_lm"));
        let known = evidence.cpus.len();
        evidence.cpus.extend(whole.take(LIMIT - known));
        let first = if evidence.cpus.len() > known { 0 } else { first_new };
        for witness in evidence.witnesses[first..].iter_mut().filter(|witness| witness.origin == Origin::Log)
        {
            let isa = witness.record.fault.as_mut().and_then(|fault| fault.isa.as_mut());
            let Some(isa) = isa.filter(|isa| isa.missing.is_empty()) else { continue };
            let mut gaps =
                evidence.cpus.iter().map(|(cpu, quote)| (isa_gap(isa.needs.clone(), Some(cpu)), quote));
            if let Some((gap, quote)) = gaps.find(|(gap, _)| !gap.missing.is_empty()) {
                *isa = gap;
                witness.quotes.push(quote.clone());
            }
        }
    }
}
