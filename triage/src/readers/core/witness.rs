//! From a dump to a witness.

use fabtrace_record::{
    Cpu, Ending, Fault, FaultKind, Frame, Mapping, Process, Record, Signal, Thread, launch,
};

use super::dump::Dump;
use super::environment;
use super::first_fault::{self, FirstFault, STOPS};
use super::modules::Modules;
use super::notes::SignalInfo;
use super::x86_64::{self, Clues};
use crate::evidence::{Evidence, Origin, Quote, Witness};
use crate::symbols::Search;

const THREAD_LIMIT: usize = 1024;

pub(super) fn add(
    source: &str,
    dump: &Dump,
    search: &Search,
    dumped_ns: Option<u64>,
    evidence: &mut Evidence,
) {
    let variables = environment::variables(dump);
    let mut modules = Modules::load(dump, &variables, search, dumped_ns);
    if is_emulators_echo(dump, &modules) {
        return evidence.warnings.push(format!(
            "{source}: left out, since it is qemu's own core; that of the program in it is named qemu_*.core"
        ));
    }
    let threads = &dump.notes.threads[..dump.notes.threads.len().min(THREAD_LIMIT)];
    let mut stacks: Vec<_> = threads.iter().map(|thread| modules.walk(&thread.registers)).collect();
    let (mappings, pid) = (modules.space.mappings(), dump.notes.pid);
    let first =
        first_fault::find(&Clues { memory: &modules.space, mappings: &mappings, pid }, &dump.notes, &stacks);

    let main_thread = || threads.iter().position(|thread| Some(thread.id) == pid).unwrap_or_default();
    let stop = first.as_ref().map(|first| first.moment.signal).filter(|signal| STOPS.contains(signal));
    let first = first.filter(|_| stop.is_none());
    let chosen = first.as_ref().map_or_else(main_thread, |first| first.thread);
    let registers = first.as_ref().map_or(threads[chosen].registers, |first| first.moment.registers);
    if registers != threads[chosen].registers {
        stacks[chosen] = modules.walk(&registers);
    }
    let mut other_threads: Vec<_> = threads
        .iter()
        .zip(modules.frames(&stacks))
        .map(|(thread, frames)| Thread { id: thread.id, frames })
        .collect();
    let own = other_threads.remove(chosen);

    let xcr0 = xcr0(dump);
    let cpu = modules.loader_data().find_map(|data| x86_64::cpu_in(data, xcr0));
    let (fault, returned_frame) =
        first.as_ref().map(|first| fault(first, &modules, &mappings, cpu.as_ref(), xcr0)).unzip();
    let record = Record {
        process: Process {
            host: environment::host(&variables),
            pid,
            thread: Some(own.id),
            executable: modules.executable().map(|module| module.path.clone()),
            ..launch::identify(&variables)
        },
        ending: Some(match (stop, &first) {
            (Some(signal), _) => Ending::Stopped { signal },
            (None, Some(_)) => Ending::Crashed,
            (None, None) => Ending::Running,
        }),
        fault,
        stack: returned_frame.flatten().into_iter().chain(own.frames).collect(),
        cpu,
        modules: modules.images.iter().map(|image| image.module.clone()).collect(),
        environment: launch::relevant(variables),
        registers: registers.by_name(),
        other_threads,
        ..Record::default()
    };
    let quotes =
        vec![Quote { source: source.to_owned(), line: None, text: provenance(dump, first.as_ref()) }];
    evidence.warnings.extend(gaps(dump, &record).into_iter().map(|gap| format!("{source}: {gap}")));
    evidence.warn_once(modules.warnings(&stacks));
    evidence.compared.extend(modules.comparisons());
    evidence.witnesses.push(Witness { record, origin: Origin::Core, quotes, twins: Vec::new() });
}

/// qemu-user ends by sending itself the signal that its guest died of, and may then be dumped too.
fn is_emulators_echo(dump: &Dump, modules: &Modules) -> bool {
    let is_echo = |info: SignalInfo| info.code == libc::SI_USER && Some(info.sender) == dump.notes.pid;
    modules.executable().is_some_and(|module| module.name.starts_with("qemu-"))
        && dump.notes.threads[0].info.is_some_and(is_echo)
}

/// A CPU without XSAVE leaves the older note alone. qemu leaves neither.
fn xcr0(dump: &Dump) -> Option<u64> {
    let thread = &dump.notes.threads[0];
    let is_cut_off = dump.sizes.0 < dump.sizes.1;
    thread.xsave.map_or(thread.fxsave.filter(|_| !is_cut_off).map(|_| 0), x86_64::saved_xcr0)
}

fn fault(
    first: &FirstFault,
    modules: &Modules,
    mappings: &[Mapping],
    cpu: Option<&Cpu>,
    xcr0: Option<u64>,
) -> (Fault, Option<Frame>) {
    let clues = Clues { memory: &modules.space, mappings, pid: modules.space.dump.notes.pid };
    let (mut fault, returned_frame) = first.moment.fault(&clues, &modules.images, cpu);
    if let (None, Some(xcr0), Some(isa)) = (cpu, xcr0, &mut fault.isa) {
        isa.missing = x86_64::lacking_state(&isa.needs, xcr0);
        fault.kind = (!isa.missing.is_empty()).then_some(FaultKind::MissingIsa);
    }
    if fault.signal == Signal::ABRT && fault.sender.is_none() && fault.message.is_none() {
        fault.message = modules.static_abort_message();
    }
    (fault, returned_frame)
}

fn provenance(dump: &Dump, first: Option<&FirstFault>) -> String {
    let kind = if dump.notes.is_snapshot { "a debugger's core" } else { "the core" };
    let process = dump.notes.pid.map_or("a process".to_owned(), |pid| format!("process {pid}"));
    let circumstance = match (first, dump.notes.threads[0].signal) {
        (Some(first), _) if first.was_handled => {
            format!("; its first signal, {}, was found under a signal handler", first.moment.signal)
        }
        (None, _) if dump.notes.is_snapshot => ", which was still running".to_owned(),
        (None, Some(signal)) => format!(", which {signal} ended"),
        _ => String::new(),
    };
    format!("{kind} of {process}{circumstance}")
}

fn gaps(dump: &Dump, record: &Record) -> Vec<String> {
    let mut gaps = Vec::new();
    let (size, whole) = dump.sizes;
    let lost = |address: Option<_>| address.is_some_and(|address| dump.bytes_at(address).is_none());
    if size < whole {
        let loss =
            match (lost(record.registers.get("rsp").copied()), lost(dump.notes.auxiliary(libc::AT_EXECFN))) {
                (true, true) => ", without the stack or the variables that give the rank",
                (true, false) => ", without the stack",
                (false, true) => ", without the variables that give the rank",
                (false, false) => "",
            };
        gaps.push(format!(
            "the core is cut at {size} of its {whole} bytes{loss}; check `ulimit -c` and the disk quota"
        ));
    } else if lost(dump.notes.auxiliary(libc::AT_EXECFN)) {
        gaps.push(
            "the core leaves out the stacks and the variables that give the rank; check that the job's \
             /proc/self/coredump_filter has bit 0 set"
                .to_owned(),
        );
    }
    let count = dump.notes.threads.len();
    if count > THREAD_LIMIT {
        gaps.push(format!("only the first {THREAD_LIMIT} of its {count} threads were read"));
    }
    gaps
}
