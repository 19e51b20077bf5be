//! The cause whose vocabulary an unknown error uses.

use super::complaint::is_from_mpi_source;
use crate::cause::Cause::{self, *};
use crate::readers::text::words::{fits, has_any};

const GPUS: &[&str] = &["cuda", "rocm", "nvidia", "gpu", "hiperror", "nvcc", "nvrtc", " ptx"];
const FABRICS: &[&str] = &[
    "fabric",
    "provider",
    " hca",
    " nic ",
    "infiniband",
    "verbs",
    "rdma",
    " psm",
    " ofi ",
    " hfi",
    "ib device",
    "slingshot",
    " cxi",
    " efa ",
    " qp ",
    "ibv_",
    "mlx5",
    "mlx4",
];

/// A line has a topic if it has one word of each list. The narrower come first.
#[rustfmt::skip]
const TOPICS: &[(Cause, &[&str], &[&str])] = &[
    (CmaDenied, &["process_vm_", "cross memory", "cross-memory", " cma ", "ptrace"], &["permi", "denied", "not allowed"]),
    (IsaMismatch, &["avx", "sse4", " fma", "instruction set", "instructions"], &["support", "requir", "lack"]),
    (StackOverflow, &[" stack "], &["overflow", "too small", "exceed", "exhaust", "increase"]),
    (GpuToolkitMismatch, GPUS, &["version mis", "cuda version", "version is", "version of", "version does", "driver version", "runtime version", "unsupported version", "compute capability", "architecture", "toolkit", " sm_", " gfx"]),
    (GpuBufferUnsupported, &["cuda", "rocm", "gpu", "device buffer", "device memory", "device pointer"],
        &["aware", "memory type", "gpudirect", "mpi_"]),
    (ShmExhausted, &["shared memory", "shared-memory", "/dev/shm", "shm_", "shmget", "shared_region", "sharedregion"],
        &["creat", "alloc", "map", "attach", "open", "space", "unlink"]),
    (MemlockLimit, &["regist", " pin", " lock"], &["memory", " mr ", "pages"]),
    (MemlockLimit, &["memregister", "register_region", "_pin_", "reg_mr"], &["fail", "err"]),
    (OutOfMemory, &["could not allocate", "couldn't allocate", "cannot allocate", "can't allocate", "unable to allocate",
        "failed to allocate", "failed allocating", "error allocating", "alloc failed", "allocation failed", "allocation error",
        "cant alloc", "can't alloc", "cannot alloc", "alloc failure", "allocation failure"], &[""]),
    (OutOfMemory, &["alloc"], &["memory", "bytes", "array", "buffer", "malloc", "allocate()", "stat =", "stat=", "workspace"]),
    (OutOfMemory, &["memory"], &["not enough", "insufficient", " mb of", " gb of", " bytes of", "exhausted", "exceed", "run out"]),
    (OutOfMemory, &["not enough", "insufficient"], &["heap", "workspace", "work space", "core "]),
    (AbiMismatch, &["version", " abi "], &["mismatch", "incompatible", "does not match", "differ", "built against", "compiled against"]),
    (MissingLibrary, &[".so", ".dylib", ".dll", "shared librar", "library path", "dlopen"], &["load", "open plugin", "not found", " find", "no such"]),
    (LauncherMismatch, &[" pmi", "_pmi", "process manager"], &["init", "connect", "version", "support"]),
    (FabricLinkError, &["retries", "retry count", "retransmi", "resend"], &["message", "packet", " qp", "transport", "transaction"]),
    (FabricLinkError, &["work completion", " cq ", " cqe", "cq_readerr", "ibv_wc", "cqgetevent"], &["status", "with error", "errno", "error event", "failed"]),
    (ProviderUnavailable, FABRICS, &["init", "open", " find", "found", "availab", "select", "no such", "support"]),
    (NetworkUnreachable, &["connect", "resolve", " reach"], &["host", "socket", "peer", " server", "address", " port", " node", "timeout waiting"]),
    (ResourceLimit, &["too many", "exhausted", "ran out of", "no more", "maximum number", "exceeds limit"],
        &["files", "threads", "processes", "contexts", "handles", "requests", "queue", "communicators", "descriptors"]),
    (ResourceLimit, &["write failed", "write error", "error writing", "short write"], &["write", "writing"]),
    (ResourceLimit, &["disk space", "disk full", "disk is full", "disk quota"], &["out of", "enough", "full", "exceed"]),
    (ResourceLimit, &["thread", "fork"], &["resource temporarily unavailable"]),
    (MemoryFault, &["heap", "memory block", "guard", "allocator"], &["corrupt", "overwrit", "overrun"]),
    (LaunchConfig, &["launch", "spawn", "hostfile", "machinefile", "affinity", "cpuset"], &["process", "task", "rank", "node", "host"]),
    (MpiUsageError, &["mpi_"], &["invalid arg", "invalid count", "invalid tag", "invalid rank", "truncat", "already been", "before mpi_init"]),
    (TimeLimit, &["time limit", "timelimit", "walltime", "wall time", "wallclock", "wall-clock"], &["exceed", "reached", "expired"]),
];

pub fn of(lower: &str) -> Option<Cause> {
    // Libraries print the last errno whatever happened, a scheduler allocates nodes, and to allocate twice is a mistake.
    if has_any(
        lower,
        &[
            "last system error",
            "allocate resources",
            "job allocation",
            "already allocated",
            "dealloc",
            "resource sets",
            "caused a malloc",
            "broken pipe",
        ],
    ) {
        return None;
    }
    // A path, a source file's name or an option says nothing about what went wrong.
    let is_name = |word: &&str| {
        word.contains('/') && !has_any(word, &["/dev/shm", ".so"])
            || word.ends_with(".c")
            || word.starts_with('-')
    };
    let words = lower.split_inclusive([' ', ':']).filter(|word| !is_name(&word.trim_end_matches([' ', ':'])));
    let text: String = words.collect();
    let worded = TOPICS.iter().find(|(_, subjects, words)| has_any(&text, subjects) && has_any(&text, words));
    worded
        .map(|(cause, ..)| *cause)
        .or_else(|| names_gpu_architecture(&text).then_some(GpuToolkitMismatch))
        .or(is_from_mpi_source(lower).then_some(LibraryBug))
}

/// `compute_61` is one, and `compute_forces` is a function.
fn names_gpu_architecture(text: &str) -> bool {
    has_any(text, GPUS) && text.split("compute_").skip(1).any(|rest| fits(rest, "99"))
}
