//! Whose code a frame is, and which frame answers for a fault.

use crate::{Frame, Record, file_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// The program, and any library of its own choosing that is none of the below.
    Application,
    /// MPI, its plug-ins, and the transports and start-up libraries beneath it.
    Communication,
    /// A GPU's driver or runtime.
    Gpu,
    /// The C library, a language's runtime, or fabtrace's hooks: they only do what their caller asked.
    Runtime,
}

/// Library names without `lib`, up to the first `.`. A trailing `*` stands for any ending.
const COMMUNICATION_LIBRARIES: &[&str] = &[
    "mpi",
    "mpi_*",
    "mpich*",
    "mpifort*",
    "mpicxx",
    "mpigf",
    "mpigi",
    "mpigc*",
    "mpiprofilesupport",
    "mpl",
    "mpt",
    "xmpi",
    "mvapich*",
    "open-pal*",
    "open-rte*",
    "open_mpi*",
    "opal*",
    "ompi*",
    "mca_*",
    "oshmem",
    "sma",
    "prrte",
    "pmi",
    "pmi2",
    "pmix*",
    "pals",
    "hwloc*",
    "event_core*",
    "event_pthreads*",
    "fabric*",
    "fabtrace_fi",
    "ucp",
    "ucs",
    "ucs_*",
    "uct",
    "uct_*",
    "ucm",
    "ucm_*",
    "ucc",
    "ucc_*",
    "hcoll",
    "ocoms",
    "sharp_coll*",
    "mxm",
    "psm2",
    "psm3*",
    "psm_infinipath",
    "infinipath",
    "ibverbs",
    "ibumad",
    "rdmacm",
    "mlx4",
    "mlx5",
    "efa",
    "cxi",
    "ugni",
    "xpmem",
    "pami*",
    "collectives",
    "dapl*",
    "dat2",
    "portals",
    "gasnet*",
    "nccl*",
    "rccl*",
    "nvshmem*",
    "gdrapi",
];
const LAUNCHERS: &[&str] = &[
    "mpirun",
    "mpiexec",
    "mpiexec.hydra",
    "hydra_pmi_proxy",
    "orterun",
    "orted",
    "prterun",
    "prte",
    "prted",
];
const GPU_LIBRARIES: &[&str] =
    &["cuda", "cudart*", "nvidia-*", "amdhip64*", "hsa-runtime*", "hsakmt", "ze_loader", "ze_intel_gpu"];
const RUNTIME_LIBRARIES: &[&str] = &[
    "c",
    "c-*",
    "m",
    "m-*",
    "mvec*",
    "pthread*",
    "dl",
    "dl-*",
    "rt",
    "rt-*",
    "gcc_s*",
    "stdc++*",
    "c++",
    "c++abi",
    "gfortran*",
    "quadmath*",
    "atomic",
    "ifcore*",
    "ifport",
    "imf",
    "svml",
    "intlc",
    "irc",
    "nvf",
    "nvc",
    "nvcpumath*",
    "pgf90*",
    "pgc",
    "pgmath",
    "flang*",
    "gomp*",
    "iomp5",
    "omp",
    "nvomp",
    "system*",
    "asan",
    "ubsan",
    "tsan",
    "fabtrace",
];
/// For code that is linked statically, or whose module a log doesn't give.
const COMMUNICATION_FUNCTIONS: &[&str] = &[
    "MPI_", "PMPI_", "MPIR_", "MPID", "MPII_", "MPIC_", "MPL_", "ompi_", "opal_", "orte_", "mca_", "pmix_",
    "PMIx_", "hwloc_", "ucp_", "uct_", "ucs_", "ucm_", "ofi_", "psm2_", "psm3_", "psmi_", "psmx", "ibv_",
    "PAMI", "_ZN4PAMI", "pmpi_", "prte_", "fi_", "rxm_", "vrb_", "smr_", "efa_", "cxip_", "ips_", "hfi_",
    "mlx4_", "mlx5_", "mxm_", "hcoll_", "hmca_", "I_MPI_", "NBC_", "ADIO", "nccl", "ucc_", "HYD",
];
/// Folders in the sources of communication libraries.
const COMMUNICATION_SOURCES: &[&str] =
    &["ompi/m", "opal/", "src/mpid/", "src/mpi/", "prov/", "src/uct/", "src/ucp/"];
/// The same, for the C library and the runtimes of languages.
const RUNTIME_FUNCTIONS: &[&str] = &[
    "__GI_",
    "__libc_",
    "__pthread_",
    "__mem",
    "__str",
    "__assert",
    "__cxa_",
    "__cxxabiv1",
    "__gnu_cxx::",
    "__fortify",
    "__intel_",
    "_intel_fast_",
    "__interceptor_",
    "__asan",
    "__libm_",
    "__ieee754",
    "__svml_",
    "__kmp",
    "_gfortran",
    "_int_",
    "_IO_",
    "_dl_",
    "GOMP_",
    "for__",
    "for_alloc",
    "for_dealloc",
    "for_emit",
    "for_write",
    "for_read",
    "malloc_",
    "unlink_chunk",
    "tcache_",
    "std::terminate",
    "operator new",
    "operator delete",
    "memcpy",
    "memmove",
    "memset",
];
const RUNTIME_WORDS: &[&str] =
    &["malloc", "raise", "gsignal", "abort", "pthread_kill", "free", "cfree", "calloc", "realloc", "strlen"];

