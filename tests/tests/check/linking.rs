use std::fs;

use fabtrace_tests::{Lab, Stack, built, test_under};

use crate::{JSON, Report, build, check, check_on, hello, path_with, write};

const LIBRARY: &str = "-shared -fPIC -DLIBRARY -Wl,-soname,libchoice.so";

test_under!(a_healthy_program_passes_with_the_libraries_that_the_loader_takes);
fn a_healthy_program_passes_with_the_libraries_that_the_loader_takes(stack: Stack) {
    let lab = Lab::new();
    let program = hello(&lab, stack, &[]);
    let report =
        Report::of(check(&lab).envs(stack.variables()).env("PATH", path_with(&lab, stack)).arg(&program));
    report.passes().says("ok", "belongs to");

    let real = |path: &str| fs::canonicalize(path).unwrap();
    let files = report.0["files"].as_array().unwrap().iter().skip(1);
    let (plug_ins, linked): (Vec<_>, Vec<_>) = files.partition(|file| file["plug_in"] == true);
    let mut ours: Vec<_> = linked.iter().map(|file| real(file["path"].as_str().unwrap())).collect();
    let listing = lab.command("ldd").envs(stack.variables()).arg(&program).succeeds().stdout;
    let mut loaders: Vec<_> =
        listing.split_whitespace().filter(|word| word.starts_with('/')).map(real).collect();
    ours.sort();
    loaders.sort();
    assert_eq!(ours, loaders, "{stack:?}");
    assert!(!plug_ins.is_empty(), "{stack:?}");
}

#[test]
fn a_library_is_missing_until_the_loader_can_find_it() {
    let lab = Lab::new();
    let library = build(&lab, "choice.c", "lib/libchoice.so", LIBRARY);
    let program = build(&lab, "caller.c", "caller", "-Llib -lchoice");
    check_on(&lab, "haswell", &program).fails("missing-library", "libchoice.so");
    Report::of(lab.fabtrace().args(JSON).args(["--no-deps", "--cpu", "haswell"]).arg(&program)).passes();
    let with_path = || {
        Report::of(check(&lab).env("LD_LIBRARY_PATH", "nowhere:lib").args(["--cpu", "haswell"]).arg(&program))
    };
    with_path().passes();

    let whole = fs::read(&library).unwrap();
    fs::write(&library, &whole[..whole.len() / 2]).unwrap();
    with_path().says("fails", "libchoice.so is cut short");
}

#[test]
fn the_build_for_a_newer_cpu_is_taken_only_on_one() {
    let lab = Lab::new();
    build(&lab, "choice.c", "lib/libchoice.so", LIBRARY);
    build(
        &lab,
        "choice.c",
        "lib/glibc-hwcaps/x86-64-v3/libchoice.so",
        &format!("{LIBRARY} -O3 -march=x86-64-v3"),
    );
    let program = build(&lab, "caller.c", "caller", "-Llib -lchoice -Wl,-rpath,$ORIGIN/lib");
    for (cpu, is_taken) in [("haswell", true), ("nehalem", false)] {
        assert_eq!(
            check_on(&lab, cpu, &program).passes().0["files"].to_string().contains("glibc-hwcaps"),
            is_taken
        );
    }
}

#[test]
fn an_older_library_lacks_a_version_or_a_symbol() {
    let lab = Lab::new();
    let versioned = |script: &str| {
        write(&lab, "versions", script);
        build(&lab, "choice.c", "libchoice.so", &format!("{LIBRARY} -Wl,--version-script=versions"));
    };
    versioned("CHOICE_2 { work; };");
    let program = build(&lab, "caller.c", "caller", "-L. -lchoice -Wl,-rpath,$ORIGIN");
    check_on(&lab, "haswell", &program).passes();

    versioned("CHOICE_1 { work; };");
    lab.command(&program).fails();
    check_on(&lab, "haswell", &program)
        .says("fails", "version CHOICE_2")
        .fails("abi-mismatch", "libchoice.so");

    versioned("CHOICE_1 { work; }; CHOICE_2 { numbers; };");
    lab.command(&program).fails();
    check_on(&lab, "haswell", &program).says("fails", "needs work@CHOICE_2");

    versioned("CHOICE_2 { numbers; };");
    lab.command(&program).succeeds();
    check_on(&lab, "haswell", &program).passes();

    versioned("CHOICE_2 { global: numbers; local: *; };");
    lab.command(&program).fails();
    check_on(&lab, "haswell", &program).says("fails", "needs work").fails("abi-mismatch", "application");
}

#[test]
fn two_mpis_in_one_program() {
    let lab = Lab::new();
    build(&lab, "choice.c", "libchoice.so", &format!("{LIBRARY} -Wl,--no-as-needed -lmpich"));
    let program =
        hello(&lab, Stack::OpenMpi4, &["-Wl,--no-as-needed", "-L.", "-lchoice", "-Wl,-rpath,$ORIGIN"]);
    let report = check_on(&lab, "haswell", program);
    assert!(
        report.fails("abi-mismatch", "libmpich.so.12")["evidence"]
            .to_string()
            .contains("libchoice.so → libmpich.so.12")
    );
}

#[test]
fn a_launcher_from_another_mpi_on_path_or_around_the_check() {
    let lab = Lab::new();
    let program = hello(&lab, Stack::OpenMpi4, &[]);
    let report = Report::of(check(&lab).env("PATH", path_with(&lab, Stack::Mpich4)).arg(&program));
    let remedy = &report.fails("launcher-mismatch", "mpirun")["remedies"][0];
    assert!(remedy["command"].as_str().unwrap().starts_with("/usr/bin/mpiexec"), "{remedy}");

    let outcome = lab.mpirun(Stack::Mpich4, 1).arg(built("fabtrace")).args(JSON).arg(&program).fails();
    let report =
        Report(serde_json::Deserializer::from_str(&outcome.stdout).into_iter().next().unwrap().unwrap());
    assert_eq!(
        report.says("ok", "inside the job: rank 0").fails("launcher-mismatch", "mpiexec")["ranks"][0],
        0
    );
}
