//! Whether the loader will find every library, version and symbol, and only one MPI.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::checklist::{Checklist, Particulars, some_of};
use super::elf::{Import, Unusable};
use super::loader::{Loaded, Missing, Process};
use super::mpi::Implementation;
use crate::cause::Cause;
use crate::finding::{Confidence, Finding, Topic};
use crate::symbols::demangle;

pub fn check(process: &Process, mpis: &[Implementation]) -> Checklist {
    let mut list = Checklist::new(Topic::Linking);
    libraries(process, &mut list);
    versions(process, &mut list);
    // A missing library explains its symbols, and a library may count on the program for some.
    if list.findings.is_empty() && process.main().elf.is_program() {
        symbols(process, &mut list);
    }
    let is_whole = process.missing.iter().all(|missing| process.files[missing.needed_by].plug_in.is_some());
    if list.findings.is_empty() && is_whole {
        let linked = process.files.iter().filter(|file| file.plug_in.is_none()).count() - 1;
        list.pass(format!(
            "every library that it is linked with ({linked}) is there, in the versions that it needs"
        ));
    }
    if let [first, second, ..] = mpis {
        list.fail_if(second.file.plug_in.is_none(), two_mpis(process, first, second));
    }
    list
}

fn libraries(process: &Process, list: &mut Checklist) {
    let mut by_name: BTreeMap<&str, Vec<&Missing>> = BTreeMap::new();
    process.missing.iter().for_each(|missing| by_name.entry(&missing.name).or_default().push(missing));
    let (mut idle, mut lacked) = (BTreeSet::new(), Vec::new());
    for (name, all) in by_name {
        let Missing { needed_by, unusable, .. } = all[0];
        let asker = &process.files[*needed_by];
        if let Some((path, reason @ Unusable::Opaque)) = unusable {
            list.skip(format!("{} {reason}", path.display()));
        } else if asker.plug_in.is_some() {
            let plug_ins = all.iter().filter_map(|missing| process.files[missing.needed_by].plug_in);
            idle.extend(plug_ins.map(|index| &process.files[index].name));
            lacked.push(name);
        } else {
            let why = match unusable {
                Some((path, reason)) => format!("and {} {reason}", path.display()),
                None => "which the loader can't find".to_owned(),
            };
            // The program that opens a library may have loaded what that needs.
            let confidence =
                if process.main().elf.is_program() { Confidence::High } else { Confidence::Medium };
            let links = &asker.elf.links;
            let own = links
                .runpath
                .as_ref()
                .or(links.rpath.as_ref())
                .map(|path| format!("its run path ({path}), "));
            let searched =
                format!("searched {}LD_LIBRARY_PATH and the system's folders", own.unwrap_or_default());
            let finding = Finding::new(
                Cause::MissingLibrary,
                confidence,
                format!("{} needs {name}, {why}", asker.name),
            );
            let source = asker.elf.path().display();
            let chain = format!("{} → {name}", process.chain_to(*needed_by));
            list.fail(
                finding
                    .blaming(fabtrace_record::file_name(name))
                    .noting(&source, chain)
                    .noting(&source, searched),
            );
        }
    }
    if !idle.is_empty() {
        let idle = some_of(&Vec::from_iter(idle));
        list.skip(format!("the plug-ins {idle} will not be used, for lack of {}", some_of(&lacked)));
    }
}

fn versions(process: &Process, list: &mut Checklist) {
    let mut lacking: BTreeMap<&str, (&Loaded, &Loaded, Vec<&String>)> = BTreeMap::new();
    for asker in &process.files {
        for (name, version) in &asker.elf.links.versions_needed {
            let Some(library) = process.named(name) else { continue };
            // Of a library with no versions at all, the loader only warns.
            let defined = &library.elf.links.versions_defined;
            if !defined.is_empty() && !defined.contains(version) {
                let (first, _, versions) = lacking.entry(name).or_insert((asker, library, Vec::new()));
                versions.extend(std::ptr::eq(*first, asker).then_some(version));
            }
        }
    }
    for (asker, library, versions) in lacking.into_values() {
        let (versions, path) = (some_of(&versions), library.elf.path().display());
        let summary =
            format!("{} needs version {versions} of {}, which {path} lacks", asker.name, library.name);
        let newest = library
            .elf
            .links
            .versions_defined
            .iter()
            .rfind(|version| version.ends_with(|c: char| c.is_ascii_digit()));
        let offered = format!("its last version is {}", newest.map_or("unnumbered", String::as_str));
        let finding = Finding::new(Cause::AbiMismatch, Confidence::High, summary).blaming(&library.name);
        list.fail_if(asker.plug_in.is_none(), finding.noting(path, offered));
    }
}

fn symbols(process: &Process, list: &mut Checklist) {
    if process.missing.iter().any(|missing| process.files[missing.needed_by].plug_in.is_none()) {
        return;
    }
    let linked = || process.files.iter().filter(|file| file.plug_in.is_none());
    let mut defined: HashMap<&str, Vec<Option<&String>>> = HashMap::new();
    for export in linked().flat_map(|file| &file.elf.links.exports) {
        defined.entry(&export.name).or_default().push(export.version.as_ref());
    }
    let is_met = |import: &Import| {
        let mut offered = defined.get(&*import.name).into_iter().flatten();
        offered.any(|offered| {
            offered.zip(import.version.as_ref()).is_none_or(|(offered, needed)| offered == needed)
        })
    };
    let title = |import: &&Import| match &import.version {
        Some(version) => format!("{}@{version}", demangle(&import.name)),
        None => demangle(&import.name),
    };
    for (index, file) in linked().enumerate() {
        let links = &file.elf.links;
        let lacking: Vec<_> =
            links.imports.iter().filter(|import| !import.is_weak && !is_met(import)).collect();
        if lacking.is_empty() {
            continue;
        }
        let names = some_of(&lacking.iter().map(title).collect::<Vec<_>>());
        let summary = format!("{} needs {names}, which none of the program's libraries defines", file.name);
        // A function is looked up at its first call, which may never come.
        let stops_the_loader = links.binds_now || lacking.iter().any(|import| !import.is_function);
        let confidence = if stops_the_loader { Confidence::High } else { Confidence::Medium };
        let culprit = if index == 0 { "application" } else { &file.name };
        let finding = Finding::new(Cause::AbiMismatch, confidence, summary).blaming(culprit);
        let libraries: Vec<_> = links.needed.iter().filter_map(|name| process.named(name)).collect();
        let found = libraries
            .iter()
            .map(|library| library.elf.path().to_string_lossy())
            .collect::<Vec<_>>()
            .join(", ");
        list.fail_if(
            stops_the_loader || index == 0,
            finding.noting(file.elf.path().display(), format!("it would load {found}")),
        );
    }
}

fn two_mpis(process: &Process, first: &Implementation, second: &Implementation) -> Finding {
    let summary = format!("{} loads two MPIs: {} and {}", process.main().name, first.title(), second.title());
    let confidence = if first.kind == second.kind { Confidence::Medium } else { Confidence::High };
    let finding = Finding::new(Cause::AbiMismatch, confidence, summary).blaming(&second.file.name);
    [first, second].iter().fold(finding, |finding, mpi| {
        finding.noting(mpi.file.elf.path().display(), process.chain_to(mpi.index))
    })
}
