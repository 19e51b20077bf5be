//! One spelling for captured errors and signals, however a message prints them.

/// Numbers are Linux's, wherever the log is read.
const ERRORS: &[(u8, &str, &str)] = &[
    (1, "EPERM", "operation not permitted"),
    (2, "ENOENT", "no such file or directory"),
    (3, "ESRCH", "no such process"),
    (4, "EINTR", "interrupted system call"),
    (5, "EIO", "input/output error"),
    (6, "ENXIO", "no such device or address"),
    (7, "E2BIG", "argument list too long"),
    (8, "ENOEXEC", "exec format error"),
    (9, "EBADF", "bad file descriptor"),
    (11, "EAGAIN", "resource temporarily unavailable"),
    (12, "ENOMEM", "cannot allocate memory"),
    (13, "EACCES", "permission denied"),
    (14, "EFAULT", "bad address"),
    (16, "EBUSY", "device or resource busy"),
    (17, "EEXIST", "file exists"),
    (19, "ENODEV", "no such device"),
    (22, "EINVAL", "invalid argument"),
    (23, "ENFILE", "too many open files in system"),
    (24, "EMFILE", "too many open files"),
    (27, "EFBIG", "file too large"),
    (28, "ENOSPC", "no space left on device"),
    (30, "EROFS", "read-only file system"),
    (32, "EPIPE", "broken pipe"),
    (38, "ENOSYS", "function not implemented"),
    (61, "ENODATA", "no data available"),
    (71, "EPROTO", "protocol error"),
    (90, "EMSGSIZE", "message too long"),
    (93, "EPROTONOSUPPORT", "protocol not supported"),
    (95, "EOPNOTSUPP", "operation not supported"),
    (98, "EADDRINUSE", "address already in use"),
    (99, "EADDRNOTAVAIL", "cannot assign requested address"),
    (100, "ENETDOWN", "network is down"),
    (101, "ENETUNREACH", "network is unreachable"),
    (103, "ECONNABORTED", "software caused connection abort"),
    (104, "ECONNRESET", "connection reset by peer"),
    (105, "ENOBUFS", "no buffer space available"),
    (107, "ENOTCONN", "transport endpoint is not connected"),
    (110, "ETIMEDOUT", "connection timed out"),
    (111, "ECONNREFUSED", "connection refused"),
    (113, "EHOSTUNREACH", "no route to host"),
    (122, "EDQUOT", "disk quota exceeded"),
];

const SIGNALS: &[(u8, &str, &str)] = &[
    (1, "SIGHUP", "hangup"),
    (2, "SIGINT", "interrupt"),
    (3, "SIGQUIT", "quit"),
    (4, "SIGILL", "illegal"),
    (5, "SIGTRAP", "trace"),
    (6, "SIGABRT", "abort"),
    (7, "SIGBUS", "bus"),
    (8, "SIGFPE", "floating"),
    (9, "SIGKILL", "kill"),
    (10, "SIGUSR1", "user defined signal 1"),
    (11, "SIGSEGV", "seg"),
    (12, "SIGUSR2", "user defined signal 2"),
    (13, "SIGPIPE", "broken"),
    (14, "SIGALRM", "alarm"),
    (15, "SIGTERM", "terminated"),
    (24, "SIGXCPU", "cpu"),
    (25, "SIGXFSZ", "file"),
    (31, "SIGSYS", "bad"),
];

/// MPICH's error classes, by number.
const MPICH_CLASSES: &[(u8, &str)] = &[
    (1, "BUFFER"),
    (2, "COUNT"),
    (3, "TYPE"),
    (4, "TAG"),
    (5, "COMM"),
    (6, "RANK"),
    (7, "ROOT"),
    (8, "GROUP"),
    (9, "OP"),
    (10, "TOPOLOGY"),
    (11, "DIMS"),
    (12, "ARG"),
    (14, "TRUNCATE"),
    (15, "OTHER"),
    (16, "INTERN"),
    (19, "REQUEST"),
    (34, "NO_MEM"),
];

/// The low seven bits of a code are its class, which Intel MPI can fail to print.
fn mpich_class(code: &str) -> Option<String> {
    let class = code.parse::<u32>().ok()? % 128;
    MPICH_CLASSES
        .iter()
        .find(|(number, _)| u32::from(*number) == class)
        .map(|(_, name)| format!("MPI_ERR_{name}"))
}

/// The fact to keep for a capture. None for an error or signal that is not known: facts are never guessed.
pub fn normalise(name: &str, captured: &str) -> Option<String> {
    let table = match name {
        "errno" => ERRORS,
        "signal" => SIGNALS,
        "call" => {
            let bare = captured.strip_prefix("PMPI_").or(captured.strip_prefix("internal_"));
            return Some(bare.map_or(captured.to_owned(), |bare| format!("MPI_{bare}")));
        }
        "mpich_error" => return mpich_class(captured),
        "library" => return captured.rsplit('/').next().map(str::to_owned),
        _ => return Some(captured.to_owned()),
    };
    let lower = captured.to_ascii_lowercase();
    let number = lower.trim_start_matches('-').parse().ok();
    let entry = table.iter().find(|(code, symbol, text)| {
        number == Some(*code)
            || lower.starts_with(text)
            || symbol.eq_ignore_ascii_case(&lower)
            || symbol.strip_prefix("SIG").is_some_and(|short| short.eq_ignore_ascii_case(&lower))
    });
    entry.map(|(_, symbol, _)| (*symbol).to_owned())
}
