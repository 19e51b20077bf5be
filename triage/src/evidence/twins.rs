//! Keeps a large job small in memory: records that say the same are stored once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;

use fabtrace_record::{Process, Record};

use super::{Evidence, Witness};

/// A job of up to so many records is kept exactly as it was read.
const UNFOLDED: usize = 1000;
/// Past so many different records, further ones keep only what tells how and where they ended.
const WHOLE: usize = 8000;

/// What is kept of a record that repeats another.
#[derive(Clone, Debug)]
pub struct Twin {
    pub process: Process,
    pub ended_ns: Option<u64>,
}

/// The witness that stands for each kind of record.
#[derive(Clone, Debug, Default)]
pub struct Kinds(HashMap<u64, usize>);

impl Evidence {
    /// Adds a record, as a twin where it can. Of equal records, the witness is the one that ended first.
    pub fn add_record(&mut self, record: Record, witness_of: impl FnOnce(Record) -> Witness) {
        let next = self.witnesses.len();
        let index = if next < UNFOLDED { next } else { *self.kinds.0.entry(kind(&record)).or_insert(next) };
        let ended = |record: &Record| record.ended_ns.unwrap_or(u64::MAX);
        let thinned = |record: Record| if index < WHOLE { record } else { thin(record) };
        let Some(known) = self.witnesses.get_mut(index) else {
            return self.witnesses.push(witness_of(thinned(record)));
        };
        let Record { process, ended_ns, .. } = if ended(&record) < ended(&known.record) {
            let twins = mem::take(&mut known.twins);
            mem::replace(known, Witness { twins, ..witness_of(thinned(record)) }).record
        } else {
            record
        };
        known.twins.push(Twin { process, ended_ns });
    }
}

fn thin(record: Record) -> Record {
    let Record { process, ending, ended_ns, fault, rescue, active_calls, stack, .. } = record;
    Record { process, ending, ended_ns, fault, rescue, active_calls, stack, ..Record::default() }
}

/// Covers what a verdict or a comparison of ranks rests on, and no address, time or identity.
fn kind(record: &Record) -> u64 {
    let state = &mut DefaultHasher::new();
    let Record { process, ending, fault, active_calls, cpu, limits, .. } = record;
    (&process.job, &process.executable, process.size, active_calls, cpu, limits, &record.rescue).hash(state);
    let fault = fault.as_ref().map(|fault| (fault.signal, fault.kind, &fault.isa, &fault.fp, fault.access));
    format!("{:?}", (process.phase, ending, fault)).hash(state);
    record.stack.iter().for_each(|frame| (&frame.module, frame.offset, &frame.function).hash(state));
    record.modules.iter().for_each(|module| (&module.path, &module.build_id).hash(state));
    record.calls.iter().for_each(|call| (&call.call, call.result.map(i64::signum), &call.errno).hash(state));
    record.oom_kills.map(|kills| kills > 0).hash(state);
    settings(record).for_each(|setting| setting.hash(state));
    state.finish()
}

/// A record's variables, without those by which a launcher tells each rank who and where it is.
pub fn settings(record: &Record) -> impl Iterator<Item = (&String, &String)> {
    #[rustfmt::skip]
    const IDENTITIES: &[&str] = &[
        "RANK", "PROCID", "OMPI_COMM_WORLD_", "OMPI_MCA_orte_", "OMPI_MCA_ess", "OMPI_MCA_initial_wdir", "HOSTNAME",
        "I_MPI_PIN_", "I_MPI_HYDRA_", "FABTRACE_JOB",
    ];
    record.environment.iter().filter(|(name, _)| !IDENTITIES.iter().any(|part| name.contains(part)))
}
