//! The stack limit was hit.

use fabtrace_record::owner::Owner;
use fabtrace_record::{FaultKind, Signal};

use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Clue, Fact, Quote, Remark, Setup, System};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

const SMALL_STACK: u64 = 64 << 20;

pub struct StackOverflow;

impl Reasoning for StackOverflow {
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        if !crash.is(FaultKind::StackOverflow) {
            return suspected(crash, case);
        }
        let process = &crash.record.process;
        let is_other_thread = process.thread.zip(process.pid).is_some_and(|(thread, pid)| thread != pid);
        let stack = match crash.record.limits.get("stack").and_then(|limit| limit.soft) {
            _ if is_other_thread => "a thread's stack".to_owned(),
            Some(bytes) => format!("the stack, limited to {} KiB,", bytes / 1024),
            None => "the stack".to_owned(),
        };
        Some(crash.finding(
            Cause::StackOverflow,
            Confidence::High,
            format!("{stack} overflowed{}", crash.place()),
        ))
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        let is_open = matches!(finding.cause, Cause::MemoryFault | Cause::LibraryBug | Cause::Unknown);
        let shown = || {
            more_stack_after(finding, case)
                .filter(|change| finding.confidence < Confidence::High && runs_well_after(change, case))
        };
        let cure = is_open.then(|| case.remark(Remark::DependsOnStack).or_else(shown))??;
        let summary = "the report shows that a larger stack cures it";
        Some(finding.clone().recast(Cause::StackOverflow, Confidence::Medium, summary).citing(cure))
    }

    fn support(&self, case: &Case) -> Option<Quote> {
        // A record shows the limit of every process, and would have shown the overflow too.
        case.limit_within("stack", SMALL_STACK).filter(|_| case.is_from_text())
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let lift = match setup.system {
            None => Remedy::new("Lift the limit in the job script, before the launcher.")
                .run("ulimit -s unlimited"),
            Some(System::MacOs) => Remedy::new("Raise the limit before the launcher.").run("ulimit -s hard"),
            Some(System::Windows) => Remedy::new(
                "The program holds its stack's size: link or `editbin` it with `/STACK:1000000000`.",
            ),
        };
        vec![
            lift,
            Remedy::new("OpenMP's threads have a limit of their own.").set("OMP_STACKSIZE", "512M"),
            Remedy::new(
                "Or keep large arrays off the stack (allocatable, malloc, -heap-arrays, -fno-stack-arrays). \
                 If one function fills the stack, end its recursion: no limit is enough for that.",
            ),
        ]
    }
}

/// A command after a SIGSEGV that lifts the stack's limit, or keeps arrays off the stack.
pub(super) fn more_stack_after<'a>(finding: &Finding, case: &Case<'a>) -> Option<&'a Quote> {
    let crash = case.place(finding.evidence.first().filter(|_| finding.facts.signal == Some(Signal::SEGV))?);
    let makes_room = |clue: &&Clue| match &clue.fact {
        Fact::Limit { name: "stack", soft: None, is_requested } => *is_requested,
        Fact::Flag(flag) => flag == "-heap-arrays",
        _ => false,
    };
    case.evidence
        .clues
        .iter()
        .filter(makes_room)
        .map(|clue| &clue.quote)
        .find(|change| case.place(change) > crash)
}

/// Whether the command that crashed is run again, and ends well.
fn runs_well_after(change: &Quote, case: &Case) -> bool {
    let start = case.place(change);
    let is_later = |quote: &Quote| case.place(quote).follows(start, u64::MAX);
    let has_failed = case
        .messages(Role::Cause)
        .chain(case.messages(Role::Symptom))
        .any(|message| message.last_line > start.line)
        || case.processes.iter().any(|process| case.place_of(process) > start);
    let mut ends =
        case.messages(Role::Finished).map(|end| &end.quotes[0]).chain(case.lines_with(Fact::Closing));
    !has_failed && case.rerun_from(start).is_some() && ends.any(is_later)
}

