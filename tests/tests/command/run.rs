use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use fabtrace_tests::{Lab, Stack, built, library, test_under};

use crate::{DIVIDE_BY_ZERO, LOADER_LOG, READ_NULL, build, run_script};

fn stored_log(lab: &Lab) -> std::path::PathBuf {
    let mut files = fs::read_dir(lab.path("fabtrace-records")).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().unwrap() == "log").unwrap()
}

#[test]
fn a_healthy_job_gets_its_input_and_shows_only_its_own_output() {
    let lab = Lab::new();
    let outcome = run_script(&lab, &[], "cat; printf warning >&2").stdin("a\0b\nno newline").succeeds();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("a\0b\nno newline", "warning"));
    assert!(!lab.path("fabtrace-records").exists());
}

#[test]
fn both_streams_keep_their_order_in_one_file() {
    let lab = Lab::new();
    let script = r#""$0" run -- sh -c 'for n in $(seq 300); do echo $n; echo $n >&2; done' 2>&1"#;
    let outcome = lab.command("sh").args(["-c", script]).arg(built("fabtrace")).succeeds();
    assert_eq!(outcome.stdout, (1..=300).map(|n| format!("{n}\n{n}\n")).collect::<String>());
}

#[test]
fn a_command_on_a_terminal_still_writes_to_one() {
    let lab = Lab::new();
    let line = format!("{} run -- sh -c 'test -t 1 && echo terminal'", built("fabtrace").display());
    assert_eq!(lab.command("script").args(["-qec", &line, "/dev/null"]).succeeds().stdout, "terminal\r\n");
}

#[test]
fn the_users_preload_stays_first_and_flags_become_variables() {
    let lab = Lab::new();
    let options = ["--rescue", "--transport", "shim", "--dir", "elsewhere"];
    let script = "echo $LD_PRELOAD $FABTRACE_RESCUE $FABTRACE_TRANSPORT $FABTRACE_DIR";
    let outcome = run_script(&lab, &options, script).env("LD_PRELOAD", "libm.so.6").succeeds();
    let (library, folder) = (library().canonicalize().unwrap(), lab.path("elsewhere"));
    assert_eq!(outcome.stdout, format!("libm.so.6:{} 1 shim {}\n", library.display(), folder.display()));
}

