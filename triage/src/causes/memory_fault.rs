//! An invalid access or heap corruption caused by the application.

use fabtrace_record::owner::Owner;
use fabtrace_record::{Access, Fault, FaultKind, Frame, Record, Signal};

use super::crash::library;
use super::{Case, Crash, Reasoning, calls};
use crate::cause::Cause;
use crate::evidence::{Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

pub struct MemoryFault;

impl Reasoning for MemoryFault {
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        let place = crash.place();
        let in_library = matches!(crash.owner(), Some(Owner::Communication | Owner::Gpu));
        // So early, the application has hardly run.
        let is_libraries_own = in_library && crash.mpi_call().is_some_and(|call| calls::starts_mpi(&call));
        let complaint = crash.fault.message.as_deref().filter(|message| is_about_memory(message));
        // Its frames can look like those of the heap's checks.
        let is_assertion = crash.is_deliberate()
            && case.messages(Role::Cause).any(|message| {
                message.cause == Some(Cause::ApplicationAbort) && message.fact("line").is_some()
            });
        if is_libraries_own || is_assertion && complaint.is_none() {
            return None;
        }
        let is_noticed =
            crash.is_in_allocator() || crash.passes_through(&["__fortify_fail", "__stack_chk_fail"]);
        if complaint.is_some() || is_noticed && (crash.is_bad_access() || crash.is_deliberate()) {
            let said = complaint.map(|message| format!(" ({})", message.trim())).unwrap_or_default();
            let summary =
                format!("memory was corrupted or freed wrongly, and the C library noticed{place}{said}");
            // Without their names, the frames of a failed `assert` look the same.
            let is_nameless = complaint.is_none() && crash.is_aborted_by_c_library();
            let confidence = if in_library || is_nameless { Confidence::Medium } else { Confidence::High };
            return Some(crash.callers_finding(Cause::MemoryFault, confidence, summary));
        }
        if crash.is(FaultKind::NotCode) && !in_library {
            let summary =
                format!("a bad function pointer or return address led to bytes that are not code{place}");
            return Some(crash.callers_finding(Cause::MemoryFault, Confidence::High, summary));
        }
        if !crash.is_bad_access() {
            return None;
        }
        let access = access(crash.fault);
        if crash.is_on_user_buffer() || is_on_argument(crash) {
            let summary = format!("MPI was handed a bad buffer, count or handle: {access}{place}");
            return Some(crash.callers_finding(Cause::MemoryFault, Confidence::Medium, summary));
        }
        let is_applications =
            crash.owner() == Some(Owner::Application) || crash.owner().is_none() && crash.is_decoded;
        if !is_applications || crash.is_in_script() {
            return None;
        }
        let is_programs =
            |frame: &Frame| frame.module.as_deref().is_some_and(|module| !module.contains(".so"));
        let is_loaders =
            |frame: &Frame| frame.module.as_deref().is_some_and(|module| module.contains("ld-linux"));
        let is_named = crash.frame().is_some_and(|frame| frame.function.is_some() || is_programs(frame));
        let confidence = match () {
            () if crash.is_decoded => Confidence::High,
            () if crash.is_deep_in_unknown_code() || crash.fault.signal == Signal::BUS => Confidence::Low,
            // Threads' stacks lie among the large allocations.
            () if crash.is_in_openmp() && crash.fault.address.is_some_and(|at| at.0 >> 40 == 0x7f) => {
                Confidence::Medium
            }
            // Without the address, it may as well be the stack that overflowed.
            () if crash.fault.address.is_some()
                && !crash.helpers().iter().any(is_loaders)
                && is_named
                && !crash.is_called_by_library()
                && crash.fault.code.as_deref() != Some("SEGV_ACCERR") =>
            {
                Confidence::High
            }
            () if is_in_own_code(crash) && has_stack_left(case) => Confidence::High,
            () => Confidence::Medium,
        };
        Some(crash.finding(Cause::MemoryFault, confidence, access + &place))
    }

    /// A full stack, a failed allocation and wrong code all end in a bad access too.
    fn is_in_doubt(&self, finding: &Finding, case: &Case) -> bool {
        let rivals = [Remark::DependsOnSize, Remark::DependsOnCompiler, Remark::DependsOnLibrary];
        // Sites put these into every job, so their code is not the program's choice.
        const PROFILERS: [&str; 6] = ["libdarshan", "libscorep", "libTAU", "libipm", "libmpiP", "libxalt"];
        let faulted = case.crash_of(finding).and_then(|crash| library(crash.frame()?));
        let is_in_profiler =
            faulted.is_some_and(|name| PROFILERS.iter().any(|start| name.starts_with(start)));
        finding.facts.signal == Some(Signal::SEGV) && (case.has_remark(&rivals) || is_in_profiler)
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let is_checkers = finding.facts.signal.is_none()
            || finding.evidence.iter().any(|quote| quote.text.starts_with("=="));
        if setup.has_checked_access && is_checkers {
            let mend =
                "Mend the first access that the check reports, and keep it on until a whole run passes.";
            return vec![Remedy::new(mend)];
        }
        let arguments = finding.facts.call.as_ref().filter(|call| !calls::starts_or_ends_mpi(call)).map(|call| {
            format!(
                "Check the arguments of {call}: each buffer must hold its count of the datatype, and stay \
                 allocated until the operation completes."
            )
        });
        let sanitize = "Find the first bad access: build with `-g -fsanitize=address`, or for Fortran with \
                        `-g -fcheck=bounds` (Intel: `-check bounds -traceback`), and run a small case.";
        let valgrind = "Without rebuilding, put `valgrind -q` between the launcher and the program.";
        arguments.into_iter().chain([sanitize.to_owned(), valgrind.to_owned()]).map(Remedy::new).collect()
    }
}

