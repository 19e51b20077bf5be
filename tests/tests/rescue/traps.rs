//! A library's floating-point traps are stepped over, and nobody else's.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use fabtrace_tests::{Lab, Stack, WITHOUT_LIBXML2};

use crate::assert_rescued;

#[test]
#[ignore = "needs Debian 12's UCX"]
fn ucx_early_and_late_from_c_and_fortran() {
    let traps = "-ffpe-trap=invalid,zero,overflow";
    for (source, flag, argument, output) in [
        ("samples/fp-trap-in-library.c", "-O2", "early", "received 42\n"),
        ("samples/fp-trap-in-library.c", "-O2", "late", "received 42\n"),
        ("samples/fp-trap-in-library.f90", traps, "early", "sum 1\n"),
        ("tests/programs/late_trap.f90", "-O2", "late", "received 42\n"),
    ] {
        let lab = Lab::new();
        let program = lab.compile_mpi(Stack::Mpich4, source, &[flag]);
        let job = || {
            lab.mpirun(Stack::Mpich4, 2).arg(&program).arg(argument).env("UCX_PROTO_ENABLE", "y").preloaded()
        };
        assert_rescued(&lab, job, "fp-trap-in-library", output);
    }
}

#[test]
#[ignore = "needs Debian 12's UCX"]
fn the_applications_own_traps_still_kill_it() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "tests/programs/traps_after_rescue.c", &["-pthread"]);
    for fault in ["none", "own", "libm", "callback", "reduction", "long", "nonblocking"] {
        let job = lab.mpirun(Stack::Mpich4, 2).arg(&program).arg(fault).env("UCX_PROTO_ENABLE", "y");
        let outcome = job.env("FABTRACE_RESCUE", "1").preloaded().run();
        assert!(
            outcome.stdout.starts_with("received 42, traps on: 1, flags up: 0\n"),
            "{fault}: {outcome:?}"
        );
        assert_eq!(outcome.status.success(), fault == "none", "{fault}: {outcome:?}");
        if fault != "none" {
            let report = lab.triage();
            assert_eq!(report["verdict"]["cause"], "fp-exception", "{fault}: {report:#}");
            assert_eq!(report["other_findings"][0]["rescued"], true, "{fault}: {report:#}");
            assert!(outcome.stderr.contains("no rescue is safe"), "{}", outcome.stderr);
        }
        lab.forget_records();
    }
}

#[test]
fn open_mpis_reductions_are_not_stepped_over() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::OpenMpi4, "tests/programs/traps_after_rescue.c", &["-pthread"]);
    for fault in ["reduction", "long", "nonblocking"] {
        lab.mpirun(Stack::OpenMpi4, 2)
            .arg(&program)
            .arg(fault)
            .env("FABTRACE_RESCUE", "1")
            .preloaded()
            .fails();
        assert_eq!(lab.triage()["verdict"]["cause"], "fp-exception", "{fault}");
        lab.forget_records();
    }
}

#[test]
fn a_librarys_arithmetic_gets_the_default_result_where_there_is_one() {
    let lab = Lab::new();
    let source = "tests/programs/dividing_library.c";
    let library = lab.path("libuct_standin.so");
    std::fs::rename(lab.compile(source, &["-DLIBRARY", "-shared", "-fPIC"]), &library).unwrap();
    let program = lab.compile(source, &["-rdynamic", library.to_str().unwrap()]);
    let run = |kind| lab.command(&program).arg(kind).env("FABTRACE_RESCUE", "1").preloaded().run();
    assert_eq!(run("sse").stdout, "inf inf inf ");
    assert_eq!(run("x87").stdout, "-nan -nan -nan ");
    assert_eq!(run("math").stdout, "-inf -inf -inf ");
    assert_eq!(run("breakpoint").status.signal(), Some(libc::SIGTRAP));
    for applications_own in ["fi_", "__stress_MOD_ratio", "ucp_like", "MPI_Init"] {
        assert_eq!(run(applications_own).status.signal(), Some(libc::SIGFPE), "{applications_own}");
    }
    let integer = run("integer");
    assert_eq!(integer.status.signal(), Some(libc::SIGFPE));
    assert!(integer.stderr.contains("has no default result"), "{}", integer.stderr);
}

