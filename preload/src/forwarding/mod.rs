//! Runs in a launcher, and makes it hand the library and its variables to the ranks on other nodes.
//!
//! Hydra and `srun` pass on the whole environment unless an option says otherwise. Open MPI passes on only what
//! it is told to. Whatever the user has told a launcher stays in force.

mod arguments;
mod daemons;

use std::fs;

use fabtrace_record::file_name;

pub use self::arguments::remember;
pub use self::daemons::{EXECVE, EXECVP};
use crate::environment::{self, set};
use crate::{modules, process, tracing};

const PRELOAD: &str = "LD_PRELOAD";

/// Call it just before `main`.
pub fn arrange() {
    // The name is cheap to ask for. The file behind it tells which launcher it is.
    if process::starts_ranks() {
        tracing::unseen(|| {
            let (library, _) = modules::place_of(arrange as *const _)?;
            let names: Vec<_> = environment::names()
                .filter(|&name| {
                    name.starts_with("FABTRACE_") || name == PRELOAD && environment::get(name).is_some()
                })
                .map(str::to_owned)
                .collect();
            daemons::give(names.iter().filter_map(|name| {
                let value = variable(name)?;
                // A daemon starts in another directory, and with other library paths.
                Some((
                    name.clone(),
                    if name == PRELOAD { with_absolute_library(&value, &library) } else { value },
                ))
            }));
            if process::is_launchers_daemon() { None } else { instruct_launcher(&names, &library) }
        });
    }
}

fn instruct_launcher(names: &[String], library: &str) -> Option<()> {
    match fs::read_link("/proc/self/exe").ok()?.file_name()?.to_str()? {
        "orterun" => {}
        "prte" | "prterun" => open_mpi_5(names),
        "srun" => slurm(names, library),
        name if name.starts_with("mpiexec") => hydra(names, library),
        _ => return None,
    }
    // A value that the user sets for the ranks replaces the one that we pass on.
    arguments::rewrite(|before, argument| {
        sets_preload(before, argument).then(|| with_library(argument, library))
    });
    Some(())
}

fn sets_preload(before: [&str; 2], argument: &str) -> bool {
    ["-x", "--x", "-genv", "-env"].contains(&before[1]) && argument.starts_with("LD_PRELOAD=")
}

fn with_library(list: &str, library: &str) -> String {
    let has_it = list.split([':', ' ', '=']).any(|entry| file_name(entry) == file_name(library));
    if has_it { list.to_owned() } else { format!("{list}:{library}") }
}

fn with_absolute_library(list: &str, library: &str) -> String {
    let absolute = std::path::absolute(library).map_or(library.to_owned(), |path| path.display().to_string());
    let entries = list.split([':', ' ']).filter(|entry| !entry.is_empty());
    entries
        .map(|entry| if file_name(entry) == file_name(library) { &absolute } else { entry })
        .collect::<Vec<_>>()
        .join(":")
}

fn variable(name: &str) -> Option<String> {
    environment::get(name).map(|value| String::from_utf8_lossy(value).into_owned())
}

/// Open MPI 4 has no such list: it refuses `-x` and `mca_base_env_list` together, and the user may have either.
fn open_mpi_5(names: &[String]) {
    const PATTERNS: &str = "PMIX_MCA_pmdl_ompi_include_envars";
    let mut names = names.to_vec();
    // In 5.0.7 a variable on this list overrides the user's `-x`.
    if arguments::any(sets_preload) {
        names.retain(|name| name != PRELOAD);
    }
    set(
        PATTERNS,
        &format!("{},{}", variable(PATTERNS).as_deref().unwrap_or("OMPI_*,OPAL_*"), names.join(",")),
    );
}

fn hydra(names: &[String], library: &str) {
    let names = names.join(",");
    arguments::rewrite(|before, argument| match (before, argument) {
        ([_, "-genvlist" | "-envlist"], _) => Some(format!("{argument},{names}")),
        (["-genv" | "-env", PRELOAD], _) => Some(with_library(argument, library)),
        (_, "-genvnone" | "-envnone") => Some(format!("{}list={names}", argument.trim_end_matches("none"))),
        _ => None,
    });
}

/// `--export` takes `ALL`, `NONE`, or a list of names and of `NAME=value`.
fn slurm(names: &[String], library: &str) {
    let widened = |list: &str| {
        let preloads = |item: &str| {
            if item.starts_with("LD_PRELOAD=") { with_library(item, library) } else { item.to_owned() }
        };
        let mut items: Vec<_> =
            list.split(',').filter(|item| !item.eq_ignore_ascii_case("NONE")).map(preloads).collect();
        if !items.iter().any(|item| item.eq_ignore_ascii_case("ALL")) {
            let is_listed = |name: &&String| list.split(',').any(|item| item.split('=').next() == Some(name));
            items.extend(names.iter().filter(|name| !is_listed(name)).cloned());
        }
        items.join(",")
    };
    for default in ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"] {
        variable(default).inspect(|list| set(default, &widened(list)));
    }
    arguments::rewrite(|before, argument| match argument.strip_prefix("--export=") {
        Some(list) => Some(format!("--export={}", widened(list))),
        None => (before[1] == "--export").then(|| widened(argument)),
    });
}
