//! What a process's environment says about its place in a job, and which variables a record may keep.

use std::collections::BTreeMap;

use crate::Process;

pub type Environment = BTreeMap<String, String>;

struct Launcher {
    name: &'static str,
    /// Set by this launcher alone.
    sign: &'static str,
    rank: &'static str,
    size: &'static str,
    /// Gives the number of ranks on this host.
    neighbours: &'static str,
}

/// An MPI's own launcher comes before the scheduler, whose variables then describe only its daemons.
#[rustfmt::skip]
const LAUNCHERS: &[Launcher] = &[
    Launcher { name: "jsrun", sign: "JSM_NAMESPACE_RANK", rank: "JSM_NAMESPACE_RANK", size: "JSM_NAMESPACE_SIZE", neighbours: "JSM_NAMESPACE_LOCAL_SIZE" },
    Launcher { name: "open-mpi", sign: "OMPI_COMM_WORLD_RANK", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", neighbours: "OMPI_COMM_WORLD_LOCAL_SIZE" },
    Launcher { name: "mpirun_rsh", sign: "MPIRUN_RSH_LAUNCH", rank: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE", neighbours: "MV2_COMM_WORLD_LOCAL_SIZE" },
    Launcher { name: "hydra", sign: "MPI_LOCALRANKID", rank: "PMI_RANK", size: "PMI_SIZE", neighbours: "MPI_LOCALNRANKS" },
    Launcher { name: "hydra", sign: "PMI_PORT", rank: "PMI_ID", size: "PMI_SIZE", neighbours: "MPI_LOCALNRANKS" },
    Launcher { name: "flux", sign: "FLUX_TASK_RANK", rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE", neighbours: "" },
    Launcher { name: "pals", sign: "PALS_RANKID", rank: "PALS_RANKID", size: "PMI_SIZE", neighbours: "PALS_LOCAL_SIZE" },
    Launcher { name: "alps", sign: "ALPS_APP_PE", rank: "ALPS_APP_PE", size: "PMI_SIZE", neighbours: "" },
    // A batch script has SLURM_PROCID too, but is no step.
    Launcher { name: "slurm", sign: "SLURM_STEP_NUM_TASKS", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", neighbours: "" },
    Launcher { name: "pmix", sign: "PMIX_RANK", rank: "PMIX_RANK", size: "PMI_SIZE", neighbours: "" },
    Launcher { name: "pmi", sign: "PMI_RANK", rank: "PMI_RANK", size: "PMI_SIZE", neighbours: "" },
];

/// Fills in the rank, size and launcher, and the job where the variables name it. MPICH's Hydra doesn't.
pub fn identify(environment: &Environment) -> Process {
    let number = |name: &str| environment.get(name)?.parse().ok();
    let launcher =
        LAUNCHERS.iter().find(|known| environment.contains_key(known.sign) && number(known.rank).is_some());
    let given = environment.get("FABTRACE_JOB").filter(|job| !job.is_empty()).cloned();
    Process {
        job: given.or_else(|| job(environment, launcher?.name)),
        rank: launcher.and_then(|launcher| number(launcher.rank)),
        size: launcher.and_then(|launcher| number(launcher.size)),
        hosts: launcher.and_then(|launcher| hosts(launcher, number)),
        launcher: launcher.map(|launcher| launcher.name.to_owned()),
        ..Process::default()
    }
}

/// Where the variables don't tell, each rank is taken to have a host of its own.
fn hosts(launcher: &Launcher, number: impl Fn(&str) -> Option<u32>) -> Option<u32> {
    let given = match launcher.name {
        "slurm" => number("SLURM_STEP_NUM_NODES"),
        "flux" => number("FLUX_JOB_NNODES"),
        _ => None,
    };
    let size = number(launcher.size).or_else(|| number(launcher.rank)?.checked_add(1));
    given.or(size.map(|size| size.div_ceil(number(launcher.neighbours).unwrap_or(1).max(1))))
}

/// Takes the value of a switch such as `FABTRACE_RESCUE`.
pub fn is_on(value: &str) -> bool {
    ["1", "y", "yes", "on", "true"].iter().any(|word| value.trim().eq_ignore_ascii_case(word))
}

/// What launchers start on each node, to start the ranks there.
pub const DAEMONS: [&str; 4] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy"];

/// Whether a program of this name starts processes elsewhere.
pub fn is_launcher(path: &str) -> bool {
    const STARTS: [&str; 6] = ["mpirun", "mpiexec", "orterun", "prterun", "oshrun", "ssh"];
    let name = crate::file_name(path);
    STARTS.iter().any(|start| name.starts_with(start))
        || ["srun", "prun", "prte", "aprun", "jsrun", "flux"].contains(&name)
}

/// The job of a rank that `srun` started, though it now has Hydra's variables: Intel MPI sets those itself.
pub fn slurm_step(environment: &Environment) -> Option<String> {
    job(environment, "slurm").filter(|_| environment.contains_key("MPI_LOCALRANKID"))
}

fn job(environment: &Environment, launcher: &str) -> Option<String> {
    let get = |name: &str| {
        debug_assert!(concerns_a_job(name));
        environment.get(name)
    };
    let id = match launcher {
        // Before version 5 the namespace has only 16 bits that vary; mpirun's address adds more.
        "open-mpi" => digest(get("OMPI_MCA_orte_hnp_uri").or(get("PMIX_NAMESPACE"))?),
        "jsrun" | "pmix" => digest(get("PMIX_NAMESPACE")?),
        "hydra" => digest(get("I_MPI_HYDRA_UUID")?),
        "mpirun_rsh" => digest(get("PMI_PORT").or(get("MPISPAWN_GLOBAL_ID"))?),
        "slurm" => format!("{}.{}", get("SLURM_JOB_ID")?, get("SLURM_STEP_ID")?),
        "flux" => get("FLUX_JOB_ID")?.clone(),
        "pals" => get("PALS_APID")?.clone(),
        "alps" => get("ALPS_APP_ID")?.clone(),
        _ => return None,
    };
    Some(format!("{launcher}-{id}"))
}

/// A short name for a launcher's own id, which may be long or hold an address.
pub fn digest(text: &str) -> String {
    format!("{:012x}", hash(text) >> 16)
}

/// It is FNV-1a, since every build must agree on it.
pub fn hash(text: &str) -> u64 {
    text.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

#[rustfmt::skip]
const KEPT_PREFIXES: &[&str] = &[
    "FABTRACE_", "FI_", "GOMP_", "HCOLL_", "HFI_", "I_MPI_", "KMP_", "MPICH_", "MPIR_CVAR_", "MV2_", "MVP_", "NCCL_",
    "OMPI_COMM_WORLD_", "OMPI_MCA_", "OMP_", "PAMI_", "PMIX_MCA_", "PRTE_MCA_", "PSM2_", "PSM3_", "RDMAV_", "UCC_", "UCX_",
];
#[rustfmt::skip]
const KEPT_NAMES: &[&str] = &[
    "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "GLIBC_TUNABLES", "HIP_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "LD_PRELOAD",
    "LOADEDMODULES", "LSB_JOBID", "MKL_ENABLE_INSTRUCTIONS", "NVHPC_CUDA_HOME", "OMPI_VERSION", "OPENBLAS_CORETYPE",
    "PBS_JOBID", "PMIX_RANK", "PMIX_VERSION", "PMI_RANK", "PMI_SIZE", "ROCM_PATH", "ROCR_VISIBLE_DEVICES", "SLURM_JOB_ID",
    "SLURM_MPI_TYPE", "SLURM_NTASKS", "SLURM_PROCID", "SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS", "TMPDIR",
];
/// Some variables of the kept families hold a job's secret, or the values of other variables.
#[rustfmt::skip]
const REFUSED_WORDS: &[&str] = &[
    "AUTH", "CRED", "ENV_LIST", "KEY", "PASS", "PRECONDITION_TRANSPORTS", "SECRET", "TOKEN", "_URI", "UUID", "I_MPI_INFO_",
];

/// The families of all that [`identify`] reads.
const LAUNCHERS_PREFIXES: &[&str] = &["ALPS_", "FLUX_", "JSM_", "MPI", "PALS_", "PMI", "SLURM_"];

fn is_listed(name: &str) -> bool {
    KEPT_NAMES.contains(&name) || KEPT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether [`identify`] or [`relevant`] may have use for the variable.
pub fn concerns_a_job(name: &str) -> bool {
    is_listed(name) || LAUNCHERS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The variables that bear on a diagnosis. The rest may hold anything, so no record gets them.
pub fn relevant(mut environment: Environment) -> Environment {
    let is_refused = |upper: String| REFUSED_WORDS.iter().any(|word| upper.contains(word));
    environment.retain(|name, _| is_listed(name) && !is_refused(name.to_ascii_uppercase()));
    environment
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(text: &str) -> Environment {
        text.split(' ')
            .filter_map(|pair| pair.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    const SLURM_STEP: &str = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";

    #[test]
    fn the_mpis_launcher_outranks_the_step_that_started_its_daemon() {
        let process =
            identify(&environment(&format!("{SLURM_STEP} OMPI_COMM_WORLD_RANK=9 OMPI_COMM_WORLD_SIZE=16")));
        assert_eq!(
            (process.rank, process.size, process.launcher.as_deref()),
            (Some(9), Some(16), Some("open-mpi"))
        );
    }

    #[test]
    fn a_step_is_a_job_and_a_batch_script_is_no_rank() {
        assert_eq!(identify(&environment(SLURM_STEP)).job.as_deref(), Some("slurm-7.0"));
        assert_eq!(identify(&environment("SLURM_JOB_ID=7 SLURM_PROCID=0")), Process::default());
    }

    #[test]
    fn hosts_are_counted_or_else_not_underrated() {
        for (variables, hosts) in [
            ("MPI_LOCALRANKID=0 MPI_LOCALNRANKS=48 PMI_RANK=3 PMI_SIZE=1000", 21),
            ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=1000 SLURM_STEP_NUM_NODES=8", 8),
            ("PMI_RANK=3 PMI_SIZE=1000", 1000),
            ("ALPS_APP_PE=700", 701),
        ] {
            assert_eq!(identify(&environment(variables)).hosts, Some(hosts), "{variables}");
        }
    }

    #[test]
    fn every_launchers_variables_concern_a_job() {
        for Launcher { name, sign, rank, size, neighbours } in LAUNCHERS {
            assert!(
                [sign, rank, size, neighbours]
                    .iter()
                    .all(|variable| variable.is_empty() || concerns_a_job(variable)),
                "{name}"
            );
            assert_eq!(job(&Environment::new(), name), None);
        }
        assert!(!concerns_a_job("HOME"));
    }

    #[test]
    fn secrets_stay_out_even_under_a_kept_prefix() {
        let kept = relevant(environment(
            "UCX_TLS=rc HOME=/h FI_OPX_UUID=1 OMPI_MCA_mca_base_env_list=A UCX_AUTH_TOKEN=x",
        ));
        assert_eq!(kept, environment("UCX_TLS=rc"));
    }
}
