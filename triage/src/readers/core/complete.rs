//! What can be said of a core only once its frames have names and the job's other inputs are read.

use std::collections::HashMap;

use fabtrace_record::x86_64::isa_gap;
use fabtrace_record::{Cpu, FaultKind, Phase, Record, summary, telling};

use super::calls::active_calls;
use crate::evidence::{Evidence, Origin, Quote, Witness};

pub fn complete(evidence: &mut Evidence) {
    let is_core = |witness: &Witness| witness.origin == Origin::Core;
    if !evidence.witnesses.iter().any(is_core) {
        return;
    }
    evidence.warnings.extend(mixed_jobs(&evidence.witnesses));
    let (cores, others): (Vec<_>, Vec<_>) =
        evidence.witnesses.iter_mut().partition(|witness| is_core(witness));
    let records = others.iter().map(|witness| &witness.record);
    let cpus: HashMap<_, _> =
        records.filter_map(|record| Some((record.process.host.as_ref()?, record.cpu.as_ref()?))).collect();
    for Witness { record, quotes, .. } in cores {
        record.active_calls = active_calls(&record.stack);
        if record.active_calls.first().is_some_and(|call| telling::starts_mpi(call)) {
            record.process.phase = Some(Phase::Initializing);
        }
        if let Some(cpu) = record.process.host.as_ref().and_then(|host| cpus.get(host)) {
            adopt(record, cpu);
        }
        let source = quotes[0].source.clone();
        let isa = record.fault.as_ref().and_then(|fault| fault.isa.as_ref());
        if record.cpu.is_none() && isa.is_some_and(|isa| isa.missing.is_empty()) {
            evidence.warnings.push(format!(
                "{source}: the CPU is unknown: the core doesn't show it, and no record is from its host"
            ));
        }
        let quote = |line: &String| {
            Some(Quote { source: source.clone(), line: None, text: summary::parse(line)?.body.to_owned() })
        };
        quotes.splice(..0, summary::lines(record).iter().filter_map(quote));
    }
}

/// Cores pile up in a working directory, and nothing but their contents says which job each is from.
fn mixed_jobs(witnesses: &[Witness]) -> Option<String> {
    let named =
        || witnesses.iter().filter_map(|witness| Some((witness, witness.record.process.job.as_ref()?)));
    let (_, main_job) = named().min_by_key(|(witness, _)| witness.origin)?;
    let (stray, job) = named().find(|(witness, job)| witness.origin == Origin::Core && *job != main_job)?;
    let source = &stray.quotes[0].source;
    Some(format!(
        "{source} is from job {job}, not {main_job}, yet counts here: name the files of one job, or use --each"
    ))
}

/// A record from the same host stands in where the core doesn't show the CPU.
fn adopt(record: &mut Record, cpu: &Cpu) {
    // CPUID's name for the model is better than glibc's numbers, and must not seem to set the ranks apart.
    if record.cpu.as_ref().is_some_and(|own| own.flags != cpu.flags) {
        return;
    }
    record.cpu = Some(cpu.clone());
    if let Some(fault) = &mut record.fault
        && let Some(isa) = fault.isa.as_mut().filter(|isa| isa.missing.is_empty())
    {
        *isa = isa_gap(isa.needs.clone(), Some(cpu));
        fault.kind = (!isa.missing.is_empty()).then_some(FaultKind::MissingIsa);
    }
}
