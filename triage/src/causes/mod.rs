//! The reasoning, one file for each cause. Causes know evidence, and no formats.

mod abi_mismatch;
mod advice;
mod application_abort;
mod calls;
mod case;
mod cma_denied;
mod compiler_bug;
mod crash;
mod deadlock;
mod fabric_link_error;
mod fp_exception;
mod fp_trap_in_library;
mod gpu_buffer_unsupported;
mod gpu_toolkit_mismatch;
mod integer_divide;
mod isa_mismatch;
mod last_resort;
mod launch_config;
mod launcher_mismatch;
mod library_bug;
mod memlock_limit;
mod memory_fault;
mod missing_library;
mod mpi_usage_error;
mod network_unreachable;
pub mod no_failure;
mod out_of_memory;
mod provider_unavailable;
mod rescue;
mod resource_limit;
mod shm_exhausted;
mod stack_overflow;
mod standstill;
mod time_limit;
mod traced;
mod trials;
pub mod unknown;

pub use self::advice::shell_word;
pub use self::calls::starts_mpi;
pub use self::case::{Case, Place};
pub use self::crash::{APPLICATION, Crash, describe, locate_caller};
pub use self::rescue::RESCUE_VARIABLE;
use crate::cause::Cause;
use crate::evidence::{Message, Quote, Setup};
use crate::finding::{Confidence, Finding, Remedy};

/// How one cause is recognised, beyond the known messages that name it, and what cures it.
trait Reasoning: Sync {
    /// Claims a crash. Only the first cause in [`ALL`] that does is heard.
    fn crash(&self, _crash: &Crash, _case: &Case) -> Option<Finding> {
        None
    }

    /// Finds the cause in the job as a whole, where no one message or crash shows it.
    fn job(&self, _case: &Case) -> Option<Finding> {
        None
    }

    /// Explains a failure better than `finding` does, in the light of its context.
    fn revise(&self, _finding: &Finding, _case: &Case) -> Option<Finding> {
        None
    }

    /// Context that speaks for the cause. It proves nothing alone, but settles a doubt.
    fn support(&self, _case: &Case) -> Option<Quote> {
        None
    }

    /// Whether that context leaves no doubt about a finding that was likely.
    fn is_settled(&self, _finding: &Finding, _case: &Case) -> bool {
        true
    }

    /// Whether the context makes another cause too likely for `high`.
    fn is_in_doubt(&self, _finding: &Finding, _case: &Case) -> bool {
        false
    }

    fn remedies(&self, finding: &Finding, setup: &Setup) -> Vec<Remedy>;

    /// Whether those are too general to be worth giving beside a message's own.
    fn yields_remedies(&self, _finding: &Finding) -> bool {
        false
    }
}

/// The narrower reading of a crash comes before the wider.
const ALL: &[(Cause, &dyn Reasoning)] = &[
    (Cause::IsaMismatch, &isa_mismatch::IsaMismatch),
    (Cause::IntegerDivide, &integer_divide::IntegerDivide),
    (Cause::FpTrapInLibrary, &fp_trap_in_library::FpTrapInLibrary),
    (Cause::FpException, &fp_exception::FpException),
    (Cause::StackOverflow, &stack_overflow::StackOverflow),
    (Cause::AbiMismatch, &abi_mismatch::AbiMismatch),
    (Cause::ShmExhausted, &shm_exhausted::ShmExhausted),
    (Cause::GpuBufferUnsupported, &gpu_buffer_unsupported::GpuBufferUnsupported),
    (Cause::OutOfMemory, &out_of_memory::OutOfMemory),
    (Cause::MpiUsageError, &mpi_usage_error::MpiUsageError),
    (Cause::MemoryFault, &memory_fault::MemoryFault),
    (Cause::FabricLinkError, &fabric_link_error::FabricLinkError),
    (Cause::LibraryBug, &library_bug::LibraryBug),
    (Cause::ApplicationAbort, &application_abort::ApplicationAbort),
    (Cause::GpuToolkitMismatch, &gpu_toolkit_mismatch::GpuToolkitMismatch),
    (Cause::CompilerBug, &compiler_bug::CompilerBug),
    (Cause::MissingLibrary, &missing_library::MissingLibrary),
    (Cause::LauncherMismatch, &launcher_mismatch::LauncherMismatch),
    (Cause::LaunchConfig, &launch_config::LaunchConfig),
    (Cause::ProviderUnavailable, &provider_unavailable::ProviderUnavailable),
    (Cause::MemlockLimit, &memlock_limit::MemlockLimit),
    (Cause::CmaDenied, &cma_denied::CmaDenied),
    (Cause::ResourceLimit, &resource_limit::ResourceLimit),
    (Cause::NetworkUnreachable, &network_unreachable::NetworkUnreachable),
    (Cause::Deadlock, &deadlock::Deadlock),
    (Cause::TimeLimit, &time_limit::TimeLimit),
    (Cause::NoFailure, &no_failure::NoFailure),
    (Cause::Unknown, &unknown::Unknown),
];

