//! Causes that show in a process's recorded calls. A failed call counts only if the process then failed, and
//! only so far as it can have been the reason.

mod link;
mod memory;
mod provider;
mod resources;

use std::collections::HashMap;

use fabtrace_record::owner::Owner;
use fabtrace_record::{Call, Ending, Phase, Record, telling};

use super::{APPLICATION, Case, Crash, mpi_usage_error};
use crate::cause::Cause;
use crate::evidence::Process;
use crate::finding::{Confidence, Finding};

/// A process that outlives a failure by this long had come to terms with it.
const PATIENCE_MS: u64 = 30_000;
/// An application that stops this soon after a failure probably stops because of it.
const AT_ONCE_MS: u64 = 2000;

/// Each reads one failed call, in the light of the process's others.
type Reader = fn(&Call, &Record) -> Option<Finding>;

/// What explains a failure comes before what merely follows from it.
const READERS: [Reader; 9] = [
    memory::gpu_buffer,
    resources::memlock,
    resources::miscompiled_query,
    resources::shared_memory,
    resources::exhaustion,
    memory::denied,
    link::failure,
    provider::missing,
    provider::failed_load,
];

/// For a crash that a library may have made of an earlier failure.
pub fn crash(crash: &Crash) -> Option<Finding> {
    let may_follow = crash.is_deliberate() || crash.is_bad_access();
    let mut finding = may_follow.then(|| of_calls(crash.record))??;
    finding.facts.signal = Some(crash.fault.signal);
    // A library that mishandles a refusal crashes, and so does one that has a bug.
    if crash.is_bad_access() && ![Cause::GpuBufferUnsupported, Cause::AbiMismatch].contains(&finding.cause) {
        finding.confidence = finding.confidence.min(Confidence::Medium);
    }
    Some(finding).filter(|finding| finding.confidence > Confidence::Low)
}

/// For the processes that ended without a crash. The first to end comes first, and equal failures become one.
pub fn of_job(case: &Case) -> Vec<Finding> {
    let mut ended: Vec<&Process> =
        case.processes.iter().filter(|process| process.record.fault.is_none()).collect();
    ended.sort_by_key(|process| process.record.ended_ns.unwrap_or(u64::MAX));
    let has_crashed = ended.len() < case.processes.len();
    let mut findings: Vec<Finding> = Vec::new();
    let mut known = HashMap::new();
    for process in ended {
        let Some(finding) = of_process(&process.record) else { continue };
        // A rank that dies takes its peers' links with it, and the launcher kills the rest.
        let has_company = has_crashed || !findings.is_empty() && !known.contains_key(&finding.cause);
        if has_company && finding.cause == Cause::FabricLinkError
            || has_crashed && finding.cause == Cause::OutOfMemory
        {
            continue;
        }
        let number = *known.entry(finding.cause).or_insert(findings.len());
        if number == findings.len() {
            findings.push(Finding { evidence: case.quotes(process).to_vec(), ..finding });
        }
        case.include(&mut findings[number], process);
    }
    // Those who lost the rank that the kernel killed abort before it is missed.
    findings.sort_by_key(|finding| finding.cause != Cause::OutOfMemory);
    findings
}

fn of_process(record: &Record) -> Option<Finding> {
    if let Some(size) = telling::ranks_unseen(record) {
        return Some(launcher_mismatch(record, size));
    }
    match record.ending? {
        Ending::Vanished if record.oom_kills.is_some_and(|kills| kills > 0) => {
            let summary =
                "the kernel killed a process of the job's cgroup for want of memory, and a rank vanished";
            let mut finding = Finding::new(Cause::OutOfMemory, Confidence::High, summary);
            finding.facts.signal = Some(fabtrace_record::Signal::KILL);
            Some(finding)
        }
        // It was cut short, so it may have been about to make good what had failed. A dead link leaves it waiting.
        Ending::Vanished | Ending::Stopped { .. } | Ending::Running => {
            let finding = telling::failures(record)
                .into_iter()
                .find_map(|call| Some(about(link::failure(call, record)?, call)))?;
            Some(Finding { confidence: finding.confidence.min(Confidence::Medium), ..finding })
        }
        Ending::Exited { status: 0 } | Ending::Crashed => None,
        Ending::Exited { .. } | Ending::Aborted { .. } => {
            of_calls(record).or_else(|| mpi_usage_error::refused_call(record)).or_else(|| unexplained(record))
        }
    }
}

fn of_calls(record: &Record) -> Option<Finding> {
    let failures = telling::failures(record);
    let read = |reader: &Reader| {
        failures.iter().find_map(|call| {
            let finding = about(reader(call, record)?, call);
            Some(Finding {
                confidence: finding.confidence.min(bearing(call, record, finding.cause)?),
                ..finding
            })
        })
    };
    // Of equals, `max_by_key` takes the last.
    two_mpis(record)
        .or_else(|| READERS.iter().rev().filter_map(read).max_by_key(|finding| finding.confidence))
}