#[test]
fn the_exit_status_is_the_commands() {
    let lab = Lab::new();
    assert_eq!(run_script(&lab, &[], "exit 37").run().status.code(), Some(37));
    assert_eq!(run_script(&lab, &[], "kill -KILL $$").run().status.code(), Some(137));
    let bare = run_script(&lab, &[], "false").fails().stderr;
    assert!(bare.contains("fabtrace: unknown") && !bare.contains("again with"), "{bare}");
    lab.write("data", "");
    for (program, status, words) in [
        ("./absent", 127, "./absent"),
        ("./data", 126, "./data"),
        ("data", 127, "the one here is ./data"),
        ("A=1", 127, "set variables before"),
        ("mpirun ./app", 127, "without quotes"),
    ] {
        let outcome = lab.fabtrace().args(["run", program]).run();
        assert_eq!(outcome.status.code(), Some(status));
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}

#[test]
fn a_failure_is_diagnosed_alone_and_its_log_is_stored() {
    let lab = Lab::new();
    build(&lab, "null", READ_NULL);
    build(&lab, "divide", DIVIDE_BY_ZERO);
    let first = run_script(&lab, &[], "echo hello; ./null").fails();
    assert_eq!(first.stdout, "hello\n");
    assert!(first.stderr.contains("\nfabtrace: memory-fault (high confidence)\n"), "{}", first.stderr);
    let log = stored_log(&lab);
    assert!(fs::read_to_string(&log).unwrap().contains("\nhello\n"));
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let second = run_script(&lab, &[], "./divide").fails().stderr;
    assert!(second.contains("fabtrace: integer-divide") && !second.contains("memory-fault"), "{second}");
}

#[test]
fn without_a_writable_folder_the_output_is_enough() {
    let lab = Lab::new();
    build(&lab, "null", READ_NULL);
    let outcome = run_script(&lab, &["--dir", "null.c/records"], "./null").run();
    assert_eq!(outcome.status.code(), Some(139));
    assert!(outcome.stderr.contains("fabtrace: memory-fault"), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("cannot store the log"), "{}", outcome.stderr);
}

#[test]
fn an_error_amid_a_gigabyte_is_kept_in_little_memory() {
    let lab = Lab::new();
    lab.write("error", LOADER_LOG);
    let job = "flood() { yes 'step 12 done, residual 0.25, next one please' | head -n $1; }
               flood 300000; cat error; flood 22000000; grep VmHWM /proc/$PPID/status > memory; exit 1";
    let script = r#""$0" run -- sh -c "$1" | wc -c"#;
    let outcome = lab.command("sh").args(["-c", script]).arg(built("fabtrace")).arg(job).succeeds();
    assert_eq!(outcome.stdout.trim().parse(), Ok(45 * 22_300_000 + LOADER_LOG.len()));
    assert!(outcome.stderr.contains("fabtrace: missing-library"), "{}", outcome.stderr);
    assert!(stored_log(&lab).metadata().unwrap().len() < 13 << 20);
    let memory = fs::read_to_string(lab.path("memory")).unwrap();
    assert!(memory.split_whitespace().nth(1).unwrap().parse::<u32>().unwrap() < 100_000, "{memory}");
}

#[test]
fn signals_reach_the_command() {
    for (signal, name) in [(libc::SIGTERM, "TERM"), (libc::SIGUSR1, "USR1"), (libc::SIGHUP, "HUP")] {
        let lab = Lab::new();
        let script = format!("trap 'echo got it; exit 0' {name}; echo ready; while :; do sleep 0.05; done");
        let mut command = run_script(&lab, &["--timeout", "100"], &script).into_command();
        let mut run = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "ready");
        // SAFETY: the call takes numbers, and the process is this test's child.
        unsafe { libc::kill(run.id().cast_signed(), signal) };
        assert_eq!(Vec::from_iter(lines), ["got it"]);
        assert_eq!(run.wait().unwrap().code(), Some(0), "{name}");
    }
}

#[test]
fn an_interrupted_hang_points_to_its_diagnosis() {
    let lab = Lab::new();
    lab.write(
        "record",
        r#"{"fabtrace_record":1,"process":{"rank":0},"ending":{"kind":"stopped","signal":"SIGTERM"}}"#,
    );
    for (ending, hint) in [("stopped", "`fabtrace triage fabtrace-records`"), ("vanished", "--timeout")] {
        let script = format!(
            "mkdir -p $FABTRACE_DIR; sed s/stopped/{ending}/ record >$FABTRACE_DIR/$FABTRACE_JOB.jsonl
             exec env --default-signal sh -c 'kill -INT $PPID; exec sleep 60'"
        );
        let stderr = run_script(&lab, &[], &script).fails().stderr;
        assert!(stderr.contains(hint) && stderr.lines().count() == 1, "{stderr}");
    }
}

#[test]
fn inside_a_launcher_a_rank_that_is_stopped_gives_no_verdict() {
    let lab = Lab::new();
    let rank =
        run_script(&lab, &[], "kill $PPID; exec sleep 60").envs([("PMI_RANK", "1"), ("PMI_SIZE", "2")]);
    let stderr = rank.fails().stderr;
    assert!(stderr.ends_with("before the launcher\n") && stderr.lines().count() == 1, "{stderr}");
}

#[test]
fn inside_a_launcher_a_crash_after_a_signal_that_was_survived_is_diagnosed() {
    let lab = Lab::new();
    let script = "trap 'kill $!; kill -SEGV $$' USR1; sleep 60 & kill -USR1 $PPID; wait";
    let stderr = run_script(&lab, &[], script).envs([("PMI_RANK", "1"), ("PMI_SIZE", "2")]).fails().stderr;
    assert!(stderr.contains("confidence)") && !stderr.contains("told to stop"), "{stderr}");
}

#[test]
fn a_closed_pipe_reaches_the_command_and_is_no_failure() {
    let lab = Lab::new();
    let mut command = lab.fabtrace().args(["run", "--timeout", "100", "yes"]).into_command();
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    run.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    let output = run.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(128 + libc::SIGPIPE), &[][..]));
    assert!(!lab.path("fabtrace-records").exists());
}

