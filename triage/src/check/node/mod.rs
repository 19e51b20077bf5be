//! The limits and devices that a rank on this node meets.

mod probe;
pub mod providers;
mod system;
mod verbs;

use std::{fs, io};

use indicatif::HumanBytes;

use self::probe::Answer;
pub use self::probe::Probe;
use super::checklist::{Checklist, Particulars};
use super::child;
use super::elf::Elf;
use super::environment::variable;
use super::loader::Process;
use super::selection::is_selected;
use super::x86_64::{Cpu, largest_frame};
use crate::cause::Cause;
use crate::evidence::Mpi;
use crate::finding::{Confidence, Finding, Topic};
use crate::symbols::demangle;

const MIB: u64 = 1 << 20;

/// Says where the node's checks are made, or that they are not.
pub fn scope(cpu: &Cpu, place: &fabtrace_record::Process) -> Checklist {
    let mut list = Checklist::new(Topic::Node);
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let host = host.trim();
    match (place.rank, &place.launcher) {
        _ if !cpu.is_here => {
            list.skip("--cpu names another machine, so this one's limits, devices and launcher were left out")
        }
        (Some(rank), Some(launcher)) => {
            list.pass(format!("checked inside the job: rank {rank} on {host}, under {launcher}"))
        }
        _ => list.pass(format!("checked on {host}, outside any job: a rank's limits may differ")),
    }
    list
}

/// `communicates` is false for a program that is known to use no MPI or fabric library.
pub fn check(process: Option<&Process>, mpi: Option<Mpi>, communicates: bool) -> [Checklist; 2] {
    let mut fabric = Checklist::mattering(Topic::Node, communicates);
    let has_rdma = verbs::check(&mut fabric);
    locked_memory(has_rdma, &mut fabric);
    shared_memory(&mut fabric);
    cross_memory_attach(process, mpi, &mut fabric);
    [fabric, stack(process.map(|process| &process.main().elf).filter(|elf| elf.is_program()))]
}

fn locked_memory(has_rdma: bool, list: &mut Checklist) {
    /// The queues and bounce buffers of one rank take tens of MiB, and large messages pin the rest.
    const TOO_LITTLE: u64 = 16 * MIB;
    const PLENTY: u64 = 4096 * MIB;
    let Some(limit) = system::limit(libc::RLIMIT_MEMLOCK) else {
        return list.pass("locked memory is unlimited");
    };
    let limited = format!("locked memory is limited to {}", HumanBytes(limit));
    if limit >= PLENTY {
        list.pass(limited);
    } else if system::can_lock((limit + MIB) as usize) {
        list.pass(format!("{limited}, but this user is exempt"));
    } else if !has_rdma && limit >= MIB {
        list.pass(format!("{limited}, which matters only with a verbs device"));
    } else {
        let confidence = if limit < MIB { Confidence::High } else { Confidence::Medium };
        let finding = Finding::new(
            Cause::MemlockLimit,
            confidence,
            format!("{limited}, and RDMA must lock every buffer and queue"),
        );
        list.fail_if(has_rdma && limit < TOO_LITTLE, finding.noting("ulimit -l", (limit / 1024).to_string()));
    }
}

fn stack(program: Option<&Elf>) -> Checklist {
    const USUAL: u64 = 8 * MIB;
    let mut list = Checklist::new(Topic::Node);
    let Some(limit) = system::limit(libc::RLIMIT_STACK) else {
        list.pass("the stack is unlimited");
        return list;
    };
    let limited = format!("the stack is limited to {}", HumanBytes(limit));
    match program.and_then(largest_frame).filter(|frame| frame.bytes >= limit) {
        Some(frame) => {
            let function = frame.function.as_deref().map(demangle);
            let needs = format!(
                "{} needs {} of it",
                function.as_deref().unwrap_or("a function"),
                HumanBytes(frame.bytes)
            );
            let mut finding =
                Finding::new(Cause::StackOverflow, Confidence::High, format!("{limited}, and {needs}"));
            finding.facts.function = function;
            list.fail_if(
                frame.is_main,
                finding.blaming("application").noting("ulimit -s", (limit / 1024).to_string()),
            );
        }
        None if limit < USUAL => {
            list.doubt(Cause::StackOverflow, format!("{limited}, less than the usual 8 MiB"))
        }
        None => list.pass(limited),
    }
    list
}

