//! A defect inside MPI or a transport library that no other cause explains.

use fabtrace_record::owner::{Owner, blame};
use fabtrace_record::{Fault, FaultKind, Frame, Record, Signal, file_name};

use super::advice::plain_transport;
use super::crash::{library, locate};
use super::memory_fault::{access, is_on_argument};
use super::standstill::Standstill;
use super::{Case, Crash, Reasoning, calls};
use crate::cause::Cause;
use crate::evidence::{Process, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};

pub struct LibraryBug;

impl Reasoning for LibraryBug {
    fn crash(&self, crash: &Crash, _: &Case) -> Option<Finding> {
        let call = crash.mpi_call();
        let owner = crash.owner()?;
        // A GPU's driver does what MPI tells it to.
        let is_mpis = owner == Owner::Communication || owner == Owner::Gpu && crash.is_called_by_library();
        if !is_mpis || call.as_deref() == Some("MPI_Abort") {
            return None;
        }
        let is_starting =
            call.is_some_and(|call| calls::starts_mpi(&call)) || !crash.record.active_calls.is_empty();
        let (what, confidence) = if crash.is_bad_access() {
            // The other reason is damage that the program did before, or at start-up a mixed installation.
            let confidence = match () {
                () if owner == Owner::Gpu => Confidence::Low,
                () if is_starting => crash.confidence(),
                () if crash.record.stack.iter().any(is_benchmarks) => Confidence::High,
                () => Confidence::Medium,
            };
            (access(crash.fault), confidence)
        } else if crash.is(FaultKind::NotCode) {
            ("a jump to bytes that are not code".to_owned(), Confidence::Medium)
        } else if crash.is_in_patched_code() {
            (
                "an illegal instruction in C library code that memory hooks rewrite".to_owned(),
                Confidence::Medium,
            )
        } else if crash.is(FaultKind::DeliberateTrap) {
            ("a trap instruction".to_owned(), crash.confidence())
        } else if let Some(message) = &crash.fault.message {
            (format!("a failed check ({})", message.trim()), crash.confidence())
        } else if crash
            .helpers()
            .iter()
            .any(|frame| frame.function.as_deref().is_some_and(|name| name.contains("assert")))
        {
            ("a failed assertion".to_owned(), Confidence::Medium)
        } else if crash.is_deliberate() {
            // Libraries abort over any error that they can't return, most of them not their own.
            ("an abort".to_owned(), Confidence::Low)
        } else {
            return None;
        };
        let summary = format!("a communication library failed by itself: {what}{}", crash.place());
        Some(crash.finding(Cause::LibraryBug, confidence, summary))
    }

