//! Launcher and MPI library disagree.

use fabtrace_record::file_name;

use super::{Case, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Fact, Launcher, Message, Mpi, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

pub struct LauncherMismatch;

impl Reasoning for LauncherMismatch {
    fn job(&self, case: &Case) -> Option<Finding> {
        let repeat = &case.clue(|fact| *fact == Fact::WorldOfOne)?.quote;
        let mut launches =
            case.evidence.clues.iter().rev().filter(|clue| case.place(&clue.quote) <= case.place(repeat));
        let launch = launches.find_map(|clue| match &clue.fact {
            Fact::Launch { launcher, ranks } => Some((launcher, *ranks, &clue.quote)),
            _ => None,
        });
        // A script may well run a serial case twice.
        let confidence = match launch {
            Some((_, Some(1), _)) => return None,
            Some((_, Some(_), _)) => Confidence::High,
            _ => Confidence::Medium,
        };
        let summary =
            "every process is rank 0 of 1: the launcher is not one that the program's MPI can talk to";
        let mut finding = Finding::new(Cause::LauncherMismatch, confidence, summary).citing(repeat);
        if let Some((launcher, _, quote)) = launch {
            finding.culprit = Some(file_name(launcher).to_owned());
            finding.evidence.push(quote.clone());
        }
        Some(finding)
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        refused_rank(finding, case).or_else(|| two_voices(finding, case))
    }

    /// A launcher whose path names one family of MPI, and a program linked to the other. An image brings its own MPI.
    fn support(&self, case: &Case) -> Option<Quote> {
        if let Some(quote) = case.remark(Remark::HasForeignLauncher).or(case.remark(Remark::InContainer)) {
            return Some(quote.clone());
        }
        let is_open = |mpi| matches!(mpi, Mpi::OpenMpi | Mpi::Spectrum);
        let used = is_open(case.setup.mpi?);
        let is_foreign = |fact: &Fact| matches!(fact, Fact::Launch { launcher, .. } if Mpi::from_path(launcher).is_some_and(|mpi| is_open(mpi) != used));
        Some(case.clue(is_foreign)?.quote.clone())
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let own = Remedy::new(
            "Launch with the mpiexec that lies beside the mpicc that built the program, and has the same suffix, if any. Compare:",
        )
        .run("type -a mpiexec mpirun mpicc; mpiexec --version");
        let plugin = match setup.mpi {
            Some(Mpi::OpenMpi) => Remedy::new("Have srun speak PMIx.").set("SLURM_MPI_TYPE", "pmix"),
            Some(Mpi::Intel) => {
                Remedy::new("Have srun speak PMI-2, and point I_MPI_PMI_LIBRARY at Slurm's libpmi2.so.")
                    .set("SLURM_MPI_TYPE", "pmi2")
            }
            Some(Mpi::Mpich | Mpi::Mvapich) => {
                Remedy::new("Have srun speak PMI-2.").set("SLURM_MPI_TYPE", "pmi2")
            }
            _ => Remedy::new("Give srun the --mpi= that the library was built for. These are on offer:")
                .run("srun --mpi=list"),
        };
        if setup.launcher == Some(Launcher::Srun) { vec![plugin, own] } else { vec![own] }
    }
}

/// MPICH refuses a rank because the communicator has only one, though several were launched.
fn refused_rank(finding: &Finding, case: &Case) -> Option<Finding> {
    let is_refusal = |message: &&Message| message.fact("communicator") == Some("alone");
    let refusal =
        case.messages(Role::Context).find(is_refusal).filter(|_| finding.cause == Cause::MpiUsageError)?;
    let refusal = &refusal.quotes[0];
    let launch = case.evidence.clues.iter().rfind(|clue| {
        matches!(clue.fact, Fact::Launch { .. }) && case.place(&clue.quote) <= case.place(refusal)
    })?;
    let Fact::Launch { launcher, ranks: Some(2..) } = &launch.fact else { return None };
    let summary = "several ranks were launched, but MPI knows of only one";
    let revised = finding.clone().recast(Cause::LauncherMismatch, Confidence::Medium, summary);
    Some(
        Finding { culprit: Some(file_name(launcher).to_owned()), ..revised }
            .citing(refusal)
            .citing(&launch.quote),
    )
}

/// In one run, the library speaks as one family of MPI and the launcher as the other.
fn two_voices(finding: &Finding, case: &Case) -> Option<Finding> {
    use Cause::*;
    matches!(finding.cause, Unknown | ApplicationAbort | MpiUsageError | LibraryBug).then_some(())?;
    // No launcher can spoil a handle or undo MPI_Init, but a second MPI in the program does.
    let cause = if finding.is_bad_handle() { AbiMismatch } else { LauncherMismatch };
    let failure = case.place(finding.evidence.first()?);
    let voice = |name, value| {
        let is_near = |message: &&Message| {
            let place = case.place(&message.quotes[0]);
            (place.text, place.episode) == (failure.text, failure.episode)
        };
        let mut messages = case.messages(Role::Symptom).chain(case.messages(Role::Aftermath)).filter(is_near);
        Some(&messages.find(|message| message.fact(name) == Some(value))?.quotes[0])
    };
    let pairs =
        [("mpich", "mpirun", "an MPICH", "Open MPI's"), ("open-mpi", "hydra", "Open MPI", "an MPICH's")];
    pairs.into_iter().find_map(|(library, launcher, program, owner)| {
        let quotes = (voice("library_family", library)?, voice("launcher", launcher)?);
        let summary = format!("the program's messages are those of {program}, but the launcher is {owner}");
        Some(finding.clone().recast(cause, Confidence::Medium, summary).citing(quotes.0).citing(quotes.1))
    })
}
