//! Whether the CPU has the instructions that each file needs.

mod callers;

use indicatif::ProgressBar;

use self::callers::Analysis;
use super::checklist::{Checklist, Particulars, some_of};
use super::loader::{Loaded, Process};
use super::releases;
use super::x86_64::{Cpu, Extensions, Site};
use crate::cause::Cause;
use crate::finding::{Confidence, FileNeeds, Finding, Remedy, Topic};
use crate::symbols::demangle;

pub fn check(process: &Process, cpu: &Cpu, progress: &ProgressBar) -> (Checklist, Vec<FileNeeds>) {
    progress.set_length(process.files.iter().map(|file| file.elf.file.bytes().len() as u64).sum());
    let analyses = callers::analyse(process, cpu.extensions, progress);
    let mut list = Checklist::new(Topic::Instructions);
    let mut satisfied: Vec<(Extensions, Vec<&str>)> = Vec::new();
    for (index, (file, analysis)) in process.files.iter().zip(&analyses).enumerate() {
        let Analysis { needs, needed_if_used } = analysis;
        let (lacking, doubtful) = (needs.needed - cpu.extensions, needs.possible - cpu.extensions);
        let site = |wanted: Extensions| needs.sites.iter().find(|site| site.extension.meets(wanted));
        let release = releases::of(file);
        let known = release.iter().flat_map(|release| release.defects()).find_map(|defect| {
            let extension = Extensions::named(defect.needs_isa.as_deref());
            extension.meets(needs.called & doubtful | lacking).then_some((defect, extension))
        });
        if !lacking.is_empty() || known.is_some() {
            let lacking = lacking | known.map(|(_, extension)| extension).unwrap_or_default();
            let mut finding = mismatch(process, index, analysis, lacking, cpu);
            if let Some((defect, _)) = known {
                finding = finding
                    .noting(file.elf.path().display(), &defect.says)
                    .advising(Remedy::new(&defect.remedy));
            }
            list.fail_if(can_load(process, file), finding);
        } else if let Some(site) = site(doubtful) {
            let why = if needed_if_used.meets(doubtful) {
                "it is built for that, but runs only if its transport is selected".to_owned()
            } else {
                format!("no test of the CPU was found on the way to {}", place(site))
            };
            let name = &file.name;
            list.doubt(
                Cause::IsaMismatch,
                format!("{name} may need {doubtful}, which {} lacks: {why}", cpu.name),
            );
        } else if !needs.needed.is_empty() {
            match satisfied.iter_mut().find(|(needed, _)| *needed == needs.needed) {
                Some((_, names)) => names.push(&file.name),
                None => satisfied.push((needs.needed, vec![&file.name])),
            }
        }
    }
    if list.findings.is_empty() {
        let count = process.files.len();
        let files = if count == 1 { "the file is".to_owned() } else { format!("the {count} files are") };
        list.pass(format!("{} has every extension that {files} known to need", cpu.name));
    }
    for (needed, names) in satisfied {
        list.pass(format!("{needed}: needed by {}", some_of(&names)));
    }
    (list, process.files.iter().zip(&analyses).map(|(file, analysis)| summary(file, analysis)).collect())
}

/// A plug-in that lacks a library never gets to run.
fn can_load(process: &Process, file: &Loaded) -> bool {
    file.plug_in.is_none()
        || process.missing.iter().all(|missing| process.files[missing.needed_by].plug_in != file.plug_in)
}

fn mismatch(process: &Process, index: usize, analysis: &Analysis, lacking: Extensions, cpu: &Cpu) -> Finding {
    let (file, needs) = (&process.files[index], &analysis.needs);
    let is_sure = needs.at_startup.meets(lacking)
        || file.plug_in.is_none() && (needs.is_built_for_avx || !needs.declarations.is_empty());
    let confidence = if is_sure { Confidence::High } else { Confidence::Medium };
    let summary =
        format!("{} needs {}, which {} lacks", file.name, lacking.to_string().to_uppercase(), cpu.name);
    let culprit = if file.elf.is_program() { "application" } else { &file.name };
    let mut finding = Finding::new(Cause::IsaMismatch, confidence, summary).blaming(culprit);
    finding.facts.missing_isa = lacking.names().map(str::to_owned).collect();
    let source = file.elf.path().display();
    for site in needs.sites.iter().filter(|site| site.extension.meets(lacking)) {
        if finding.facts.instruction.is_none() {
            finding.facts.instruction = Some(site.instruction.mnemonic().to_owned());
            finding.facts.function = site.path.last().cloned().flatten().as_deref().map(demangle);
        }
        finding = finding.noting(&source, format!("{}: {}", site.extension, place(site)));
    }
    for declaration in &needs.declarations {
        finding = finding.noting(&source, &declaration.text);
    }
    if index > 0 { finding.noting(&source, process.chain_to(index)) } else { finding }
}

/// ``` `vpxor xmm0, xmm0, xmm0` at 0x47442 in open_port, reached from psm2_init ```
fn place(site: &Site) -> String {
    let mut text = format!("`{}` at {:#x}", site.instruction.text, site.address);
    if let Some((function, callers)) = site.path.split_last() {
        text.extend(function.iter().map(|name| format!(" in {}", demangle(name))));
        text.extend(
            callers.iter().flatten().take(1).map(|name| format!(", reached from {}", demangle(name))),
        );
    }
    text
}

fn summary(file: &Loaded, Analysis { needs, .. }: &Analysis) -> FileNeeds {
    let names = |extensions: Extensions| extensions.names().collect();
    FileNeeds {
        path: file.elf.path().to_string_lossy().into_owned(),
        plug_in: file.plug_in.is_some(),
        needs: names(needs.needed),
        may_need: names(needs.possible),
        optional: names(needs.chosen),
    }
}
