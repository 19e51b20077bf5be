//! Built against one library or version, run with another.

use fabtrace_record::owner::Owner;
use fabtrace_record::{Frame, file_name};

use super::advice::{library_lister, on_program};
use super::{Case, Crash, Reasoning, put_down_to, starts_mpi};
use crate::cause::Cause;
use crate::evidence::{Clue, Fact, Launcher, Message, Mpi, Quote, Remark, Setup};
use crate::finding::{Confidence, Finding, Remedy};
use crate::rules::Role;

pub struct AbiMismatch;

impl Reasoning for AbiMismatch {
    fn crash(&self, crash: &Crash, case: &Case) -> Option<Finding> {
        if !crash.is_bad_access() {
            return None;
        }
        let is_in_application = crash.owner() == Some(Owner::Application);
        // Open MPI 1.10 has the same library name as MPICH, but no MPICH faults at one of its own handles.
        let is_open_mpi = matches!(case.setup.mpi, Some(Mpi::OpenMpi | Mpi::Spectrum) | None)
            || case.setup.launcher == Some(Launcher::Mpirun);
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
        if let Some((first, second)) = two_releases(&crash.record.stack) {
            let summary = format!("{first} and {second} call each other, and crashed{}", crash.place());
            return Some(crash.finding(Cause::AbiMismatch, Confidence::Medium, summary));
        }
        // MKL has one for each MPI, and the wrong one passes that MPI's handles.
        let caller = crash.record.stack.iter().find(|frame| Owner::of(frame) != Some(Owner::Communication));
        let module = caller.and_then(|frame| frame.module.as_deref()).map(file_name);
        let linked_in = || crash.passes_through(&["MKLMPI_Comm_"]).then_some("libmkl_blacs");
        if let Some(blacs) = module.filter(|name| name.starts_with("libmkl_blacs")).or_else(linked_in)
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
        let Some(quote) = listed_twice(case).or_else(|| linked_twice(case)).filter(|_| is_vague && is_open)
        else {
            let mixed_build = || wide_integers(finding, case).or_else(|| crashed_in_conflict(finding, case));
            return stale_plug_in(finding, case).or_else(|| mixed_build().filter(|_| is_open));
        };
        let summary = format!("the program is linked to two MPIs: {}", finding.summary);
        Some(finding.clone().recast(Cause::AbiMismatch, Confidence::Medium, summary).citing(quote))
    }