fn reasoning(cause: Cause) -> impl Iterator<Item = &'static dyn Reasoning> {
    ALL.iter().filter(move |(known, _)| *known == cause).map(|(_, reasoning)| *reasoning)
}

pub fn explain(crash: &Crash, case: &Case) -> Finding {
    unknown::lost_page(crash)
        .or_else(|| traced::crash(crash))
        .or_else(|| ALL.iter().find_map(|(_, cause)| cause.crash(crash, case)))
        .unwrap_or_else(|| unknown::crash(crash))
}

pub fn of_job(case: &Case) -> impl Iterator<Item = Finding> {
    traced::of_job(case).into_iter().chain(ALL.iter().filter_map(|(_, cause)| cause.job(case)))
}

/// Reads a finding again in the light of the job's context.
pub fn reconsider(finding: Finding, case: &Case) -> Finding {
    // Another cause's claim goes before what a cause adds to its own finding.
    let revisions = ALL.iter().filter_map(|(_, cause)| cause.revise(&finding, case));
    let revised = revisions.min_by_key(|revised| revised.cause == finding.cause);
    let mut finding = revised.unwrap_or(finding);
    let support = |cause| reasoning(cause).find_map(|reasoning| reasoning.support(case));
    if let Some(quote) = support(finding.cause) {
        let is_settled = reasoning(finding.cause).all(|reasoning| reasoning.is_settled(&finding, case));
        // A guess that rests on this very context gains nothing by it.
        let is_news = !finding.evidence.contains(&quote);
        if is_news && finding.confidence == Confidence::Low
            || is_settled && finding.confidence > Confidence::Low
        {
            finding.confidence = finding.confidence.raised();
        }
        finding.evidence.push(quote);
    } else if finding.confidence == Confidence::Low
        && let Some((cause, quote)) =
            finding.suspects.iter().find_map(|cause| Some((*cause, support(*cause)?)))
    {
        let summary = format!(
            "{}; the context points to {cause}",
            finding.summary.trim_end_matches(unknown::NO_REASON)
        );
        finding = finding.recast(cause, Confidence::Low, summary).citing(&quote);
    } else if let Some(guess) = last_resort::guess(&finding, case) {
        finding = guess;
    }
    note_known_defect(&mut finding, case);
    if case.is_from_text() && reasoning(finding.cause).any(|reasoning| reasoning.is_in_doubt(&finding, case))
    {
        finding.confidence = finding.confidence.min(Confidence::Medium);
    }
    finding
}

/// The same failure, with the cause of a message that lies behind it.
fn put_down_to(reason: &Message, finding: &Finding) -> Option<Finding> {
    let revised = finding.clone().recast(reason.cause?, Confidence::Medium, &reason.summary);
    let revised = Finding { culprit: reason.culprit.clone(), remedies: reason.remedies.clone(), ..revised };
    Some(revised.citing(&reason.quotes[0]))
}

/// A release that the text names may be known to fail in just this way.
fn note_known_defect(finding: &mut Finding, case: &Case) {
    let is_set = |setting: &Option<String>| {
        let wanted = setting.as_deref().and_then(|setting| setting.split_once('='));
        wanted.is_none_or(|(name, value)| case.variable(name).is_some_and(|(set, _)| set == value))
    };
    for (release, quote) in case.releases() {
        let name = release.product.to_string().to_ascii_lowercase();
        let is_involved =
            finding.cause == Cause::CompilerBug || advice::blames(finding, &[name.trim_end_matches('x')]);
        if let Some(defect) = release
            .defects()
            .find(|defect| is_involved && defect.cause == finding.cause && is_set(&defect.needs_setting))
        {
            finding
                .remedies
                .insert(0, Remedy::new(format!("Known in {release}: {}. {}", defect.says, defect.remedy)));
            finding.evidence.push(quote.clone());
            finding.confidence = finding.confidence.raised();
            break;
        }
    }
}

/// The finding's own remedies, then the general ones for its cause, fitted to the job's MPI and launcher.
pub fn remedies(finding: &Finding, setup: &Setup) -> Vec<Remedy> {
    let mut remedies = finding.remedies.clone();
    let is_heard = |cause: &&dyn Reasoning| finding.remedies.is_empty() || !cause.yields_remedies(finding);
    for general in reasoning(finding.cause).filter(is_heard).flat_map(|cause| cause.remedies(finding, setup))
    {
        if !finding.remedies.iter().any(|own| advice::says_the_same(own, &general)) {
            remedies.push(general);
        }
    }
    // They come after the first remedy, which is most often the lasting one.
    let second = remedies.len().min(1);
    remedies.splice(second..second, rescue::remedies(finding, setup));
    for remedy in &mut remedies {
        advice::fit_to_mpirun(remedy, setup);
        advice::keep_exclusions(remedy, setup);
    }
    remedies
}
