//! The names by which code is known. A trailing `*` stands for any ending.

/// Library names without `lib`, up to the first `.`.
#[rustfmt::skip]
pub const COMMUNICATION_LIBRARIES: &[&str] = &[
    "mpi", "mpi_*", "mpich*", "mpifort*", "mpicxx", "mpigf", "mpigi", "mpigc*", "mpiprofilesupport", "mpl",
    "mpt", "xmpi", "mvapich*", "open-pal*", "open-rte*", "open_mpi*", "opal*", "ompi*", "mca_*", "oshmem",
    "sma", "prrte", "pmi", "pmi2", "pmix*", "pals", "hwloc*", "event_core*", "event_pthreads*", "fabric*",
    "fabtrace_fi", "ucp", "ucs", "ucs_*", "uct", "uct_*", "ucm", "ucm_*", "ucc", "ucc_*", "hcoll", "ocoms",
    "sharp_coll*", "mxm", "psm2", "psm3*", "psm_infinipath", "infinipath", "ibverbs", "ibumad", "rdmacm",
    "mlx4", "mlx5", "efa", "cxi", "ugni", "xpmem", "pami*", "collectives", "dapl*", "dat2", "portals",
    "gasnet*", "nccl*", "rccl*", "nvshmem*", "gdrapi", "vapi",
];
#[rustfmt::skip]
pub const LAUNCHERS: &[&str] = &[
    "mpirun", "mpiexec", "mpiexec.hydra", "hydra_pmi_proxy", "orterun", "orted", "prterun", "prte", "prted",
];
#[rustfmt::skip]
pub const GPU_LIBRARIES: &[&str] = &[
    "cuda", "cudart*", "nvidia-*", "amdhip64*", "hsa-runtime*", "hsakmt", "ze_loader", "ze_intel_gpu",
];
#[rustfmt::skip]
pub const RUNTIME_LIBRARIES: &[&str] = &[
    "c", "c-*", "m", "m-*", "mvec*", "pthread*", "dl", "dl-*", "rt", "rt-*", "gcc_s*", "stdc++*", "c++",
    "c++abi", "gfortran*", "quadmath*", "atomic", "ifcore*", "ifport", "imf", "svml", "intlc", "irc", "nvf",
    "nvc", "nvcpumath*", "pgf90*", "pgc", "pgmath", "flang*", "gomp*", "iomp5", "omp", "nvomp", "system*",
    "asan", "ubsan", "tsan", "jvm", "jli", "fabtrace",
];
/// The starts of functions' names, for code that is linked statically or whose module a log doesn't give.
#[rustfmt::skip]
pub const COMMUNICATION_FUNCTIONS: &[&str] = &[
    "MPI_", "PMPI_", "MPIR_", "MPID", "MPII_", "MPIC_", "MPL_", "ompi_", "opal_", "orte_", "mca_", "pmix_",
    "PMIx_", "hwloc_", "ucp_", "uct_", "ucs_", "ucm_", "ofi_", "psm2_", "psm3_", "psmi_", "psmx", "ibv_",
    "PAMI", "_ZN4PAMI", "pmpi_", "prte_", "fi_", "rxm_", "vrb_", "smr_", "efa_", "cxip_", "ips_", "hfi_",
    "mlx4_", "mlx5_", "mxm_", "hcoll_", "hmca_", "I_MPI_", "NBC_", "ADIO", "nccl", "ucc_", "HYD_", "HYDU_",
    "HYDT_", "PMIU_", "MPIOI_", "MPIU_", "sock_pe_", "sock_conn_", "sock_ep_", "rxd_", "rxr_", "xnet_", "tcpx_",
    "umad_", "yaksa_", "yaksur", "nvshmemi_", "ucma_", "bnxt_re_", "c4iw_", "irdma_", "qelr_", "hns_roce_", "mthca_",
    "ocrdma_", "erdma_",
];
/// Folders in the sources of communication libraries.
pub const COMMUNICATION_SOURCES: &[&str] = &[
    "ompi/m",
    "opal/",
    "src/mpid/",
    "src/mpi/",
    "prov/",
    "src/uct/",
    "src/ucp/",
    "src/ucs/",
    "src/ucm/",
    "libibverbs/",
    "librdmacm/",
    "pm/hydra/",
    "pm/i_hydra/",
];
/// A static executable holds the C library, and Intel's compilers link their runtimes statically by default.
#[rustfmt::skip]
pub const RUNTIME_FUNCTIONS: &[&str] = &[
    "__*", "_dl_*", "_gfortran*", "_int_*", "_intel_fast_*", "_IO_*", "GOMP_*", "for__*", "for_alloc*",
    "for_dealloc*", "for_emit*", "for_read*", "for_write*", "abort", "gsignal", "pthread_kill", "raise",
    "calloc", "cfree", "free", "malloc", "malloc_*", "munmap_chunk", "realloc", "sysmalloc", "tcache_*",
    "unlink_chunk*", "memcpy*", "memmove*", "memset*", "strlen", "std::terminate*", "operator new*",
    "operator delete*",
];