#[test]
fn any_library_that_the_mpi_calls_as_it_starts_is_stepped_over() {
    let lab = Lab::new();
    let (source, parser) = ("tests/programs/dividing_library.c", lab.path("libparser.so"));
    std::fs::rename(lab.compile(source, &["-DLIBRARY", "-shared", "-fPIC"]), &parser).unwrap();
    let provider = lab.compile(source, &["-DPROVIDER", "-shared", "-fPIC", parser.to_str().unwrap()]);
    std::fs::rename(provider, lab.path("libparsing-fi.so")).unwrap();
    let program = lab.compile_mpi(Stack::OpenMpi4, "samples/fp-trap-in-library.c", &["-DTRAPS=FE_DIVBYZERO"]);
    let job = lab
        .mpirun(Stack::OpenMpi4, 2)
        .args(["--mca", "mtl", "ofi"])
        .arg(program)
        .envs(WITHOUT_LIBXML2)
        .env("FI_PROVIDER_PATH", lab.path(""));
    let outcome = job.env("FABTRACE_RESCUE", "1").preloaded().succeeds();
    assert_eq!(outcome.stdout, "received 42\n");
    assert!(outcome.stderr.contains("rescued from fp-trap-in-library in libparser.so"), "{}", outcome.stderr);
}

fn x87_program(lab: &Lab) -> PathBuf {
    let (source, library) = ("tests/programs/x87_library.c", lab.path("libuct_standin.so"));
    let flags = ["-DLIBRARY", "-O2", "-fno-math-errno", "-shared", "-fPIC"];
    std::fs::rename(lab.compile(source, &flags), &library).unwrap();
    lab.compile(source, &["-Wl,--no-as-needed", library.to_str().unwrap()])
}

#[test]
fn x87_gives_the_bits_that_it_gives_with_the_traps_off() {
    let lab = Lab::new();
    let operations = "sum difference product quotient root less whole narrowed scaled second moved_on";
    let job = lab.command(x87_program(&lab)).arg("compare").args(operations.split(' '));
    assert_eq!(job.env("FABTRACE_RESCUE", "1").preloaded().succeeds().stdout, "");
}

#[test]
fn an_x87_trap_is_the_librarys_though_it_comes_in_the_application() {
    let lab = Lab::new();
    let program = x87_program(&lab);
    let job = |function| lab.command(&program).args([function, "zero"]).preloaded();
    assert_rescued(&lab, || job("quotient"), "fp-trap-in-library", "-nan\n");
    assert_rescued(&lab, || job("logarithm"), "fp-trap-in-library", "-inf\n");
    let own = job("quotient").arg("and its own").env("FABTRACE_RESCUE", "1").fails();
    assert_eq!((own.stdout.as_str(), own.status.signal()), ("-nan\n", Some(libc::SIGFPE)));
    assert_eq!(lab.triage()["verdict"]["cause"], "fp-exception");
}

#[test]
fn an_x87_trap_that_has_no_exact_cure_is_declined() {
    let lab = Lab::new();
    let program = x87_program(&lab);
    for (function, operand, reason) in [
        ("overwritten", "zero", "may have changed an operand"),
        ("read_back", "huge", "may have used the missing result"),
        ("branched", "nan", "may have used the missing result"),
        ("status_read", "zero", "may have used the missing result"),
        ("overfull", "zero", "register stack has overflowed"),
    ] {
        let outcome =
            lab.command(&program).args([function, operand]).env("FABTRACE_RESCUE", "1").preloaded().run();
        assert_eq!(outcome.status.signal(), Some(libc::SIGFPE), "{function}");
        assert!(outcome.stderr.contains(reason) && !outcome.stderr.contains("rescued"), "{}", outcome.stderr);
    }
}

#[test]
#[ignore = "needs Debian 12's UCX"]
fn one_rank_of_a_node_speaks_for_all_unless_nobody_hears_it() {
    let lab = Lab::new();
    let program = lab.compile_mpi(Stack::Mpich4, "samples/fp-trap-in-library.c", &[]);
    for script in ["exec $0 early", "[ $PMI_RANK = 1 ] || exec 2>/dev/null; exec $0 early"] {
        let job = lab.mpirun(Stack::Mpich4, 2).args(["sh", "-c", script]).arg(&program);
        let outcome = job.envs([("UCX_PROTO_ENABLE", "y"), ("FABTRACE_RESCUE", "1")]).preloaded().succeeds();
        assert_eq!(outcome.stderr.matches("rescued from").count(), 1, "{}", outcome.stderr);
        assert_eq!(lab.triage()["verdict"]["ranks"].to_string(), "[0,1]");
        lab.forget_records();
    }
}
