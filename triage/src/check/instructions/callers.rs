//! Narrows what each library needs to the functions that the rest of the process calls.

use std::collections::HashSet;

use fabtrace_record::owner::Owner;
use indicatif::ProgressBar;
use rayon::prelude::*;

use crate::check::loader::Process;
use crate::check::x86_64::{Called, Extensions, Needs, Reach, calls, needs};

pub struct Analysis {
    pub needs: Needs,
    /// What it would need if any of its imported functions were called, where that is more.
    pub needed_if_used: Extensions,
}

/// One for each file. Callers' code is read only where the answer matters on a CPU with `offered`.
pub fn analyse(process: &Process, offered: Extensions, progress: &ProgressBar) -> Vec<Analysis> {
    let main = &process.main().elf;
    let by_main = if main.is_program() { calls(main, None, |_| true) } else { Called::new() };
    // Other callers are at first taken to call all that they import.
    let imported = process.files.iter().flat_map(|file| &file.elf.links.imports);
    let mut assumed: Called = imported.map(|import| (import.name.clone(), Reach::Conditional)).collect();
    assumed.extend(by_main.into_iter().filter(|(_, reach)| *reach > Reach::Conditional));
    // Nothing tells which functions of a plug-in, or of the file given, get looked up.
    let called =
        |index: usize| (index > 0 && process.files[index].plug_in != Some(index)).then_some(&assumed);

    let analyse_one = |index: usize| {
        let file = &process.files[index];
        progress.set_message(file.name.clone());
        let first = needs(&file.elf, called(index));
        let needed_if_used = first.needed;
        let needs = if called(index).is_some() && !(first.needed - first.at_startup - offered).is_empty() {
            let calls = calls_into(process, index, called);
            let mut narrowed = needs(&file.elf, Some(&calls));
            // Of a library that is only loaded, nothing runs for sure but what every load runs.
            if calls.values().all(|&reach| reach < Reach::Conditional) {
                narrowed.possible |= narrowed.needed - narrowed.at_startup;
                narrowed.needed = narrowed.at_startup;
            }
            narrowed
        } else {
            first
        };
        progress.inc(file.elf.file.bytes().len() as u64);
        Analysis { needs, needed_if_used }
    };
    (0..process.files.len()).into_par_iter().with_max_len(1).map(analyse_one).collect()
}

/// The functions of one library that the other files reach.
fn calls_into<'a>(process: &Process, library: usize, called: impl Fn(usize) -> Option<&'a Called>) -> Called {
    let offered: HashSet<&str> =
        process.files[library].elf.links.exports.iter().map(|export| &*export.name).collect();
    let mut surest = Called::new();
    for (index, caller) in process.files.iter().enumerate() {
        if index == library || !caller.elf.links.imports.iter().any(|import| offered.contains(&*import.name))
        {
            continue;
        }
        let is_selective = Owner::of_module(&caller.name) == Owner::Communication;
        for (name, reach) in calls(&caller.elf, called(index), |name| offered.contains(name)) {
            let reach = match reach {
                Reach::Startup => reach,
                // A transport's functions, and so its driver, run only where it is selected.
                _ if caller.plug_in.is_some() => Reach::Pointer,
                // An application's callbacks and virtual functions are there to be called.
                Reach::Pointer if !is_selective => Reach::Conditional,
                _ => reach,
            };
            let known = surest.entry(name).or_insert(reach);
            *known = reach.max(*known);
        }
    }
    surest
}
