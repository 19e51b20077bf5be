//! A program that turns on floating-point traps, together with a library that trips them.

use super::checklist::{Checklist, Particulars};
use super::environment::{says_yes, switch, variable};
use super::loader::Process;
use super::mpi::{Implementation, OpenMpiSettings, is_selected};
use super::releases;
use super::x86_64::{Reach, calls};
use crate::cause::Cause;
use crate::evidence::Mpi;
use crate::finding::{Confidence, Finding, Remedy, Topic};
use crate::versions::Defect;

/// The functions that turn traps on, and what makes a program call each.
const SWITCHES: &[(&str, &str)] = &[
    ("_gfortran_set_fpe", "-ffpe-trap"),
    ("for_set_fpe_", "-fpe0"),
    ("__ktrap", "-Ktrap"),
    ("feenableexcept", "feenableexcept"),
    ("__ieee_exceptions_MOD_ieee_set_halting_mode", "ieee_set_halting_mode"),
];

pub fn check(process: &Process, mpi: Option<&Implementation>) -> Checklist {
    let mut list = Checklist::new(Topic::Traps);
    let program = process.main();
    let used: Vec<_> = SWITCHES.iter().filter(|(function, _)| program.elf.mentions(function)).collect();
    let Some((_, mut how)) = used.first().copied().copied() else {
        list.pass("it doesn't turn on floating-point traps");
        return list;
    };
    // gfortran emits its call only for the flag. The other compilers' calls also set modes that trap nothing.
    let is_flagged =
        |flag: &str| flag == SWITCHES[0].1 || program.elf.producers().iter().any(|unit| unit.contains(flag));
    // A call that the programmer wrote may wait for an option.
    let called = calls(&program.elf, None, |name| used.iter().any(|(function, _)| *function == name));
    let surest = used.iter().find(|(function, how)| {
        if how.starts_with('-') { is_flagged(how) } else { called.get(*function) == Some(&Reach::Startup) }
    });
    how = surest.map_or(how, |(_, how)| how);
    let turns_on = format!(
        "{} {} on floating-point traps ({how})",
        program.name,
        if surest.is_some() { "turns" } else { "can turn" }
    );

    let tripping = process.files.iter().find_map(|library| {
        let release = releases::of(library)?;
        let applies = |defect: &&Defect| defect.needs_setting.as_deref().is_none_or(is_in_force);
        let defect =
            release.defects().filter(applies).find(|defect| defect.cause == Cause::FpTrapInLibrary)?;
        Some((library, release, defect))
    });
    match tripping {
        None => list.pass(format!("{turns_on}, and none of its libraries is known to trip them")),
        Some(_) if switch("FABTRACE_RESCUE") == Some(true) => {
            list.pass(format!("{turns_on}, and rescue is on"))
        }
        Some((library, release, defect)) => {
            let is_used = mpi.is_none_or(selects_ucx);
            let unless = if is_used { "" } else { ", if the MPI selects it" };
            let summary = format!("{turns_on}, and {release} is known to trip them{unless}");
            let finding =
                Finding::new(Cause::FpTrapInLibrary, Confidence::Medium, summary).blaming(&library.name);
            let finding = finding
                .noting(library.elf.path().display(), &defect.says)
                .advising(Remedy::new(&defect.remedy));
            list.fail_if(surest.is_some() && is_used, finding);
        }
    }
    list
}

/// Whether an MPI that loads UCX is sure to start it too.
fn selects_ucx(mpi: &Implementation) -> bool {
    match mpi.kind {
        // Left to itself, it takes UCX only for some devices.
        Some(Mpi::OpenMpi) => {
            let chosen = OpenMpiSettings::read(&mpi.file.elf).get("pml");
            chosen.is_some_and(|list| !list.starts_with('^') && is_selected(&list, "ucx"))
        }
        Some(Mpi::Intel) => variable("FI_PROVIDER").is_some_and(|name| name == "mlx"),
        _ => variable("MPIR_CVAR_CH4_NETMOD").is_none_or(|name| name == "ucx"),
    }
}

/// Takes `NAME=value`, where the value says yes or no.
fn is_in_force(setting: &str) -> bool {
    setting.split_once('=').is_some_and(|(name, value)| switch(name) == Some(says_yes(value)))
}