#[test]
fn the_command_ignores_the_signals_that_it_would_without_run() {
    let lab = Lab::new();
    let script =
        r#"trap '' PIPE HUP; grep SigIgn /proc/self/status; "$0" run -- grep SigIgn /proc/self/status"#;
    let stdout = lab.command("sh").args(["-c", script]).arg(built("fabtrace")).succeeds().stdout;
    let (plain, under_run) = stdout.trim_end().split_once('\n').unwrap();
    // The C library keeps signals 32 and 33 for itself.
    let standard = |line: &str| u64::from_str_radix(&line["SigIgn:\t".len()..], 16).unwrap() % (1 << 31);
    assert_eq!(standard(plain), standard(under_run));
}

#[test]
fn a_users_signal_is_named_in_full() {
    let stderr = run_script(&Lab::new(), &[], "kill -USR2 $$").fails().stderr;
    assert!(stderr.contains("SIGUSR2"), "{stderr}");
}

#[test]
fn a_closed_or_full_output_does_not_end_the_job() {
    let lab = Lab::new();
    for (redirection, complaints) in [("<&- >&- 2>&-", 0), (">/dev/full", 1)] {
        let script = format!(r#""$0" run -- sh -c 'seq 100000; seq 2 >&2; touch done' {redirection}"#);
        let outcome = lab.command("sh").args(["-c", &script]).arg(built("fabtrace")).succeeds();
        assert_eq!(outcome.stderr.matches("cannot pass on").count(), complaints, "{}", outcome.stderr);
        fs::remove_file(lab.path("done")).unwrap();
    }
}

#[test]
fn the_command_is_told_when_run_is_killed_outright() {
    let lab = Lab::new();
    // The kernel may send the signal once for each of `run`'s threads.
    let job = r#"trap 'trap "" TERM; echo told >pipe; exit' TERM; kill -KILL $PPID; while :; do sleep 0.05; done 2>&-"#;
    let script = r#"mkfifo pipe; "$0" run -- sh -c "$1"; cat pipe"#;
    assert_eq!(
        lab.command("sh").args(["-c", script]).arg(built("fabtrace")).arg(job).succeeds().stdout,
        "told\n"
    );
}

#[test]
fn no_process_is_left_behind() {
    let lab = Lab::new();
    let script = "setsid sh -c 'trap \"\" TERM; echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.02; done";
    run_script(&lab, &[], script).succeeds();
    let pid = fs::read_to_string(lab.path("pid")).unwrap();
    assert!(!Path::new("/proc").join(pid.trim()).exists());
}

#[test]
fn a_timeout_ends_a_command_that_ignores_sigterm() {
    let lab = Lab::new();
    let outcome = run_script(&lab, &["--timeout", "0.5"], "trap '' TERM; sleep 600").run();
    assert_eq!(outcome.status.code(), Some(124));
    assert!(fs::read_to_string(stored_log(&lab)).unwrap().contains("the time limit of 0.5 s is over"));
}

test_under!(a_timeout_reaches_the_ranks_before_their_launcher_kills_them, Mpich4, OpenMpi5);
fn a_timeout_reaches_the_ranks_before_their_launcher_kills_them(stack: Stack) {
    let lab = Lab::new();
    let program = lab.compile_mpi(stack, "tests/programs/command/odd_one_out.c", &[]);
    let outcome = lab.fabtrace_run(&["--timeout", "10"], stack, 3).arg(program).run();
    assert_eq!(outcome.status.code(), Some(124));
    assert!(outcome.stderr.contains("fabtrace: deadlock"), "{}{}", outcome.stdout, outcome.stderr);
    let report = lab.triage();
    let groups = report["job"]["groups"].as_array().unwrap();
    let rows: Vec<_> = groups
        .iter()
        .map(|group| format!("{} {} {}", group["ranks"], group["odd"], group["summary"]))
        .collect();
    let expected = [
        r#""0,2" null "stopped by SIGTERM in MPI_Barrier, called from main (odd_one_out.c:12)""#,
        r#""1" true "stopped by SIGTERM in MPI_Recv, called from main (odd_one_out.c:11)""#,
    ];
    assert_eq!(rows, expected);
}