/// Whether the faulting instruction is on a known line of the program, which no library of MPI had called.
fn is_in_own_code(crash: &Crash) -> bool {
    crash.helpers().is_empty()
        && crash.frame().is_some_and(|frame| frame.line.is_some())
        && crash.is_under_main()
        && !crash.is_called_by_library()
        && !crash.is_in_openmp()
}

/// gfortran's handler has no stack of its own, so after an overflow it prints nothing. A handler that gives
/// an address is another, which may have lent it one.
fn has_stack_left(case: &Case) -> bool {
    case.messages(Role::Symptom).any(|message| message.fact("handler") == Some("gfortran"))
        && case.faults().all(|fault| fault.address.is_none())
}

/// For a program that exited by way of gfortran's checks. Errors of input and output, and `stop`, take other ways out.
pub(super) fn failed_check(record: &Record) -> Option<Finding> {
    let is_check = |frame: &Frame| frame.function.as_deref() == Some("_gfortran_runtime_error_at");
    let summary = "one of gfortran's run-time checks failed, most often that of an array's bounds";
    record.stack.iter().any(is_check).then(|| Finding::new(Cause::MemoryFault, Confidence::Medium, summary))
}

/// Whether glibc's last words are about damaged memory, rather than a failed `assert` of its caller.
fn is_about_memory(message: &str) -> bool {
    const WORDS: [&str; 12] = [
        "free()",
        "malloc",
        "realloc()",
        "munmap_chunk",
        "mremap_chunk",
        "corrupted",
        "double free",
        "stack smashing",
        "buffer overflow",
        "tcache",
        "invalid chunk",
        "longjmp causes",
    ];
    let is_callers_assertion = message.contains("Assertion") && !message.contains("malloc.c");
    !is_callers_assertion && WORDS.iter().any(|word| message.contains(word))
}

/// A public MPI function does little more than look at its arguments.
pub(super) fn is_on_argument(crash: &Crash) -> bool {
    let call = crash.function().and_then(calls::public);
    // Open MPI hands a request straight on to these.
    let takes_request = crash.function().is_some_and(|name| name.starts_with("ompi_request_default_"));
    crash.owner() == Some(Owner::Communication)
        && (takes_request
            || call.is_some_and(|call| call.starts_with("MPI_") && !calls::starts_or_ends_mpi(&call)))
}

/// The access in words.
pub(super) fn access(fault: &Fault) -> String {
    const FIRST_PAGE: u64 = 4096;
    let verb = match fault.access {
        Some(Access::Read) => "read",
        Some(Access::Write) => "write",
        Some(Access::Execute) => "call",
        None => "access",
    };
    // The kernel gives address 0 for a general protection fault, whatever the pointer was.
    match fault.address.filter(|_| fault.code.as_deref() != Some("SI_KERNEL")) {
        Some(address) if address.0 < FIRST_PAGE => {
            format!("an invalid {verb} through a null pointer ({address})")
        }
        Some(address) => format!("an invalid {verb} at {address}"),
        None => format!("an invalid memory {verb}"),
    }
}