/// How sure it is that the process ended because of this call.
fn bearing(call: &Call, record: &Record, cause: Cause) -> Option<Confidence> {
    let age = telling::age_ms(record, call).unwrap_or_default();
    if !telling::uses_mpi(record)
        || record.process.phase != Some(Phase::Running) && !is_applications_end(record)
    {
        return (record.process.phase == Some(Phase::Initializing) || age < PATIENCE_MS)
            .then_some(Confidence::High);
    }
    let caller = call.caller.as_ref().and_then(|caller| caller.module.as_deref());
    let is_from_ucx = caller.is_some_and(|module| module.starts_with("libuct"));
    match (is_applications_end(record), cause) {
        (false, _) => Some(if age < PATIENCE_MS { Confidence::High } else { Confidence::Low }),
        // Most MPIs copy through shared memory instead. UCX can't, and MPICH over it may deliver no data.
        (true, Cause::CmaDenied) if !is_from_ucx => None,
        (true, _) => (age < AT_ONCE_MS).then_some(Confidence::Medium),
    }
}

/// Whether the application ended the process, rather than its MPI.
pub fn is_applications_end(record: &Record) -> bool {
    let by_stack =
        || fabtrace_record::owner::blame(&record.stack).is_none_or(|(_, owner)| owner == Owner::Application);
    match record.ending {
        Some(Ending::Aborted { .. }) => record.active_calls.iter().any(|call| call == "MPI_Abort"),
        _ => record.process.phase != Some(Phase::Initializing) && by_stack(),
    }
}

/// Fills in what the call itself tells.
fn about(mut finding: Finding, call: &Call) -> Finding {
    let caller = call.caller.as_ref();
    let is_applications = caller.is_some_and(|caller| Owner::of(caller) == Some(Owner::Application));
    let module = || if is_applications { Some(APPLICATION.to_owned()) } else { caller?.module.clone() };
    finding.culprit = finding.culprit.or_else(module);
    (finding.facts.call, finding.facts.errno) = (Some(call.call.clone()), call.errno.clone());
    super::crash::locate(&mut finding.facts, caller);
    finding
}

fn launcher_mismatch(record: &Record, size: u32) -> Finding {
    let library = telling::start_up(record).and_then(|call| call.text("library")).unwrap_or("its MPI");
    let launcher = record.process.launcher.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let summary =
        format!("the launcher{launcher} started {size} ranks, but {library} ran each as rank 0 of 1");
    let mut finding = Finding::new(Cause::LauncherMismatch, Confidence::High, summary);
    finding.facts.call = telling::start_up(record).map(|call| call.call.clone());
    finding
}

fn two_mpis(record: &Record) -> Option<Finding> {
    let [open_mpi, mpich] = telling::two_mpis(record).filter(|_| !is_applications_end(record))?;
    let summary = format!(
        "two MPIs are loaded in one process, {} and {}, and neither knows the other's handles",
        open_mpi.name, mpich.name
    );
    // The one that didn't answer `MPI_Init` came in with some other library.
    let started = telling::start_up(record).and_then(|call| call.text("library"));
    let culprit =
        started.map(|library| if library.starts_with("Open MPI") { mpich } else { open_mpi }.name.clone());
    Some(Finding { culprit, ..Finding::new(Cause::AbiMismatch, Confidence::High, summary) })
}

/// For an MPI that gave up, where no call says why.
fn unexplained(record: &Record) -> Option<Finding> {
    let last = telling::failures(record).pop();
    let is_starting = record.process.phase == Some(Phase::Initializing) || !record.active_calls.is_empty();
    let what = match (last, is_applications_end(record)) {
        (_, true) => return None,
        (Some(call), _) => format!("MPI gave up after {} {}", call.call, outcome(call)),
        (None, _) => "MPI gave up".to_owned(),
    };
    let suspects = match is_starting {
        true => vec![Cause::ProviderUnavailable, Cause::LauncherMismatch, Cause::NetworkUnreachable],
        false => vec![Cause::MpiUsageError, Cause::NetworkUnreachable],
    };
    let finding = Finding {
        suspects,
        ..Finding::new(Cause::Unknown, Confidence::Low, what + super::unknown::NO_REASON)
    };
    Some(last.into_iter().fold(finding, |finding, call| Finding { culprit: None, ..about(finding, call) }))
}

/// `gave ENOMEM`, to follow a call's name.
fn outcome(call: &Call) -> String {
    call.errno.as_ref().map_or("failed".to_owned(), |errno| format!("gave {errno}"))
}

/// In the largest unit that leaves a whole part: `64 KiB`, `1.5 MiB`.
fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let (shift, unit) = units.into_iter().find(|(shift, _)| bytes >> shift > 0).unwrap_or((0, "bytes"));
    format!("{} {unit}", format!("{:.1}", bytes as f64 / (1_u64 << shift) as f64).trim_end_matches(".0"))
}