fn shared_memory(list: &mut Checklist) {
    /// Each rank of Open MPI, MPICH or UCX maps at least 4 MiB there. A container's default is 64 MiB.
    const TOO_LITTLE: u64 = 16 * MIB;
    const LITTLE: u64 = 256 * MIB;
    const FOLDER: &str = "/dev/shm";
    let finding = |confidence, state: String| {
        Finding::new(Cause::ShmExhausted, confidence, format!("{FOLDER} {state}")).noting(FOLDER, state)
    };
    match tempfile::tempfile_in(FOLDER).and_then(|_| system::free_space(c"/dev/shm")) {
        Err(error) => list.fail(finding(Confidence::Medium, format!("can't be written: {}", error.kind()))),
        Ok(Some(free)) if free < LITTLE => {
            let state = format!("has only {} free, and each rank needs several MiB", HumanBytes(free));
            list.fail_if(free < TOO_LITTLE, finding(Confidence::Medium, state));
        }
        Ok(Some(free)) => list.pass(format!("{FOLDER} has {} free", HumanBytes(free))),
        Ok(None) => list.pass(format!("{FOLDER} has no size limit")),
    }
}

fn cross_memory_attach(process: Option<&Process>, mpi: Option<Mpi>, list: &mut Checklist) {
    const SCOPE: &str = "/proc/sys/kernel/yama/ptrace_scope";
    let ended = match Probe::Attach.command().and_then(|mut command| child::run(&mut command)) {
        Ok(ended) => ended,
        Err(error) => return list.skip(format!("cross-memory attach could not be tried: {error}")),
    };
    let (refusal, errno) = match Answer::of(&ended) {
        Some(Answer::Done(_)) => return list.pass("cross-memory attach works"),
        Some(Answer::Failed { errno, .. }) => {
            (format!("fails: {}", io::Error::from_raw_os_error(errno)), Some(errno))
        }
        _ => (ended.how(), None),
    };
    let scope = fs::read_to_string(SCOPE)
        .ok()
        .and_then(|text| text.trim().parse::<u32>().ok())
        .filter(|&scope| scope > 1);
    let who =
        scope.map_or("a seccomp filter or a container".to_owned(), |scope| format!("ptrace_scope {scope}"));
    let summary = format!("cross-memory attach is denied, probably by {who}");
    let confidence = if mpi.is_some() { Confidence::High } else { Confidence::Medium };
    let mut finding = Finding::new(Cause::CmaDenied, confidence, summary)
        .noting("probe", format!("process_vm_readv {refusal}"));
    finding.facts.errno = [(libc::EPERM, "EPERM"), (libc::ENOSYS, "ENOSYS")]
        .iter()
        .find(|(known, _)| Some(*known) == errno)
        .map(|(_, name)| (*name).to_owned());
    // Open MPI and Intel MPI fall back on copying. MPICH dies, unless UCX is told to keep off.
    let falls_back = matches!(mpi, Some(Mpi::OpenMpi | Mpi::Intel)) && errno.is_some();
    let may_use_ucx = process.is_none_or(|process| process.library("libucp").is_some());
    // `sm`, `shm` and `all` stand for several transports, `cma` among them.
    let is_avoided = |list: String| {
        let mut names = ["cma", "sm", "shm", "all"].into_iter().map(|name| is_selected(&list, name));
        if list.starts_with('^') { names.any(|is_on| !is_on) } else { names.all(|is_on| !is_on) }
    };
    let is_unused = may_use_ucx && variable("UCX_TLS").is_some_and(is_avoided);
    list.fail_if(!(falls_back || is_unused), finding);
}
