//! Remedies that several causes share.

use crate::evidence::{Device, Launcher, Mpi, Setup, System};
use crate::finding::{Finding, Remedy};

/// A word that a shell takes as it stands, whatever a log put into it.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+,:=@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// A command that takes the program as its last argument, if the program's path is known.
pub fn on_program(remedy: Remedy, command: &str, setup: &Setup) -> Remedy {
    match setup.executable.as_deref().filter(|path| path.starts_with('/') || path.starts_with("./")) {
        Some(path) => remedy.run(format!("{command} {}", shell_word(path))),
        None => remedy,
    }
}

/// A command line that runs `command` where the ranks run, under their limits.
pub fn as_rank(command: &str, setup: &Setup) -> String {
    let launch = match setup.launcher {
        Some(Launcher::Srun) => "srun -n 1",
        Some(Launcher::Jsrun) => "jsrun -n 1",
        Some(Launcher::Flux) => "flux run -n 1",
        Some(Launcher::Mpirun) => "mpirun -n 1",
        Some(Launcher::Hydra | Launcher::Pals) | None => "mpiexec -n 1",
    };
    format!("{launch} {command}")
}

/// The command that lists a program's libraries.
pub fn library_lister(setup: &Setup) -> &'static str {
    if setup.system == Some(System::MacOs) { "otool -L" } else { "ldd" }
}

pub fn blames(finding: &Finding, names: &[&str]) -> bool {
    finding.culprit.as_deref().is_some_and(|culprit| names.iter().any(|name| culprit.contains(name)))
}

/// Settings that take MPI over shared memory and TCP, around UCX, PSM and verbs.
pub fn plain_transport(text: &str, setup: &Setup) -> Remedy {
    let remedy = Remedy::new(text);
    let remedy = if setup.uses_nccl { remedy.set("NCCL_NET", "Socket") } else { remedy };
    match setup.mpi {
        Some(Mpi::OpenMpi | Mpi::Spectrum) => remedy
            .set("OMPI_MCA_pml", "ob1")
            .set("OMPI_MCA_btl", "^ofi,openib,uct,usnic")
            .set("OMPI_MCA_osc", "^ucx"),
        Some(Mpi::Intel) => remedy.set("I_MPI_FABRICS", "shm:ofi").set("FI_PROVIDER", "tcp"),
        // MVAPICH2 has one channel, which is chosen when it is built. Later releases are MPICH's ch4.
        Some(Mpi::Mvapich) => Remedy {
            text: format!("{text} Before MVAPICH 3, that takes a build for `ch3:nemesis:tcp`."),
            ..remedy
        }
        .set("FI_PROVIDER", "tcp")
        .set("UCX_TLS", "tcp,self,sm"),
        Some(Mpi::Mpich) | None if setup.device == Some(Device::Ch3) => {
            remedy.set("MPIR_CVAR_NEMESIS_NETMOD", "tcp").set("MPIR_CVAR_NOLOCAL", "1")
        }
        _ => remedy.set("FI_PROVIDER", "tcp").set("UCX_TLS", "tcp,self,sm"),
    }
}

pub fn rerun_under_fabtrace() -> Remedy {
    Remedy::new(
        "Run the job again with `fabtrace run --` in front of its launch line. That records the faulting \
         instruction, the stack and the last calls of each rank.",
    )
}

/// Open MPI's `mpirun` hands other nodes only its own variables, and its options win over those.
pub fn fit_to_mpirun(remedy: &mut Remedy, setup: &Setup) {
    let is_forwarded = |name: &str| {
        ["OMPI_", "PMIX_", "PRTE_"].iter().any(|own| name.starts_with(own))
            || setup.is_under_run && name.starts_with("FABTRACE_")
    };
    let flags: Vec<_> =
        remedy.env.keys().filter(|name| !is_forwarded(name)).map(|name| format!("-x {name}")).collect();
    if setup.launcher == Some(Launcher::Mpirun) && !flags.is_empty() {
        remedy.text = format!("{} Across nodes, add `{}` to mpirun.", remedy.text, flags.join(" "));
    }
    let parameters = remedy.env.keys().chain(&remedy.unset).filter_map(|name| name.strip_prefix("OMPI_MCA_"));
    let overridden =
        parameters.filter(|name| setup.mca_options.iter().flatten().any(|option| option == name));
    let options: Vec<_> = overridden.map(|name| format!("`--mca {name}`")).collect();
    if !options.is_empty() {
        remedy.text = format!("{} Take {} off the launch line too.", remedy.text, options.join(" and "));
    }
}

/// What the job had ruled out stays so, since it may be the cure for another fault.
pub fn keep_exclusions(remedy: &mut Remedy, setup: &Setup) {
    /// What remedies fall back on.
    const NEEDED: [&str; 3] = ["tcp", "self", "pt2pt"];
    let is_name =
        |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    for (name, value) in remedy.env.iter_mut().filter(|(_, value)| value.starts_with('^')) {
        let listed = setup.exclusions.get(name).into_iter().flat_map(|list| list.split(','));
        for excluded in listed.filter(is_name) {
            if !value[1..].split(',').chain(NEEDED).any(|known| known == excluded) {
                *value = format!("{value},{excluded}");
            }
        }
    }
}

/// Whether a message's own remedy makes a general one needless.
pub fn says_the_same(own: &Remedy, general: &Remedy) -> bool {
    let sets_the_same = general.env.keys().any(|name| own.env.contains_key(name) || own.text.contains(name));
    let names_the_same =
        general.text.split('`').skip(1).step_by(2).any(|code| own.text.contains(&format!("`{code}`")));
    let opens_alike = own.text.split(' ').take(4).eq(general.text.split(' ').take(4));
    sets_the_same
        || opens_alike
        || names_the_same
        || general.command.as_ref().is_some_and(|command| own.text.contains(command))
}
