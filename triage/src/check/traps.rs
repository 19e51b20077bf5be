//! A program that turns on floating-point traps, together with a library that trips them.

use fabtrace_record::launch::is_on;

use super::checklist::{Checklist, Particulars};
use super::environment::{says_yes, switch, variable};
use super::loader::Process;
use super::mpi::Implementation;
use super::releases;
use super::selection::{OpenMpiSettings, is_selected};
use super::x86_64::calls_first;
use crate::cause::Cause;
use crate::causes::RESCUE_VARIABLE;
use crate::evidence::Mpi;
use crate::finding::{Confidence, Finding, Remedy, Topic};
use crate::launch::library::FILE_NAME;
use crate::versions::Defect;

/// The functions that turn traps on, and what makes a program call each.
const SWITCHES: &[(&str, &str)] = &[
    ("_gfortran_set_fpe", "-ffpe-trap"),
    ("for_set_fpe_", "-fpe0"),
    ("__ktrap", "-Ktrap"),
    ("feenableexcept", "feenableexcept"),
    (SET_HALTING_MODE, "ieee_set_halting_mode"),
];
const SET_HALTING_MODE: &str = "__ieee_exceptions_MOD_ieee_set_halting_mode";
/// With one of these, a program may hold its traps off around MPI's calls.
const OFF_SWITCHES: &[&str] = &["fedisableexcept", "feholdexcept", "fesetenv", SET_HALTING_MODE];
/// The traps that UCX trips. glibc and gfortran give them the same bits.
const INVALID_OR_ZERO: i64 = 1 | 4;
/// Libraries whose functions don't start MPI.
const RUNTIMES: &[&str] = &["libc.so", "libm.so", "libgcc_s.so", "libstdc++.so", "libgfortran.so"];

pub fn check(process: &Process, mpi: Option<&Implementation>) -> Checklist {
    let mut list = Checklist::new(Topic::Traps);
    let program = process.main();
    let used: Vec<_> = SWITCHES.iter().filter(|(function, _)| program.elf.mentions(function)).collect();
    let Some((_, mut how)) = used.first().copied().copied() else {
        list.pass("it doesn't turn on floating-point traps");
        return list;
    };
    let surest = used.iter().find(|(function, how)| is_on_as_mpi_starts(process, function, how));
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
    let wants_rescue = variable(RESCUE_VARIABLE).is_some_and(|value| is_on(&value));
    match tripping {
        None => list.pass(format!("{turns_on}, and none of its libraries is known to trip them")),
        Some(_) if wants_rescue && process.library(FILE_NAME).is_some() => {
            list.pass(format!("{turns_on}, and rescue is on"))
        }
        Some((library, release, defect)) => {
            let is_used = mpi.is_none_or(selects_ucx);
            let unless = if is_used { "" } else { ", if the MPI selects it" };
            let rescue = if wants_rescue { ", unless it is started with `fabtrace run`" } else { "" };
            let summary = format!("{turns_on}, and {release} is known to trip them{unless}{rescue}");
            let finding =
                Finding::new(Cause::FpTrapInLibrary, Confidence::Medium, summary).blaming(&library.name);
            let finding = finding
                .noting(library.elf.path().display(), &defect.says)
                .advising(Remedy::new(&defect.remedy));
            list.fail_if(surest.is_some() && is_used && !wants_rescue, finding);
        }
    }
    list
}

/// Traps that come on later are tripped only by some messages.
fn is_on_as_mpi_starts(process: &Process, function: &str, how: &str) -> bool {
    let program = &process.main().elf;
    if program.links.imports.iter().any(|import| OFF_SWITCHES.contains(&&*import.name)) {
        return false;
    }
    match how {
        // These compilers' calls also set modes that trap nothing.
        "-fpe0" | "-Ktrap" => program.producers().iter().any(|unit| unit.contains(how)),
        _ if function == SET_HALTING_MODE => false,
        _ => {
            let runtimes = RUNTIMES.iter().filter_map(|name| process.library(name));
            let harmless = runtimes.flat_map(|file| &file.elf.links.exports).map(|export| &*export.name);
            calls_first(program, function, INVALID_OR_ZERO, &harmless.collect())
        }
    }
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
