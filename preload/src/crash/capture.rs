//! Gathers a record of the calling thread and its process.

use std::collections::BTreeMap;
use std::time::SystemTime;

use fabtrace_record::launch::{self, Environment};
use fabtrace_record::{Address, Ending, Limit, Memory, Module, Record, Scene, Signal, unwind};

use super::identity;
use super::maps::AddressSpace;
use crate::arch::{self, ContextView};
use crate::incident::Incident;
use crate::workspace::LiveMemory;
use crate::{environment, recorder, thread};

const VARIABLE_LIMIT: u64 = 10_000;
const VALUE_LIMIT: usize = 4096;

/// `context` is the address of the `ucontext_t` that the stack starts from.
pub fn record(memory: &LiveMemory, ending: Ending, context: Address, fault: Option<Incident>) -> Record {
    let ended_ns = SystemTime::UNIX_EPOCH.elapsed().ok().and_then(|time| time.as_nanos().try_into().ok());
    let AddressSpace { mappings, images } = AddressSpace::read(memory);
    let variables = environment(memory);
    let mut record = Record {
        process: identity::of_this_process(&variables),
        ending: Some(ending),
        ended_ns,
        active_calls: thread::current().active_calls().map(str::to_owned).collect(),
        cpu: Some(arch::this_cpu()),
        modules: images.iter().map(|image| image.module.clone()).collect(),
        limits: limits(),
        environment: launch::relevant(variables),
        ..Record::default()
    };
    recorder::fill(&mut record);
    // The loader's name for a module need not be its soname, and the module may be gone.
    for caller in record.calls.iter_mut().filter_map(|call| call.caller.as_mut()) {
        let holds = |module: &&Module| {
            caller
                .address
                .is_some_and(|at| module.contains(at) && Some(module.offset_of(at)) == caller.offset)
        };
        if let Some(module) = record.modules.iter().find(holds) {
            caller.module = Some(module.name.clone());
        }
    }
    if let Some(view) = ContextView::read(memory, context) {
        record.registers = view.registers.by_name();
        record.stack = unwind::frames(memory, &images, &unwind::walk(memory, &images, &view.registers));
        record.fault = fault.map(|incident| {
            let fp_state = view.fp_state(memory);
            let scene = Scene {
                signal: Signal(incident.signal),
                code: incident.code,
                address: incident.address(),
                sender: incident.sender(),
                page_fault_error: Some(incident.page_fault_error).filter(|&error| error != 0),
                registers: &view.registers,
                fp_state: fp_state.as_ref(),
                cpu: record.cpu.as_ref(),
                memory,
                images: &images,
                mappings: &mappings,
            };
            let fault = scene.fault();
            record.stack.splice(..0, scene.returned_frame(&fault));
            fault
        });
    }
    record
}

/// What is known of a process that is still healthy. It is not for a signal handler.
pub fn outline() -> Record {
    let variables = environment::of_the_job();
    Record {
        process: identity::of_this_process(&variables),
        cpu: Some(arch::this_cpu()),
        limits: limits(),
        environment: launch::relevant(variables),
        ..Record::default()
    }
}

/// An MPI sets variables and raises limits as it starts. A rank that is killed later is compared with ranks
/// that noted theirs as they ended.
pub fn renew_outline() -> Option<()> {
    recorder::current()?.amend(|record| {
        record.limits = limits();
        record.environment = launch::relevant(environment::of_the_job());
    });
    Some(())
}

/// Read with care, since the crash may have damaged it.
pub fn environment(memory: &LiveMemory) -> Environment {
    let array = Address(environment::array() as u64);
    let entries =
        (0..VARIABLE_LIMIT).map_while(|index| memory.u64(array.plus(8 * index)).filter(|&entry| entry != 0));
    let variable = |entry| {
        let text = memory.string(Address(entry), VALUE_LIMIT)?;
        text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    entries.filter_map(variable).collect()
}

fn limits() -> BTreeMap<String, Limit> {
    let resources = [
        ("as", libc::RLIMIT_AS),
        ("core", libc::RLIMIT_CORE),
        ("cpu", libc::RLIMIT_CPU),
        ("data", libc::RLIMIT_DATA),
        ("fsize", libc::RLIMIT_FSIZE),
        ("memlock", libc::RLIMIT_MEMLOCK),
        ("nofile", libc::RLIMIT_NOFILE),
        ("nproc", libc::RLIMIT_NPROC),
        ("stack", libc::RLIMIT_STACK),
    ];
    let finite = |value| (value != libc::RLIM_INFINITY).then_some(value);
    let read = |(name, resource): (&str, _)| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call fills in `limit`.
        let known = unsafe { libc::getrlimit(resource, &raw mut limit) } == 0;
        known.then(|| (name.to_owned(), Limit { soft: finite(limit.rlim_cur), hard: finite(limit.rlim_max) }))
    };
    resources.into_iter().filter_map(read).collect()
}
