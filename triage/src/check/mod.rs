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
mod traps;
mod x86_64;

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::Path;
use std::{env, fs};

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
use crate::finding::{Confidence, Diagnosis, Finding, Status, Topic};

const LIBFABRIC: &str = "libfabric.so.1";

pub struct Request<'a> {
    pub program: Option<&'a Path>,
    pub cpu: Option<&'a Path>,
    pub compiler: Option<&'a OsStr>,
}

/// `progress` counts the bytes of the files whose code has been read.
pub fn check(request: &Request, progress: &ProgressBar) -> Result<Diagnosis> {
    let cpu = request.cpu.map_or_else(|| Ok(Cpu::here()), Cpu::given)?;
    let compiler = request.compiler.map(compiler::words).transpose()?;
    let program = request.program.map(open).transpose()?.map(|elf| Process::load(elf, &cpu));
    // Without a program, the node's own libfabric is what every job would load.
    let fabric = program.is_none().then(|| Process::load_library(LIBFABRIC, &cpu)).flatten();
    let process = program.as_ref().or(fabric.as_ref());
    let mpis = program.as_ref().map(mpi::implementations).unwrap_or_default();
    let variables =
        env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
    let place = launch::identify(&variables.collect());
    let setup = Setup {
        mpi: mpis.first().and_then(|mpi| mpi.kind),
        launcher: place.launcher.as_deref().and_then(Launcher::from_name),
        gpu: program.as_ref().and_then(|program| gpu::runtime(program, mpis.first())),
        ..Setup::default()
    };

    let (mut lists, mut files) = (Vec::new(), Vec::new());
    lists.extend(program.as_ref().map(|program| linking::check(program, &mpis)));
    if let Some(process) = process {
        progress.set_length(process.files.iter().map(|file| file.elf.file.bytes().len() as u64).sum());
        let list;
        (list, files) = instructions::check(process, &cpu, progress);
        lists.push(list);
    }
    let runnable = program.as_ref().filter(|program| program.main().elf.is_program());
    lists.extend(runnable.map(traps::check));
    if let (Some(program), Some(mpi)) = (runnable, mpis.first()) {
        lists.extend(setup.gpu.map(|gpu| gpu::awareness(program, mpi, gpu)));
        lists.extend(cpu.is_here.then(|| launcher::check(program, mpi, setup.launcher)));
    }
    lists.push(gpu::toolkit(compiler.as_deref()));
    progress.set_message("the compiler and the node");
    lists.extend(compiler.as_deref().map(compiler::check).transpose()?);

    let mut scope = Checklist::new(Topic::Node);
    if !cpu.is_here {
        scope.skip("--cpu names another machine, so this one's limits, devices and launcher were left out");
    } else {
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        match (place.rank, &place.launcher) {
            (Some(rank), Some(launcher)) => scope
                .pass(format!("checked inside the job: rank {rank} on {}, under {launcher}", host.trim())),
            _ => {
                scope.pass(format!("checked on {}, outside any job: a rank's limits may differ", host.trim()))
            }
        }
    }
    lists.push(scope);
    if cpu.is_here {
        let uses_fabric = |program: &Process| {
            program.files.iter().any(|file| Owner::of_module(&file.name) == Owner::Communication)
        };
        let communicates =
            program.is_none() || runnable.is_some_and(uses_fabric) || runnable.is_some() && !mpis.is_empty();
        lists.extend(node::check(program.as_ref(), setup.mpi, communicates));
        // A library that was given may be libfabric or a provider, and is not to be run.
        lists.extend(runnable.or(fabric.as_ref()).map(node::providers::check));
    }
    let mut diagnosis = conclude(lists, &setup, place.rank);
    diagnosis.files = files;
    Ok(diagnosis)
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
        for remedy in causes::remedies(&finding, setup) {
            let is_known = |known: &crate::finding::Remedy| {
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
