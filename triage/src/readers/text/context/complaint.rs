//! Lines that sound like an error, though no rule knows them.

use crate::cause::Cause;
use crate::readers::text::words::{has_any, starts_with_any};

/// A line has a topic if it has one word of each list. The narrower come first.
const TOPICS: &[(Cause, &[&str], &[&str])] = &[
    (
        Cause::GpuToolkitMismatch,
        &["cuda", "rocm", "nvidia", "gpu"],
        &["version", "compute capability", "architecture", "toolkit"],
    ),
    (
        Cause::GpuBufferUnsupported,
        &["cuda", "rocm", "gpu", "device buffer", "device memory", "device pointer"],
        &["aware", "memory type", "gpudirect", "mpi_"],
    ),
    (
        Cause::ShmExhausted,
        &["shared memory", "shared-memory", "/dev/shm", "shm_"],
        &["creat", "alloc", "map", "attach", "open", "space"],
    ),
    (Cause::MemlockLimit, &["regist", " pin", " lock"], &["memory", " mr ", "pages"]),
    (Cause::OutOfMemory, &["alloc"], &["memory", "bytes", "array", "buffer", "malloc"]),
    (
        Cause::OutOfMemory,
        &["memory"],
        &["not enough", "insufficient", " mb of", " gb of", " bytes of", "exhausted"],
    ),
    (Cause::AbiMismatch, &["version", " abi "], &["mismatch", "incompatible", "does not match", "differ"]),
    (Cause::MissingLibrary, &[".so", "shared librar", "dlopen"], &["load", "not found", " find", "no such"]),
    (
        Cause::LauncherMismatch,
        &[" pmi", "_pmi", "process manager"],
        &["init", "connect", "version", "support"],
    ),
    (
        Cause::ProviderUnavailable,
        &[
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
        ],
        &["init", "open", " find", "found", "availab", "select", "no such", "support"],
    ),
    (
        Cause::NetworkUnreachable,
        &["connect", "resolve", " reach"],
        &["host", "socket", "peer", "server", "address", " port"],
    ),
    (
        Cause::ResourceLimit,
        &["too many", "exhausted", "ran out of"],
        &["files", "threads", "processes", "contexts", "handles", "requests", "queue"],
    ),
    (
        Cause::LaunchConfig,
        &["launch", "spawn", "hostfile", "machinefile", "affinity", "cpuset"],
        &["process", "task", "rank", "node", "host"],
    ),
];

pub fn is_complaint(lower: &str) -> bool {
    let starts = [
        "error",
        "fatal",
        "abort",
        "cannot ",
        "can't ",
        "could not ",
        "couldn't ",
        "unable to ",
        "failed ",
        "what():",
    ];
    #[rustfmt::skip]
    let within = [
        "error:", "fatal", " failed", "exception", "aborting", ": cannot ", ": unable to ", " error ", ": could not ", ": can't ",
        ": permission denied", " no such file", " caught sig", "not enough ", "insufficient ",
    ];
    let is_stop = lower
        .strip_prefix("stop ")
        .is_some_and(|code| code.trim().parse::<i32>().is_ok_and(|code| code != 0))
        || lower.starts_with("stop: ");
    (is_stop
        || starts_with_any(lower.trim_start_matches(['*', ' ', '!', '#']), &starts)
        || has_any(lower, &within)
        || lower.ends_with('!')
            && has_any(lower, &[" must ", " not ", "n't ", "invalid ", "wrong ", " too "])
        || is_from_mpi_source(lower))
        && !is_mention(lower)
}

/// Whether it counts, measures or talks of errors without reporting one.
fn is_mention(lower: &str) -> bool {
    const ZEROS: [&str; 8] = [
        " 0 fail",
        "0 tests",
        "0 error",
        "no error",
        "without error",
        "failed: 0",
        "errors: 0",
        "failed = 0",
    ];
    const TERMS: [&str; 17] = [
        "error messages",
        "error file",
        "error log",
        "error output",
        "error checking",
        "error handling",
        "exception handling",
        "standard error",
        "error estimat",
        "error norm",
        "error tolerance",
        "error bar",
        "relative error",
        "absolute error",
        "rms error",
        "l2 error",
        "non-fatal",
    ];
    // Numerical codes print their errors too: `error = 1.2e-05`.
    let is_fraction = |word: &str| word.contains('.') && word.parse::<f64>().is_ok();
    let words = || lower.split([' ', '=', ':']).filter(|word| !word.is_empty());
    let is_measure = words().next_back().is_some_and(is_fraction)
        || words().skip_while(|word| *word != "error").nth(1).is_some_and(is_fraction);
    let is_term = has_any(lower, &TERMS) && !has_any(lower, &["error:", " failed"]);
    is_measure || is_term || has_any(lower, &ZEROS)
}

pub fn topic(lower: &str) -> Option<Cause> {
    // A path or a source file's name says nothing about what went wrong.
    let is_name =
        |word: &&str| word.contains('/') && !has_any(word, &["/dev/shm", ".so"]) || word.contains(".c:");
    let text = lower.split(' ').filter(|word| !is_name(word)).collect::<Vec<_>>().join(" ");
    let worded = TOPICS.iter().find(|(_, subjects, words)| has_any(&text, subjects) && has_any(&text, words));
    worded.map(|(cause, ..)| *cause).or(is_from_mpi_source(lower).then_some(Cause::LibraryBug))
}

/// Whether the line gives its place in the source of an MPI.
fn is_from_mpi_source(lower: &str) -> bool {
    lower.contains(" in file ") && has_any(lower, &["adio/", "romio", "src/mpid/", "src/mpi/", "ompi/mca/"])
}