/// What another tool's backtrace gives away.
fn suspected(crash: &Crash, case: &Case) -> Option<Finding> {
    /// Where Linux puts the main stack on x86-64, above every library.
    const MAIN_STACK: std::ops::Range<u64> = 0x7ffc_0000_0000..0x8000_0000_0000;
    const WITHOUT_RANDOMISATION: std::ops::Range<u64> = 0x7fff_0000_0000..0x7fff_f800_0000;
    const PAGE: u64 = 4096;
    const ENDLESS: usize = 20;
    if crash.is_decoded || !crash.is_only(Signal::SEGV) {
        return None;
    }
    let found = |confidence, why: &str| {
        Some(crash.finding(Cause::StackOverflow, confidence, format!("{why}{}", crash.place())))
    };
    let stack = &crash.record.stack;
    // On macOS and Windows, a function with a large frame first has each of its pages touched.
    if stack.first().and_then(|top| top.function.as_deref()).is_some_and(|name| name.contains("_chkstk")) {
        return found(Confidence::High, "a function's frame did not fit on the stack");
    }
    let repeats = |frame| stack.iter().filter(|other| *other == frame).count();
    if stack
        .iter()
        .take(8)
        .any(|frame| (frame.address.is_some() || frame.function.is_some()) && repeats(frame) >= ENDLESS)
    {
        return found(Confidence::Medium, "a recursion filled the stack");
    }
    if crash.owner() == Some(Owner::Communication) {
        return None;
    }
    // A loop that runs off the top of the stack faults on the first byte of a page.
    let is_below_stack = |address: u64| {
        MAIN_STACK.contains(&address)
            && !WITHOUT_RANDOMISATION.contains(&address)
            && !address.is_multiple_of(PAGE)
    };
    let top = crash.function().filter(|_| crash.helpers().is_empty());
    let is_of_top =
        |quote: &&Quote| top.is_some_and(|function| quote.text.contains(&format!("{function} (")));
    if case.remark(Remark::HasUnreadableFrame).filter(is_of_top).is_some() {
        return found(Confidence::Low, "a function's own frame seems to lie beyond the end of the stack");
    }
    let is_in_thread = crash.is_in_openmp();
    // Constants lie low, and a loop that runs into a protected page faults at its start.
    let may_be_guard =
        crash.fault.address.is_some_and(|address| address.0 >> 32 != 0 && !address.0.is_multiple_of(PAGE));
    if is_in_thread && may_be_guard && crash.fault.code.as_deref() == Some("SEGV_ACCERR") && !case.uses_gpu()
    {
        return found(Confidence::Medium, "an OpenMP thread ran into the guard page beneath its stack");
    }
    if let Some(address) = crash.fault.address {
        return is_below_stack(address.0).then(|| {
            found(Confidence::Medium, &format!("the stack seems to have overflowed at {address}"))
        })?;
    }
    if let Some((limit, remark)) =
        case.limit_within("stack", SMALL_STACK).zip(case.remark(Remark::DependsOnSize))
    {
        let why = "only large cases fail under a small stack limit, so the stack may have overflowed";
        return Some(found(Confidence::Low, why)?.citing(&limit).citing(remark));
    }
    let is_thresholded = case.has_remark(&[Remark::DependsOnSize, Remark::DependsOnThreads]);
    if let Some(arrays) = case.remark(Remark::HasLocalArrays).filter(|_| is_thresholded) {
        let why = "small cases run, and the program keeps arrays on the stack, so that may have overflowed";
        return Some(found(Confidence::Low, why)?.citing(arrays));
    }
    if let Some(threads) =
        case.remark(Remark::DependsOnThreads).filter(|_| is_in_thread && crash.is_in_fortran())
    {
        return Some(
            found(Confidence::Low, "an OpenMP thread's small stack may have overflowed")?.citing(threads),
        );
    }
    // Intel Fortran puts arrays and temporaries of any size on the stack.
    let is_intel_fortran =
        case.messages(Role::Symptom).any(|message| message.fact("handler") == Some("ifort"));
    let hint = case
        .limit_within("stack", SMALL_STACK)
        .or_else(|| case.remark(Remark::DependsOnSize).or(case.remark(Remark::DependsOnThreads)).cloned())
        .filter(|_| is_intel_fortran)?;
    Some(found(Confidence::Low, "Intel Fortran's arrays may have overflowed the stack")?.citing(&hint))
}
