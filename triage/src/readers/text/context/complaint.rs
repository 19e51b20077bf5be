//! Lines that sound like an error, though no rule knows them.

use crate::readers::text::words::{after, fits, has_any, number, starts_with_any};

/// A program that says one of these goes no further.
#[rustfmt::skip]
const LAST_WORDS: &[&str] = &[
    "cannot continue", "can not continue", "can't continue", "unable to continue", "abnormal termination",
    "e r r o r", "exiting prematurely", "calculation halted", "execution halted", " blew up", " blown up", "- terminating", "terminating error",
    "severe error", "run terminated", "program stops", "stopping program", "execution stopped",
];

const GOOD_ENDS: &[&str] = &[" normal", " success", "convergence reached"];

/// Fortran's `stop 'text'`, with a text that is more than the name of the program or a word of farewell.
pub fn is_worded_stop(line: &str) -> bool {
    line.strip_prefix("STOP ").map(|text| format!(" {}", text.to_ascii_lowercase())).is_some_and(|text| {
        text.split_whitespace().count() >= 3
            && !has_any(&text, GOOD_ENDS)
            && !has_any(&text, &[" end", " done", " finish", " complete", " ok"])
    })
}

fn gives_up(lower: &str) -> bool {
    has_any(lower, LAST_WORDS) && !has_any(lower, GOOD_ENDS)
}

/// Whether it is a program's own error, and gives a reason. Wrappers say only that something failed.
pub fn is_own_reason(lower: &str) -> bool {
    #[rustfmt::skip]
    const STACK: &[&str] = &[
        "mpi", "ucx", " ofi", "pmi", "nccl", "slurm", "srun", "fabric", "rdma", "ibv", "verbs", "cuda", "errno",
        "/dev", "signal", "0031-", "connect", "hwloc", "topology",
    ];
    #[rustfmt::skip]
    const EMPTY: &[&str] = &[
        "error", "errors", "fatal", "the", "running", "run", "calculation", "command", "failed", "exit", "exited",
        "status", "code", "stop", "with", "from", "bad", "job", "was", "operation", "canceled", "cancelled", "see",
        "for", "details", "occurred", "has", "process", "and", "please", "test", "tests", "check", "log", "while", "ctest",
    ];
    let own_terms = ["stop signal", "mpi rank", "mpi process", "mpi task"];
    let opening = lower.trim_start_matches(|c: char| !c.is_alphabetic());
    let is_last_word = gives_up(lower);
    let is_loud = starts_with_any(opening, &["error", "fatal", "abort"]) && !opening.starts_with("errors")
        || has_any(lower, &["[error]", "*error*", " error ***"])
        || is_last_word;
    let words = lower
        .split([' ', ':', ',', '.', '(', ')'])
        .filter(|word| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_'));
    is_loud
        && !has_any(&own_terms.iter().fold(lower.to_owned(), |rest, term| rest.replace(term, "")), STACK)
        && (is_last_word || words.filter(|word| !EMPTY.contains(word)).count() >= 2)
}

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
        "panic",
        "abnormal ",
        "premature ",
    ];
    #[rustfmt::skip]
    let within = [
        "error:", "fatal", " failed", "exception", "aborting", ": cannot ", ": unable to ", " error ", ": could not ", ": can't ",
        ": permission denied", " no such file", " caught sig", "not enough ", "insufficient ", " error, ", " error. ", " failure:",
        " exceeded ", "terminated unexpectedly", "terminated abnormally", " giving up", ":timeout ", ": timeout ", " was unable to ", ": invalid ", " is not supported",
        " nccl warn ", ": can not ", ": cant ", " cant alloc", ", ret=-", " exceeds limit", "does not match", "*error*", "[error]", "fail at line", "() could not ", "[critical]",
    ];
    let is_stop = lower
        .strip_prefix("stop ")
        .is_some_and(|code| code.trim().parse::<i32>().is_ok_and(|code| code != 0))
        || starts_with_any(lower, &["stop: ", "stop abnormal", "stop error"])
        || gives_up(lower);
    let is_bad_exit = exit_status(lower).is_some_and(|status| status != 0);
    let is_absent = (lower.starts_with("no ") || lower.contains(": no "))
        && has_any(lower, &["devices found", "device found", "devices available"]);
    let is_verdict = lower.strip_prefix("fail: ").is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    (is_stop
        || is_verdict
        || is_absent
        || is_bad_exit
        || starts_with_any(lower.trim_start_matches(['*', ' ', '!', '#']), &starts)
        || has_any(lower, &within)
        || lower.ends_with('!')
            && has_any(lower, &[" must ", " not ", "n't ", "invalid ", "wrong ", " too "])
        || is_from_mpi_source(lower))
        && !is_mention(lower)
}

pub fn exit_status(lower: &str) -> Option<i32> {
    let rest = ["exit code", "exit status", "exited with status", "exited with code"]
        .iter()
        .find_map(|words| after(lower, words))?;
    Some(number(rest.trim_start_matches([' ', ':', '=']))?.0)
}

/// Whether it counts, measures or talks of errors without reporting one.
fn is_mention(lower: &str) -> bool {
    const ZEROS: [&str; 9] = [
        " 0 fail",
        "# error: 0",
        "0 tests",
        "0 error",
        "no error",
        "without error",
        "failed: 0",
        "errors: 0",
        "failed = 0",
    ];
    const TERMS: [&str; 19] = [
        "avg error",
        "error summary",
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
    let is_sentence = starts_with_any(lower, &["error:", "fatal"]) && words().count() > 5;
    let is_zero = |zero: &&str| {
        lower.match_indices(zero).any(|(at, _)| !lower[..at].ends_with(|c: char| c.is_ascii_digit()))
    };
    // Python names a warning's class, and goes on.
    let is_warning = has_any(
        lower,
        &[": runtimewarning: ", ": userwarning: ", ": deprecationwarning: ", ": futurewarning: "],
    );
    // A job script tidies up, a build probes for what is there, and containers have no D-Bus.
    let is_routine = starts_with_any(
        lower,
        &["rm: cannot remove", "-- could not find ", "-- performing test ", "checking if "],
    ) || lower.contains("/dbus/system_bus_socket")
        || lower.starts_with("mkdir: ") && lower.ends_with("file exists");
    is_measure && !is_sentence
        || is_term
        || is_warning
        || is_routine
        || is_wrappers(lower)
        || ZEROS.iter().any(is_zero)
}

/// Whether `make`, CTest or a CI runner passes on the status of what it ran, which tells of a failure but not of its reason.
pub fn is_wrappers(lower: &str) -> bool {
    lower.starts_with("make") && lower.contains("***")
        || has_any(
            lower,
            &[
                "process completed with exit code",
                "the following tests failed:",
                "errors while running ctest",
            ],
        )
        || fits(lower, "9") && lower.contains(" - ") && lower.ends_with(" (failed)")
        || lower.strip_prefix("# fail:").and_then(number::<u32>).is_some_and(|(count, _)| count > 0)
}

/// Whether it comes from a component that prints errors only as it gives up.
pub fn is_final(lower: &str) -> bool {
    const LABELS: [&str; 5] = [
        "]petsc error:",
        "mpt error:",
        "mpich error [",
        "error: 0031-",
        "srun: error: unable to create step",
    ];
    has_any(lower, &LABELS)
}

/// Whether the line gives its place in the source of an MPI.
pub fn is_from_mpi_source(lower: &str) -> bool {
    lower.contains(" in file ") && has_any(lower, &["adio/", "romio", "src/mpid/", "src/mpi/", "ompi/mca/"])
}
