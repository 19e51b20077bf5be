//! A program that turns on floating-point traps, together with a library that trips them.

use super::checklist::{Checklist, Particulars};
use super::environment::{says_yes, switch};
use super::loader::Process;
use super::releases;
use super::x86_64::{Reach, calls};
use crate::cause::Cause;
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

pub fn check(process: &Process) -> Checklist {
    let mut list = Checklist::new(Topic::Traps);
    let program = process.main();
    let used: Vec<_> = SWITCHES.iter().filter(|(function, _)| program.elf.mentions(function)).collect();
    let Some((_, mut how)) = used.first().copied().copied() else {
        list.pass("it doesn't turn on floating-point traps");
        return list;
    };
    // A flag's call comes first thing in `main`. One that the programmer wrote may wait for an option.
    let called = calls(&program.elf, None, |name| used.iter().any(|(function, _)| *function == name));
    let surest = used
        .iter()
        .find(|(function, how)| how.starts_with('-') || called.get(*function) == Some(&Reach::Startup));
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
            let summary = format!("{turns_on}, and {release} is known to trip them");
            let finding =
                Finding::new(Cause::FpTrapInLibrary, Confidence::Medium, summary).blaming(&library.name);
            let finding = finding
                .noting(library.elf.path().display(), &defect.says)
                .advising(Remedy::new(&defect.remedy));
            list.fail_if(surest.is_some(), finding);
        }
    }
    list
}

/// Takes `NAME=value`, where the value says yes or no.
fn is_in_force(setting: &str) -> bool {
    setting.split_once('=').is_some_and(|(name, value)| switch(name) == Some(says_yes(value)))
}
