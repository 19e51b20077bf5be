//! The compiler produced wrong code, or crashed on valid code.

use fabtrace_record::Signal;

use super::{Case, Place, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Clue, Fact, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

pub struct CompilerBug;

impl Reasoning for CompilerBug {
    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        // What wrong code looks like from outside.
        let is_vague = finding.confidence == Confidence::Low || finding.cause == Cause::Unknown;
        let may_be_wrong_code = matches!(
            finding.cause,
            Cause::MemoryFault
                | Cause::LibraryBug
                | Cause::OutOfMemory
                | Cause::MemlockLimit
                | Cause::ProviderUnavailable
        );
        // A library's code is well tried, and so is code in which checkers find nothing.
        let is_tried = (finding.confidence < Confidence::High || is_bare_access(finding, case))
            && match finding.cause {
                Cause::LibraryBug => finding.facts.signal.is_some(),
                Cause::MemoryFault | Cause::ApplicationAbort => case.remark(Remark::PassesChecks).is_some(),
                _ => false,
            };
        let is_vague = is_vague || is_tried;
        let is_open = is_vague || may_be_wrong_code && finding.confidence < Confidence::High;
        if !is_open || finding.cause == Cause::NoFailure {
            return None;
        }
        if let Some((passing, failing)) = differing_builds(case).filter(|_| !is_cured_by_stack(finding, case))
        {
            let summary = format!(
                "the same source works when {} builds it, and fails when {} does",
                passing.compiler, failing.compiler
            );
            let finding = finding.clone().recast(Cause::CompilerBug, Confidence::Medium, summary);
            let culprit = Some(failing.compiler.to_owned());
            return Some(Finding { culprit, ..finding }.citing(passing.quote).citing(failing.quote));
        }
        // Launch and network do not depend on the compiler, and each compiler's debug flags set other traps.
        let is_unrelated = matches!(
            finding.cause,
            Cause::LaunchConfig
                | Cause::LauncherMismatch
                | Cause::CmaDenied
                | Cause::NetworkUnreachable
                | Cause::FabricLinkError
                | Cause::FpException
                | Cause::StackOverflow
        );
        let remark = case.remark(Remark::DependsOnCompiler).filter(|_| is_vague && !is_unrelated)?;
        let summary =
            "the failure depends on the compiler or its optimisation, as undefined behaviour also does";
        Some(finding.clone().recast(Cause::CompilerBug, Confidence::Low, summary).citing(remark))
    }

    fn remedies(&self, finding: &Finding, _: &Setup) -> Vec<Remedy> {
        let compiler = finding.culprit.as_deref().unwrap_or("the compiler");
        vec![
            Remedy::new(format!(
                "Build with another version of {compiler}, or build the one file at -O0 or with another compiler."
            )),
            Remedy::new(
                "Cut the case down and send it to the compiler's makers, once `-fsanitize=undefined` finds nothing in it.",
            ),
        ]
    }
}

/// A backtrace tells where an access went wrong, and not who wrote the instruction.
fn is_bare_access(finding: &Finding, case: &Case) -> bool {
    (finding.cause, finding.facts.signal) == (Cause::MemoryFault, Some(Signal::SEGV)) && case.is_from_text()
}

/// Compilers differ in what they put on the stack.
fn is_cured_by_stack(finding: &Finding, case: &Case) -> bool {
    let crash = finding.evidence.first().filter(|_| finding.facts.signal == Some(Signal::SEGV));
    let makes_room = |clue: &&Clue| match &clue.fact {
        Fact::Limit { name, soft } => *name == "stack" && soft.is_none(),
        Fact::Flag(flag) => flag == "-heap-arrays",
        _ => false,
    };
    let mut changes = case.evidence.clues.iter().filter(makes_room);
    crash.is_some_and(|crash| changes.any(|change| case.place(&change.quote) > case.place(crash)))
}

/// A build in a transcript, and what happened up to the next.
struct Trial<'a> {
    compiler: &'a str,
    sources: &'a [String],
    quote: &'a Quote,
    has_run: bool,
    has_failed: bool,
}

/// Two builds of one source by different compilers: one that ran, and one that failed.
fn differing_builds<'a>(case: &Case<'a>) -> Option<(Trial<'a>, Trial<'a>)> {
    /// A build log has thousands of commands, and a comparison by hand has few.
    const MOST: usize = 32;
    let clues = &case.evidence.clues;
    let builds: Vec<_> = clues.iter().filter(|clue| matches!(clue.fact, Fact::Build { .. })).collect();
    if builds.len() > MOST {
        return None;
    }
    let messages =
        case.evidence.messages.iter().filter(|message| {
            message.cause.is_some() || matches!(message.role, Role::Symptom | Role::Aftermath)
        });
    let complaints = clues
        .iter()
        .filter(|clue| matches!(clue.fact, Fact::Complaint | Fact::Signal(_)))
        .map(|clue| &clue.quote);
    let crashes = case.evidence.witnesses.iter().filter_map(|witness| witness.quotes.first());
    let failures: Vec<_> = messages
        .map(|message| &message.quotes[0])
        .chain(complaints)
        .chain(crashes)
        .map(|quote| case.place(quote))
        .collect();
    let trial = |(index, build): (usize, &&'a Clue)| {
        let Fact::Build { compiler, sources } = &build.fact else { return None };
        let start = case.place(&build.quote);
        let length = builds.get(index + 1).and_then(|next| next.quote.line?.checked_sub(start.line + 1));
        let is_within = |place: &Place| place.follows(start, length.unwrap_or(u64::MAX));
        let has = |fact| case.lines_with(fact).any(|quote| is_within(&case.place(quote)));
        let has_run = has(Fact::Run) && !has(Fact::Remark(Remark::BuiltNothing));
        Some(Trial {
            compiler,
            sources,
            quote: &build.quote,
            has_run,
            has_failed: failures.iter().any(is_within),
        })
    };
    let (failed, passed): (Vec<_>, Vec<_>) =
        builds.iter().enumerate().filter_map(trial).partition(|trial| trial.has_failed);
    let failing = failed.into_iter().find(|trial| trial.has_run)?;
    // Two wrappers may differ in their MPI as well as in their compiler.
    let differs = |trial: &Trial| {
        trial.compiler != failing.compiler
            && !(trial.compiler.starts_with("mpi") && failing.compiler.starts_with("mpi"))
    };
    let passing = passed
        .into_iter()
        .find(|trial| trial.has_run && trial.sources == failing.sources && differs(trial))?;
    Some((passing, failing))
}