    /// A stack inside MPI that names no signal, from a reporter who speaks of a crash.
    fn job(&self, case: &Case) -> Option<Finding> {
        let remark = case.remark(Remark::Crashes).filter(|_| case.remark(Remark::Hangs).is_none())?;
        let is_unexplained = case.evidence.messages.iter().all(|message| message.cause.is_none());
        let standstill = Standstill::of(case)
            .filter(|standstill| is_unexplained && !standstill.is_recorded && standstill.is_all_waiting())?;
        let summary = "the report speaks of a crash, and its stack ends inside MPI";
        let mut finding = Finding::new(Cause::LibraryBug, Confidence::Low, summary);
        finding.suspects = vec![Cause::MemoryFault, Cause::Deadlock];
        standstill.cite(case, &mut finding, |_| true);
        Some(finding.citing(remark))
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        if let Some(finding) = in_sound_program(finding, case)
            .or_else(|| caught_by_checker(finding, case))
            .or_else(|| overran_own_buffer(finding, case))
        {
            return Some(finding);
        }
        // The C library words a failed assertion alike, whoever made it.
        let frame = Frame {
            function: finding.facts.function.clone().or(Some(String::new())),
            file: finding.facts.file.clone(),
            ..Frame::default()
        };
        let is_named_so = |file: &str| {
            ["ompi_", "opal_", "pmix_", "prte_", "ucp_", "uct_"]
                .iter()
                .any(|start| file_name(file).starts_with(start))
        };
        let is_libraries = finding.cause == Cause::ApplicationAbort
            && (Owner::of(&frame) == Some(Owner::Communication)
                || frame.file.as_deref().is_some_and(is_named_so));
        let summary = || format!("a communication library failed by itself: {}", finding.summary);
        is_libraries.then(|| Finding {
            culprit: library(&frame),
            ..finding.clone().recast(Cause::LibraryBug, Confidence::Medium, summary())
        })
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy> {
        let library = finding.culprit.as_deref().unwrap_or("the MPI library");
        vec![
            way_round(finding, setup),
            Remedy::new(format!(
                "Try the newest release of {library}. If it fails too, send its maintainers this report \
                 (`--format markdown --redact`)."
            )),
            Remedy::new(
                "Rule out earlier damage by the application with a build under `-fsanitize=address`.",
            ),
        ]
    }
}

/// Turns off the part of the stack that failed.
fn way_round(finding: &Finding, setup: &Setup) -> Remedy {
    let mut names = [&finding.facts.function, &finding.culprit].into_iter().flatten();
    if let Some(component) = names.clone().find_map(|name| optional_collectives(name)) {
        Remedy::new(format!("Leave the collectives to other components than {component}."))
            .set("OMPI_MCA_coll", &format!("^{component}"))
    } else if names.any(|name| name.starts_with("ucm_") || name.starts_with("libucm")) {
        Remedy::new("Turn off UCX's memory hooks.").set("UCX_MEM_MMAP_HOOK_MODE", "none")
    } else {
        plain_transport("If it fails in a transport, another may avoid the faulty code.", setup)
    }
}

/// The component that a function or file belongs to, if Open MPI can do its collectives without that.
fn optional_collectives(name: &str) -> Option<&str> {
    let rest = name.strip_prefix("mca_coll_").or(name.starts_with("libhcoll").then_some("hcoll"))?;
    rest.split(['_', '.']).next().filter(|name| !["base", "basic", "self", "libnbc", "inter"].contains(name))
}

fn is_benchmarks(frame: &Frame) -> bool {
    frame
        .module
        .as_deref()
        .map(file_name)
        .is_some_and(|name| name.starts_with("osu_") || name.starts_with("IMB-"))
}

/// What looks like the caller's mistake hardly is, in a standard benchmark, a program cut down to one call,
/// or one that works on another library.
fn in_sound_program(finding: &Finding, case: &Case) -> Option<Finding> {
    let crash = case.crash_of(finding).filter(|crash| crash.owner() == Some(Owner::Communication));
    let standard = case.remark(Remark::IsStandardProgram);
    let is_in_library =
        |process: &Process| matches!(blame(&process.record.stack), Some((_, Owner::Communication)));
    let quote = match finding.cause {
        _ if !case.is_from_text() => None,
        Cause::MemoryFault if crash.is_some() => {
            standard.or(case.remark(Remark::IsMinimal)).or(case.remark(Remark::DependsOnLibrary))
        }
        Cause::ApplicationAbort => case.remark(Remark::DependsOnComponent),
        // The C library prints the stack of a damaged heap without a signal.
        Cause::MemoryFault if case.processes.iter().any(is_in_library) => {
            standard.or(case.remark(Remark::DependsOnLibrary))
        }
        Cause::MpiUsageError => standard,
        _ => None,
    }?;
    let place = crash.as_ref().map(Crash::place).unwrap_or_default();
    let summary = match finding.cause {
        Cause::ApplicationAbort => {
            "the program stops on an error, but not once a part of MPI is replaced".to_owned()
        }
        _ => {
            format!("MPI failed{place} as if it were misused, but in a program that is unlikely to misuse it")
        }
    };
    let revised = finding.clone().recast(Cause::LibraryBug, Confidence::Low, summary).citing(quote);
    Some(Finding {
        culprit: crash.and_then(|crash| crash.culprit()),
        suspects: vec![finding.cause],
        ..revised
    })
}

/// A sanitizer or valgrind stops at the very access. One in MPI's own bookkeeping is not the program's.
fn caught_by_checker(finding: &Finding, case: &Case) -> Option<Finding> {
    let witness = &case.evidence.witnesses[*finding.witnesses.first()?];
    let is_report = witness.record.ending.is_none() && finding.cause == Cause::MemoryFault;
    let is_checkers =
        witness.quotes.iter().any(|quote| quote.text.starts_with("==") || quote.text.contains("Sanitizer"));
    let record = Record { fault: Some(Fault::of(Signal::SEGV)), ..witness.record.clone() };
    let crash = Crash::new(&record, false).filter(|_| is_report && is_checkers)?;
    if crash.owner() != Some(Owner::Communication) || crash.is_on_user_buffer() || is_on_argument(&crash) {
        return None;
    }
    let summary =
        format!("a memory checker caught a communication library's own bad access{}", crash.place());
    let mut revised = finding.clone().recast(Cause::LibraryBug, Confidence::Medium, summary);
    locate(&mut revised.facts, crash.frame());
    Some(Finding { culprit: crash.culprit(), ..revised })
}

/// A fortified function knows the size only of a buffer that its caller owns.
fn overran_own_buffer(finding: &Finding, case: &Case) -> Option<Finding> {
    let is_check = |frame: &Frame| frame.function.as_deref().is_some_and(|name| name.ends_with("__chk_fail"));
    let first = case.processes.first().filter(|_| finding.cause == Cause::MemoryFault);
    let stack = first.map(|process| &process.record.stack).filter(|stack| stack.iter().any(is_check))?;
    let (at, Owner::Communication) = blame(stack)? else { return None };
    // A public function copies the caller's strings, which may be too long.
    if stack[at].function.as_deref().and_then(calls::public).is_some() {
        return None;
    }
    let summary = "a communication library wrote past the end of one of its own buffers";
    let mut revised = finding.clone().recast(Cause::LibraryBug, Confidence::Medium, summary);
    locate(&mut revised.facts, stack.get(at));
    Some(Finding { culprit: library(&stack[at]), ..revised })
}
