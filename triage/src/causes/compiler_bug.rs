//! The compiler produced wrong code, or crashed on valid code.

use fabtrace_record::Signal;

use super::stack_overflow::more_stack_after;
use super::trials::differing_builds;
use super::{Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

pub struct CompilerBug;

impl Reasoning for CompilerBug {
    /// The text names a release, and has the message that a defect of that release brings about.
    fn job(&self, case: &Case) -> Option<Finding> {
        let (release, symptom) = case.releases().find_map(|(release, _)| {
            let defect = release
                .defects()
                .find(|defect| defect.cause == Cause::CompilerBug && !defect.shows_as.is_empty())?;
            let mut quotes = case.messages(Role::Warning).map(|message| &message.quotes[0]);
            let symptom =
                quotes.find(|quote| defect.shows_as.iter().all(|part| quote.text.contains(part)))?;
            Some((release, symptom))
        })?;
        let summary = format!("a known defect of {release} shows in just this way");
        Some(Finding::new(Cause::CompilerBug, Confidence::Low, summary).citing(symptom))
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        // What wrong code looks like from outside.
        let is_vague = finding.confidence == Confidence::Low || finding.cause == Cause::Unknown;
        let may_be_wrong_code = matches!(
            finding.cause,
            Cause::MemoryFault
                | Cause::ApplicationAbort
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
        if !is_open || finding.cause == Cause::NoFailure || finding.facts.signal == Some(Signal::KILL) {
            return None;
        }
        // Compilers differ in what they put on the stack.
        if let Some((passing, failing)) = differing_builds(case)
            .filter(|(_, failing)| is_vague || !failing.is_titled)
            .filter(|_| finding.cause != Cause::StackOverflow && more_stack_after(finding, case).is_none())
        {
            let summary = format!(
                "the same source works when {} builds it, and fails when {} does",
                passing.compiler, failing.compiler
            );
            let mut revised = finding.clone().recast(Cause::CompilerBug, Confidence::Medium, summary);
            revised.culprit = Some(failing.compiler.to_owned());
            revised.evidence.retain(|quote| failing.holds(case.place(quote)));
            revised
                .evidence
                .extend([passing.build, failing.build].into_iter().chain(failing.failure).cloned());
            return Some(revised);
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
        let remark = case
            .remark(Remark::DependsOnCompiler)
            .filter(|_| is_vague && !is_unrelated && finding.cause != Cause::CompilerBug)?;
        let summary =
            "the failure depends on the compiler or its optimisation, as undefined behaviour also does";
        Some(finding.clone().recast(Cause::CompilerBug, Confidence::Low, summary).citing(remark))
    }

    fn remedies(&self, finding: &Finding, _: &Setup) -> Vec<Remedy> {
        let compiler = finding.culprit.as_deref().unwrap_or("the compiler");
        let stack = Remedy::new(
            "Compilers differ in what they put on the stack. To rule that out, run it again after this.",
        )
        .run("ulimit -s unlimited");
        let general = [
            Remedy::new(format!(
                "Build with another version of {compiler}, or build the one file at -O0 or with another compiler."
            )),
            Remedy::new(
                "Cut the case down and send it to the compiler's makers, once `-fsanitize=undefined` finds nothing in it.",
            ),
        ];
        (finding.facts.signal == Some(Signal::SEGV)).then_some(stack).into_iter().chain(general).collect()
    }
}

/// A backtrace tells where an access went wrong, and not who wrote the instruction.
fn is_bare_access(finding: &Finding, case: &Case) -> bool {
    (finding.cause, finding.facts.signal) == (Cause::MemoryFault, Some(Signal::SEGV)) && case.is_from_text()
}
