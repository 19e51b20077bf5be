//! Whether the launcher belongs to the program's MPI.

use std::fs;
use std::path::{Path, PathBuf};

use super::checklist::{Checklist, Particulars};
use super::environment::{on_path, variable};
use super::loader::Process;
use super::mpi::{Implementation, is_open_mpi_family};
use crate::cause::Cause;
use crate::causes::shell_word;
use crate::evidence::{Launcher, Mpi};
use crate::finding::{Confidence, Finding, Remedy, Topic};
use crate::symbols::map_regular_file;

/// `running` is the launcher that started this process, if one did.
pub fn check(process: &Process, mpi: &Implementation, running: Option<Launcher>) -> Checklist {
    let mut list = Checklist::new(Topic::Launcher);
    let Some(kind) = mpi.kind else { return list };
    let expected = if is_open_mpi_family(kind) { Launcher::Mpirun } else { Launcher::Hydra };
    // MPICH can be built to speak PMIx, as Open MPI's launcher does.
    let may_adapt = expected == Launcher::Hydra && process.library("libpmix").is_some() && kind != Mpi::Intel;
    let mismatch = |what: &str, launcher, confidence| {
        let (program, owner) = (&process.main().name, owner(launcher));
        let summary = format!("{program} is built with {}, but {what} is {owner}", mpi.title());
        let finding = Finding::new(Cause::LauncherMismatch, confidence, summary);
        let finding = finding.noting(mpi.file.elf.path().display(), process.chain_to(mpi.index));
        own_launcher(mpi, expected).into_iter().fold(finding, |finding, path| {
            let command = [&path, process.main().elf.path()]
                .map(|path| shell_word(&path.to_string_lossy()))
                .join(" -n 2 ");
            finding.advising(Remedy::new("Start it with its own MPI's launcher.").run(command))
        })
    };
    match running {
        Some(launcher) if launcher == expected => {
            list.pass(format!("this job's launcher fits {}", mpi.title()))
        }
        Some(launcher @ (Launcher::Mpirun | Launcher::Hydra)) => {
            let command = if launcher == Launcher::Mpirun { "mpirun" } else { "mpiexec" };
            list.fail_if(
                !may_adapt,
                mismatch("this job's launcher", launcher, Confidence::High).blaming(command),
            );
        }
        Some(Launcher::Srun)
            if !["PMI_FD", "PMIX_RANK", "PMI_RANK"].iter().any(|name| variable(name).is_some()) =>
        {
            let text = "srun started this step without PMI or PMIx. Unless the MPI uses Slurm's own library, every \
                        process will be rank 0: see `srun --mpi=list`";
            list.doubt(Cause::LauncherMismatch, text);
        }
        Some(_) => {}
        None => {
            let found: Vec<_> = ["mpirun", "mpiexec"]
                .iter()
                .filter_map(on_path)
                .filter_map(|path| Some((kind_of(&path)?, path)))
                .collect();
            match found.iter().find(|(launcher, _)| *launcher != expected).or(found.first()) {
                None => list.skip("no known mpirun or mpiexec is on PATH"),
                Some((launcher, path)) if *launcher != expected => {
                    let what = format!("{} on PATH", path.display());
                    let culprit = path.file_name().unwrap_or_default().to_string_lossy();
                    list.fail_if(!may_adapt, mismatch(&what, *launcher, Confidence::Medium).blaming(culprit));
                }
                Some((_, path)) if is_installed_with(path, mpi) => {
                    list.pass(format!("{} belongs to {}", path.display(), mpi.title()))
                }
                Some((_, path)) => {
                    let library = mpi.file.elf.path().display();
                    list.doubt(
                        Cause::LauncherMismatch,
                        format!("{} on PATH is from another installation than {library}", path.display()),
                    );
                }
            }
        }
    }
    list
}

fn owner(launcher: Launcher) -> &'static str {
    if launcher == Launcher::Mpirun { "Open MPI's" } else { "Hydra, the launcher of MPICH and Intel MPI" }
}

/// Tells by the name that links lead to, or else by the variables that the program or script names.
fn kind_of(path: &Path) -> Option<Launcher> {
    let real = fs::canonicalize(path).ok()?;
    let name = real.file_name()?.to_string_lossy();
    if name.contains("hydra") {
        return Some(Launcher::Hydra);
    }
    if name.starts_with("orterun") || name.starts_with("prte") {
        return Some(Launcher::Mpirun);
    }
    let bytes = map_regular_file(&real).ok()?;
    let holds =
        |words: &[&str]| words.iter().any(|word| memchr::memmem::find(&bytes, word.as_bytes()).is_some());
    match (holds(&["mpiexec.hydra", "HYDRA_", "I_MPI_"]), holds(&["OMPI_", "libopen-rte"])) {
        (true, false) => Some(Launcher::Hydra),
        (false, true) => Some(Launcher::Mpirun),
        _ => None,
    }
}

fn is_installed_with(launcher: &Path, mpi: &Implementation) -> bool {
    let real = fs::canonicalize(launcher).unwrap_or_default();
    mpi.index == 0
        || real.ancestors().nth(2).is_some_and(|prefix| mpi.file.elf.real_folder().starts_with(prefix))
}

/// The launcher beside the MPI's library. Debian adds the MPI's name to each.
fn own_launcher(mpi: &Implementation, expected: Launcher) -> Option<PathBuf> {
    let home = mpi.file.elf.real_folder();
    let names = ["mpiexec", "mpiexec.openmpi", "mpiexec.mpich"];
    let mut candidates =
        home.ancestors().skip(1).take(2).flat_map(|prefix| names.map(|name| prefix.join("bin").join(name)));
    candidates.find(|path| kind_of(path) == Some(expected))
}
