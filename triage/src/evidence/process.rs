//! Joins what several inputs say about one process.

use std::borrow::Cow;
use std::collections::HashMap;

use fabtrace_record::{Ending, Process as Identity, Record};

use super::{Origin, Witness};

/// One process, as all its witnesses together saw it.
#[derive(Debug)]
pub struct Process<'a> {
    pub record: Cow<'a, Record>,
    /// Indices into `Evidence::witnesses`, the best informed first.
    pub witnesses: Vec<usize>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    PidOnHost(u32, &'a str),
    Rank(u32),
    Pid(u32),
}

/// Takes time linear in the number of witnesses.
pub fn processes(witnesses: &[Witness]) -> Vec<Process<'_>> {
    let mut order: Vec<_> = (0..witnesses.len()).collect();
    // A rescue tells nothing of how its process ended.
    order.retain(|&index| witnesses[index].record.rescue.is_none());
    order.sort_by_key(|&index| witnesses[index].origin);
    let mut processes: Vec<Process> = Vec::new();
    let mut known = HashMap::new();
    for index in order {
        let witness = &witnesses[index];
        let keys = keys(&witness.record.process);
        let same = keys.iter().flatten().filter_map(|key| known.get(key).copied()).find(
            |&(number, identity): &(usize, &Identity)| {
                let process = &processes[number];
                is_same(identity, &process.record, &witnesses[process.witnesses[0]], witness)
            },
        );
        let number = same.map_or(processes.len(), |(number, _)| number);
        match processes.get_mut(number) {
            Some(process) => process.add(index, &witness.record),
            None => {
                processes.push(Process { record: Cow::Borrowed(&witness.record), witnesses: vec![index] })
            }
        }
        for identity in witness.processes() {
            known.extend(self::keys(identity).into_iter().flatten().map(|key| (key, (number, identity))));
        }
    }
    processes
}

fn keys(identity: &Identity) -> [Option<Key<'_>>; 3] {
    let on_host = identity.pid.zip(short_host(identity)).map(|(pid, host)| Key::PidOnHost(pid, host));
    [on_host, identity.rank.map(Key::Rank), identity.pid.map(Key::Pid)]
}

fn short_host(identity: &Identity) -> Option<&str> {
    identity.host.as_deref()?.split('.').next()
}

fn is_same(a: &Identity, known: &Record, first: &Witness, new: &Witness) -> bool {
    fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.is_none() || b.is_none() || a == b
    }
    let b = &new.record.process;
    let is_possible = agree(a.job.as_ref(), b.job.as_ref())
        && agree(a.pid, b.pid)
        && agree(a.rank, b.rank)
        && agree(short_host(a), short_host(b));
    let same_pid = a.pid.is_some() && a.pid == b.pid;
    // A thread may quote several runs, each with its own rank 0.
    let signal = |record: &Record| record.fault.as_ref().map(|fault| fault.signal);
    let is_other_run = first.origin == Origin::Log
        && (signal(known) != signal(&new.record) || !known.stack.is_empty() && !new.record.stack.is_empty());
    is_possible && (same_pid || !is_other_run)
}

impl Process<'_> {
    /// Takes from a less informed witness only what is still missing.
    fn add(&mut self, index: usize, other: &Record) {
        self.witnesses.push(index);
        let record = &mut self.record;
        // It handled the signal that told it to stop, and finished.
        if matches!(
            (record.ending, other.ending),
            (Some(Ending::Stopped { .. }), Some(Ending::Exited { status: 0 }))
        ) {
            *record = Cow::Owned(other.clone());
        }
        if record.fault.is_none() && other.fault.is_some() {
            let record = record.to_mut();
            (record.fault, record.ending) = (other.fault.clone(), other.ending);
            record.stack.clone_from(&other.stack);
        }
        if record.stack.is_empty() && !other.stack.is_empty() {
            record.to_mut().stack.clone_from(&other.stack);
        }
        if record.process.rank.is_none() && other.process.rank.is_some() {
            record.to_mut().process.rank = other.process.rank;
        }
        if record.process.host.is_none() && other.process.host.is_some() {
            record.to_mut().process.host.clone_from(&other.process.host);
        }
    }
}
