//! Built against one library or version, run with another.

use fabtrace_record::owner::Owner;
use fabtrace_record::{Frame, file_name};

use super::advice::on_program;
use super::{Case, Crash, Reasoning};
use crate::cause::Cause;
use crate::evidence::{Fact, Mpi, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

pub struct AbiMismatch;

impl Reasoning for AbiMismatch {
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        if !crash.is_bad_access() {
            return None;
        }
        let is_in_application = crash.owner() == Some(Owner::Application);
        let is_open_mpi = matches!(case.setup.mpi, Some(Mpi::OpenMpi | Mpi::Spectrum) | None);
        let is_handle = crash.fault.address.is_some_and(|address| is_mpich_handle(address.0) && is_open_mpi);
        let shown = case.remark(Remark::HasForeignHandle);
        if (is_handle || shown.is_some()) && !is_in_application {
            let address = crash.fault.address.map(|address| format!(" ({address})")).unwrap_or_default();
            let summary = format!(
                "code compiled with MPICH's mpi.h runs on Open MPI, which took a handle for a pointer{address}"
            );
            let finding = crash.callers_finding(Cause::AbiMismatch, Confidence::High, summary);
            return Some(Finding { evidence: shown.into_iter().cloned().collect(), ..finding });
        }
        if let Some((first, second)) = two_installations(&crash.record.stack).filter(|_| !is_in_application) {
            let summary = format!(
                "parts of Open MPI come from {first} and from {second}, and crashed{}",
                crash.place()
            );
            return Some(crash.finding(Cause::AbiMismatch, Confidence::Medium, summary));
        }
        // MKL has one for each MPI, and the wrong one passes that MPI's handles.
        let caller = crash.record.stack.iter().find(|frame| Owner::of(frame) != Some(Owner::Communication));
        if let Some(blacs) = caller.and_then(|frame| frame.module.as_deref()).map(file_name)
            && blacs.starts_with("libmkl_blacs")
            && crash.owner() == Some(Owner::Communication)
        {
            let summary =
                format!("MPI crashed in a call from {blacs}, as when that is the BLACS for another MPI");
            let finding = crash.finding(Cause::AbiMismatch, Confidence::Medium, summary);
            return Some(Finding { culprit: Some(blacs.to_owned()), ..finding });
        }
        let modules = crash.record.modules.iter().map(|module| module.name.as_str());
        let frames = crash.record.stack.iter().filter_map(|frame| frame.module.as_deref());
        let (first, second) = two_mpis(modules.chain(frames)).filter(|_| !is_in_application)?;
        let summary =
            format!("the process has loaded two MPIs, {first} and {second}, and crashed{}", crash.place());
        Some(crash.finding(Cause::AbiMismatch, crash.confidence(), summary))
    }

    fn revise(&self, finding: &Finding, case: &Case) -> Option<Finding> {
        let is_vague = matches!(
            finding.cause,
            Cause::Unknown | Cause::LibraryBug | Cause::MpiUsageError | Cause::MemoryFault
        );
        let is_open = finding.confidence < Confidence::High || finding.cause == Cause::MpiUsageError;
        let quote = listed_twice(case).or_else(|| linked_twice(case)).filter(|_| is_vague && is_open)?;
        let summary = format!("the program is linked to two MPIs: {}", finding.summary);
        Some(finding.clone().recast(Cause::AbiMismatch, Confidence::Medium, summary).citing(quote))
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let look = Remedy::new(
            "With the job's modules loaded, see which libraries the program really gets: `ldd PROGRAM`.",
        );
        vec![
            Remedy::new(
                "Rebuild the program and the libraries that it uses, from a clean tree, with the compiler wrappers \
                 and versions that it runs with.",
            ),
            on_program(look, "ldd", setup),
        ]
    }
}

/// MPICH's predefined communicators, datatypes and operations, plus the offset of a field in Open MPI's structures.
fn is_mpich_handle(address: u64) -> bool {
    matches!(address, 0x4400_0000..=0x4400_0400 | 0x4c00_0000..=0x4c00_2400 | 0x5800_0000..=0x5800_0400)
}

fn two_mpis<'a>(libraries: impl Iterator<Item = &'a str>) -> Option<(&'a str, &'a str)> {
    let names = libraries.map(file_name).filter(|name| name.starts_with("libmpi"));
    let (open, other): (Vec<_>, Vec<_>) = names
        .filter_map(|name| Some((name, Mpi::from_libraries(&[name])?)))
        .partition(|(_, mpi)| matches!(mpi, Mpi::OpenMpi | Mpi::Spectrum));
    Some((open.first()?.0, other.first()?.0))
}

fn two_installations(stack: &[Frame]) -> Option<(&str, &str)> {
    let is_open_mpis = |path: &&str| {
        ["libmpi.so", "libopen-pal", "libopen-rte", "mca_"]
            .iter()
            .any(|start| file_name(path).starts_with(start))
    };
    let paths = stack.iter().filter_map(|frame| frame.module.as_deref()).filter(is_open_mpis);
    // Packagers spread one installation over /lib and /usr, and links give one folder many paths.
    let prefix = |path| {
        str::split_once(path, "/lib").map(|(prefix, _)| if prefix.is_empty() { "/usr" } else { prefix })
    };
    let mut prefixes =
        paths.filter(|path| path.starts_with('/') && !path.contains("/../")).filter_map(prefix);
    let first = prefixes.next()?;
    Some((first, prefixes.find(|other| file_name(other) != file_name(first))?))
}

/// The line of `ldd` that names a second MPI.
fn listed_twice<'a>(case: &Case<'a>) -> Option<&'a Quote> {
    let listed = case.evidence.clues.iter().filter_map(|clue| match &clue.fact {
        Fact::Library { name, .. } => Some(name.as_str()),
        _ => None,
    });
    let (_, second) = two_mpis(listed)?;
    Some(&case.clue(|fact| matches!(fact, Fact::Library { name, .. } if name == second))?.quote)
}

/// The linker's warning that a library needs another MPI than the program does.
fn linked_twice<'a>(case: &Case<'a>) -> Option<&'a Quote> {
    let warning = case.messages(Role::Warning).find(|warning| {
        warning.cause == Some(Cause::AbiMismatch)
            && warning.fact("library").is_some_and(|name| name.starts_with("libmpi"))
    });
    warning?.quotes.first()
}