    fn remedies(&self, _: &Finding, setup: &Setup) -> Vec<Remedy> {
        let lister = library_lister(setup);
        let look = Remedy::new(format!(
            "With the job's modules loaded, see which libraries the program really gets: `{lister} PROGRAM`."
        ));
        vec![
            Remedy::new(
                "Rebuild the program and the libraries that it uses, from a clean tree, with the compiler wrappers \
                 and versions that it runs with.",
            ),
            on_program(look, lister, setup),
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

/// Neighbouring frames in two major versions of one library.
fn two_releases(stack: &[Frame]) -> Option<(&str, &str)> {
    let major = |name| {
        let (stem, version) = str::split_once(name, ".so.")?;
        Some((stem, version.split('.').next()?.parse::<u32>().ok()?))
    };
    stack.windows(2).find_map(|pair| {
        let (first, second) = (file_name(pair[0].module.as_deref()?), file_name(pair[1].module.as_deref()?));
        let (one, other) = (major(first)?, major(second)?);
        (one.0 == other.0 && one.1 != other.1).then_some((first, second))
    })
}

/// MKL's interface with 64-bit integers, in a build that does not ask its compiler for them.
fn wide_integers(finding: &Finding, case: &Case) -> Option<Finding> {
    let may_follow = matches!(finding.cause, Cause::Unknown | Cause::MemoryFault | Cause::ApplicationAbort);
    let is_wide =
        case.flag(&["-i8", "-fdefault-integer-8", "-finteger-4-integer-8", "-DMKL_ILP64"]).is_some();
    let quote = case.flag(&["-lmkl_intel_ilp64", "-lmkl_gf_ilp64"]).filter(|_| may_follow && !is_wide)?;
    let summary = "MKL is linked with 64-bit integers, and nothing shows that the program has them";
    Some(finding.clone().recast(Cause::AbiMismatch, Confidence::Low, summary).citing(quote))
}

/// The crash is in a library of which the linker saw two releases.
fn crashed_in_conflict(finding: &Finding, case: &Case) -> Option<Finding> {
    let crash = case.crash_of(finding).filter(Crash::is_bad_access)?;
    let stem = |name: &str| file_name(name).split(".so").next().map(str::to_owned);
    let module = stem(crash.frame()?.module.as_deref()?);
    let is_conflict = |warning: &&Message| {
        warning.cause == Some(Cause::AbiMismatch)
            && warning.fact("library").is_some_and(|name| stem(name) == module)
    };
    put_down_to(case.messages(Role::Warning).find(is_conflict)?, finding)
}

/// The line of `ldd` that names a second MPI. Two programs may well have one each.
fn listed_twice<'a>(case: &Case<'a>) -> Option<&'a Quote> {
    let clues = &case.evidence.clues;
    let is_listing = |clue: &Clue| clue.fact == Fact::ProgramListing;
    let are_several = clues.iter().filter(|clue| is_listing(clue)).count() > 1;
    clues.split(|clue| are_several && is_listing(clue)).find_map(|listing| {
        let listed = || {
            listing.iter().filter_map(|clue| match &clue.fact {
                Fact::Library { name, .. } => Some((name.as_str(), &clue.quote)),
                _ => None,
            })
        };
        let (_, second) = two_mpis(listed().map(|(name, _)| name))?;
        Some(listed().find(|(name, _)| *name == second)?.1)
    })
}

/// The linker's warning that a library needs another MPI than the program does.
fn linked_twice<'a>(case: &Case<'a>) -> Option<&'a Quote> {
    let warning = case.messages(Role::Warning).find(|warning| {
        warning.cause == Some(Cause::AbiMismatch)
            && warning.fact("library").is_some_and(|name| name.starts_with("libmpi"))
    });
    warning?.quotes.first()
}

/// Start-up fails or crashes for want of a plug-in that belongs to another build.
fn stale_plug_in(finding: &Finding, case: &Case) -> Option<Finding> {
    let may_follow = match finding.cause {
        Cause::ProviderUnavailable => true,
        Cause::LauncherMismatch | Cause::LaunchConfig => finding.confidence == Confidence::Low,
        Cause::LibraryBug => {
            finding.facts.call.as_deref().is_none_or(starts_mpi) && finding.facts.signal.is_some()
        }
        _ => false,
    };
    let is_of_transport =
        |text: &str| ["mca_pml_", "mca_mtl_", "mca_btl_"].iter().any(|name| text.contains(name));
    let is_stale = |message: &&Message| {
        let text = &message.quotes[0].text;
        // Open MPI also warns of plug-ins that the job would not have used.
        let is_plug_in = text.contains("undefined symbol")
            && (finding.confidence < Confidence::High || is_of_transport(text));
        let has_led_to_it = may_follow && (is_plug_in || text.contains("' not found"));
        message.cause == Some(Cause::AbiMismatch)
            && (has_led_to_it || has_stopped_launch(message, finding, case))
    };
    put_down_to(case.messages(Role::Warning).chain(case.messages(Role::Cause)).find(is_stale)?, finding)
}

/// Without its own plug-ins, Open MPI's launcher knows no option and finds no component.
fn has_stopped_launch(stale: &Message, finding: &Finding, case: &Case) -> bool {
    const READS_OPTIONS: &str = "schizo";
    let is_missed = |failure: &Message| {
        let needed = format!("mca_{}_", failure.fact("framework").unwrap_or(READS_OPTIONS));
        failure.grounds(finding)
            && case.output_after(stale, case.place(&failure.quotes[0])) == 0
            && stale.fact("plugin").is_some_and(|plug_in| plug_in.starts_with(&needed))
    };
    matches!(finding.cause, Cause::LaunchConfig | Cause::LauncherMismatch)
        && case.messages(Role::Cause).any(is_missed)
}