impl Owner {
    /// Takes a module's name or path. It may be cut short, as Intel Fortran does.
    pub fn of_module(module: &str) -> Self {
        let name = file_name(module);
        let stem = name.split('.').next().unwrap_or(name);
        let library = stem
            .strip_prefix("lib")
            .filter(|_| name.contains(".so") || name.ends_with(".dylib") || name.len() >= 17);
        let among = |patterns: &[&str]| {
            library.is_some_and(|library| {
                patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
                    Some(prefix) => library.starts_with(prefix),
                    None => library == *pattern,
                })
            })
        };
        let is_plug_in = stem.starts_with("mca_") || library.is_some() && stem.ends_with("-fi");
        if is_plug_in
            || LAUNCHERS.contains(&name)
            || stem.contains("-rdmav")
            || among(COMMUNICATION_LIBRARIES)
        {
            Self::Communication
        } else if among(GPU_LIBRARIES) {
            Self::Gpu
        } else if among(RUNTIME_LIBRARIES)
            || ["ld-linux", "ld-2", "linux-vdso", "[vdso]"].iter().any(|start| name.starts_with(start))
        {
            Self::Runtime
        } else {
            Self::Application
        }
    }

    /// `None` if the frame has neither a module nor a function.
    pub fn of(frame: &Frame) -> Option<Self> {
        let by_module = frame.module.as_deref().map(Self::of_module);
        match (by_module, frame.function.as_deref()) {
            (None | Some(Self::Application), Some(function)) if is_linked_in_runtime(function) => {
                Some(Self::Runtime)
            }
            (None | Some(Self::Application), Some(function)) if is_users_fortran(function) => {
                Some(Self::Application)
            }
            (None | Some(Self::Application), Some(function)) => {
                let starts_with =
                    |prefixes: &[&str]| prefixes.iter().any(|prefix| function.starts_with(prefix));
                let source = frame.file.as_deref().filter(|_| by_module.is_none()).unwrap_or_default();
                let lies_in =
                    |folder: &&str| source.starts_with(folder) || source.contains(&format!("/{folder}"));
                Some(if starts_with(COMMUNICATION_FUNCTIONS) || COMMUNICATION_SOURCES.iter().any(lies_in) {
                    Self::Communication
                } else if starts_with(RUNTIME_FUNCTIONS)
                    || RUNTIME_WORDS.contains(&function)
                    || lies_in(&"sysdeps/")
                {
                    Self::Runtime
                } else {
                    Self::Application
                })
            }
            _ => by_module,
        }
    }
}

/// A static executable holds the C library, and Intel's compilers link their runtimes statically by default.
fn is_linked_in_runtime(function: &str) -> bool {
    const NAMES: [&str; 16] = [
        "abort",
        "raise",
        "gsignal",
        "pthread_kill",
        "malloc",
        "calloc",
        "realloc",
        "free",
        "cfree",
        "sysmalloc",
        "malloc_printerr",
        "malloc_consolidate",
        "munmap_chunk",
        "unlink_chunk",
        "memcpy",
        "memset",
    ];
    const PREFIXES: [&str; 6] = ["__", "_int_", "_IO_", "_gfortran_", "_intel_fast_", "for__"];
    NAMES.contains(&function)
        || !is_users_fortran(function)
            && !function.starts_with("__pyx")
            && PREFIXES.iter().any(|prefix| function.starts_with(prefix))
}

/// A module's procedure, or a plain one such as `fi_`, whose name can start like a library's.
fn is_users_fortran(function: &str) -> bool {
    function.contains("_MOD_") || function.strip_suffix('_').is_some_and(|name| !name.contains('_'))
}

/// Whether a frame works for the MPI as it starts, as libxml2 does for hwloc. None of the application's code
/// runs then.
pub fn serves_start_up(record: &Record, index: usize) -> bool {
    const START_UP: [&str; 7] = [
        "MPI_Init",
        "MPI_Init_thread",
        "MPI_Session_init",
        "ompi_mpi_init",
        "ompi_mpi_instance_init",
        "MPIR_Init_thread",
        "MPII_Init_thread",
    ];
    // Fortran spells them in lower case, with an underscore at the end.
    let is_start_up = |name: &str| {
        let name = name.trim_start_matches(['P', 'p']).trim_end_matches('_');
        START_UP.iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    let callers = || record.stack.iter().skip(index + 1);
    let is_communication = |module| Owner::of_module(module) == Owner::Communication;
    callers().filter_map(|frame| frame.function.as_deref()).any(is_start_up)
        || record.active_calls.iter().any(|call| is_start_up(call))
            && callers().filter_map(|frame| frame.module.as_deref()).any(is_communication)
}

/// The frame that answers for a fault: the innermost that is not a runtime's, with its index.
pub fn blame(stack: &[Frame]) -> Option<(usize, Owner)> {
    stack.iter().enumerate().find_map(|(index, frame)| match Owner::of(frame)? {
        Owner::Runtime => None,
        owner => Some((index, owner)),
    })
}
