//! Finds what will fail before the job is queued, from the files and the node alone. It never runs the program.

mod checklist;
mod child;
mod compiler;
mod elf;
mod environment;
mod gpu;
mod instructions;
mod launcher;
mod linking;
mod loader;
mod mpi;
mod node;
mod releases;
mod selection;
mod traps;
mod x86_64;

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, anyhow};
use fabtrace_record::launch;
use fabtrace_record::owner::Owner;
use indicatif::ProgressBar;

use self::checklist::Checklist;
use self::elf::Elf;
use self::loader::Process;
pub use self::node::Probe;
use self::x86_64::Cpu;
use crate::cause::Cause;
use crate::causes;
use crate::evidence::{Launcher, Setup};
use crate::finding::{Confidence, Diagnosis, Finding, Remedy, Status};

const LIBFABRIC: &str = "libfabric.so.1";

pub struct Request<'a> {
    pub program: Option<&'a Path>,
    pub cpu: Option<&'a Path>,
    pub compiler: Option<&'a OsStr>,
    /// Whether to leave out all that the program would load.
    pub no_deps: bool,
}

/// `progress` counts the bytes of the files whose code has been read.
pub fn check(request: &Request, progress: &ProgressBar) -> Result<Diagnosis> {
    let cpu = request.cpu.map_or_else(|| Ok(Cpu::here()), Cpu::given)?;
    let compiler = request.compiler.map(compiler::words).transpose()?;
    let load = |elf| if request.no_deps { Process::of_one(elf, &cpu) } else { Process::load(elf, &cpu) };
    let program = request.program.map(open).transpose()?.map(load);
    // Without a program, the node's own libfabric is what every job would load.
    let fabric = program.is_none().then(|| Process::load_library(LIBFABRIC, &cpu)).flatten();
    let linked = program.as_ref().filter(|_| !request.no_deps);
    let runnable = linked.filter(|program| program.main().elf.is_program());
    let mpis = linked.map(mpi::implementations).unwrap_or_default();
    let place = launch::identify(&crate::launch::environment::all());
    let setup = Setup {
        mpi: mpis.first().and_then(|mpi| mpi.kind),
        launcher: place.launcher.as_deref().and_then(Launcher::from_name),
        gpu: linked.and_then(|program| gpu::runtime(program, mpis.first())),
        ..Setup::default()
    };

    let mut lists = Vec::from_iter(linked.map(|program| linking::check(program, &mpis)));
    let code =
        program.as_ref().or(fabric.as_ref()).map(|process| instructions::check(process, &cpu, progress));
    let (instructions, files) = code.unzip();
    lists.extend(instructions);
    lists.extend(runnable.map(|program| traps::check(program, mpis.first())));
    if let (Some(program), Some(mpi)) = (runnable, mpis.first()) {
        lists.extend(setup.gpu.map(|gpu| gpu::awareness(program, mpi, gpu)));
        lists.extend(cpu.is_here.then(|| launcher::check(program, mpi, setup.launcher)));
    }
    progress.set_message("the compiler and the node");
    lists.push(gpu::toolkit(compiler.as_deref()));
    lists.extend(compiler.as_deref().map(compiler::check).transpose()?);
    lists.push(node::scope(&cpu, &place));
    if cpu.is_here {
        let communicates =
            program.is_none() || runnable.is_some_and(|program| !mpis.is_empty() || uses_fabric(program));
        lists.extend(node::check(program.as_ref(), setup.mpi, communicates));
        // A library that was given may be libfabric or a provider, and is not to be run.
        lists.extend(
            runnable.or(fabric.as_ref()).map(|process| node::providers::check(process, mpis.first())),
        );
    }
    let mut diagnosis = conclude(lists, &setup, place.rank);
    diagnosis.files = files.unwrap_or_default();
    Ok(diagnosis)
}

fn uses_fabric(program: &Process) -> bool {
    program.files.iter().any(|file| Owner::of_module(&file.name) == Owner::Communication)
}

/// A bare name is a file here, or else a command on PATH.
fn open(program: &Path) -> Result<Elf> {
    let on_path = (!program.exists()).then(|| environment::on_path(program)).flatten();
    let path = on_path.as_deref().unwrap_or(program);
    Elf::open(path).map_err(|reason| anyhow!("{} {reason}", path.display()))
}

/// The surest failure is the verdict; of equally sure ones, the one that a job would meet first.
fn conclude(lists: Vec<Checklist>, setup: &Setup, rank: Option<u32>) -> Diagnosis {
    let (mut checks, mut findings) = (Vec::new(), Vec::<Finding>::new());
    for list in lists {
        checks.extend(list.checks);
        findings.extend(list.findings);
    }
    findings.sort_by_key(|finding| Reverse(finding.confidence));
    let mut distinct: Vec<Finding> = Vec::new();
    for mut finding in findings {
        // A provider's crash and the reading of its code may tell of the same fault.
        let is_same = |known: &&mut Finding| {
            known.cause == Cause::IsaMismatch
                && (known.cause, &known.culprit) == (finding.cause, &finding.culprit)
        };
        if let Some(known) = distinct.iter_mut().find(is_same) {
            known.evidence.append(&mut finding.evidence);
            continue;
        }
        let remedies = causes::remedies(&finding, setup);
        finding.remedies.clear();
        for remedy in remedies {
            let is_known = |known: &Remedy| {
                !remedy.env.is_empty() && known.env == remedy.env
                    || !remedy.unset.is_empty() && known.unset == remedy.unset
            };
            if !remedy.text.contains("fabtrace check") && !finding.remedies.iter().any(is_known) {
                finding.remedies.push(remedy);
            }
        }
        finding.ranks.extend(rank);
        distinct.push(finding);
    }
    let doubts = checks.iter().filter(|check| check.status == Status::MayFail).count();
    let clean = || match doubts {
        0 => Finding::new(Cause::NoFailure, Confidence::High, "nothing was found that will fail"),
        _ => Finding::new(
            Cause::NoFailure,
            Confidence::Medium,
            format!("nothing was found that will fail, but {doubts} of the checks left a doubt"),
        ),
    };
    let mut findings = distinct.into_iter();
    let mut diagnosis = Diagnosis::new(findings.next().unwrap_or_else(clean), findings.collect());
    diagnosis.checks = checks;
    diagnosis
}
